"""labelme files."""

import os
from base64 import b64encode
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath

import msgspec
import numpy as np

from cocut.features.io.discovery import resolve_photo_path
from cocut.features.io.formats import open_image
from cocut.features.io.photo import Photo
from cocut.features.ops.resize import Shape
from cocut.formats import encode, raster
from cocut.formats.errors import FormatError
from cocut.formats.fields import check_stated_size, normalize_label
from cocut.formats.matching import PhotoIndex, get_single_match, is_other_photo
from cocut.formats.outlines import trace_polygons
from cocut.formats.raster import EMPTY_REGION, CroppedMask
from cocut.formats.shapes import (
    ABSENT_FLAG,
    DEFAULT_BACKGROUND,
    Frame,
    PhotoAnnotation,
    SeedShape,
    ShapeKind,
)
from cocut.ranker.results import Instance, Segmentation

WRITTEN_VERSION = "5.7.0"  # the labelme version in every file that cocut writes
PARTIAL_FLAG, INSTANCE_FLAG = "partial", "instance"
KINDS_BY_FLAG = {  # a shape's flag overrides the kind of its type
    ABSENT_FLAG: ShapeKind.ABSENCE,
    PARTIAL_FLAG: ShapeKind.STROKE,
    INSTANCE_FLAG: ShapeKind.INSTANCE,
}


class LabelmeShape(msgspec.Struct, frozen=True, omit_defaults=True):
    label: str | int
    points: list[tuple[float, float]]
    shape_type: str | None = None  # a polygon by default
    flags: dict[str, object] | None = None
    mask: bytes | None = None  # a PNG file
    radius: float = 0  # of a line, in pixels
    group_id: int | str | None = None  # shapes with the same label and group are one instance

    def has_flag(self, name: str) -> bool:
        return bool((self.flags or {}).get(name))

    @property
    def is_absent(self) -> bool:
        return self.has_flag(ABSENT_FLAG)


class LabelmeFile(msgspec.Struct, rename="camel"):
    shapes: list[LabelmeShape] | None
    version: object = None
    flags: dict[str, object] | None = None
    image_path: str | None = None
    image_data: str | None = None
    image_height: int | None = None
    image_width: int | None = None

    @property
    def is_absent(self) -> bool:
        return bool((self.flags or {}).get(ABSENT_FLAG))


def read_labelme(
    document: LabelmeFile, path: Path, relative_name: str, index: PhotoIndex
) -> PhotoAnnotation | None:
    """Return None if no photo matches. `relative_name` is `path` within the seed directory."""
    if not (photo := _find_photo(document, path, relative_name, index)):
        return None
    check_stated_size(str(path), document.image_height, document.image_width, photo)
    read_shapes = partial(rasterize_shapes, document.shapes or (), str(path), photo.shape)
    if document.version == WRITTEN_VERSION:
        return PhotoAnnotation(str(path), photo, read_shapes)
    # labelme displays photos upright, but converters also write its format.
    return PhotoAnnotation(str(path), photo, read_shapes, Frame.PROBABLY_UPRIGHT, False)


def _find_photo(
    document: LabelmeFile, path: Path, relative_name: str, index: PhotoIndex
) -> Photo | None:
    stated_path = document.image_path or ""
    if photo := index.get_by_path(path.parent, stated_path):
        return photo
    matches = index.find_by_name(str(PurePosixPath(relative_name).with_suffix("")))
    if len(matches) != 1:
        matches = index.find_by_name(stated_path, is_stated=True) or matches
    photos = [photo for photo in matches if not is_other_photo(photo, stated_path, path)]
    if not photos and document.image_data:
        return Photo(str(path), msgspec.convert("".join(document.image_data.split()), bytes))
    return get_single_match(photos, str(path))


def rasterize_shapes(
    shapes: Sequence[LabelmeShape], source: str, image_shape: Shape
) -> Iterator[SeedShape]:
    """A shape with too few points has an empty region. No shapes means all background."""
    if not shapes:
        yield DEFAULT_BACKGROUND
    for shape in shapes:
        kind, region = _rasterize_shape(shape, source, image_shape)
        key = object() if kind is ShapeKind.AREA else None
        yield SeedShape(
            normalize_label(shape.label),
            next((KINDS_BY_FLAG[flag] for flag in KINDS_BY_FLAG if shape.has_flag(flag)), kind),
            region,
            key if shape.group_id is None else (source, shape.group_id),
        )


def _rasterize_shape(
    shape: LabelmeShape, source: str, image_shape: Shape
) -> tuple[ShapeKind, CroppedMask]:
    points = raster.parse_points(shape.points, image_shape)
    match shape.shape_type or "polygon", len(points):
        case (_, 0) | ("polygon" | "circle" | "rectangle", 1) | ("polygon", 2):
            return ShapeKind.AREA, EMPTY_REGION
        case "polygon" | "oriented_rectangle" | "rotation" | "quadrilateral", count:
            region = raster.draw_polygon(points, image_shape) if count > 2 else EMPTY_REGION
            return ShapeKind.AREA, region
        case "circle", _:
            return ShapeKind.AREA, raster.draw_circle(points[0], points[1], image_shape)
        case "mask", _:
            left, top = points.min(axis=0).astype(int).tolist()
            with open_image(shape.mask or b"", f"{source}: a mask shape") as image:
                mask = np.asarray(image.convert("L") if len(image.getbands()) > 1 else image) != 0
            return ShapeKind.AREA, CroppedMask.clipped(top, left, mask, image_shape)
        case "rectangle", _:
            return ShapeKind.BOX, raster.fill_box(points, image_shape)
        case "line" | "linestrip", _:
            return ShapeKind.STROKE, raster.draw_stroke(points, image_shape, True, shape.radius)
        case "point" | "points", _:
            return ShapeKind.STROKE, raster.draw_stroke(points, image_shape, joined=False)
    raise FormatError(f"the shape type {shape.shape_type!r:.40} is unknown; redraw it as a polygon")


def build_labelme_document(segmentation: Segmentation, output_directory: Path) -> dict:
    instances = segmentation.instances
    shapes = build_instance_shapes(instances)
    document = build_shapes_document(segmentation.photo, shapes, not shapes, output_directory)
    for shape in document["shapes"]:  # X-AnyLabeling's field, which labelme preserves
        shape["score"] = float(instances[shape["group_id"] - 1].confidence)
    return document


def build_instance_shapes(instances: Sequence[Instance]) -> list[LabelmeShape]:
    """Return one exact polygon per piece. Its `group_id` is 1 + the index of its instance."""
    return [
        LabelmeShape(
            instance.object,
            [(x, y) for x, y in (polygon + instance.bbox[:2]).tolist()],
            "polygon",
            group_id=group_id,
        )
        for group_id, instance in enumerate(instances, 1)
        for polygon in trace_polygons(instance.cropped_mask)
    ]


def build_mask_shapes(segmentation: Segmentation) -> list[LabelmeShape]:
    return build_instance_shapes(segmentation.instances)


def build_shapes_document(
    photo: Photo, shapes: Sequence[LabelmeShape], is_absent: bool, output_directory: Path
) -> dict:
    """Return the JSON content of a labelme file that will be saved in `output_directory`."""
    defaults: dict = {"group_id": None, "description": "", "flags": {}, "mask": None}
    image_path, image_data = photo.name, None
    if path := resolve_photo_path(photo):
        with suppress(ValueError):  # Windows has no relative path to another drive
            path = Path(os.path.relpath(path, output_directory.resolve()))
        image_path = path.as_posix()
    if photo.frame or not path:
        image_data = b64encode(encode.encode_jpeg(photo.read(), quality=95)).decode()
    return {
        "version": WRITTEN_VERSION,
        "flags": {ABSENT_FLAG: True} if is_absent else {},
        "shapes": [defaults | msgspec.to_builtins(shape) for shape in shapes],
        "imagePath": image_path,
        "imageData": image_data,
        "imageHeight": photo.shape[0],
        "imageWidth": photo.shape[1],
    }

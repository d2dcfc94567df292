"""COCO instance files."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from cocut.features.io.photo import Photo
from cocut.features.ops.resize import Shape
from cocut.formats import matching, raster
from cocut.formats.errors import FormatError
from cocut.formats.fields import check_stated_size, normalize_label
from cocut.formats.outlines import trace_corner_polygons
from cocut.formats.raster import EMPTY_REGION, CroppedMask
from cocut.formats.rle import decode_rle, encode_rle
from cocut.formats.shapes import (
    ABSENT_FLAG,
    DEFAULT_BACKGROUND,
    Frame,
    PhotoAnnotation,
    SeedShape,
    ShapeKind,
)
from cocut.ranker.results import Instance, Segmentation

VISIBLE_KEYPOINT = 2
WRITTEN_DESCRIPTION = "Segmented by cocut"

type PhotoRecords = tuple[dict, list[dict]]  # an entry of `images`, and those of `annotations`

logger = logging.getLogger("cocut")


class CocoImage(msgspec.Struct):
    id: int | str
    file_name: str
    height: int | None = None
    width: int | None = None
    absent: bool | None = None


class CocoCategory(msgspec.Struct):
    id: int | str
    name: str | int


class CocoRle(msgspec.Struct):
    size: tuple[int, int]
    counts: str | list[int]


class CvatAttributes(msgspec.Struct):
    rotation: float | None = None  # degrees clockwise, about the centre of the bbox


class CocoAnnotation(msgspec.Struct):
    image_id: int | str
    category_id: int | str
    segmentation: CocoRle | list[list[float | tuple[float, float]] | float] | None = None
    bbox: list[float] | None = None
    keypoints: list[float] | None = None
    iscrowd: bool | None = None
    attributes: CvatAttributes | list | str | None = None


class CocoFile(msgspec.Struct):
    images: list[CocoImage]
    annotations: list[CocoAnnotation]
    categories: list[CocoCategory]
    info: object = None


def read_coco(
    document: CocoFile, path: Path, index: matching.PhotoIndex
) -> tuple[list[PhotoAnnotation], list[str]]:
    """Return the annotations of matched photos, and the annotated images that match none."""
    categories = _index_by_id(document.categories, "categories")
    images = _index_by_id(document.images, "images")
    annotations = defaultdict(list)
    for position, annotation in enumerate(document.annotations):
        if not (category := categories.get(str(annotation.category_id))):
            raise FormatError(f"category {annotation.category_id!s:.20} is not listed")
        if (image_id := str(annotation.image_id)) not in images:
            logger.warning("%s: skipped annotations[%d]: its image is not listed.", path, position)
        annotations[image_id].append((normalize_label(category.name), annotation))
    annotated_ids = {key for key, image in images.items() if key in annotations or image.absent}
    photos = _match_images(images, annotated_ids, path, index)
    description = document.info.get("description") if isinstance(document.info, dict) else None
    is_exported = description == WRITTEN_DESCRIPTION
    matched, unmatched = [], []
    for image_id in filter(annotated_ids.__contains__, images):
        image = images[image_id]
        source = f"{path} ({image.file_name})"
        if photo := photos.get(image_id):
            check_stated_size(source, image.height, image.width, photo)
            read_shapes = partial(_rasterize_annotations, annotations[image_id], photo.shape)
            frame = Frame.UPRIGHT if is_exported else Frame.UNKNOWN
            matched.append(PhotoAnnotation(source, photo, read_shapes, frame, is_exported))
        else:
            unmatched.append(source)
    return matched, unmatched


def _index_by_id[T: CocoImage | CocoCategory](entries: list[T], section: str) -> dict[str, T]:
    index = {str(entry.id): entry for entry in entries}
    if len(index) < len(entries):
        raise FormatError(f"two {section} have the same id")
    return index


def _match_images(
    images: dict[str, CocoImage], annotated_ids: set[str], path: Path, index: matching.PhotoIndex
) -> dict[str, Photo]:
    """Assign each photo to the image that matches it best, whether annotated or not."""
    directories = {
        key: matching.split_path(image.file_name)[-2:-1] for key, image in images.items()
    }
    listed_directories = set(directories.values()) - {()}
    claims: dict[Photo, dict[tuple, list[str]]] = defaultdict(lambda: defaultdict(list))
    for image_id, image in images.items():
        if photo := index.get_by_path(path.parent, image.file_name):
            claims[photo][True, ()].append(image_id)
            continue
        for photo, score in index.find_by_name(image.file_name, is_stated=True).items():
            directory = matching.split_photo_path(photo)[-2:-1]
            if directory not in listed_directories or directories[image_id] in (directory, ()):
                claims[photo][False, score].append(image_id)
    matches = defaultdict(list)
    for photo, ids_by_score in claims.items():
        (is_exact, _), image_ids = max(ids_by_score.items())
        if annotated_ids.isdisjoint(image_ids):
            continue
        names = {key: images[key].file_name for key in image_ids}
        if not is_exact:
            image_ids = [k for k in names if not matching.is_other_photo(photo, names[k], path)]
        if len(set(map(names.get, image_ids))) == 1:  # an image that is listed twice
            image_ids = [key for key in image_ids if key in annotated_ids]
        if len(image_ids) > 1:
            raise FormatError(
                f"{names[image_ids[0]]} and {names[image_ids[1]]} both fit {photo.path}; "
                "set each file_name to the path of its own photo"
            )
        for image_id in annotated_ids.intersection(image_ids):
            matches[image_id].append(photo)
    return {
        image_id: photo
        for image_id, photos in matches.items()
        if (photo := matching.get_single_match(photos, f"{path} ({images[image_id].file_name})"))
    }


def _rasterize_annotations(
    annotations: list[tuple[str, CocoAnnotation]], image_shape: Shape
) -> Iterator[SeedShape]:
    if not annotations:
        yield DEFAULT_BACKGROUND
    for name, annotation in annotations:
        regions = _rasterize_segmentation(annotation, image_shape)
        key = None if annotation.iscrowd else object()
        shapes = [SeedShape(name, ShapeKind.AREA, region, key) for region in regions]
        shapes = shapes or list(_rasterize_box_and_keypoints(name, annotation, image_shape))
        yield from shapes or [SeedShape(name, ShapeKind.AREA, EMPTY_REGION)]


def _rasterize_segmentation(annotation: CocoAnnotation, image_shape: Shape) -> list[CroppedMask]:
    segmentation = annotation.segmentation or []
    if isinstance(segmentation, CocoRle):
        if segmentation.size != image_shape:
            raise FormatError(f"a mask's size is {segmentation.size}, not {image_shape}")
        return [decode_rle(segmentation.counts, image_shape)]
    polygons: list[list] = [item for item in segmentation if isinstance(item, list)]
    flat_polygon: list = [item for item in segmentation if not isinstance(item, list)]
    coordinates = [np.r_[*polygon] for polygon in (*polygons, flat_polygon) if polygon]
    return [
        raster.fill_polygon(raster.parse_points(xy, image_shape), image_shape) for xy in coordinates
    ]


def _rasterize_box_and_keypoints(
    name: str, annotation: CocoAnnotation, image_shape: Shape
) -> Iterable[SeedShape]:
    if len(annotation.keypoints or ()) % 3 or len(annotation.bbox or ()) not in (0, 4):
        raise FormatError("expected 4 numbers in a bbox, and 3 for each keypoint")
    keypoints = np.reshape(annotation.keypoints or [], (-1, 3))
    points = raster.parse_points(keypoints[keypoints[:, 2] == VISIBLE_KEYPOINT, :2], image_shape)
    origin, extent = raster.parse_points(annotation.bbox or [0] * 4, image_shape)
    # Label Studio and CVAT write the bounding box of the keypoints, which is not the object's.
    bounds_keypoints = len(points) and np.allclose(
        [points.min(axis=0), points.max(axis=0)], [origin, origin + extent], atol=1
    )
    if (extent > 0).all() and not bounds_keypoints:
        attributes = annotation.attributes
        if isinstance(attributes, CvatAttributes) and attributes.rotation:
            corners = extent / 2 * [(-1, -1), (1, -1), (1, 1), (-1, 1)] @ (1, 1j)
            corners *= np.exp(1j * np.radians(attributes.rotation % 360))
            polygon = np.c_[corners.real, corners.imag] + origin + extent / 2
            region = raster.fill_polygon(raster.parse_points(polygon, image_shape), image_shape)
        else:
            region = raster.fill_box(np.array([origin, np.ceil(origin + extent) - 1]), image_shape)
        yield SeedShape(name, ShapeKind.BOX, region)
    if len(points):
        yield SeedShape(name, ShapeKind.STROKE, raster.draw_stroke(points, image_shape, False))


def build_photo_records(
    segmentation: Segmentation,
    image_id: int,
    annotation_ids: Sequence[int],
    names: Sequence[str],
    as_polygons: bool,
) -> PhotoRecords:
    """Return one annotation per instance. There are at least as many `annotation_ids`."""
    annotations = [
        {
            "id": annotation_ids[index],
            "image_id": image_id,
            "category_id": names.index(instance.object) + 1,
            "segmentation": _encode_segmentation(instance, as_polygons),
            "area": instance.area,
            "bbox": instance.bbox,
            "iscrowd": 0,
            "score": float(instance.confidence),
        }
        for index, instance in enumerate(segmentation.instances)
    ]
    height, width = segmentation.packed.shape
    image = {"id": image_id, "file_name": segmentation.photo.name, "width": width, "height": height}
    return image if annotations else image | {ABSENT_FLAG: True}, annotations


def _encode_segmentation(instance: Instance, as_polygons: bool) -> list | dict:
    (left, top, _, _), mask, shape = instance.bbox, instance.cropped_mask, instance.photo_shape
    if as_polygons:
        return [np.add(xy, (left, top)).ravel().tolist() for xy in trace_corner_polygons(mask)]
    return {"size": shape, "counts": encode_rle(CroppedMask(top, left, mask), shape)}


def build_coco_document(records: Sequence[PhotoRecords], names: Sequence[str]) -> dict:
    return {
        "info": {"description": WRITTEN_DESCRIPTION},
        "licenses": [],
        "images": [image for image, _ in records],
        "annotations": [annotation for _, annotations in records for annotation in annotations],
        "categories": [{"id": n, "name": s, "supercategory": ""} for n, s in enumerate(names, 1)],
    }

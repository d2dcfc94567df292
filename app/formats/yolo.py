"""YOLO label files."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
import numpy as np

from cocut.features.ops.resize import Shape
from cocut.formats import raster
from cocut.formats.errors import FormatError, prefix_errors
from cocut.formats.fields import normalize_label, read_sidecar_lines, read_text
from cocut.formats.outlines import merge_polygons, trace_polygons
from cocut.formats.shapes import DEFAULT_BACKGROUND, UNNAMED_CLASS, SeedShape, ShapeKind
from cocut.ranker.results import Segmentation

PIXEL_OFFSET = 0.25  # gives the same pixel whether a reader rounds or truncates
MAX_COORDINATE = 1.5  # coordinates are fractions of the image size, and may overshoot


class DataYaml(msgspec.Struct):
    names: list[str | int] | dict[int, str | int] = []
    kpt_shape: object = None


def read_yolo_names(directory: Path) -> dict[int, str]:
    """Read class names from a data.yaml in or above `directory`, or from a classes.txt."""
    candidates = (parent / "data.yaml" for parent in (directory, *directory.parents[:2]))
    if not (path := next(filter(Path.is_file, candidates), None)):
        return dict(enumerate(read_sidecar_lines(directory, "classes.txt")))
    with prefix_errors(str(path)):
        document = msgspec.yaml.decode(read_text(path), type=DataYaml, strict=False)
        if document.kpt_shape:
            raise FormatError("pose labels are not supported; use boxes or polygons")
        names = document.names
        items = names.items() if isinstance(names, dict) else enumerate(names)
        return {index: normalize_label(name) for index, name in items}


def read_label_shapes(path: Path, names: dict[int, str], image_shape: Shape) -> Iterator[SeedShape]:
    """Read boxes and polygons, with or without a confidence. An empty file is all background."""
    if not (text := read_text(path)).strip():
        yield DEFAULT_BACKGROUND
    for number, line in enumerate(text.splitlines(), 1):
        if not (fields := line.split()):
            continue
        try:
            index = msgspec.convert(fields[0], int, strict=False)
            values = np.array(fields[1:], float)
        except ValueError, msgspec.ValidationError:
            raise FormatError(f"line {number} is not a class index and coordinates") from None
        coordinates = values[: len(values) // 2 * 2].reshape(-1, 2)
        if not (np.abs(coordinates) <= MAX_COORDINATE).all():
            raise FormatError(f"line {number}: coordinates must be fractions of the image size")
        name = names.get(index) or UNNAMED_CLASS.format(index)
        points = raster.parse_points(coordinates * image_shape[::-1], image_shape)
        if len(points) == 2:
            centre, extent = points
            corners = np.round([centre - extent / 2, centre + extent / 2]) - [[0], [1]]
            is_empty = (corners[1] < corners[0]).any()
            region = raster.EMPTY_REGION if is_empty else raster.fill_box(corners, image_shape)
            yield SeedShape(name, ShapeKind.BOX, region)
        elif len(points) > 2:
            region = raster.draw_polygon(np.floor(points), image_shape)
            yield SeedShape(name, ShapeKind.AREA, region, (path, number))
        else:
            yield SeedShape(name, ShapeKind.AREA, raster.EMPTY_REGION)


def format_label_lines(segmentation: Segmentation, names: Sequence[str]) -> str:
    """Return one polygon per instance, in which bridges join its holes and pieces."""
    lines = []
    for instance in segmentation.instances:
        polygon = merge_polygons(trace_polygons(instance.cropped_mask)) + instance.bbox[:2]
        points = (polygon + PIXEL_OFFSET) / instance.photo_shape[::-1]
        coordinates = " ".join(f"{value:.6f}" for value in points.flat)
        lines.append(f"{names.index(instance.object)} {coordinates}\n")
    return "".join(lines)


def format_data_yaml(names: Sequence[str], has_val_images: bool) -> str:
    """Ultralytics resolves the lists from this file if it has no `path`. `val` cannot be empty."""
    name_list = json.dumps(list(names), ensure_ascii=False)  # JSON is valid YAML
    val_list = "val.txt" if has_val_images else "train.txt"
    return f"train: train.txt\nval: {val_list}\nnc: {len(names)}\nnames: {name_list}\n"

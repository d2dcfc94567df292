"""Converting masks and seeds to the editor's marks."""

from collections.abc import Mapping, Sequence

import numpy as np

from cocut.coseg.instance_map import iterate_regions
from cocut.coseg.instances import partition_labels
from cocut.coseg.label_map import BACKGROUND, UNMARKED
from cocut.coseg.seeds import Seed
from cocut.features.io.photo import Photo
from cocut.features.ops.resize import Shape
from cocut.formats.labelme import PARTIAL_FLAG, LabelmeShape
from cocut.formats.outlines import trace_polygons
from cocut.formats.shapes import BACKGROUND_NAME, IGNORE_NAME
from cocut.inputs.editor_edits import (
    BOX,
    IMPORTED_FLAG,
    POLYGON,
    Shapes,
    build_seed,
    create_absence_mark,
)


def rescale_points(points: np.ndarray, shape: Sequence[int], target_shape: Shape) -> np.ndarray:
    """Map (N, 2) x and y pixel indices on a grid of `shape` to those on `target_shape`."""
    return np.floor((points + 0.5) * np.divide(target_shape, shape[:2])[::-1]).astype(int)


def build_region_marks(
    ids: np.ndarray, names: Mapping[int, str], flag: str, photo_shape: Shape
) -> list[LabelmeShape]:
    """Return a polygon per component of each nonzero id, with that id as its `group_id`.

    `names` holds the label of each id. The polygons are exact if `ids` has the photo's shape.
    """
    marks = []
    for (rows, columns), region in iterate_regions(ids):
        group_id = int(ids[rows.start, columns.start + region[0].argmax()])
        for polygon in trace_polygons(region):
            scaled = rescale_points(
                np.add(polygon, (columns.start, rows.start)), ids.shape, photo_shape
            )
            points = [(x, y) for x, y in scaled.tolist()]
            marks.append(
                LabelmeShape(names[group_id], points, POLYGON, {flag: True}, group_id=group_id)
            )
    return marks


def build_mask_marks(
    mask: np.ndarray, name: str, flag: str, photo_shape: Shape
) -> list[LabelmeShape]:
    return build_region_marks(mask.view(np.uint8), {1: name}, flag, photo_shape)


def get_instance_names(ids: np.ndarray, labels: np.ndarray, names: Sequence[str]) -> dict[int, str]:
    """Return the object of each nonzero id. `labels` are 0 or 1 + an index into `names`."""
    table = np.zeros(int(ids.max()) + 1, int)
    table[ids] = labels
    return {
        index: names[label - 1] for index, label in enumerate(table.tolist()) if index and label
    }


def convert_seed_to_marks(photo: Photo, seed: Seed, object_names: Sequence[str]) -> Shapes:
    """Return marks with the labels of `seed`. An empty mask flags `object_names` as absent."""
    if seed.is_complete and not seed.marked_names:
        return tuple(map(create_absence_mark, object_names))
    labels = seed.labels.decompress()
    marks = _build_area_marks(seed, photo.shape)
    for box in seed.boxes:
        corners = [(float(box.left), float(box.top)), (box.right - 1.0, box.bottom - 1.0)]
        marks.append(LabelmeShape(seed.names[box.label - 1], corners, BOX))
    # Areas and boxes imply background around them. Regions supply the remaining labels.
    implied = build_seed(photo, marks).labels.decompress() if marks else np.uint8(UNMARKED)
    is_ignored = (labels == UNMARKED) & (implied != UNMARKED)
    marks += build_mask_marks(is_ignored, IGNORE_NAME, IMPORTED_FLAG, photo.shape)
    is_background = (labels == BACKGROUND) & (implied != BACKGROUND)
    marks += build_mask_marks(is_background, BACKGROUND_NAME, PARTIAL_FLAG, photo.shape)
    is_in_area = (implied != UNMARKED) & (implied != BACKGROUND)
    for label, name in enumerate(seed.names, 1):
        mask = (labels == label) & ~is_in_area
        marks += build_mask_marks(mask, name, PARTIAL_FLAG, photo.shape)
    return (*marks, *map(create_absence_mark, seed.absent_names))


def _build_area_marks(seed: Seed, photo_shape: Shape) -> list[LabelmeShape]:
    """Return the instances of a finished mask, or those that an unfinished seed states."""
    labels, ids = seed.labels.decompress(), seed.instances.decompress() if seed.instances else None
    is_area = (labels != UNMARKED) & (seed.is_complete or (ids is not None and ids > 0))
    ids, _ = partition_labels(labels * is_area, ids)
    names = get_instance_names(ids, labels, seed.names)
    return build_region_marks(ids, names, IMPORTED_FLAG, photo_shape)

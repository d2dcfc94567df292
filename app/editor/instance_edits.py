"""Splitting, joining and deleting the displayed instances, expressed as marks."""

from enum import StrEnum, auto

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt
from skimage.segmentation import watershed

from cocut.coseg.instance_map import fill_ids, resize_ids
from cocut.editor.masks import LabelMap
from cocut.features.ops.resize import Shape, scale_shape_to_area
from cocut.formats.labelme import INSTANCE_FLAG, PARTIAL_FLAG, LabelmeShape
from cocut.formats.shapes import BACKGROUND_NAME
from cocut.inputs.editor_regions import (
    build_mask_marks,
    build_region_marks,
    get_instance_names,
    rescale_points,
)
from cocut.models.errors import CocutError

MAX_GRID_AREA = 500_000  # pixels
MARGIN_FRACTION = 0.01  # of the longer side; the next cut may move an outline by this much
SEAM_WIDTH_PIXELS = 5


class InstanceOperation(StrEnum):
    SPLIT = auto()
    JOIN = auto()
    DELETE = auto()


def build_instance_marks(
    operation: InstanceOperation,
    points: np.ndarray,
    label_map: LabelMap,
    photo_shape: Shape,
    is_mask_fixed: bool = False,
) -> list[LabelmeShape]:
    """Return the marks that apply `operation` along the (N, 2) path `points` on the photo.

    A split or a join states every instance, and labels no pixel. A deletion marks background,
    which would exclude similar instances too, so it marks their cores unless `is_mask_fixed`.
    """
    shape = scale_shape_to_area(photo_shape, min(MAX_GRID_AREA, photo_shape[0] * photo_shape[1]))
    labels, ids = label_map.decode()
    if ids is None or labels.max() > len(label_map.keys):
        raise CocutError("labelMap lacks its instances, or the key of a label")
    labels, ids = resize_ids(labels, shape), resize_ids(ids * (labels > 0), shape)
    if not ids.any():
        raise CocutError("This mask has no instance")
    names, path = (
        get_instance_names(ids, labels, label_map.keys),
        rescale_points(points, photo_shape, shape),
    )
    touched_ids = np.setdiff1d(ids[_draw_path(path, shape)], [0])
    if operation is InstanceOperation.DELETE:
        if not touched_ids.size:
            raise CocutError("Click on an instance to delete it")
        mask = np.isin(_add_margin(ids), touched_ids)
        cores = _remove_margin(ids) * ~mask
        marks = [] if is_mask_fixed else build_region_marks(cores, names, PARTIAL_FLAG, photo_shape)
        return marks + build_mask_marks(mask, BACKGROUND_NAME, PARTIAL_FLAG, photo_shape)
    if operation is InstanceOperation.JOIN:
        if len(touched_ids) < 2 or len({names[index] for index in touched_ids.tolist()}) > 1:
            raise CocutError("Draw a line that touches several instances of one object")
        ids[np.isin(ids, touched_ids)] = touched_ids[0]
    else:
        split_id, piece = _split_instance(ids, path)
        ids[piece] = new_id = max(names) + 1
        names[new_id] = names[split_id]
    return build_region_marks(_add_margin(ids), names, INSTANCE_FLAG, photo_shape)


def _split_instance(ids: np.ndarray, path: np.ndarray) -> tuple[int, np.ndarray]:
    """Return the id that `path` crosses most, or else is nearest to, and its piece on one side.

    Each side grows from the path along the instance, so a limb that passes the path's end stays
    whole. A component that the path does not touch belongs to the side that most of it lies on.
    """
    seam = _draw_path(path, ids.shape, SEAM_WIDTH_PIXELS)
    direction = path[-1] - path[0]
    if not direction.any() or not seam.any():
        raise CocutError("Draw a line across an instance to split it")
    votes = ids[seam & (ids > 0)] if ids[seam].any() else fill_ids(ids)[seam]
    split_id = int(np.bincount(votes).argmax())
    mask = ids == split_id
    extension = (direction * sum(ids.shape) / np.linalg.norm(direction)).astype(int)
    border = _draw_path(np.array([path[0] - extension, *path, path[-1] + extension]), ids.shape)
    _, regions = cv2.connectedComponents((~border).view(np.uint8), connectivity=4)
    is_first_side = regions == np.bincount(regions[mask & ~border], minlength=1).argmax()
    markers = np.where(is_first_side, 1, 2) * (mask & seam & ~border)
    sides = watershed(np.zeros(ids.shape, np.uint8), markers, mask=mask, connectivity=2)
    _, components = cv2.connectedComponents((mask & (sides == 0)).view(np.uint8))
    balances = np.bincount(components.ravel(), np.where(is_first_side, 1, -1).ravel())
    piece = (sides == 2) | ((components > 0) & (balances[components] < 0))
    if not piece.any() or np.array_equal(piece, mask):
        raise CocutError("The line does not divide an instance")
    return split_id, piece


def _draw_path(path: np.ndarray, shape: tuple[int, ...], width: int = 1) -> np.ndarray:
    points = np.r_[path[:1], path].astype(np.int32)  # OpenCV draws nothing for a single point
    return cv2.polylines(np.zeros(shape, np.uint8), [points], False, 1, width) > 0


def _remove_margin(ids: np.ndarray) -> np.ndarray:
    return ids * (distance_transform_edt(ids > 0) > MARGIN_FRACTION * max(ids.shape))


def _add_margin(ids: np.ndarray) -> np.ndarray:
    """Extend each id over the background next to it."""
    return fill_ids(ids) * (distance_transform_edt(ids == 0) <= MARGIN_FRACTION * max(ids.shape))

"""Removal of specks and pinholes from predicted labels."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from cocut.coseg.label_map import BACKGROUND
from cocut.coseg.seeds import Box

MIN_AREA_PIXELS = 16
# A speck of the cut grows with the photo when the mask is upsampled: 8 of 187,500 cut pixels.
MIN_AREA_FRACTION = 8 / 187_500
MAX_SPECK_FRACTION = 0.02  # of the largest component, for the threshold that grows with the photo
MAX_THRESHOLD_FRACTION = 0.002  # of the photo, so that the objects of an icon are not specks


def clean_labels(
    labels: np.ndarray,
    object_labels: Iterable[int],
    is_fixed: np.ndarray,
    boxes: Sequence[Box] = (),
    min_area: int | None = None,
    fill_holes: bool = False,
) -> None:
    """Remove each object's connected components and holes of fewer than `min_area` pixels.

    Parameters
    ----------
    labels : (H, W) uint8, modified in place
    is_fixed : (H, W) bool; a component or hole that contains one of these pixels is kept, and so
        is a hole that contains another object
    boxes : the component of a box's label that covers most of the box is kept
    min_area : by default chosen from the areas of the photo and of the object's largest component
    fill_holes : fill holes of any size
    """
    if min_area == 0 and not fill_holes:
        return
    thresholds = []
    for label in object_labels:
        left, top, width, height = cv2.boundingRect((labels == label).view(np.uint8))
        if not width:
            continue
        window = np.s_[top : top + height, left : left + width]
        components, areas = _label_components(labels[window] == label, connectivity=8)
        threshold = _choose_min_area(labels.size, areas[1:].max()) if min_area is None else min_area
        is_speck = areas < threshold
        is_speck[components[is_fixed[window]]] = is_speck[0] = False
        for box in boxes:
            rows = slice(max(box.top - top, 0), max(box.bottom - top, 0))
            inside = components[rows, max(box.left - left, 0) : max(box.right - left, 0)]
            if box.label == label and inside.any():
                is_speck[np.bincount(inside[inside > 0]).argmax()] = False
        labels[window][is_speck[components]] = BACKGROUND
        thresholds.append((label, window, threshold))

    for label, window, threshold in thresholds:
        crop = labels[window]
        holes, areas = _label_components(np.pad(crop != label, 1, constant_values=True), 4)
        is_filled = fill_holes | (areas < threshold)
        is_filled[holes[0, 0]] = False  # the surrounding background
        holes = holes[1:-1, 1:-1]
        is_filled[holes[is_fixed[window] | ((crop != BACKGROUND) & (crop != label))]] = False
        crop[is_filled[holes]] = label


def _label_components(mask: np.ndarray, connectivity: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each pixel's component, 0 outside `mask`, and each component's area."""
    _, components, stats, _ = cv2.connectedComponentsWithStats(
        mask.view(np.uint8), connectivity=connectivity
    )
    return components, stats[:, cv2.CC_STAT_AREA]


def _choose_min_area(photo_area: int, largest_area: int) -> float:
    scaled = min(MIN_AREA_FRACTION * photo_area, MAX_SPECK_FRACTION * largest_area)
    return min(max(MIN_AREA_PIXELS, scaled), MAX_THRESHOLD_FRACTION * photo_area)

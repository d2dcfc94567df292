"""Instance labels: (H, W) uint16, 0 for background, and numbered from 1 without gaps."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt, find_objects

from cocut.coseg.energy import Window
from cocut.coseg.label_map import MAX_INSTANCES, CompressedLabelMap

WHOLE_PHOTO: Window = np.s_[0:, 0:]


@dataclass(frozen=True)
class InstanceMap:
    packed: CompressedLabelMap
    confidences: tuple[float, ...]  # by instance label - 1


def iterate_regions(labels: np.ndarray) -> Iterator[tuple[Window, np.ndarray]]:
    """Yield the bounding window and the cropped mask of each nonzero label, in ascending order."""
    for label, window in enumerate(find_objects(labels), 1):
        if window:
            yield window, labels[window] == label


def fill_ids(ids: np.ndarray) -> np.ndarray:
    """Return `ids`, not all 0, with each 0 replaced by the nearest other id."""
    return ids[*distance_transform_edt(ids == 0, return_distances=False, return_indices=True)]


def resize_ids(ids: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return cv2.resize(ids, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def label_components(labels: np.ndarray) -> np.ndarray:
    """Return instance labels for the 8-connected components of each object in `labels`.

    If there are over MAX_INSTANCES, an object's surplus components share one label.
    """
    instance_labels, count = np.zeros(labels.shape, np.uint16), 0
    regions = list(iterate_regions(labels))
    for index, (window, mask) in enumerate(regions, 1):
        _, components = cv2.connectedComponents(mask.view(np.uint8))
        last_label = MAX_INSTANCES - (len(regions) - index)
        instance_labels[window][mask] = np.minimum(components[mask] + count, last_label)
        count = int(instance_labels[window].max())
    return instance_labels

"""A motion-compensated majority filter for the labels of neighbouring frames."""

from collections.abc import Sequence

import cv2
import numpy as np

from cocut.coseg.instance_map import fill_ids, iterate_regions, label_components
from cocut.coseg.label_map import BACKGROUND, UNMARKED

FLOW_AREA_PIXELS = 120_000
MIN_FLOW_SIDE_PIXELS = 64  # the flow's image pyramid needs this
MAX_COLOUR_ERROR = 16  # levels by which compression and noise may change a tracked pixel
MIN_TRACKED_FRACTION = 0.5  # with less, there is a scene cut or too much motion


def warp_labels(
    image: np.ndarray, neighbour_image: np.ndarray, neighbour_labels: np.ndarray
) -> np.ndarray | None:
    """Move a neighbouring frame's labels along the optical flow, to where they are in `image`.

    Parameters
    ----------
    image, neighbour_image : (h, w, 3) RGB, of about FLOW_AREA_PIXELS
    neighbour_labels : (H, W) uint8

    Returns
    -------
    (H, W) labels, UNMARKED where the flow does not explain the colour; None if that is most.
    """
    if min(image.shape[:2]) < MIN_FLOW_SIDE_PIXELS:
        return None
    first, second = (cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) for rgb in (image, neighbour_image))
    solver = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    flow = solver.calc(first, second, np.zeros((*first.shape, 2), np.float32))
    warped_image = _warp(neighbour_image, flow, cv2.INTER_LINEAR, cv2.BORDER_REPLICATE)
    is_lost = cv2.blur(cv2.absdiff(image, warped_image).max(axis=2), (3, 3)) > MAX_COLOUR_ERROR
    if 1 - is_lost.mean() < MIN_TRACKED_FRACTION:
        return None
    size = neighbour_labels.shape[::-1]
    flow = cv2.resize(flow * np.divide(size, first.shape[::-1], dtype=np.float32), size)
    labels = _warp(neighbour_labels, flow, cv2.INTER_NEAREST, cv2.BORDER_CONSTANT)
    labels[cv2.resize(is_lost.view(np.uint8), size).view(bool)] = UNMARKED
    return labels


def vote_labels(labels: np.ndarray, warped_labels: Sequence[np.ndarray]) -> np.ndarray:
    """Return each pixel's most frequent label. `labels` wins a tie, and UNMARKED abstains."""
    is_disputed = np.zeros(labels.shape, bool)
    for other in warped_labels:
        is_disputed |= (other != labels) & (other != UNMARKED)
    votes = np.stack([frame[is_disputed] for frame in (labels, *warped_labels)])
    counts = np.stack([(votes == row).sum(axis=0, dtype=np.uint8) for row in votes])
    winners = (counts * (votes != UNMARKED)).argmax(axis=0)
    result = labels.copy()
    result[is_disputed] = np.take_along_axis(votes, winners[None], axis=0)[0]
    return result


def transfer_instances(
    instance_labels: np.ndarray, old_labels: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """Return instance labels for `labels`, which may have gaps.

    An added pixel joins the nearest instance in its connected component. A component without one
    gets a label above all of `instance_labels`.
    """
    result = np.where((labels == old_labels) & (labels != BACKGROUND), instance_labels, np.int32(0))
    next_label = int(instance_labels.max()) + 1
    for window, component in iterate_regions(label_components(labels)):
        known = result[window] * component
        if not known.any():
            result[window][component] = next_label
            next_label += 1
        elif not known[component].all():
            result[window][component] = fill_ids(known)[component]
    return result


def _warp(array: np.ndarray, flow: np.ndarray, interpolation: int, border: int) -> np.ndarray:
    """Return `array` sampled at each pixel's position plus its (x, y) `flow`."""
    x = flow[..., 0] + np.arange(array.shape[1], dtype=np.float32)
    y = flow[..., 1] + np.arange(array.shape[0], dtype=np.float32)[:, None]
    return cv2.remap(array, x, y, interpolation, borderMode=border, borderValue=UNMARKED)

"""Partitioning each object's mask into instances: those that a seed states, then predicted ones."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt

from cocut.coseg.deep.proposals import MaskPredictor
from cocut.coseg.instance_map import fill_ids, iterate_regions, resize_ids
from cocut.coseg.instance_splitting import (
    InstanceNetworks,
    PredictorLoader,
    get_analysis_shape,
    split_mask,
)
from cocut.coseg.label_map import MAX_INSTANCES, MAX_OBJECTS
from cocut.coseg.seeds import Box

MAX_MARGIN_RATIO = 0.5  # of the stated instances that a region touches, for it to join them
# A component that no proposal covers joins the nearest larger instance if it is this small.
MAX_FRAGMENT_RATIO, MAX_FRAGMENT_GAP = 0.2, 0.4  # of that instance's area, and of its √area
MAX_UNEXAMINED_FRAGMENT_RATIO = 0.05  # without proposals, where that instance may be a cluster
MAX_SPECK_RATIO, MAX_SPECK_FRACTION = 0.02, 0.002  # of that area and the photo's, at any distance
UNPROPOSED_SCORE = 0.7
BOX_LOGIT_RANGE = -8, 4  # SAM's logits are clipped, so that the boxes' geometry decides ties
NO_NETWORKS = InstanceNetworks()


def partition_labels(
    labels: np.ndarray,
    stated_ids: np.ndarray | None = None,
    boxes: Sequence[Box] = (),
    networks: InstanceNetworks = NO_NETWORKS,
    zoomed_networks: Mapping[int, InstanceNetworks] | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return (H, W) uint16 instance labels, ordered by object, and (N,) scores from 0 to 1.

    Parameters
    ----------
    labels : (H, W) object labels
    stated_ids : (H, W) instances that are kept as they are; 0 where none is stated
    boxes : the pixels of a box's label inside it are one instance, unless they are stated
    networks : those of the whole photo
    zoomed_networks : by label, those of the window in which the object was cut
    """
    instance_labels, scores = np.zeros(labels.shape, np.uint16), list[float]()
    for label in range(1, int(labels.max()) + 1):
        if not (mask := labels == label).any():
            continue
        ids = np.zeros(mask.shape, np.int32)
        if stated_ids is not None:
            np.copyto(ids, stated_ids, where=mask)
        if own_boxes := [box for box in boxes if box.label == label]:
            _assign_boxes(ids, mask, own_boxes, networks.load_predictor)
        zoomed = (zoomed_networks or {}).get(label, networks)
        is_in_window = np.count_nonzero(mask[zoomed.window]) == np.count_nonzero(mask)
        ids, id_scores = _complete_ids(ids, mask, zoomed if is_in_window else networks)
        # Past the limit, an object's surplus instances share one label.
        for index, (window, region) in enumerate(iterate_regions(ids)):
            if not index or len(scores) < MAX_INSTANCES - MAX_OBJECTS:
                scores.append(id_scores[ids[window][0, region[0].argmax()]])
            instance_labels[window][region] = len(scores)
    return instance_labels, np.array(scores)


def _assign_boxes(
    ids: np.ndarray, mask: np.ndarray, boxes: Sequence[Box], load_predictor: PredictorLoader
) -> None:
    """Set the zero `ids` of `mask` in `boxes`. Where they overlap, SAM or else geometry decides."""
    is_free, counts = mask & (ids == 0), np.zeros(mask.shape, np.uint16)
    for box in boxes:
        counts[box.window] += is_free[box.window]
    best_scores = np.full(mask.shape, -np.inf, np.float32)
    first_id = max(int(ids.max()), *(box.instance for box in boxes)) + 1
    for new_id, box in enumerate(boxes, first_id):
        if not (is_inside := is_free[box.window]).any():
            continue
        # The log density of a Gaussian that fills the box, so a small box wins at its centre.
        y, x = (np.linspace(-1, 1, side, dtype=np.float32) for side in is_inside.shape)
        scores = -1.5 * (y[:, None] ** 2 + x**2) - np.float32(np.log(is_inside.size))
        if counts[box.window].max() > 1 and (predict_masks := load_predictor()):
            scores += _predict_box_logits(predict_masks, box, mask.shape).clip(*BOX_LOGIT_RANGE)
        is_won = is_inside & (scores > best_scores[box.window])
        ids[box.window][is_won] = box.instance or new_id
        best_scores[box.window][is_won] = scores[is_won]
    used_ids = set(np.flatnonzero(np.bincount(ids[mask])).tolist())
    for new_id, box in enumerate(boxes, first_id):
        if (box.instance or new_id) not in used_ids:  # it lost every pixel, so it gets its centre
            rows, columns = (np.abs(np.linspace(-1, 1, n)) < 0.5 for n in ids[box.window].shape)
            ids[box.window][is_free[box.window] & rows[:, None] & columns] = box.instance or new_id


def _predict_box_logits(
    predict_masks: MaskPredictor, box: Box, shape: tuple[int, ...]
) -> np.ndarray:
    """Return the logits of SAM's best mask for `box`, at each pixel of the box."""
    corners = np.array([[box.left, box.top], [box.right, box.bottom]])
    logits = predict_masks([corners / shape[::-1]])[0][0, 0]
    scale = np.divide(logits.shape, shape)[::-1]
    matrix = np.c_[np.diag(scale), (corners[0] + 0.5) * scale - 0.5]
    size, flags = np.ptp(corners, axis=0).tolist(), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(logits, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _complete_ids(
    ids: np.ndarray, mask: np.ndarray, networks: InstanceNetworks
) -> tuple[np.ndarray, list[float]]:
    """Return `ids` extended over all of `mask`, and the score of each id from 0."""
    stated_count = int(ids.max())
    scores = [1.0] * (stated_count + 1)
    if stated_count:
        _absorb_margins(ids, mask)
    if not (remainder := mask & (ids == 0)).any():
        return ids, scores
    is_large = np.count_nonzero(remainder) > MAX_FRAGMENT_RATIO * np.count_nonzero(ids)
    predicted_ids, core_scores = split_mask(remainder, networks if is_large else NO_NETWORKS)
    np.add(predicted_ids, stated_count, out=ids, where=remainder)
    scores += core_scores
    is_examined = min(core_scores, default=1) < 1  # a network has scored an instance
    max_ratio = MAX_FRAGMENT_RATIO if is_examined else MAX_UNEXAMINED_FRAGMENT_RATIO
    _merge_fragments(ids, len(scores) - 1, max_ratio)
    return ids, scores + [UNPROPOSED_SCORE if is_examined else 1.0] * int(ids.max())


def _absorb_margins(ids: np.ndarray, mask: np.ndarray) -> None:
    """Extend `ids` over the small regions of `mask` that they touch, such as an ignored band."""
    _, regions = cv2.connectedComponents((mask & (ids == 0)).view(np.uint8))
    areas = np.bincount(ids[mask])
    areas[0] = 0
    for index, (bounds, _) in enumerate(iterate_regions(regions), 1):
        window = tuple(slice(max(side.start - 1, 0), side.stop + 1) for side in bounds)
        region = regions[window] == index
        neighbours = ids[window] * cv2.dilate(region.view(np.uint8), np.ones((3, 3), np.uint8))
        if region.sum() <= MAX_MARGIN_RATIO * areas[np.unique(neighbours[neighbours > 0])].sum():
            ids[window][region] = fill_ids(neighbours)[region]


def _merge_fragments(ids: np.ndarray, core_count: int, max_ratio: float) -> None:
    """Join each small instance with an id above `core_count` to the nearest of the large ones."""
    if ids.max() <= max(core_count, 1):
        return
    regions = list(iterate_regions(ids))
    areas = np.bincount(ids[ids > 0])
    is_anchor = (areas >= max_ratio * areas.max()) | (np.arange(len(areas)) <= core_count)
    small_ids = resize_ids(ids, get_analysis_shape(ids.shape))
    if not (anchors := small_ids * is_anchor[small_ids]).any():
        return
    cell_size = np.divide(ids.shape, anchors.shape)
    gaps, nearest = distance_transform_edt(anchors == 0, cell_size), fill_ids(anchors)
    for index, (window, region) in zip(np.flatnonzero(areas), regions, strict=True):
        if is_anchor[index]:
            continue
        pixels = np.argwhere(region) + np.array([window[0].start, window[1].start])
        cells = (pixels / cell_size).astype(int)
        cell = tuple(cells[gaps[*cells.T].argmin()])
        area, anchor_area = areas[index], areas[nearest[cell]]
        is_near = gaps[cell] <= MAX_FRAGMENT_GAP * np.sqrt(anchor_area)
        is_speck = area <= min(MAX_SPECK_RATIO * anchor_area, MAX_SPECK_FRACTION * ids.size)
        if is_speck or (is_near and area <= max_ratio * anchor_area):
            ids[window][region] = nearest[cell]

"""Splitting one object's mask into instances, by patch affinities, SAM's proposals or shape."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from cocut.coseg.deep.proposals import MaskPredictor
from cocut.coseg.energy import Window
from cocut.coseg.instance_affinity import AffinityPredictor, assign_pixels, cluster_affinities
from cocut.coseg.instance_map import WHOLE_PHOTO, fill_ids, iterate_regions, resize_ids
from cocut.coseg.instance_proposals import compute_depths, find_proposed_instances
from cocut.features.ops.resize import Shape, resize_image, scale_shape_to_area

ANALYSIS_AREA_PIXELS = 65_536
# By its shape, a component is split only into convex pieces of similar size, so that an animal
# keeps its limbs.
MAX_NECK_RATIO = 0.8  # a neck's depth over that of the shallower piece
MIN_PIECE_DEPTH = 3  # pixels
MIN_DISC_FRACTION = 0.6  # the mean area of the pieces, over that of the largest inscribed disc
MIN_PIECE_SOLIDITY = 0.9
MIN_PIECE_RATIO = 0.4  # a piece's area over that of the median one
MIN_REGULAR_FRACTION = 0.8  # of a component's pieces
MIN_CERTAIN_PIECE_COUNT = 4  # a cluster of so many such pieces is split without proposals
CONVEX_SOLIDITY = 0.97
MIN_CROWD_COUNT = 8  # instances; in a crowd they are too small for the patches' affinities
MIN_CROWD_AREA_RATIO = 0.15  # of the largest component, for a component to count

type PredictorLoader = Callable[[], MaskPredictor | None]


@dataclass(frozen=True)
class InstanceNetworks:
    """The networks that a method offers for `window` of one photo."""

    load_predictor: PredictorLoader = lambda: None  # returns SAM; called only if it is needed
    predict_affinities: AffinityPredictor | None = None
    window: Window = WHOLE_PHOTO


def get_analysis_shape(shape: tuple[int, ...]) -> Shape:
    return scale_shape_to_area(shape, min(ANALYSIS_AREA_PIXELS, shape[0] * shape[1]))


def split_mask(mask: np.ndarray, networks: InstanceNetworks) -> tuple[np.ndarray, list[float]]:
    """Return (H, W) int32 ids that partition `mask`, and the scores of the first ids from 1.

    The ids without a score are connected components that nothing splits or joins.
    """
    ids, mask = np.zeros(mask.shape, np.int32), mask[networks.window]
    shape = get_analysis_shape(mask.shape)
    small_mask = resize_image(mask.view(np.uint8) * np.uint8(255), shape) > 127
    min_piece_count = MIN_CERTAIN_PIECE_COUNT if networks.predict_affinities else 2
    cores = _split_at_necks(small_mask, min_piece_count)
    scores = [1.0] * int(cores.max())
    if (remainder := small_mask & (cores == 0)).any():
        predicted_ids, predicted_scores = _predict_instances(remainder, networks, len(scores))
        np.add(predicted_ids, len(scores), out=cores, where=predicted_ids > 0)
        scores += predicted_scores
    _transfer_ids(cores, mask, len(scores), ids[networks.window])
    return ids, scores


def _predict_instances(
    mask: np.ndarray, networks: InstanceNetworks, other_count: int
) -> tuple[np.ndarray, list[float]]:
    """Return ids on all or part of `mask`, and their scores. `other_count` ids exist already."""
    if networks.predict_affinities:
        coverage, affinities = networks.predict_affinities(mask)
        means = cluster_affinities(coverage, affinities)
        areas = cv2.connectedComponentsWithStats(mask.view(np.uint8))[2][1:, cv2.CC_STAT_AREA]
        component_count = int((areas >= MIN_CROWD_AREA_RATIO * areas.max()).sum())
        is_crowd = other_count + max(len(means), component_count) >= MIN_CROWD_COUNT
        if not is_crowd or (len(means) > component_count and not networks.load_predictor()):
            predict_masks = networks.load_predictor() if len(means) > 1 else None
            return assign_pixels(mask, coverage, means, predict_masks)
    if predict_masks := networks.load_predictor():
        ids, scores = find_proposed_instances(mask, predict_masks)
        return _grow_ids(ids, mask), scores
    return np.zeros(mask.shape, np.int32), []


def _grow_ids(ids: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Extend `ids` along `mask`, over each component that has one."""
    from skimage.segmentation import watershed

    return watershed(np.zeros(mask.shape, np.uint8), ids, connectivity=2, mask=mask)


def _split_at_necks(mask: np.ndarray, min_piece_count: int) -> np.ndarray:
    """Return ids on the components that are clusters of convex pieces, such as cells or coins."""
    ids, count = np.zeros(mask.shape, np.int32), 0
    for window, component in iterate_regions(cv2.connectedComponents(mask.view(np.uint8))[1]):
        depths = compute_depths(component)
        min_area = MIN_DISC_FRACTION * min_piece_count * np.pi * depths.max() ** 2
        if depths.max() < MIN_PIECE_DEPTH or component.sum() < min_area:
            continue
        if _compute_solidity(component) > CONVEX_SOLIDITY:
            continue
        from skimage.morphology import local_maxima, reconstruction  # slow imports
        from skimage.segmentation import watershed

        peaks = local_maxima(reconstruction(MAX_NECK_RATIO * depths, depths))
        peak_count, markers = cv2.connectedComponents(
            (peaks & (depths >= MIN_PIECE_DEPTH)).view(np.uint8)
        )
        if peak_count - 1 < min_piece_count:
            continue
        pieces = watershed(-depths, markers, connectivity=2, mask=component)
        areas = np.bincount(pieces[component])[1:]
        solidities = np.array([_compute_solidity(piece) for _, piece in iterate_regions(pieces)])
        is_regular = (solidities >= MIN_PIECE_SOLIDITY) & (
            areas >= MIN_PIECE_RATIO * np.median(areas)
        )
        if is_regular.mean() >= MIN_REGULAR_FRACTION:
            ids[window][component] = pieces[component] + count
            count += len(areas)
    return ids


def _compute_solidity(mask: np.ndarray) -> float:
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    hull_area = cv2.contourArea(cv2.convexHull(np.concatenate(contours)))
    return sum(map(cv2.contourArea, contours)) / max(hull_area, 1)


def _upsample_ids(ids: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Double the size stepwise. A median filter, a majority vote of two ids, removes the steps."""
    ids = ids.astype(np.uint16)
    while ids.shape != shape:
        doubled = np.minimum(np.multiply(ids.shape, 2), shape).tolist()
        ids = cv2.medianBlur(resize_ids(ids, doubled), 5)
    return ids


def _transfer_ids(small_ids: np.ndarray, mask: np.ndarray, count: int, result: np.ndarray) -> None:
    """In `result`, give each component of `mask` the `small_ids` on it, or a new id > `count`."""
    is_core = resize_ids((small_ids > 0).view(np.uint8), mask.shape)
    nearest = _upsample_ids(fill_ids(small_ids), mask.shape) if count > 1 else is_core
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    bounds = np.s_[top : top + height, left : left + width]  # cropping saves memory
    _, ids = cv2.connectedComponents(mask[bounds].view(np.uint8))
    is_core, nearest, result = is_core[bounds], nearest[bounds], result[bounds]
    for window, component in iterate_regions(ids):
        candidates = nearest[window][component]
        own_ids, votes = np.unique_counts(candidates[is_core[window][component] > 0])
        if len(own_ids):
            table = np.full(int(candidates.max()) + 1, own_ids[votes.argmax()])
            table[own_ids] = own_ids
            result[window][component] = table[candidates]
        else:
            result[window][component] = count = count + 1

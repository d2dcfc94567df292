"""Splitting an object's mask by the affinities of its patches, with SAM for the boundaries."""

from collections.abc import Callable

import cv2
import numpy as np

from cocut.coseg.deep.proposals import MaskPredictor
from cocut.coseg.instance_proposals import bound_region
from cocut.features.ops.resize import resize_image

MIN_COVERAGE = 0.3  # of the highest coverage, for a patch to be clustered
MIN_AFFINITY = 0.6  # the mean between two clusters that are merged
MIN_CLUSTER_AREA, MIN_CLUSTER_RATIO = 2.5, 0.15  # patches, or else this much of the largest cluster
MIN_PIECE_AFFINITY = 0.2  # of a connected component to its instances, or it is left without an id
MIN_PROPOSAL_IOU = 0.5  # with its cluster
PROPOSAL_WEIGHT = 1.2  # of SAM's mask against an affinity, both from 0 to 1

# Maps a mask to its (rows, columns) coverage of the N patches, and to their (N, N) affinities.
AffinityPredictor = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


def cluster_affinities(coverage: np.ndarray, affinities: np.ndarray) -> np.ndarray:
    """Return (instances, rows, columns): each patch's mean affinity to each instance."""
    from scipy.cluster.hierarchy import fcluster, linkage  # too slow for a query of an index

    weights = coverage.ravel()
    patches = np.flatnonzero(weights >= MIN_COVERAGE * weights.max())
    labels = np.zeros(1, int)
    if len(patches) > 1:
        distances = 1 - affinities[np.ix_(patches, patches)][np.triu_indices(len(patches), 1)]
        labels = fcluster(linkage(distances, "average"), 1 - MIN_AFFINITY, "distance")
    members = (np.unique(labels)[:, None] == labels) * weights[patches]
    areas = members.sum(axis=1)
    is_kept = areas >= min(MIN_CLUSTER_AREA, MIN_CLUSTER_RATIO * areas.max())
    means = members[is_kept] @ affinities[patches] / areas[is_kept, None]
    return means.reshape(-1, *coverage.shape).astype(np.float32)


def assign_pixels(
    mask: np.ndarray, coverage: np.ndarray, means: np.ndarray, predict_masks: MaskPredictor | None
) -> tuple[np.ndarray, list[float]]:
    """Return (H, W) ids on `mask`, 0 or 1 + an index into `means`, and each id's mean affinity."""
    weights = resize_image(coverage**2, mask.shape) + 1e-6
    affinities = np.stack([resize_image(m * coverage**2, mask.shape) / weights for m in means])
    scores = affinities.copy()
    if predict_masks:
        nearest = affinities.argmax(axis=0)
        for index in np.unique(nearest[mask]):
            scores[index] += _compute_proposal_votes(mask & (nearest == index), mask, predict_masks)
    ids = ((1 + scores.argmax(axis=0)) * mask).astype(np.int32)
    components = cv2.connectedComponents(mask.view(np.uint8))[1].astype(int)
    margins = np.bincount(components[mask], affinities.max(axis=0)[mask] - MIN_PIECE_AFFINITY)
    ids[margins[components] < 0] = 0
    return ids, [
        float(values[ids == index].sum() / max(np.count_nonzero(ids == index), 1))
        for index, values in enumerate(affinities, 1)
    ]


def _compute_proposal_votes(
    region: np.ndarray, mask: np.ndarray, predict_masks: MaskPredictor
) -> np.ndarray | float:
    """Return (H, W) votes by SAM's mask for the box of `region`, or 0 if none resembles it."""
    (logits,), _ = predict_masks([np.reshape(bound_region(region), (2, 2)) / mask.shape[::-1]])
    proposals = [resize_image(output, mask.shape) > 0 for output in logits]
    ious = [(p & region).sum() / (p & mask | region).sum() for p in proposals]
    if max(ious) <= MIN_PROPOSAL_IOU:
        return 0
    return PROPOSAL_WEIGHT * (proposals[np.argmax(ious)] - 0.5)

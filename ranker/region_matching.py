"""Greedy clustering of the photos' regions into objects, with one region a photo in each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from cocut.coseg.deep.regions import Region
from cocut.features.ops.vectors import l2_normalize

MAX_CANDIDATE_COUNT = 600  # regions that may start an object; a fixed number keeps the cost linear
MIN_VOTE_COSINE = 0.4
MIN_MEMBER_COSINE = 0.5
DUPLICATE_COSINE = 0.6  # a region this close to an object's centre starts or joins no other
REFINEMENT_COUNT = 4
MIN_EXAMPLE_RATIO = 0.15  # of the best region's score
MIN_SCORE = 0.1
MIN_RELATIVE_SCORE = 0.02  # of the first object's score


@dataclass(frozen=True)
class RegionCluster:
    photo_indices: np.ndarray
    regions: list[Region]  # one for each of `photo_indices`
    scores: np.ndarray  # of each region: its weight times its match; descending


def cluster_regions(regions_by_photo: Sequence[Sequence[Region]]) -> Iterator[RegionCluster]:
    """Yield the objects that two or more photos share, roughly the most prominent first."""
    regions = list(chain(*regions_by_photo))
    counts = np.array(list(map(len, regions_by_photo)))
    if np.count_nonzero(counts) < 2:
        return
    photo_indices = np.repeat(np.arange(len(counts)), counts)
    starts = np.unique(photo_indices, return_index=True)[1]
    descriptors = np.stack([region.descriptor for region in regions])
    weights = np.array([region.weight for region in regions], np.float32)
    candidates = _sample_candidates(weights)
    votes = (descriptors[candidates] @ descriptors.T - MIN_VOTE_COSINE).clip(0)
    votes[photo_indices[candidates, None] == photo_indices] = 0
    min_score = MIN_SCORE
    while True:
        gains = np.maximum.reduceat(votes * weights, starts, axis=1).sum(axis=1)
        if (gains * weights[candidates]).max() <= 0 or gains.max() < min_score / 2:
            return
        first = candidates[(gains * np.sqrt(weights[candidates])).argmax()]
        centre = descriptors[first]
        for _ in range(REFINEMENT_COUNT):
            scores = (descriptors @ centre - MIN_MEMBER_COSINE) * weights
            members = np.lexsort((-scores, photo_indices))[starts]
            members = members[scores[members] > 0]
            centre = l2_normalize(scores[members] @ descriptors[members])
        members = members[np.argsort(-scores[members], kind="stable")]
        weights[first] = weights[descriptors @ centre > DUPLICATE_COSINE] = 0
        if len(members) < 2 or scores[members].sum() < min_score:
            continue
        min_score = max(min_score, MIN_RELATIVE_SCORE * scores[members].sum())
        for member in members:
            for index in range(
                *np.searchsorted(photo_indices, photo_indices[member] + np.arange(2))
            ):
                weights[index] *= (1 - regions[member].mask[regions[index].mask].mean()) ** 2
        yield RegionCluster(photo_indices[members], [regions[i] for i in members], scores[members])


def _sample_candidates(weights: np.ndarray) -> np.ndarray:
    """Return up to MAX_CANDIDATE_COUNT indices, drawn in proportion to `weights`."""
    keys = np.random.default_rng(0).exponential(size=len(weights)) / (weights + 1e-9)
    return np.sort(np.argsort(keys)[:MAX_CANDIDATE_COUNT])


def select_examples(cluster: RegionCluster, count: int) -> list[int]:
    """Return the indices of up to `count` clear regions that cover the variety of `cluster`."""
    clear_count = int((cluster.scores >= MIN_EXAMPLE_RATIO * cluster.scores[0]).sum())
    regions = cluster.regions[: min(clear_count, MAX_CANDIDATE_COUNT)]
    descriptors = np.stack([region.descriptor for region in regions])
    cosines, priorities = descriptors @ descriptors.T, np.sqrt(cluster.scores[: len(descriptors)])
    coverage, selected = np.full(len(descriptors), 0.3), list[int]()
    for _ in range(min(count, len(descriptors))):
        gains = (cosines - coverage).clip(0).sum(axis=1) * priorities
        gains[selected] = -1
        selected.append(int(gains.argmax()))
        coverage = np.maximum(coverage, cosines[selected[-1]])
    return selected

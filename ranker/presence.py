"""The features from which the presence classifier decides whether a photo shows the object."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from cocut.ranker.estimate import ObjectEstimate
from cocut.ranker.pool import CandidateLists, PhotoRecord
from cocut.ranker.ranksvm import MAX_MATCH_LOGIT, CandidateScores

NEIGHBOUR_COUNT = 4
# A neighbour's weight is exp(NEIGHBOUR_SHARPNESS * (cosine - UNIT_WEIGHT_COSINE)).
NEIGHBOUR_SHARPNESS, UNIT_WEIGHT_COSINE = 8, 0.3


class MatchStatistics(NamedTuple):
    """One ranking's same-object logits (`topN`: the mean of the best N), and the query's cues."""

    top1_logit: float
    top2_logit: float
    top4_logit: float
    mean_probability: float
    inverse_candidate_count: float
    peak: float
    object_area: float
    cut_uncertainty: float


class PoolContext(NamedTuple):
    """Statistics of the other photos' best match logits."""

    unmatched_fraction_logit: float = 0
    upper_quartile_logit: float = 0
    neighbour_logit: float = 0


class PresenceFeatures(NamedTuple):
    """Inputs of the presence classifier, in the column order of the model file."""

    initial: MatchStatistics
    final: MatchStatistics
    pool: PoolContext

    def to_array(self) -> np.ndarray:
        return np.concatenate(self)


def compute_match_statistics(
    scores: CandidateScores | None, query: ObjectEstimate
) -> MatchStatistics:
    logits = scores.same_object_logits if scores else np.array([-MAX_MATCH_LOGIT])
    logits = np.sort(logits.clip(-MAX_MATCH_LOGIT, MAX_MATCH_LOGIT))[::-1]
    return MatchStatistics(
        top1_logit=float(logits[0]),
        top2_logit=float(logits[:2].mean()),
        top4_logit=float(logits[:4].mean()),
        mean_probability=float(expit(logits).mean()),
        inverse_candidate_count=1 / len(logits),
        peak=query.peak,
        object_area=query.source_cues["object_area"],
        cut_uncertainty=query.source_cues["cut_uncertainty"],
    )


def compute_absence_probability(
    presence_logit: float, features: PresenceFeatures, is_seeded: bool
) -> float:
    """Return the confidence of an empty mask.

    If `is_seeded`, `presence_logit` is averaged with the best match logit: a photo that matches no
    seed, but matches a photo in which the object was detected, gets a low confidence for review.
    """
    if is_seeded:
        presence_logit = (presence_logit + features.final.top1_logit) / 2
    return float(expit(-presence_logit))


def compute_pool_contexts(
    match_logits: Mapping[PhotoRecord, float], shortlists: CandidateLists
) -> dict[PhotoRecord, PoolContext]:
    """Return each query's context, given every photo's best match logit.

    A weakly matched photo more probably shows the object if few others are weakly matched, if
    even the best matches are weak, and if its nearest neighbours match well.
    """
    logits = _get_unseeded_logits(match_logits)
    unmatched_logit = logit((expit(-logits).sum() + 1) / (len(logits) + 4))
    quartile = compute_upper_quartile(match_logits)
    return {
        query: PoolContext(
            unmatched_logit, quartile, _average_neighbours(query, shortlist, match_logits)
        )
        for query, shortlist in shortlists.items()
    }


def compute_upper_quartile(match_logits: Mapping[PhotoRecord, float]) -> float:
    """Return the match logit that a quarter of the photos without a seed reach."""
    logits = _get_unseeded_logits(match_logits)
    return float(np.quantile(logits, 0.75)) if len(logits) else 0


def _get_unseeded_logits(match_logits: Mapping[PhotoRecord, float]) -> np.ndarray:
    return np.sort([value for record, value in match_logits.items() if record.seed is None])


def _average_neighbours(
    query: PhotoRecord, shortlist: Sequence[PhotoRecord], match_logits: Mapping[PhotoRecord, float]
) -> float:
    """Return the similarity-weighted mean of the neighbours' match logits, shrunk towards 0."""
    neighbours = shortlist[:NEIGHBOUR_COUNT]
    cosines = (record.descriptor.embedding @ query.descriptor.embedding for record in neighbours)
    weights = [np.exp(NEIGHBOUR_SHARPNESS * (cosine - UNIT_WEIGHT_COSINE)) for cosine in cosines]
    logits = [match_logits[record] for record in neighbours]
    return float(np.dot(weights, logits) / (1 + sum(weights)))

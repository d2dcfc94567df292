"""The deep method's pair cues: similarities of two appearance models, and the result of a trial.

A trial co-segments the query's K clusters instead of its patches, so it loads no features.
`trials` are (P, K) foreground probabilities, one row for each of the P candidates.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import cv2
import numpy as np
from scipy.special import expit

from cocut.coseg.deep.appearance import DeepAppearance
from cocut.coseg.deep.trials import Trials
from cocut.coseg.method import Cues
from cocut.features.ops.iou import compute_soft_iou
from cocut.features.ops.vectors import l2_normalize

RECIPROCITY_NEIGHBOUR_COUNT = 3
CONSENSUS_SHARPNESS = 4


class ClusterModel(Protocol):
    """An appearance's K clusters, as in `DeepAppearance`. Candidates have a leading axis of P."""

    @property
    def centroids(self) -> np.ndarray: ...

    @property
    def cluster_areas(self) -> np.ndarray: ...

    @property
    def foreground_fractions(self) -> np.ndarray: ...

    @property
    def mean_vectors(self) -> np.ndarray: ...

    @property
    def histograms(self) -> np.ndarray: ...


class _StackedCandidates(NamedTuple):
    centroids: np.ndarray
    cluster_areas: np.ndarray
    foreground_fractions: np.ndarray
    mean_vectors: np.ndarray
    histograms: np.ndarray


def compute_deep_cues(
    trials: Trials, query: DeepAppearance, candidates: Sequence[DeepAppearance]
) -> Cues:
    """Return (P,) values of each cue, for `query` with each of `candidates`."""
    stacked = _StackedCandidates(
        *(
            np.stack([getattr(candidate, name) for candidate in candidates])
            for name in _StackedCandidates._fields
        )
    )
    return {
        **compute_cluster_cues(expit(trials.cluster_logits), query, query.cluster_map, stacked),
        "trial_presence": trials.presence_logits,
        "trial_overlap": expit(trials.iou_logits),
        "partner_overlap": expit(trials.partner_iou_logits),
        "trial_match": trials.match_logits,
    }


def compute_cluster_cues(
    trials: np.ndarray, query: ClusterModel, cluster_map: np.ndarray, candidates: ClusterModel
) -> Cues:
    """Return the cues that need no network. `cluster_map` is the query's."""
    areas = query.cluster_areas
    trial_vectors = l2_normalize(trials * areas @ query.centroids)
    query_foreground, query_background = query.mean_vectors
    foregrounds, backgrounds = candidates.mean_vectors.swapaxes(0, 1)
    quality, coverage = compute_match_scores(query, candidates, trials)
    return {
        "object_similarity": foregrounds @ query_foreground,
        "background_similarity": backgrounds @ query_background,
        "colour_similarity": np.sqrt(candidates.histograms[:, 0]) @ np.sqrt(query.histograms[0]),
        "confusion": foregrounds @ query_background + backgrounds @ query_foreground,
        "match_quality": quality,
        "match_coverage": coverage,
        "typicality": compute_typicality(foregrounds, foregrounds),
        "reciprocity": compute_reciprocity(trial_vectors, foregrounds),
        "trial_similarity": (trial_vectors * foregrounds).sum(axis=1),
        "trial_typicality": compute_typicality(trial_vectors, foregrounds),
        "trial_uncertainty": compute_trial_uncertainty(trials, areas),
        "trial_area": np.log(trials @ areas + 0.005),
        "trial_components": compute_log_component_counts(trials, cluster_map),
        "trial_agreement": compute_soft_iou(trials, compute_consensus(trials, quality), areas),
        "trial_own_agreement": compute_soft_iou(trials, query.foreground_fractions, areas),
    }


def compute_match_scores(
    query: ClusterModel, candidates: ClusterModel, trials: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (P,) mean best cosine from trial to candidate foreground, and the reverse."""
    cosines, fractions = candidates.centroids @ query.centroids.T, candidates.foreground_fractions
    forward = (cosines * np.sqrt(fractions)[..., None]).max(axis=1)
    backward = (cosines * np.sqrt(trials)[:, None]).max(axis=2)
    return (
        _compute_weighted_mean(forward, trials * query.cluster_areas),
        _compute_weighted_mean(backward, fractions * candidates.cluster_areas),
    )


def compute_typicality(vectors: np.ndarray, foregrounds: np.ndarray) -> np.ndarray:
    """Return the mean cosine of `vectors[i]` to all (P, D) `foregrounds` but the i-th, or 0."""
    other_means = (foregrounds.sum(axis=0) - foregrounds) / max(len(foregrounds) - 1, 1)
    return (vectors * other_means).sum(axis=1)


def compute_reciprocity(vectors: np.ndarray, foregrounds: np.ndarray) -> np.ndarray:
    """Return each of (P, D) `foregrounds`' cosine to its vector, minus that to its neighbours."""
    if len(foregrounds) < 2:
        return np.zeros(len(foregrounds))
    nearest = np.sort(foregrounds @ foregrounds.T, axis=1)[:, -1 - RECIPROCITY_NEIGHBOUR_COUNT : -1]
    return (vectors * foregrounds).sum(axis=1) - nearest.mean(axis=1)


def compute_trial_uncertainty(trials: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """Return the (P,) mean background probability within each trial's foreground."""
    return _compute_weighted_mean(1 - trials, trials * areas)


def compute_log_component_counts(trials: np.ndarray, cluster_map: np.ndarray) -> np.ndarray:
    """Return (P,) log(1 + number of connected components)."""
    masks = (trials > 0.5).view(np.uint8)[:, cluster_map]
    return np.log([cv2.connectedComponents(mask)[0] for mask in masks])


def compute_consensus(trials: np.ndarray, match_quality: np.ndarray) -> np.ndarray:
    """Return the (K,) mean of `trials`, weighted by a softmax of the (P,) `match_quality`."""
    return _compute_weighted_mean(trials.T, np.exp(CONSENSUS_SHARPNESS * match_quality))


def _compute_weighted_mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return (values * weights).sum(axis=-1) / (weights.sum(axis=-1) + 1e-9)

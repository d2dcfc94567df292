from types import SimpleNamespace

import numpy as np
import pytest

from cocut.features.ops.iou import compute_soft_iou
from cocut.ranker.cues import deep

AREAS = np.array([0.1, 0.3, 0.6])


def test_match_scores_ignore_background_clusters():
    centroids = np.eye(4)
    query = SimpleNamespace(centroids=centroids[:3], cluster_areas=AREAS)
    candidates = SimpleNamespace(
        centroids=np.stack([centroids[[0, 3]], centroids[[0, 3]], centroids[[0, 3]]]),
        cluster_areas=np.full((3, 2), 0.5),
        foreground_fractions=np.array([[1, 0], [1, 1], [0, 1]]),
    )
    quality, coverage = deep.compute_match_scores(query, candidates, np.tile([1, 1, 0], (3, 1)))
    assert quality == pytest.approx([0.25, 0.25, 0])
    assert coverage == pytest.approx([1, 0.5, 0])


def test_typicality_is_mean_cosine_to_other_candidates():
    vectors = np.eye(2)[[0, 0, 1]]
    assert deep.compute_typicality(vectors, vectors) == pytest.approx([0.5, 0.5, 0])
    assert deep.compute_typicality(vectors[:1], vectors[:1]) == pytest.approx([0])


def test_trial_uncertainty_is_mean_background_probability():
    trials = np.array([[1, 1, 0], [0.5, 0.5, 0], [1, 0.5, 0]])
    assert deep.compute_trial_uncertainty(trials, AREAS) == pytest.approx([0, 0.5, 0.3])


def test_log_component_counts_use_cluster_map():
    cluster_map = np.array([[0, 1, 0, 2, 0]])
    trials = np.array([[0, 0, 0], [1, 1, 1], [1, 1, 0], [1, 0, 0]], float)
    assert np.exp(deep.compute_log_component_counts(trials, cluster_map)) - 1 == pytest.approx(
        [0, 1, 2, 3]
    )


def test_consensus_follows_best_match():
    trials = np.array([[1, 1, 0], [1, 0, 0], [0, 0, 1]], float)
    consensus = deep.compute_consensus(trials, np.array([9, 0, 0]))
    assert compute_soft_iou(trials, consensus, AREAS) == pytest.approx([1, 0.25, 0], abs=1e-6)


def test_reciprocity_is_low_if_candidate_has_closer_neighbours():
    foregrounds, vectors = np.eye(2)[[0, 0, 0, 0, 1]], np.tile([0.6, 0.6], (5, 1))
    assert deep.compute_reciprocity(vectors, foregrounds) == pytest.approx(
        [-0.4, -0.4, -0.4, -0.4, 0.6]
    )

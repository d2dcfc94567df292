import math
from types import SimpleNamespace

import numpy as np
import pytest

from cocut.ranker.pool import PhotoRecord
from cocut.ranker.presence import (
    PoolContext,
    PresenceFeatures,
    compute_absence_probability,
    compute_match_statistics,
    compute_pool_contexts,
)
from cocut.ranker.ranksvm import CandidateScores

QUERY = SimpleNamespace(peak=0.5, source_cues={"object_area": -2, "cut_uncertainty": 0.1})


def compute_statistics(logits):
    scores = CandidateScores((), np.zeros((len(logits), 0)), np.array(logits, float))
    return compute_match_statistics(scores, QUERY)


def test_match_statistics_average_the_best_clipped_logits():
    statistics = compute_statistics([0, 30, -4, 2, -30])
    assert statistics[:3] == (8, 5, 1.5)
    assert statistics.mean_probability == pytest.approx((0.5 + 1 + 0.018 + 0.881) / 5, abs=1e-3)
    assert statistics[4:] == (0.2, 0.5, -2, 0.1)


@pytest.mark.parametrize(
    ("best_logit", "is_seeded", "expected"), [(-3, True, 0.953), (3, True, 0.5), (3, False, 0.953)]
)
def test_absence_probability_decreases_with_top_match_logit(best_logit, is_seeded, expected):
    initial, final = compute_statistics([-6]), compute_statistics([-6, best_logit, -6])
    features = PresenceFeatures(initial, final, PoolContext())
    assert compute_absence_probability(-3, features, is_seeded) == pytest.approx(expected, abs=1e-3)


def test_pool_context_ignores_seeded_photos_and_weights_neighbours_by_similarity():
    query, similar, dissimilar, seeded = (
        PhotoRecord(None, SimpleNamespace(embedding=np.array(embedding)), seed)
        for embedding, seed in [([1, 0], None), ([1, 0], None), ([0, 1], None), ([0, 1], "seed")]
    )
    logits = {query: 0, similar: 6, dissimilar: -6, seeded: 8}
    context = compute_pool_contexts(logits, {query: [similar, dissimilar]})[query]
    assert context.unmatched_fraction_logit == pytest.approx(math.log(2.5 / 4.5))
    assert context.upper_quartile_logit == 3
    assert context.neighbour_logit == pytest.approx(6, abs=0.05)

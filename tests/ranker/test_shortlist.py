import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cocut.features.global_descriptor import GlobalDescriptor
from cocut.features.ops.vectors import l2_normalize
from cocut.ranker.shortlist import find_nearest, find_shortlists


def make_descriptor(number, embedding):
    return GlobalDescriptor(f"{number:064x}", (1, 1), embedding, *2 * [np.zeros(1)])


@given(st.integers(0, 999), st.integers(1, 60), st.integers(1, 20), st.sampled_from([1e-6, 1]))
def test_find_nearest_matches_exact_sums_among_copies(random_state, pool_size, count, spread):
    rng = np.random.default_rng(random_state)
    distinct = l2_normalize(1 + spread * rng.normal(size=(12, 40))).astype(np.float32)
    pool = [make_descriptor(index, distinct[index]) for index in rng.integers(12, size=pool_size)]
    embeddings = np.stack([descriptor.embedding for descriptor in pool])
    fingerprints = np.array([descriptor.fingerprint for descriptor in pool], "S64")
    for query, rows in zip(pool, find_nearest(pool, embeddings, fingerprints, count), strict=True):
        expected = sorted(
            (-math.fsum(other.embedding.astype(float) * query.embedding), other.fingerprint, row)
            for row, other in enumerate(pool)
            if other.fingerprint != query.fingerprint
        )
        assert rows.tolist() == [row for _, _, row in expected[:count]]


def test_shortlist_starts_with_nearest_and_ends_at_rank_128():
    angles = np.linspace(0, 3, 500)
    embeddings = np.column_stack([np.cos(angles), np.sin(angles)]).astype(np.float32)
    fingerprints = np.array([f"{row:064x}" for row in range(500)], "S64")
    (rows,) = find_shortlists([make_descriptor(0, embeddings[0])], embeddings, fingerprints)
    assert len(set(rows)) == 32
    assert rows[:10].tolist() == [*range(1, 11)]
    assert rows[-1] == 128


def test_large_search_has_high_recall_and_ignores_row_order(monkeypatch):
    def find_fingerprints(order):
        results = find_nearest(pool[:200], embeddings[order], fingerprints[order], 10)
        return [fingerprints[order][rows].tolist() for rows in results]

    rng = np.random.default_rng(0)
    embeddings = l2_normalize(rng.normal(size=(2000, 64))).astype(np.float32)
    pool = [make_descriptor(row, embedding) for row, embedding in enumerate(embeddings)]
    fingerprints = np.array([descriptor.fingerprint for descriptor in pool], "S64")
    expected = find_fingerprints(np.arange(2000))
    monkeypatch.setattr("cocut.ranker.shortlist.MIN_APPROXIMATE_COUNT", 200)
    monkeypatch.delattr("cocut.ranker.shortlist.search_exactly")
    found = find_fingerprints(np.arange(2000))
    assert np.mean([np.isin(*pair).mean() for pair in zip(expected, found, strict=True)]) > 0.9
    assert find_fingerprints(rng.permutation(4000) % 2000) == found  # shuffled, with copies

import numpy as np
import pytest
from scipy.optimize import minimize

from cocut.coseg.classic.region_pool import (
    DISTANCE_OFFSET,
    RegionPool,
    compute_region_probabilities,
    smooth_probabilities,
)


def make_pool(objects, backgrounds, is_seeded=True):
    is_object = np.arange(len(objects) + len(backgrounds)) < len(objects)
    features = np.array([*objects, *backgrounds], float).reshape(len(is_object), -1)
    return RegionPool(features, np.where([is_object, ~is_object], 0, np.inf), is_seeded)


def test_region_probabilities_merge_seeded_pools_as_in_equation_2():
    features, foreground, background = 30 * np.random.default_rng(0).random((3, 6, 3))
    d_f, d_b = (
        np.array([min(np.linalg.norm(c - u) for u in samples) for c in features]) + DISTANCE_OFFSET
        for samples in (foreground, background)
    )
    pools = [
        make_pool(foreground[:2], background[:5]),
        make_pool(foreground[2:], []),
        make_pool([], background[5:]),
    ]
    assert compute_region_probabilities(features, pools) == pytest.approx(d_b / (d_f + d_b))


def test_region_probabilities_tolerate_one_wrong_unseeded_pool():
    correct, wrong = make_pool([5], [50], False), make_pool([50], [0], False)
    foreground, background = compute_region_probabilities(
        np.array([[0.0], [50]]), [correct, correct, correct, wrong]
    )
    assert foreground > 0.6
    assert background < 0.4


@pytest.mark.parametrize("pools", [[], [make_pool([], [1])], [make_pool([1], [], False)]])
def test_region_probabilities_are_half_without_both_labels(pools):
    assert compute_region_probabilities(np.array([[0.0], [9]]), pools).tolist() == [0.5, 0.5]


def test_smooth_probabilities_minimizes_equation_1():
    rng = np.random.default_rng(1)
    features, initial = 8 * rng.random((6, 3)), rng.random(6)

    def compute_objective(z):
        return 2 * ((z - initial) ** 2).sum() + sum(
            np.exp(-np.linalg.norm(features[a] - features[b]) / 5) * (z[a] - z[b]) ** 2
            for a in range(6)
            for b in range(a)
        )

    expected = minimize(compute_objective, initial).x
    assert smooth_probabilities(initial, features, 2, 5) == pytest.approx(expected, abs=1e-4)

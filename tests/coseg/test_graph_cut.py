from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cocut.coseg.energy import Cliques, Edges, Energy, build_contrast_edges
from cocut.coseg.graph_cut import compute_min_marginal_gaps, minimize_energy


@st.composite
def small_energies(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    height, width = draw(st.sampled_from([(1, 1), (1, 6), (2, 4), (3, 3)]))
    count = height * width
    logit = rng.normal(size=count) * rng.choice([0.3, 3, 30], count)
    logit[rng.random(count) < 0.1] *= np.inf
    cliques = tuple(
        Cliques(
            rng.integers(3, size=count), rng.random(3), 8 * rng.random(3), rng.uniform(0.05, 0.5)
        )
        for _ in range(draw(st.integers(0, 2)))
    )
    return Energy(
        logit, build_contrast_edges(rng.random((height, width, 3)), rng.random()), cliques
    )


def enumerate_labellings(energy):
    labellings = np.array(list(product([False, True], repeat=len(energy.logit))))
    return labellings, np.array([energy(labels) for labels in labellings])


@settings(max_examples=150)
@given(small_energies())
def test_minimize_energy_matches_brute_force(energy):
    assert energy(minimize_energy(energy)) == pytest.approx(
        enumerate_labellings(energy)[1].min(), abs=1e-5
    )


@settings(max_examples=60)
@given(small_energies())
def test_min_marginal_gaps_match_brute_force(energy):
    labellings, costs = enumerate_labellings(energy)
    expected = [
        abs(costs[is_foreground].min() - costs[~is_foreground].min())
        for is_foreground in labellings.T
    ]
    assert compute_min_marginal_gaps(energy) == pytest.approx(expected, abs=1e-4)


def test_cliques_cost_matches_formula():
    term = Cliques(np.zeros(100, int), np.array([0.3]), np.array([2.0]), tolerance=0.1)
    costs = [term(np.arange(100) < count) for count in (0, 5, 50, 95, 100)]
    assert costs == pytest.approx([0.6, 1.3, 2.0, 1.7, 1.4])


def test_contrast_edges_are_8_connected_and_decay_with_contrast():
    colours = np.array([[0, 0, 9], [0, 0, 9]])[..., None]
    edges = build_contrast_edges(colours, 2.0)
    weights = dict(zip(zip(edges.first, edges.second, strict=True), edges.weight, strict=True))
    assert len(weights) == 11
    assert weights[0, 1] == pytest.approx(2)
    assert weights[1, 3] == pytest.approx(2 / np.sqrt(2))
    assert weights[1, 2] == pytest.approx(2 * np.exp(-81 / (2 * 4 * 81 / 11)))


@pytest.mark.parametrize(("logit", "weight"), [(np.nan, 1), (0, -1), (0, np.inf), (0, np.nan)])
def test_minimize_energy_rejects_invalid_capacities(logit, weight):
    edges = Edges(np.array([0]), np.array([1]), np.array([weight], float))
    with pytest.raises(ValueError, match="finite weights"):
        minimize_energy(Energy(np.array([logit, 1.0]), edges))

from dataclasses import replace
from itertools import combinations, product

import cv2
import numpy as np
import pytest
from scipy.special import logit

from cocut import Parameters
from cocut.coseg.classic.higher_order import build_higher_order_energy
from cocut.coseg.graph_cut import minimize_energy

REGIONS = np.array([[0, 0, 1], [0, 0, 1], [0, 2, 2]])


def compute_reference_energy(image, z, epsilon, parameters, labels):
    """Eqs. 7, 8 and 12 to 15, term by term, without the constant offset."""
    lab = cv2.cvtColor(image, cv2.COLOR_RGB2LAB) * [100 / 255, 1, 1]
    pi = z[REGIONS]
    unary = -np.log(np.where(labels, pi, 1 - pi) / np.maximum(pi, 1 - pi)).sum()
    edges = [
        (a, b) for a, b in combinations(np.ndindex(3, 3), 2) if np.abs(np.subtract(a, b)).max() == 1
    ]
    contrast = np.array([((lab[a] - lab[b]) ** 2).sum() for a, b in edges])
    pairwise = sum(
        np.exp(-c / (2 * contrast.mean())) / np.hypot(*np.subtract(a, b))
        for c, (a, b) in zip(contrast, edges, strict=True)
        if labels[a] != labels[b]
    )
    higher_order = 0
    for s in range(3):
        n = np.count_nonzero(s == REGIONS)
        u = {1: 0.5 * n * epsilon[s], 0: 0.5 * n * (1 - epsilon[s])}
        size = n + u[0] + u[1]
        clique = {1: (n * z[s] + u[1]) / size, 0: (n * (1 - z[s]) + u[0]) / size}
        quality = {
            k: (n - (labels[s == REGIONS] == k).sum()) / (parameters.tolerance * n) for k in u
        }
        higher_order += size * min(1, *(clique[k] * quality[k] + clique[1 - k] for k in u))
    return parameters.unary * unary + parameters.pairwise * pairwise + higher_order


@pytest.mark.parametrize(
    ("random_state", "pairwise", "tolerance"),
    [(0, 30, 0.1), (1, 0.5, 0.1), (2, 0.5, 0.5), (3, 1, 0.3)],
)
def test_higher_order_energy_matches_paper_and_cut_minimizes_it(random_state, pairwise, tolerance):
    rng = np.random.default_rng(random_state)
    image, (z, epsilon) = rng.integers(256, size=(3, 3, 3), dtype=np.uint8), rng.random((2, 3))
    parameters = replace(Parameters.published(), pairwise=pairwise, tolerance=tolerance)
    energy = build_higher_order_energy(image, logit(z)[REGIONS], REGIONS, epsilon, parameters)
    labellings = np.array(list(product([False, True], repeat=9)))
    expected = [
        compute_reference_energy(image, z, epsilon, parameters, labels.reshape(3, 3))
        for labels in labellings
    ]
    assert [energy(labels) for labels in labellings] == pytest.approx(expected, rel=1e-4)
    assert energy(minimize_energy(energy)) == pytest.approx(min(expected), rel=1e-4)

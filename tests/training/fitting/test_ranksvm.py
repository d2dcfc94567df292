import numpy as np
import pytest
from scipy.optimize import minimize

from cocut.training.fitting.ranksvm import Query, build_constraints, fit_ranksvm


def test_constraints_compare_partners_of_one_query_without_ties():
    queries = [
        Query(np.array([[1.0], [4.0], [9.0]]), np.array([0.5, 0.7, 0.705]), 0),
        Query(np.array([[100.0]]), np.array([0.9]), 0),
    ]
    differences, gains = build_constraints(queries)
    assert differences.tolist() == [[3], [8]]
    assert gains == pytest.approx([0.2, 0.205])


def test_fit_ranksvm_matches_scipy_minimize():
    rng = np.random.default_rng(0)
    queries = []
    for index in range(60):
        difficulty = rng.normal()  # constant within a query, so it cannot rank partners
        cues = np.column_stack([rng.normal(size=(5, 2)) * [1, 30], np.full(5, difficulty)])
        ious = difficulty + cues @ [0.1, -0.002, 0] + rng.normal(0, 0.03, 5)
        queries.append(Query(cues, ious, index % 3))
    (_, weights), penalty = fit_ranksvm(queries)

    spread = np.concatenate([query.cues for query in queries]).std(axis=0)
    differences, gains = build_constraints(queries)

    def compute_objective(w):
        slack = np.maximum(1 - differences / spread @ w, 0)
        return w @ w / 2 + penalty * (gains / gains.mean()) @ slack**2

    assert weights * spread == pytest.approx(minimize(compute_objective, np.zeros(3)).x, abs=2e-3)
    assert weights[0] > 0 > weights[1]
    assert weights[2] == pytest.approx(0, abs=1e-9)

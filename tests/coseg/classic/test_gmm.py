import numpy as np
import pytest
from scipy.stats import multivariate_normal

from cocut.coseg.classic import gmm


def test_log_density_matches_scipy_gaussians(monkeypatch):
    monkeypatch.setattr(gmm, "COMPONENT_COUNT", 3)
    rng = np.random.default_rng(0)
    clusters = [
        rng.normal(size=(size, 3)) @ rng.normal(size=(3, 3)) + centre
        for size, centre in ((500, (0, 0, 0)), (200, (40, 30, 0)), (100, (-40, 0, 30)))
    ]
    colours = np.vstack(clusters).astype(np.float32)
    expected = sum(
        len(cluster)
        / len(colours)
        * multivariate_normal(
            cluster.mean(axis=0), np.cov(cluster.T, bias=True) + gmm.VARIANCE_FLOOR * np.eye(3)
        ).pdf(colours)
        for cluster in clusters
    )
    actual = gmm.compute_log_density(gmm.fit_gmm(colours), gmm.compute_monomials(colours))
    assert actual == pytest.approx(np.log(expected), abs=1e-2)


@pytest.mark.parametrize("label", [True, False])
def test_colour_logits_are_zero_for_constant_mask(label):
    colours = np.full((7, 3), 20, np.float32)
    assert not gmm.compute_colour_logits(
        gmm.fit_colour_models(colours, np.full(7, label)), colours
    ).any()

from itertools import product

import numpy as np
import pytest
from scipy.special import expit
from skimage import data
from skimage.measure import label

from cocut.coseg.energy import Energy, build_contrast_edges
from cocut.features.gist import compute_gist
from cocut.ranker.cues import common


def test_separability_is_chi_squared_distance():
    lab = np.zeros((2, 4, 3), np.uint8)
    mask = np.array([[True] * 4, [False] * 4])
    assert common.compute_separability(lab, mask) == pytest.approx(0)
    lab[0, :2] = 200  # histograms (½, ½) and (1, 0)
    assert common.compute_separability(lab, mask) == pytest.approx((0.25 / 1.5 + 0.25 / 0.5) / 2)
    lab[0] = 200
    assert common.compute_separability(lab, mask) == pytest.approx(1)


def test_cut_uncertainty_matches_brute_force(monkeypatch):
    monkeypatch.setattr(common, "UNCERTAINTY_GRID_SHAPE", (3, 3))
    rng = np.random.default_rng(1)
    lab, logit = rng.integers(256, size=(3, 3, 3), dtype=np.uint8), 2 * rng.normal(size=(3, 3))
    energy = Energy(logit.ravel(), build_contrast_edges(lab, 0.5))
    labellings = np.array(list(product([False, True], repeat=9)))
    costs = np.array([energy(labels) for labels in labellings])
    error_count = sum(
        expit(-abs(costs[is_set].min() - costs[~is_set].min())) for is_set in labellings.T
    )
    assert common.compute_cut_uncertainty(lab, logit) == pytest.approx(
        error_count / (error_count + (logit > 0).sum())
    )
    assert common.compute_cut_uncertainty(lab, 50 * logit) < 0.01


@pytest.mark.parametrize("density", [0, 0.1, 0.3, 1])
def test_count_connected_components_matches_scikit_image(density):
    mask = np.random.default_rng(0).random((30, 40)) < density
    assert common.count_connected_components(mask) == label(mask, connectivity=2).max()


def test_gist_distance_is_lowest_for_same_scene():
    candidates = [data.chelsea()[8:, 10:] // 2, data.coffee(), data.astronaut()]
    distances = common.compute_gist_distance(
        compute_gist(data.chelsea()), np.stack([compute_gist(image) for image in candidates])
    )
    assert distances[0] < 0.6 * distances[1:].min()


def test_shape_similarity_is_invariant_to_translation_scale_and_mirroring():
    corner = np.ones((8, 8), bool)
    corner[:4, :4] = False
    moved = np.pad(corner[:, ::-1].repeat(3, 0).repeat(2, 1), ((5, 0), (9, 2)))
    candidates = np.stack(
        [common.compute_silhouette(mask) for mask in (moved, corner | True, corner & False)]
    )
    assert common.compute_shape_similarity(
        common.compute_silhouette(corner), candidates
    ) == pytest.approx([1, 0.75, 0])

import numpy as np
import pytest

from cocut.features.saliency import compute_boundary_connectivity, compute_saliency


def test_saliency_selects_interior_region_not_border_band():
    lab = np.full((120, 160, 3), (120, 100, 150), np.uint8)
    lab[:30] = 220, 128, 90
    lab[55:95, 30:70] = 120, 190, 160
    actual = compute_saliency(lab) > 0
    assert actual[57:93, 32:68].all()
    assert actual.sum() < 1.1 * 40 * 40


def test_boundary_connectivity_is_border_length_over_root_area():
    colours = np.array([0, 0, 0, 0, 90, 90])
    adjacency = np.eye(6, k=1, dtype=bool) | np.eye(6, k=-1, dtype=bool)
    actual = compute_boundary_connectivity(
        np.abs(colours - colours[:, None]), adjacency, np.arange(3)
    )
    assert actual == pytest.approx([1 - np.exp(-(1.5**2) / 2)] * 4 + [0, 0], abs=1e-4)

import numpy as np
import pytest

from cocut.coseg.deep.inputs import encode_seeds, sample_exemplars
from cocut.coseg.seed_masks import SeedMasks

GRID_SHAPE = (8, 8)
EMPTY = np.zeros((80, 80), bool)
LINE = EMPTY.copy()
LINE[34, 10:60] = True  # a tenth of patches 1 to 5 of row 3


@pytest.mark.parametrize(("is_complete", "coverage"), [(True, 0.1), (False, 1)])
def test_encode_seeds_keeps_line_thinner_than_a_patch(is_complete, coverage):
    seeds = encode_seeds(SeedMasks(LINE, ~LINE & is_complete, EMPTY, is_complete), GRID_SHAPE)
    expected = np.zeros(GRID_SHAPE)
    expected[3, 1:6] = coverage
    assert seeds[..., 0] == pytest.approx(expected, abs=1e-3)


def test_sample_exemplars_separates_thin_object_from_background():
    indices, labels = sample_exemplars(
        encode_seeds(SeedMasks(LINE, ~LINE, EMPTY, True), GRID_SHAPE)
    )
    on_line = set(range(25, 30))
    assert set(indices[labels[:, 0] > 0]) == on_line
    assert not set(indices[labels[:, 1] > 0]) & on_line
    assert not labels[:, 2].any()


def test_sample_exemplars_gives_no_weight_to_missing_class():
    _, labels = sample_exemplars(encode_seeds(SeedMasks(EMPTY, LINE, EMPTY), GRID_SHAPE))
    assert labels[:, :3].any(axis=0).tolist() == [False, True, True]

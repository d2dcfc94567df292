import numpy as np

from cocut.coseg.label_map import UNMARKED, CompressedLabelMap
from cocut.coseg.seed_masks import build_seed_masks
from cocut.coseg.seeds import Box, Seed


def test_build_seed_masks_keeps_thin_strokes_and_makes_other_objects_background():
    labels = np.full((2000, 3000), UNMARKED, np.uint8)
    labels[550, 1250], labels[1550, 250] = 1, 2
    seed = Seed(CompressedLabelMap.compress(labels), ("cat", "dog", "cow"))
    masks = build_seed_masks(seed, "dog", (20, 30))
    assert np.argwhere(masks.foreground).tolist() == [[15, 2]]
    assert np.argwhere(masks.background).tolist() == [[5, 12]]
    assert seed.marked_names == ("cat", "dog")
    assert not build_seed_masks(seed, "cow", (20, 30)).has_foreground


def test_build_seed_masks_leaves_box_interior_unmarked():
    labels = np.zeros((100, 100), np.uint8)
    labels[20:40, 50:90] = UNMARKED
    seed = Seed(CompressedLabelMap.compress(labels), boxes=(Box(1, 50, 20, 90, 40),))
    masks = build_seed_masks(seed, "object", (10, 10))
    assert masks.has_foreground
    assert not masks.foreground.any()
    assert masks.box_interior.sum() == 8
    assert (masks.box_interior == ~masks.background).all()

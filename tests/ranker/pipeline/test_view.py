import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cocut.coseg.label_map import UNMARKED, CompressedLabelMap
from cocut.coseg.seed_masks import build_seed_masks
from cocut.coseg.seeds import Box, Seed
from cocut.ranker.pipeline.view import choose_window, crop_seed

COORDINATES = st.integers(0, 39)


@given(COORDINATES, COORDINATES, st.integers(1, 40), st.integers(1, 40))
def test_window_contains_the_whole_object(top, left, height, width):
    logits = np.full((40, 40), -3.0)
    logits[top : top + height, left : left + width] = 3
    window = choose_window(logits)
    if window is None:
        assert max(height, width) > 10
    else:
        assert (logits[window] > 0).sum() == (logits > 0).sum()
        assert logits[window].size <= 0.3 * logits.size


@given(COORDINATES, COORDINATES)
def test_cropped_seed_has_the_cropped_masks(top, left):
    labels = np.full((60, 60), UNMARKED, np.uint8)
    labels[20:22, 5:50], labels[40:42] = 1, 0
    seed = Seed(CompressedLabelMap.compress(labels), boxes=(Box(1, 10, 15, 35, 30),))
    window = np.s_[top : top + 20, left : left + 20]
    expected = build_seed_masks(seed, "object", labels.shape)
    cropped = build_seed_masks(crop_seed(seed, window), "object", (20, 20))
    for name in ("foreground", "background", "box_interior"):
        assert np.array_equal(getattr(cropped, name), getattr(expected, name)[window])

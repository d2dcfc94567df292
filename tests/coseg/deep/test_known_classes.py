import numpy as np
import pytest

from cocut.coseg.deep.known_classes import (
    build_class_strokes,
    combine_marked_classes,
    fit_marked_class,
    score_class,
)
from cocut.coseg.deep.regions import compute_purity
from cocut.coseg.seed_masks import SeedMasks

RIDER, HORSE, BOTH, HAT = np.s_[1:8, 4:12], np.s_[8:15, 1:15], np.s_[1:15, 1:15], np.s_[1:3, 4:12]
STROKE, NOTHING = np.s_[1:3, 8], np.s_[:0]


def make_mask(window):
    mask = np.zeros((16, 16), bool)
    mask[window] = True
    return mask


PROBABILITIES = np.eye(3, dtype=np.float32)[(make_mask(RIDER) + 2 * make_mask(HORSE)).ravel()]


def mark_class(estimate, background=NOTHING, foreground=STROKE):
    masks = SeedMasks(*map(make_mask, (foreground, background, NOTHING)))
    return fit_marked_class(PROBABILITIES, masks, make_mask(estimate) - np.float32(0.5))


def test_stroke_on_whole_class_gives_strokes_on_that_class():
    vector = combine_marked_classes([mark_class(RIDER, background=HORSE)])
    strokes = build_class_strokes(score_class(PROBABILITIES, vector).reshape(16, 16))
    assert np.array_equal(strokes.foreground, make_mask(np.s_[2:7, 5:11]))
    assert strokes.background[HORSE].any()
    assert not strokes.background[RIDER].any()


@pytest.mark.parametrize("estimate", [HAT, np.s_[1:12, 4:12], BOTH])
def test_part_or_larger_whole_is_no_class(estimate):
    assert combine_marked_classes([mark_class(estimate)]) is None


@pytest.mark.parametrize("foreground", [STROKE, NOTHING])
def test_one_background_stroke_on_the_class_overrules_other_seeds(foreground):
    narrowed = mark_class(RIDER, np.s_[6, 4:12], foreground)
    assert combine_marked_classes([mark_class(RIDER), mark_class(RIDER), narrowed]) is None


@pytest.mark.parametrize(("window", "expected"), [(HORSE, 1), (BOTH, 1 - 56 / 196), (NOTHING, 1)])
def test_purity_is_the_fraction_outside_the_second_class(window, expected):
    assert compute_purity(PROBABILITIES, make_mask(window).ravel()) == pytest.approx(expected)

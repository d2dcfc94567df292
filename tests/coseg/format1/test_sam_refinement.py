import numpy as np

from cocut.coseg.format1.sam_refinement import refine_with_sam


def make_logits(top, bottom, left, right, magnitude=3):
    logit = np.full((100, 200), -magnitude, np.float32)
    logit[top:bottom, left:right] = magnitude
    return logit


def make_sam_stub(*masks):
    """Return a MaskPredictor that gives `masks` for every box, and records the boxes."""

    def predict_masks(boxes):
        predict_masks.boxes = boxes
        return np.array([masks] * len(boxes)), np.ones((len(boxes), len(masks)))

    return predict_masks


def test_sam_refinement_uses_best_matching_mask():
    expected, fragment = make_logits(18, 62, 40, 104, 9), make_logits(20, 30, 40, 100, 9)
    predict_masks = make_sam_stub(fragment, expected)
    assert np.array_equal(
        refine_with_sam(make_logits(20, 60, 40, 100), predict_masks) > 0, expected > 0
    )
    assert np.allclose(predict_masks.boxes, [[[0.2, 0.2], [0.5, 0.6]]])


def test_sam_refinement_keeps_unmatched_component():
    first, second = make_logits(20, 60, 40, 100), make_logits(70, 90, 150, 190)
    both = np.maximum(first, second)
    assert np.array_equal(refine_with_sam(both, make_sam_stub(3 * first)) > 0, both > 0)


def test_sam_refinement_skips_small_components():
    large = make_logits(20, 60, 40, 100)
    both, predict_masks = np.maximum(large, make_logits(80, 82, 10, 12)), make_sam_stub(3 * large)
    assert np.array_equal(refine_with_sam(both, predict_masks) > 0, both > 0)
    assert len(predict_masks.boxes) == 1


def test_sam_refinement_skips_empty_mask():
    assert (refine_with_sam(make_logits(0, 0, 0, 0), predict_masks=None) < 0).all()

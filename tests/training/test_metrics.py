import numpy as np
import pytest
from sklearn.metrics import accuracy_score, jaccard_score

from cocut.training.metrics import (
    compute_boundary_f,
    compute_iou,
    compute_pixel_accuracy,
    count_instance_matches,
)


def test_iou_and_accuracy_match_scikit_learn():
    rng = np.random.default_rng(0)
    mask, ground_truth = rng.random((20, 30)) < 0.5, rng.choice([0, 1, 255], (20, 30))
    valid = ground_truth[ground_truth != 255], mask[ground_truth != 255]
    assert compute_iou(mask, ground_truth) == pytest.approx(jaccard_score(*valid))
    assert compute_pixel_accuracy(mask, ground_truth) == pytest.approx(accuracy_score(*valid))


def test_boundary_f_tolerates_only_small_shifts():
    ground_truth = np.pad(np.ones((100, 100), np.uint8), 150)  # the tolerance is 4.5 pixels
    assert compute_boundary_f(np.roll(ground_truth == 1, (3, 3), (0, 1)), ground_truth) == 1
    assert compute_boundary_f(np.roll(ground_truth == 1, (20, 20), (0, 1)), ground_truth) < 0.1
    assert compute_boundary_f(ground_truth == 2, ground_truth) == 0


def test_count_instance_matches_exempts_small_and_ignored_instances():
    true_ids, ids = np.zeros((2, 40, 40), np.uint8)
    true_ids[:10, :10], true_ids[:10, 10:20], true_ids[20, 0], true_ids[22, 0] = 1, 2, 3, 4
    ground_truth = (true_ids > 0).astype(np.uint8)
    ground_truth[30:] = 255
    ids[:10, :14], ids[:10, 16:20], ids[20, 0], ids[32:, :9], ids[25, 25] = 1, 2, 3, 4, 5
    assert count_instance_matches(ids, true_ids, ground_truth) == (1, 3, 2)

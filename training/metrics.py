"""Metrics of a mask. A ground truth is 1 on the object and UNMARKED where it is ignored."""

import cv2
import numpy as np

from cocut.coseg.label_map import UNMARKED

BOUNDARY_TOLERANCE_FRACTION = 0.008  # of the diagonal, as in the DAVIS benchmark
MIN_INSTANCE_FRACTION = 0.005  # of the photo
MIN_MATCH_IOU = 0.5


def compute_iou(mask: np.ndarray, ground_truth: np.ndarray) -> float:
    """Two empty masks score 1."""
    union = np.count_nonzero((ground_truth == 1) | (mask & (ground_truth != UNMARKED)))
    return np.count_nonzero(mask & (ground_truth == 1)) / union if union else 1.0


def compute_pixel_accuracy(mask: np.ndarray, ground_truth: np.ndarray) -> float:
    is_valid = ground_truth != UNMARKED
    return float((mask == (ground_truth == 1))[is_valid].mean()) if is_valid.any() else 1.0


def compute_boundary_f(mask: np.ndarray, ground_truth: np.ndarray) -> float:
    """Return the F-measure of the two contours. A point matches within the tolerance."""
    predicted = _extract_contour(mask & (ground_truth != UNMARKED))
    expected = _extract_contour(ground_truth == 1)
    if not (predicted.any() and expected.any()):
        return float(predicted.any() == expected.any())
    precision, recall = _match_contour(predicted, expected), _match_contour(expected, predicted)
    return 2 * precision * recall / max(precision + recall, 1e-9)


def _extract_contour(mask: np.ndarray) -> np.ndarray:
    return mask & (cv2.erode(mask.view(np.uint8), np.ones((3, 3), np.uint8)) == 0)


def _match_contour(contour: np.ndarray, reference: np.ndarray) -> float:
    """Return the fraction of `contour` that is within the tolerance of `reference`."""
    distances = cv2.distanceTransform((~reference).view(np.uint8), cv2.DIST_L2, 5)[contour]
    return float((distances <= BOUNDARY_TOLERANCE_FRACTION * np.hypot(*contour.shape)).mean())


def count_instance_matches(
    ids: np.ndarray, true_ids: np.ndarray, ground_truth: np.ndarray
) -> tuple[int, int, int]:
    """Return the numbers of matches, of predicted instances and of true instances.

    A true instance under MIN_INSTANCE_FRACTION is not counted, nor is a prediction that matches
    it or that lies mostly on ignored pixels. Object pixels without a true id are ignored too.
    """
    is_valid = (ground_truth == 0) | (true_ids > 0)
    shape = int(ids.max()) + 1, int(true_ids.max()) + 1
    pairs, overlaps = np.unique_counts(np.ravel_multi_index((ids, true_ids), shape)[is_valid])
    predicted, true = np.unravel_index(pairs, shape)
    areas, true_areas = np.bincount(predicted, overlaps, shape[0]), np.bincount(true, overlaps)
    ious = overlaps / (areas[predicted] + true_areas[true] - overlaps)
    is_match = (ious > MIN_MATCH_IOU) & (predicted > 0) & (true > 0)
    is_required = true_areas >= MIN_INSTANCE_FRACTION * ids.size
    is_counted = 2 * areas > np.bincount(ids.ravel())
    is_counted[predicted[is_match]] = is_required[true[is_match]]
    match_count = is_required[true[is_match]].sum()
    return int(match_count), int(is_counted[1:].sum()), int(is_required[1:].sum())


def compute_soft_iou(mask: np.ndarray, coverage: np.ndarray) -> float:
    """Return the IoU of `mask` with an object that has the given `coverage` of each cell."""
    intersection = coverage[mask].sum()
    return float((intersection + 1e-6) / (mask.sum() + coverage.sum() - intersection + 1e-6))

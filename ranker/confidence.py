"""The features from which the confidence regressor predicts a mask's IoU."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.special import expit

from cocut.features.ops.resize import resize_image
from cocut.ranker.presence import PresenceFeatures

LOG_OFFSET = 0.02  # keeps the logarithm of a fraction finite
SOFTENED_TEMPERATURE = 3


class ConfidenceFeatures(NamedTuple):
    """Inputs of the confidence regressor, in the column order of the model file.

    An error is the logarithm of 1 − soft IoU between the mask and a probability map.
    """

    logit_error: float
    softened_logit_error: float
    prior_error: float
    unary_error: float
    log_contour_fraction: float
    log_area_fraction: float
    initial_top4_logit: float
    final_top4_logit: float
    final_mean_probability: float
    has_seed: float


def compute_confidence_features(
    mask: np.ndarray,
    logits: np.ndarray,
    unary_logits: np.ndarray,
    prior_logits: np.ndarray,
    presence: PresenceFeatures,
    has_seed: bool,
) -> ConfidenceFeatures:
    """Measure how well the (H, W) `mask` agrees with the logits that it was cut from.

    Parameters
    ----------
    logits, prior_logits : (rows, columns), on the method's grid
    unary_logits : (H * W,) of the energy
    """
    coverage, area = resize_image(mask, logits.shape), mask.sum() + 1
    contour = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    return ConfidenceFeatures(
        logit_error=_compute_error(coverage, logits),
        softened_logit_error=_compute_error(coverage, logits / SOFTENED_TEMPERATURE),
        prior_error=_compute_error(coverage, resize_image(prior_logits, logits.shape)),
        unary_error=_compute_error(mask.ravel(), unary_logits),
        log_contour_fraction=np.log(min(contour.sum() / area, 1) + LOG_OFFSET),
        log_area_fraction=np.log(area / mask.size + LOG_OFFSET),
        initial_top4_logit=presence.initial.top4_logit,
        final_top4_logit=presence.final.top4_logit,
        final_mean_probability=presence.final.mean_probability,
        has_seed=has_seed,
    )


def _compute_error(coverage: np.ndarray, logits: np.ndarray) -> float:
    probabilities = expit(logits)
    intersection = np.minimum(coverage, probabilities).sum()
    iou = intersection / (np.maximum(coverage, probabilities).sum() + 1e-6)
    return float(np.log(float(1 - iou) + LOG_OFFSET))

"""Intersection over union of soft masks."""

import numpy as np


def compute_soft_iou(
    first: np.ndarray, second: np.ndarray, weights: np.ndarray | float = 1.0
) -> np.ndarray:
    """Return Σ min / Σ max over the last axis of (..., N) values in [0, 1]; 0 if both are empty.

    `weights` are the (N,) areas of the elements.
    """
    intersection = (np.minimum(first, second) * weights).sum(axis=-1)
    return intersection / ((np.maximum(first, second) * weights).sum(axis=-1) + 1e-9)

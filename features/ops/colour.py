"""Colour differences and histograms of OpenCV's 8-bit Lab."""

import numpy as np

LAB_BIN_COUNT = 4 * 16 * 16


def convert_to_cielab(lab: np.ndarray) -> np.ndarray:
    """Return (..., 3) CIELAB centred on mid-grey, in which Euclidean distance is ΔE."""
    return (lab.astype(np.float32) - 128) * np.array([100 / 255, 1, 1], np.float32)


def quantize_colours(lab: np.ndarray) -> np.ndarray:
    """Return the bin index, below LAB_BIN_COUNT, of each colour of (..., 3) `lab`."""
    return (lab // np.array([64, 16, 16])) @ [256, 16, 1]


def compute_histogram(bins: np.ndarray, weights: np.ndarray, bin_count: int) -> np.ndarray:
    """Return the (bin_count,) weighted frequencies of `bins`; zero if all `weights` are zero."""
    counts = np.bincount(bins.ravel(), weights.ravel(), bin_count)
    return (counts / (counts.sum() + 1e-9)).astype(np.float32)


def compute_colour_histogram(lab: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the (LAB_BIN_COUNT,) frequencies of (..., 3) `lab`, with one weight per colour."""
    return compute_histogram(quantize_colours(lab), weights, LAB_BIN_COUNT)

"""The cues of Jain and Grauman that every method shares: of a source photo, and of a pair."""

import cv2
import numpy as np

from cocut.coseg.energy import Energy, build_contrast_edges
from cocut.coseg.graph_cut import compute_min_marginal_gaps
from cocut.features.ops.colour import compute_colour_histogram
from cocut.features.ops.iou import compute_soft_iou
from cocut.features.ops.resize import resize_image

UNCERTAINTY_GRID_SHAPE = (14, 14)  # each cell costs one incremental cut
UNCERTAINTY_SMOOTHNESS = 0.5
SILHOUETTE_SHAPE = (8, 8)


def compute_separability(lab: np.ndarray, mask: np.ndarray) -> float:
    """Return the χ² distance, in [0, 1], of the colour histograms inside and outside `mask`."""
    inside, outside = compute_colour_histogram(lab, mask), compute_colour_histogram(lab, ~mask)
    return float(((inside - outside) ** 2 / (inside + outside + 1e-12)).sum() / 2)


def compute_cut_uncertainty(lab: np.ndarray, logits: np.ndarray) -> float:
    """Return E / (E + area) for a coarse cut with E expected errors (min-marginals)."""
    unary = resize_image(logits, UNCERTAINTY_GRID_SHAPE).ravel()
    edges = build_contrast_edges(resize_image(lab, UNCERTAINTY_GRID_SHAPE), UNCERTAINTY_SMOOTHNESS)
    error_count = (1 - np.tanh(compute_min_marginal_gaps(Energy(unary, edges)) / 2)).sum() / 2
    return float(error_count / (error_count + (unary > 0).sum() + 1e-9))


def count_connected_components(mask: np.ndarray) -> int:
    return cv2.connectedComponents(mask.astype(np.uint8))[0] - 1


def compute_gist_distance(query: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    return np.linalg.norm(candidates - query, axis=1)


def compute_silhouette(mask: np.ndarray) -> np.ndarray:
    """Return `mask` cropped to its bounding box and resized to SILHOUETTE_SHAPE."""
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    crop = mask[top : top + height, left : left + width] if width else mask
    return resize_image(crop, SILHOUETTE_SHAPE)


def compute_shape_similarity(query: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Return the IoU of each of (P, 8, 8) `candidates` with `query` or, if higher, its mirror."""
    orientations = np.stack([query, query[:, ::-1]]).reshape(2, 1, -1)
    return compute_soft_iou(candidates.reshape(len(candidates), -1), orientations).max(axis=0)

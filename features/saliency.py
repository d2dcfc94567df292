"""Saliency by contrast with the background that touches the image border."""

import cv2
import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist
from skimage.segmentation import slic

from cocut.features.ops.colour import convert_to_cielab
from cocut.features.ops.region_means import compute_region_means
from cocut.features.ops.vectors import relabel_sequential

SUPERPIXEL_COUNT = 200
COLOUR_SIGMA = 10  # ΔE
GEODESIC_SIGMA = 7  # ΔE, summed along a path
SPATIAL_SIGMA = 0.4  # fraction of the image side


def compute_saliency(lab: np.ndarray) -> np.ndarray:
    """Return (H, W) foreground logits for (H, W, 3) 8-bit `lab`."""
    colours = convert_to_cielab(lab)
    labels = relabel_sequential(slic(colours / 100, SUPERPIXEL_COUNT, 0.15, 4, convert2lab=False))
    mean_colours = compute_region_means(labels, colours)
    positions = compute_region_means(
        labels, (np.moveaxis(np.indices(labels.shape), 0, 2) + 0.5) / labels.shape
    )
    borders = [np.unique(edge) for edge in (labels[0], labels[-1], labels[:, 0], labels[:, -1])]
    distances = cdist(mean_colours, mean_colours)

    border_labels = np.unique(np.concatenate(borders))
    background = compute_boundary_connectivity(distances, _build_adjacency(labels), border_labels)
    proximity = _compute_gaussian_kernel(cdist(positions, positions), SPATIAL_SIGMA)
    contrast = (distances * proximity) @ background
    # An object may cross one border, so the second nearest border in colour is used.
    border_distances = [np.sort(distances[:, border])[:, :3].mean(axis=1) for border in borders]
    laplacian = np.abs(cv2.Laplacian(colours[..., 0], cv2.CV_32F))
    texture = np.log1p(compute_region_means(labels, laplacian))
    centre_distances = np.linalg.norm(positions - 0.5, axis=1)
    similarity = _compute_gaussian_kernel(distances, COLOUR_SIGMA)
    logits = (  # rounded coefficients of a logistic regression
        0.3
        - 1.4 * background
        + 1.9 * (contrast - contrast.min()) / (np.ptp(contrast) + 1e-6)
        + 0.7 * np.log1p(np.sort(border_distances, axis=0)[1])
        + 0.3 * (texture - texture.mean())
        - 1.5 * centre_distances
        - 6.7 * (similarity @ centre_distances) / similarity.sum(axis=1)
    )
    return logits.astype(np.float32)[labels]


def compute_boundary_connectivity(
    distances: np.ndarray, adjacency: np.ndarray, border_labels: np.ndarray
) -> np.ndarray:
    """Return (N,) background probabilities, from border length over the root of geodesic area.

    `distances` (in ΔE) and the boolean `adjacency` are (N, N), between superpixels.
    """
    noise = np.where(adjacency, distances, np.inf).min(axis=1).clip(max=100).mean()
    graph = csr_array(adjacency * ((distances - noise).clip(0) + 1e-3))
    affinity = _compute_gaussian_kernel(shortest_path(graph, "D"), GEODESIC_SIGMA)
    connectivity = affinity[:, border_labels].sum(axis=1) / np.sqrt(affinity.sum(axis=1))
    return 1 - _compute_gaussian_kernel(connectivity, sigma=1)


def _build_adjacency(labels: np.ndarray) -> np.ndarray:
    adjacency = np.zeros((labels.max() + 1,) * 2, bool)
    adjacency[labels[1:], labels[:-1]] = adjacency[labels[:, 1:], labels[:, :-1]] = True
    np.fill_diagonal(adjacency, False)
    return adjacency | adjacency.T


def _compute_gaussian_kernel(distances: np.ndarray, sigma: float) -> np.ndarray:
    return np.exp(-((distances / sigma) ** 2) / 2)

"""The inputs of the pixel network, from the patch logits and the colours.

The literal scales, offsets and blur radii of the input maps are part of model format 1.
"""

from dataclasses import dataclass
from math import prod

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.special import expit

from cocut.coseg.format1.gnn import NodeGraph
from cocut.coseg.seed_masks import SeedMasks
from cocut.features.ops.colour import compute_histogram
from cocut.features.ops.resize import resize_image
from cocut.features.ops.vectors import assign_clusters, fit_kmeans, relabel_sequential

FIXED_LABEL_LOGIT = 7.0  # beyond this patch logit, colour cannot change a pixel's label
CLASS_WEIGHT_MARGIN = 1.5  # in logits; makes confident pixels dominate the colour histograms
PALETTE_SIZE, PALETTE_SAMPLE_COUNT = 32, 2000
CELL_SIZE_PIXELS = 8  # of the local colour histograms
HISTOGRAM_SHAPE = (16, 43, 43)  # Lab bins of the global colour histograms
COLOUR_NOISE_VARIANCE = 30  # in squared 8-bit Lab units


@dataclass(frozen=True)
class UncertainRegion:
    """The N pixels whose logit is within ±FIXED_LABEL_LOGIT."""

    coarse_logits: np.ndarray  # (H, W) upsampled patch logits
    indices: np.ndarray  # (N,) flat pixel indices
    inputs: np.ndarray  # (N, 23)
    graph: NodeGraph  # clustered by palette colour


def extract_uncertain_region(
    lab: np.ndarray, patch_logits: np.ndarray, seed_masks: SeedMasks | None
) -> UncertainRegion:
    """Return the uncertain pixels of (H, W, 3) 8-bit `lab`, excluding (H, W) `seed_masks`."""
    logits = cv2.resize(patch_logits, lab.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    if seed_masks:
        logits = seed_masks.clamp_logits(logits, FIXED_LABEL_LOGIT)
    indices = np.flatnonzero(np.abs(logits) < FIXED_LABEL_LOGIT)
    probabilities, colours = expit(logits), lab.astype(np.float32)
    class_weights = expit(logits - CLASS_WEIGHT_MARGIN), expit(-logits - CLASS_WEIGHT_MARGIN)
    palette_map = _quantize_to_palette(colours, probabilities)
    narrow, wide = _compute_local_log_frequencies(palette_map, class_weights)
    local_ratio = wide[0] - wide[1]
    global_ratio, separation = _compute_global_log_ratio(lab, class_weights)
    max_ratio = cv2.dilate(_blur(global_ratio, 1), np.ones((21, 21), np.uint8))
    smoothed = _blur_coarsely(probabilities, 6), _blur_coarsely(probabilities, 20)
    filtered = apply_guided_filter(colours, probabilities)
    maps = [
        logits / 3,
        *(2 * probability - 1 for probability in (probabilities, *smoothed, filtered)),
        *(log_frequency / 1.5 + 2 for log_frequency in (*narrow, *wide)),
        *(global_ratio / 2, _blur(global_ratio, 1.5) / 2),
        *(_blur(local_ratio, 1.5) / 2, _blur_coarsely(local_ratio, 5) / 2),
        _blur_coarsely(max_ratio, 4) / 2 - 1,
        np.full_like(logits, 3 * separation - 4),
        *_compute_matting_maps(colours, probabilities, 1.5),
        *_compute_matting_maps(colours, probabilities, 5),
    ]
    inputs = np.stack([plane.ravel().take(indices) for plane in maps]).T
    graph = NodeGraph(relabel_sequential(palette_map.ravel()[indices]))
    return UncertainRegion(logits, indices, inputs, graph)


def _blur(values: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(values, (0, 0), sigma)


def _downsample(values: np.ndarray) -> np.ndarray:
    return resize_image(values, (-(-values.shape[0] // 4), -(-values.shape[1] // 4)))


def _blur_coarsely(values: np.ndarray, sigma: float) -> np.ndarray:
    return resize_image(_blur(_downsample(values), sigma / 4), values.shape)


def _dot_channels(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return cv2.transform(first * second, np.ones((1, 3), np.float32))


def _quantize_to_palette(colours: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Return (H, W) indices into a k-means palette, sampled mostly from uncertain pixels."""
    points = colours.reshape(-1, 3) * np.array([0.6, 1, 1], np.float32)
    mass = np.cumsum(probabilities * (1 - probabilities) + 0.02, dtype=float)
    quantiles = np.linspace(0, mass[-1], PALETTE_SAMPLE_COUNT, endpoint=False)
    palette = fit_kmeans(points[np.searchsorted(mass, quantiles)], PALETTE_SIZE)
    return assign_clusters(points, palette).reshape(probabilities.shape)


def _compute_local_log_frequencies(
    palette_map: np.ndarray, class_weights: tuple[np.ndarray, ...]
) -> list[list[np.ndarray]]:
    """Return the (H, W) local log-frequency of each pixel's colour, by radius and then class."""
    rows, columns = (np.arange(size) // CELL_SIZE_PIXELS for size in palette_map.shape)
    shape = int(rows[-1]) + 1, int(columns[-1]) + 1, PALETTE_SIZE
    index = (rows[:, None] * shape[1] + columns) * PALETTE_SIZE + palette_map
    counts = [
        np.bincount(index.ravel(), weight.ravel(), np.prod(shape)) for weight in class_weights
    ]

    def compute_log_frequency(count: np.ndarray, sigma: float) -> np.ndarray:
        blurred = _blur(count.reshape(shape).astype(np.float32), sigma)
        return np.log(blurred / (blurred.sum(axis=2, keepdims=True) + 0.05) + 0.002).take(index)

    return [[compute_log_frequency(count, sigma) for count in counts] for sigma in (1.2, 4)]


def _compute_global_log_ratio(
    lab: np.ndarray, class_weights: tuple[np.ndarray, ...]
) -> tuple[np.ndarray, float]:
    """Return the (H, W) log-ratio of the two class histograms, and their L1 distance."""
    lightness, a, b = (plane.astype(np.int32) for plane in cv2.split(lab))
    bins = (lightness // 16 * HISTOGRAM_SHAPE[1] + a // 6) * HISTOGRAM_SHAPE[2] + b // 6
    histograms = (
        compute_histogram(bins, weights, prod(HISTOGRAM_SHAPE)) for weights in class_weights
    )
    foreground, background = (
        gaussian_filter(histogram.reshape(HISTOGRAM_SHAPE), 0.6) for histogram in histograms
    )
    log_ratio = np.log((foreground + 1e-5) / (background + 1e-5))
    return log_ratio.take(bins), float(np.abs(foreground - background).sum())


def _compute_matting_maps(
    colours: np.ndarray, probabilities: np.ndarray, sigma: float
) -> list[np.ndarray]:
    """Return four (H, W) maps: a local alpha estimate, and the logs of three squared distances.

    The foreground mean is weighted by contrast, or a thin object's would be mostly background.
    """
    shape = probabilities.shape
    coarse_colours, coverage = _downsample(colours), _downsample(probabilities)

    def compute_mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        weights = weights[..., None] if values.ndim == 3 else weights
        return _blur(values * weights, sigma) / _blur(weights, sigma).reshape(weights.shape)

    background_weights = (1 - coverage) ** 6 + 1e-7
    background = compute_mean(coarse_colours, background_weights)
    residual = coarse_colours - background
    variance = compute_mean(_dot_channels(residual, residual), background_weights)
    offset = colours - resize_image(background, shape)
    contrast = _dot_channels(offset, offset)
    foreground_weights = coverage**3 * (_downsample(contrast) + 10) + 1e-6
    axis = compute_mean(coarse_colours, foreground_weights) - background
    separation = _dot_channels(axis, axis) + COLOUR_NOISE_VARIANCE
    alpha = _dot_channels(offset, resize_image(axis / separation[..., None], shape))
    logs = (
        resize_image(np.log(term), shape) for term in (separation, variance + 10, contrast + 10)
    )
    return [2 * alpha.clip(-1, 2) - 1, *(log / 1.5 - 4 for log in logs)]


def apply_guided_filter(guidance: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Filter (H, W) `values` by (H, W, 3) `guidance`, in 9 × 9 windows.

    This is He, Sun and Tang's filter with the 3 × 3 colour covariance replaced by its trace.
    """

    def compute_mean(plane: np.ndarray) -> np.ndarray:
        return cv2.blur(plane, (9, 9))

    mean_colour, mean_value = compute_mean(guidance), compute_mean(values)
    covariance = compute_mean(guidance * values[..., None]) - mean_colour * mean_value[..., None]
    variance = compute_mean(_dot_channels(guidance, guidance))
    variance -= _dot_channels(mean_colour, mean_colour)
    slope = covariance / (variance + COLOUR_NOISE_VARIANCE)[..., None]
    intercept = mean_value - _dot_channels(slope, mean_colour)
    return _dot_channels(compute_mean(slope), guidance) + compute_mean(intercept)

"""Alpha and foreground colour in a band around a mask's boundary, at full resolution.

As in Bayesian matting, each pixel is a blend of two colours drawn from local Gaussian models of
the foreground and the background. Here the prior on alpha comes from the mask, so where colour
does not separate the two, the result is the mask with an antialiased edge. Each iteration refits
the models to the pure pixels, and raises the prior of a blend where its neighbours are blends.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import label
from scipy.special import expit, ndtr

BAND_FRACTION = 0.02  # the band's outer radius, of the photo's longer side
INNER_BAND_RATIO = 0.5  # a mask omits whiskers more often than it includes background
MIN_BAND_RADIUS = 4
CELLS_PER_RADIUS, MIN_CELL_SIZE, SAMPLES_PER_CELL_SIDE = 6, 3, 4  # the colour models' grid
PYRAMID_FALLOFF = 0.1  # the weight of each coarser level in a colour model
NOISE_VARIANCE = 9.0  # of a colour channel, in 8-bit levels squared
PURITY_EXPONENT = 12  # a sample's weight is its coverage to this power
ITERATION_COUNT = 3
CHUNK_PIXELS = 50_000
FLIP_PRIOR = 0.1  # that a pixel on the boundary is wholly on the wrong side of the mask
INITIAL_BLEND_ODDS, MIN_BLEND_ODDS, BLEND_ODDS_GAIN = 0.3, 0.1, 50
BLEND_SIGMA_RATIO = 0.1  # the neighbourhood of the blend prior, of the band's radius
BLEND_ALPHA_VARIANCE = 0.4
MAX_ALPHA_SIGMA = 0.23
MIN_VISIBLE_ALPHA = 0.08


class ColourModel(NamedTuple):
    mean: np.ndarray  # (rows, columns, 3)
    covariance: np.ndarray  # (rows, columns, 3, 3)


def compute_band_radius(shape: tuple[int, ...]) -> int:
    return max(round(BAND_FRACTION * max(shape[:2])), MIN_BAND_RADIUS)


def estimate_matte(image: np.ndarray, mask: np.ndarray, radius: int) -> np.ndarray:
    """Return (H, W, 4) uint8 RGBA, not premultiplied.

    Parameters
    ----------
    image : (H, W, 3) uint8 RGB
    mask : (H, W) bool
    radius : how far outside `mask`, in pixels, alpha may be above 0
    """
    distance = _compute_signed_distance(mask)
    band = np.flatnonzero((distance > -radius) & (distance < INNER_BAND_RATIO * radius))
    stride = max(radius // (CELLS_PER_RADIUS * SAMPLES_PER_CELL_SIDE), 1)
    cell_samples = max(radius // (CELLS_PER_RADIUS * stride), MIN_CELL_SIZE)
    samples = np.s_[::stride, ::stride]
    sampled_band = band[
        (band // mask.shape[1] % stride == 0) & (band % mask.shape[1] % stride == 0)
    ]
    alpha, rgba = mask.astype(np.float32), np.dstack([image, mask.view(np.uint8)])
    # At first, only the pixels far from the boundary are trusted to be pure.
    weight = np.minimum(np.abs(distance[samples]) / radius, 1) ** 4 + 1e-4
    blend_odds = np.full_like(weight, INITIAL_BLEND_ODDS)
    for pixels in [*[sampled_band] * (ITERATION_COUNT - 1), band]:
        foreground, background = (
            _fit_colour_model(image[samples], weight * coverage**PURITY_EXPONENT, cell_samples)
            for coverage in (alpha[samples], 1 - alpha[samples])
        )
        parameters = cv2.split(_build_parameter_grid(foreground, background))
        for start in range(0, len(pixels), CHUNK_PIXELS):
            points = np.divmod(pixels[start : start + CHUNK_PIXELS], mask.shape[1])
            alpha[points], colours = _unmix_colours(
                image[points].T.astype(np.float32),
                _interpolate_planes(parameters, points, cell_samples * stride),
                distance[points],
                radius,
                _interpolate_planes([blend_odds], points, stride)[0],
            )
            rgba[*points, :3] = colours.T.clip(0, 255).round()
        weight = np.ones_like(weight)
        blendedness: np.ndarray = 4 * alpha[samples] * (1 - alpha[samples])
        blendedness = cv2.GaussianBlur(blendedness, (0, 0), BLEND_SIGMA_RATIO * radius / stride)
        blend_odds = MIN_BLEND_ODDS + BLEND_ODDS_GAIN * blendedness**2
    rgba[..., 3] = cv2.convertScaleAbs(alpha, alpha=255)
    is_attached = _find_connected_pixels(alpha > MIN_VISIBLE_ALPHA, mask).view(np.uint8)
    is_visible: np.ndarray = cv2.dilate(is_attached, np.ones((3, 3), np.uint8))
    return cv2.copyTo(rgba, is_visible & (rgba[..., 3] > 0), np.zeros_like(rgba))


def _compute_signed_distance(mask: np.ndarray) -> np.ndarray:
    """Return (H, W) float32 distances to the boundary, positive inside `mask`."""
    distance: np.ndarray = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3)
    distance -= cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3)
    return distance


def _fit_colour_model(image: np.ndarray, weight: np.ndarray, cell_size: int) -> ColourModel:
    """Fit a Gaussian to the colours near each cell. Where `weight` is 0, farther ones are used."""
    rows, columns = (-(-side // cell_size) for side in weight.shape)
    padding = (0, rows * cell_size - weight.shape[0], 0, columns * cell_size - weight.shape[1])
    homogeneous = np.dstack([image, np.ones_like(weight)]) * np.sqrt(weight)[..., None]
    cells = cv2.copyMakeBorder(homogeneous, *padding, cv2.BORDER_CONSTANT)
    cells = cells.reshape(rows, cell_size, columns, cell_size, 4).swapaxes(1, 2)
    cells = cells.reshape(rows, columns, -1, 4)
    moments = _spread_moments((cells.mT @ cells).reshape(rows, columns, 16))
    moments = moments.reshape(rows, columns, 4, 4) / (moments[..., -1:, None] + 1e-30)
    mean = moments[..., 3, :3]
    covariance = moments[..., :3, :3] - mean[..., None] * mean[..., None, :]
    return ColourModel(mean, covariance + NOISE_VARIANCE * np.eye(3, dtype=np.float32))


def _spread_moments(moments: np.ndarray) -> np.ndarray:
    """Blur (rows, columns, C) with a heavy-tailed kernel, by a pyramid."""
    blurred = cv2.GaussianBlur(moments, (0, 0), 1)
    if max(moments.shape[:2]) <= 2:
        return blurred
    coarse = _spread_moments(cv2.pyrDown(moments))
    return blurred + PYRAMID_FALLOFF * cv2.resize(coarse, moments.shape[1::-1])


def _build_parameter_grid(foreground: ColourModel, background: ColourModel) -> np.ndarray:
    """Return (rows, columns, 13): both means, the projection, and four variances."""
    difference = foreground.mean - background.mean
    pooled = foreground.covariance + background.covariance
    direction = np.linalg.solve(pooled, difference[..., None] + 1e-3)[..., 0]
    direction /= np.linalg.norm(direction, axis=-1, keepdims=True) + 1e-20
    models = (foreground, background)
    projected = [np.vecdot(direction, np.matvec(m.covariance, direction)) for m in models]
    total = [np.linalg.trace(m.covariance) for m in models]
    return np.dstack([foreground.mean, background.mean, direction, *projected, *total])


def _interpolate_planes(
    planes: Sequence[np.ndarray], points: tuple[np.ndarray, np.ndarray], cell_size: int
) -> np.ndarray:
    """Return (C, N) bilinear samples of C grids, at the N pixel rows and columns `points`."""
    point_count, map_width = len(points[0]), 1024  # OpenCV limits each side of a map
    xy = ((np.stack(points[::-1], axis=-1) + 0.5) / cell_size - 0.5).astype(np.float32)
    xy = np.resize(xy, (-(-point_count // map_width), map_width, 2))
    values = [
        cv2.remap(plane, xy, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        for plane in planes
    ]
    return np.reshape(values, (len(planes), -1))[:, :point_count]


def _unmix_colours(
    colours: np.ndarray,
    parameters: np.ndarray,
    distance: np.ndarray,
    radius: int,
    blend_odds: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the posterior mean of alpha (N,) and of the foreground (3, N) of `colours` (3, N).

    A pixel is opaque, transparent, or a blend with a uniform alpha. `parameters` is (13, N).
    """
    foreground, background, direction = parameters[:9].reshape(3, 3, -1)
    variance_f, variance_b, trace_f, trace_b = np.maximum(parameters[9:], 1)
    separation = np.maximum((direction * (foreground - background)).sum(axis=0), 1e-2)
    estimate = ((direction * (colours - background)).sum(axis=0) / separation).clip(0, 1)
    sigma_f, sigma_b = np.sqrt(variance_f) / separation, np.sqrt(variance_b) / separation
    sigma = np.hypot(estimate * sigma_f, (1 - estimate) * sigma_b)

    # Colour may overrule the mask only near its boundary, and where that side's model is sharp.
    inside = expit(2 * distance)
    proximity = 1 - np.maximum(-distance, distance / INNER_BAND_RATIO) / radius
    proximity *= np.exp(-(((inside * sigma_f + (1 - inside) * sigma_b) / MAX_ALPHA_SIGMA) ** 4))
    prior = inside + (1 - 2 * inside) * FLIP_PRIOR * proximity
    opaque = prior * _compute_student_density(1 - estimate, sigma_f)
    transparent = (1 - prior) * _compute_student_density(estimate, sigma_b)
    blend = blend_odds * proximity * (ndtr((1 - estimate) / sigma) - ndtr(-estimate / sigma))
    blend_alpha = estimate + (prior - estimate) * sigma**2 / (sigma**2 + BLEND_ALPHA_VARIANCE)
    alpha = (opaque + blend * blend_alpha) / (opaque + transparent + blend)

    gain = alpha * trace_f / (alpha**2 * trace_f + (1 - alpha) ** 2 * trace_b)
    return alpha, foreground + gain * (colours - alpha * foreground - (1 - alpha) * background)


def _compute_student_density(residual: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    """Return Student's t density with 4 degrees of freedom, whose tails allow for texture."""
    return 0.375 / sigma * (1 + (residual / sigma) ** 2 / 4) ** -2.5


def _find_connected_pixels(candidates: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return the components of `candidates` that overlap `mask`."""
    components, count = label(candidates, np.ones((3, 3)))
    is_connected = np.zeros(count + 1, bool)
    is_connected[components[mask & candidates]] = True
    return is_connected[components]

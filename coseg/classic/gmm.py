"""Gaussian mixture models (GMMs) of colour.

A Gaussian's log-density and its moments are both linear in the ten monomials of a colour, so a fit
takes a millisecond. A photo needs dozens of fits, which rules out scikit-learn's.
"""

import numpy as np

from cocut.features.ops.vectors import assign_clusters, fit_kmeans

COMPONENT_COUNT = 5
ITERATION_COUNT = 2
MAX_SAMPLE_COUNT = 1500
VARIANCE_FLOOR = 4.0  # ΔE², added to each variance so that a flat colour has a finite density
MAX_LOG_RATIO = 4.0  # keeps an outlier pixel from outweighing its neighbours

ColourModels = tuple[np.ndarray, np.ndarray]  # the foreground and background GMMs

_ROWS, _COLUMNS = np.triu_indices(4)


def compute_monomials(colours: np.ndarray) -> np.ndarray:
    """Return the (10, N) pairwise products of 1, L, a and b, for (N, 3) `colours`."""
    factors = np.vstack([np.ones(len(colours), np.float32), colours.T])
    return factors[_ROWS] * factors[_COLUMNS]


def fit_gmm(colours: np.ndarray) -> np.ndarray:
    """Return (components, 10) log-density coefficients, by hard EM on (N, 3) `colours`."""
    colours = colours[:: len(colours) // MAX_SAMPLE_COUNT + 1]
    monomials = compute_monomials(colours.astype(float))
    assignments = assign_clusters(colours, fit_kmeans(colours, COMPONENT_COUNT, iteration_count=3))
    for _ in range(ITERATION_COUNT):
        membership = assignments == np.unique(assignments)[:, None]
        gmm = _compute_coefficients(membership @ monomials.T / len(colours))
        assignments = (gmm @ monomials).argmax(axis=0)
    return gmm.astype(np.float32)


def _compute_coefficients(moments: np.ndarray) -> np.ndarray:
    """`moments` are (components, 10) sums of monomials, divided by the total sample count."""
    weights = moments[:, 0]
    matrices = np.empty((len(weights), 4, 4))
    matrices[:, _ROWS, _COLUMNS] = matrices[:, _COLUMNS, _ROWS] = moments / weights[:, None]
    matrices[:, 1:, 1:] += VARIANCE_FLOOR * np.eye(3)
    # A moment matrix has the covariance's determinant, and its inverse gives 1 + Mahalanobis².
    gmm = -np.linalg.inv(matrices)[:, _ROWS, _COLUMNS] * np.where(_ROWS == _COLUMNS, 0.5, 1)
    gmm[:, 0] += np.log(weights) + (1 - np.linalg.slogdet(matrices)[1] - 3 * np.log(2 * np.pi)) / 2
    return gmm


def compute_log_density(gmm: np.ndarray, monomials: np.ndarray) -> np.ndarray:
    """Return (N,) log-densities for (10, N) `monomials`."""
    components = gmm @ monomials
    maximum = components.max(axis=0)
    return maximum + np.log(np.exp((components - maximum).clip(-30)).sum(axis=0))


def fit_colour_models(colours: np.ndarray, mask: np.ndarray) -> ColourModels:
    """Fit GMMs to (N, 3) `colours` inside and outside (N,) `mask`; equal ones if it is constant."""
    foreground, background = (
        fit_gmm(colours[subset] if subset.any() else colours) for subset in (mask, ~mask)
    )
    return foreground, background


def compute_colour_logits(models: ColourModels, colours: np.ndarray) -> np.ndarray:
    """Return the (N,) clipped log-likelihood ratio of foreground to background."""
    monomials = compute_monomials(colours)
    foreground, background = (compute_log_density(gmm, monomials) for gmm in models)
    return (foreground - background).clip(-MAX_LOG_RATIO, MAX_LOG_RATIO)

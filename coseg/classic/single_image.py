"""Single-image segmentation: alternating GMM fits and graph cuts, as in GrabCut."""

import numpy as np

from cocut.coseg.classic.gmm import compute_colour_logits, fit_colour_models
from cocut.coseg.energy import Edges, Energy, build_contrast_edges
from cocut.coseg.graph_cut import minimize_energy
from cocut.features.ops.colour import convert_to_cielab

ITERATION_COUNT = 2
COLOUR_WEIGHT = 0.4
SMOOTHNESS = 0.04  # per cell of the grid's side, so a contour's cost is resolution-independent
MIN_LOGIT_MAGNITUDE = 0.3


def build_single_image_edges(lab: np.ndarray) -> Edges:
    """Return the pairwise term of E_sing for (H, W, 3) 8-bit `lab`."""
    return build_contrast_edges(convert_to_cielab(lab), SMOOTHNESS * lab[..., 0].size ** 0.5)


def segment_single_image(lab: np.ndarray, prior_logits: np.ndarray) -> np.ndarray:
    """Return (H, W) logits, positive on the cut's foreground, from (H, W) `prior_logits`."""
    colours, edges = convert_to_cielab(lab).reshape(-1, 3), build_single_image_edges(lab)
    logits = prior_logits.ravel()
    for _ in range(ITERATION_COUNT):
        colour_logits = compute_colour_logits(fit_colour_models(colours, logits > 0), colours)
        unary = prior_logits.ravel() + COLOUR_WEIGHT * colour_logits
        mask = minimize_energy(Energy(unary, edges))
        if not mask.any():  # keep the last non-empty estimate
            break
        logits = clamp_logits_to_mask(unary, mask)
    return logits.reshape(prior_logits.shape)


def clamp_logits_to_mask(logits: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return `logits` with the sign of `mask` and a magnitude of at least MIN_LOGIT_MAGNITUDE."""
    margin = MIN_LOGIT_MAGNITUDE
    return np.where(mask, np.maximum(logits, margin), np.minimum(logits, -margin))

"""The energy of one photo: learned pixel logits, contrast edges and region terms."""

import numpy as np
from scipy.special import expit

from cocut.coseg.energy import Cliques, Energy, build_contrast_edges
from cocut.coseg.format1.gnn import run_gnn
from cocut.coseg.format1.pixel_features import FIXED_LABEL_LOGIT, UncertainRegion
from cocut.coseg.format1.weights import CutWeights, GnnWeights
from cocut.features.ops.region_means import compute_region_means
from cocut.features.superpixels import compute_superpixels

CLIQUE_EXEMPTION_LOGIT = 2.5  # probability 0.92
CLIQUE_TOLERANCE = 0.4


def compute_pixel_logits(weights: GnnWeights, region: UncertainRegion) -> np.ndarray:
    """Return (H, W) logits: the pixel network's in `region`, and the patch logits elsewhere."""
    logits = region.coarse_logits.copy()
    if len(region.indices):
        logits.flat[region.indices] = run_gnn(weights, region.inputs, region.graph)
    return logits


def build_pixel_energy(lab: np.ndarray, logits: np.ndarray, weights: CutWeights) -> Energy:
    """Return the energy of an (H, W, 3) 8-bit `lab` image with (H, W) `logits`."""
    logits = logits.ravel()
    unary = np.where(np.abs(logits) < FIXED_LABEL_LOGIT, logits, np.copysign(np.inf, logits))
    cliques = build_cliques(compute_superpixels(lab).ravel(), logits, weights.region_weight)
    return Energy(unary, build_contrast_edges(lab, weights.smoothness), (cliques,))


def build_cliques(regions: np.ndarray, logits: np.ndarray, weight_per_pixel: float) -> Cliques:
    """Return cliques that pull uncertain pixels towards their region's mean probability.

    Confident pixels go in one extra clique of zero weight, so a small object survives in a large
    region. `regions` and `logits` are (pixels,).
    """
    targets = np.append(compute_region_means(regions, expit(logits)).clip(0, 1), [0.5])
    exempt_index = len(targets) - 1
    cliques = np.where(np.abs(logits) < CLIQUE_EXEMPTION_LOGIT, regions, exempt_index)
    weights = weight_per_pixel * np.bincount(cliques, minlength=len(targets))
    weights[exempt_index] = 0
    return Cliques(cliques, targets, weights, CLIQUE_TOLERANCE)

"""The minimum cut of an image's energy under the user's hard constraints."""

from dataclasses import replace

import numpy as np

from cocut.coseg.energy import Energy
from cocut.coseg.graph_cut import minimize_energy
from cocut.coseg.seed_masks import SeedMasks


def cut_mask(
    energy: Energy, shape: tuple[int, ...], seed_masks: SeedMasks | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (H, W) mask that minimizes `energy`, and its (H * W,) constrained unary logits.

    Pixels that `seed_masks`, of the same `shape`, label as object or background keep that label.
    """
    if seed_masks:
        unary_logits = seed_masks.clamp_logits(energy.logit.reshape(shape[:2]), np.inf)
        energy = replace(energy, logit=unary_logits.ravel())
    return minimize_energy(energy).reshape(shape[:2]), energy.logit

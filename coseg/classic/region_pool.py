"""Labelled regions, and the probabilities that they give another photo's regions (eqs. 2 to 5)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import laplacian
from scipy.spatial.distance import cdist

DISTANCE_OFFSET = 2  # ΔE; no match is certain, and eq. 2 is never 0/0
MAX_DISTANCE = 100  # ΔE


@dataclass(frozen=True)
class RegionPool:
    """The labelled regions of one photo."""

    features: np.ndarray  # (regions, F)
    penalties: np.ndarray  # (2, regions) added to distances as foreground, as background; or inf
    is_seeded: bool

    def compute_distances(self, features: np.ndarray) -> np.ndarray:
        """Return (2, N) distances of (N, F) `features` to the nearest foreground and background."""
        return (cdist(features, self.features) + self.penalties[:, None]).min(axis=2)


def compute_region_probabilities(features: np.ndarray, pools: Sequence[RegionPool]) -> np.ndarray:
    """Return (N,) ε of eq. 2 for (N, F) `features`; 0.5 unless `pools` have both labels.

    Seeded pools are merged, as in the paper. Unseeded ones are often wrong, so their distances
    are averaged, and together they weigh as much as the seeded ones.
    """
    seeded = [pool.compute_distances(features) for pool in pools if pool.is_seeded]
    unseeded = [pool.compute_distances(features) for pool in pools if not pool.is_seeded]
    estimates = [np.min(seeded, axis=0)] if seeded else []
    if unseeded := [distances for distances in unseeded if np.isfinite(distances).all()]:
        estimates.append(np.mean(unseeded, axis=0))
    if not estimates or not np.isfinite(nearest := np.min(estimates, axis=0)).all():
        return np.full(len(features), 0.5)
    distances = np.where(np.isfinite(np.stack(estimates)), estimates, nearest).mean(axis=0)
    to_foreground, to_background = distances.clip(max=MAX_DISTANCE) + DISTANCE_OFFSET
    return to_background / (to_foreground + to_background)


def smooth_probabilities(
    initial: np.ndarray, features: np.ndarray, fidelity: float, affinity: float
) -> np.ndarray:
    """Return (N,) z of eq. 5: `initial`, smoothed over regions with similar (N, F) `features`."""
    weights = np.exp(-cdist(features, features) / affinity)
    return np.linalg.solve(fidelity * np.eye(len(initial)) + laplacian(weights), fidelity * initial)

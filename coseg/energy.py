"""A binary labelling energy: unary, pairwise, and the robust region term of Wang and Shen."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

NEIGHBOUR_OFFSETS = ((0, 1), (1, 0), (1, 1), (1, -1))  # 8-connectivity, each edge once

Window = tuple[slice, slice]


@dataclass(frozen=True)
class Edges:
    """Pixels `first[i]` and `second[i]` cost `weight[i]` if their labels differ."""

    first: np.ndarray
    second: np.ndarray
    weight: np.ndarray


@dataclass(frozen=True)
class Cliques:
    """A partition of the pixels into regions that each prefer one label (eq. 16).

    A region of N pixels, n₁ of them foreground and n₀ background, costs
    `weight · min{1, t + (1 − t) n₁ / (ρN), (1 − t) + t n₀ / (ρN)}`.
    """

    region: np.ndarray  # (pixels,) region index
    target: np.ndarray  # (regions,) t, the foreground probability
    weight: np.ndarray  # (regions,) C
    tolerance: float = 0.1  # ρ; the cut is exact up to 0.5

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.region, minlength=len(self.target))

    @property
    def truncation(self) -> np.ndarray:
        """ρN: the number of inconsistent pixels at which each region's cost saturates."""
        return self.tolerance * np.maximum(self.sizes, 1)

    def __call__(self, labels: np.ndarray) -> float:
        t, truncation = self.target, self.truncation
        n1, n0 = (np.bincount(self.region, mask, len(t)) for mask in (labels, ~labels))
        cost = np.minimum(t + (1 - t) * n1 / truncation, 1 - t + t * n0 / truncation)
        return float(self.weight @ np.minimum(cost, 1))


@dataclass(frozen=True)
class Energy:
    logit: np.ndarray  # (pixels,) background cost minus foreground cost; ±inf fixes the label
    edges: Edges
    cliques: tuple[Cliques, ...] = ()

    def __call__(self, labels: np.ndarray) -> float:
        """Return the energy of (pixels,) boolean `labels`, true on the foreground."""
        unary = np.maximum(np.where(labels, -self.logit, self.logit), 0).sum()
        pairwise = self.edges.weight[labels[self.edges.first] != labels[self.edges.second]].sum()
        return float(unary + pairwise + sum(term(labels) for term in self.cliques))


def iterate_neighbour_windows(shape: tuple[int, ...]) -> Iterator[tuple[Window, Window]]:
    """For each of NEIGHBOUR_OFFSETS, yield the grid slices of its edges' two endpoints."""
    height, width = shape[:2]
    for dy, dx in NEIGHBOUR_OFFSETS:
        yield (
            np.s_[: height - dy, max(-dx, 0) : width - max(dx, 0)],
            np.s_[dy:, max(dx, 0) : width - max(-dx, 0)],
        )


def build_contrast_edges(colours: np.ndarray, smoothness: float) -> Edges:
    """Return the 8-connected edges of (H, W, C) `colours`.

    An edge weighs `smoothness` · exp(−β‖Δc‖²) / length, where β = 1 / (2 · mean ‖Δc‖²).
    """
    height, width = colours.shape[:2]
    index = np.arange(height * width, dtype=np.int32).reshape(height, width)
    first, second, squared_distances, lengths = [], [], [], []
    windows = iterate_neighbour_windows(index.shape)
    for offset, (start, end) in zip(NEIGHBOUR_OFFSETS, windows, strict=True):
        difference = np.subtract(colours[start], colours[end], dtype=np.float32)
        first.append(index[start].ravel())
        second.append(index[end].ravel())
        squared_distances.append(np.einsum("ijk,ijk->ij", difference, difference).ravel())
        lengths.append(np.full(len(first[-1]), np.hypot(*offset), np.float32))
    contrast = np.concatenate(squared_distances)
    beta = len(contrast) / max(2 * float(contrast.sum()), 1e-9)
    weight = smoothness * np.exp(-beta * contrast) / np.concatenate(lengths)
    return Edges(np.concatenate(first), np.concatenate(second), weight)

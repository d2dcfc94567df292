"""Paired co-segmentation (Jain and Grauman): one cut over two photos."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from cocut.coseg.classic.gmm import compute_colour_logits, fit_colour_models
from cocut.coseg.classic.image_features import ClassicFeatures
from cocut.coseg.classic.parameters import Parameters
from cocut.coseg.classic.single_image import build_single_image_edges, clamp_logits_to_mask
from cocut.coseg.energy import Edges, Energy
from cocut.coseg.graph_cut import minimize_energy
from cocut.features.ops.colour import convert_to_cielab
from cocut.features.ops.resize import resize_image
from cocut.features.sift import compute_root_sift

BLOCK_SIZE = 3  # cells along each side of a SIFT site
# The differences at which a match's quality falls to 1/e: 1 − cosine, ΔE, and photo sides.
SIFT_SCALE, COLOUR_SCALE, POSITION_SCALE = 0.3, 100, 0.35
# E_sing already includes the query's colours, so the source weighs more in the other terms.
SOURCE_UNARY_WEIGHT = 2
QUERY_SAMPLE_STRIDE = 4  # in the joint GMMs, which use every cell of the source


@dataclass(frozen=True)
class PairImage:
    """One photo of a pair, on a grid with BLOCK_SIZE² cells per SIFT site."""

    lab: np.ndarray  # (H, W, 3) 8-bit
    logits: np.ndarray  # (H, W) the unary term of E_sing
    sift: np.ndarray  # (rows, columns, 128)

    @classmethod
    def from_features(cls, features: ClassicFeatures, logits: np.ndarray) -> PairImage:
        shape = BLOCK_SIZE * features.sift.shape[0], BLOCK_SIZE * features.sift.shape[1]
        return cls(resize_image(features.lab, shape), resize_image(logits, shape), features.sift)

    @property
    def colours(self) -> np.ndarray:
        return convert_to_cielab(self.lab).reshape(-1, 3)

    @property
    def site_cells(self) -> np.ndarray:
        """The (sites, BLOCK_SIZE²) flat cell indices of each site."""
        rows, columns = self.sift.shape[:2]
        cells = np.arange(self.logits.size).reshape(rows, BLOCK_SIZE, columns, BLOCK_SIZE)
        return cells.swapaxes(1, 2).reshape(rows * columns, -1)

    @property
    def site_colours(self) -> np.ndarray:
        return convert_to_cielab(resize_image(self.lab, self.sift.shape)).reshape(-1, 3)

    @property
    def site_positions(self) -> np.ndarray:
        shape = self.sift.shape[:2]
        return (np.indices(shape).reshape(2, -1).T + 0.5) / shape


def match_sites(query: PairImage, source: PairImage) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each site of `query`, its match's index in `source` and quality in (0, 1]."""
    cost = (
        (1 - compute_root_sift(query.sift) @ compute_root_sift(source.sift).T) / SIFT_SCALE
        + cdist(query.site_colours, source.site_colours) / COLOUR_SCALE
        + cdist(query.site_positions, source.site_positions) / POSITION_SCALE
    )
    return cost.argmin(axis=1), np.exp(-cost.min(axis=1))


def build_paired_energy(query: PairImage, source: PairImage, parameters: Parameters) -> Energy:
    """Return both E_sing + Θ_app + Θ_match, over the query's cells and then the source's."""
    query_edges, source_edges = map(build_single_image_edges, (query.lab, source.lab))
    unary = np.concatenate([query.logits, SOURCE_UNARY_WEIGHT * source.logits], axis=None)
    colours, offset = np.vstack([query.colours, source.colours]), query.logits.size
    sample = np.r_[:offset:QUERY_SAMPLE_STRIDE, offset : len(unary)]
    joint = compute_colour_logits(fit_colour_models(colours[sample], unary[sample] > 0), colours)
    matches, quality = match_sites(query, source)
    matched_cells = source.site_cells[matches].ravel()
    match_weights = parameters.matching * quality.repeat(BLOCK_SIZE**2)
    edges = Edges(
        np.concatenate([query_edges.first, source_edges.first + offset, query.site_cells.ravel()]),
        np.concatenate([query_edges.second, source_edges.second + offset, matched_cells + offset]),
        np.concatenate([query_edges.weight, source_edges.weight, match_weights]),
    )
    return Energy(unary + parameters.joint * joint, edges)


def compute_paired_logits(
    features: ClassicFeatures, source: PairImage, parameters: Parameters
) -> np.ndarray:
    """Return the query's two-dimensional logits, positive on its foreground in the paired cut."""
    query = PairImage.from_features(features, features.single_image_logits)
    energy = build_paired_energy(query, source, parameters)
    logits = clamp_logits_to_mask(energy.logit, minimize_energy(energy))
    return logits[: query.logits.size].reshape(query.logits.shape)

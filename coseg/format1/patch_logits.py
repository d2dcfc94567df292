"""The foreground logit of each patch, from the photo, its partners and its seed.

The networks read only similarities, never a patch's vector, so they generalize to new classes.
The literals in the input columns scale them to about unit variance, and are part of model format 1.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from cocut.coseg.format1.appearance import (
    BACKGROUND,
    COLOUR_FREQUENCY_FLOOR,
    FOREGROUND,
    Format1Appearance,
    compute_best_matches,
    compute_patch_histogram,
    stack_appearance_models,
)
from cocut.coseg.format1.gnn import run_gnn
from cocut.coseg.format1.patch_graph import PatchGraph
from cocut.coseg.format1.weights import GnnWeights
from cocut.coseg.seed_masks import SeedMasks
from cocut.features.ops.vectors import l2_normalize, standardize_columns
from cocut.models.model import Model

PARTNER_INPUT_COUNT, SEED_INPUT_COUNT = 22, 11
SEEDED_PARTNER_WEIGHT = 3  # relative to an unseeded partner
MAX_COLOUR_AGREEMENT = 0.85  # higher values are rare in training, and let colour dominate
SINGLE_PARTNER_COLOUR_AGREEMENT = 0.7
SAME_SCENE_COSINE = 0.9  # of CLS tokens; frames of one shot reach it, separate photos seldom do
MASK_SEED_LOGIT, STROKE_SEED_LOGIT = 8, 3
FISHER_SHRINKAGE = 0.03
RIDGE_PENALTY, RIDGE_BIAS_INPUT = 0.02, 0.3


def compute_patch_logits(
    model: Model,
    patches: PatchGraph,
    partners: Sequence[Format1Appearance],
    seed_masks: SeedMasks | None,
    is_seeded: bool,
) -> np.ndarray:
    """Return (rows, columns) logits. `is_seeded` is true if any photo of the run has a seed."""
    seed_masks = seed_masks and seed_masks.resize(patches.shape)
    is_guided = is_seeded and bool(partners or (seed_masks and seed_masks.has_foreground))
    stage = "seeded" if is_guided else "shared" if partners else "alone"
    inputs = build_patch_inputs(stage, patches, partners, seed_masks)
    weights = model.get_weights(stage, GnnWeights)
    logits = run_gnn(weights, inputs, patches.graph).reshape(patches.shape)
    if stage == "shared" and all(
        partner.cls_token @ patches.cls_token > SAME_SCENE_COSINE for partner in partners
    ):
        # The partners share the background too, so average with the single-image estimate.
        logits = (logits + compute_patch_logits(model, patches, (), None, False)) / 2
    if seed_masks is None:
        return logits
    magnitude = MASK_SEED_LOGIT if seed_masks.is_complete else STROKE_SEED_LOGIT
    return seed_masks.clamp_logits(logits, magnitude)


def build_patch_inputs(
    stage: str,
    patches: PatchGraph,
    partners: Sequence[Format1Appearance],
    seed_masks: SeedMasks | None,
) -> np.ndarray:
    """Return the (patches, features) inputs of the network "alone", "shared" or "seeded"."""
    columns = [patches.inputs]
    if stage != "alone":
        columns.append(_build_partner_inputs(patches, partners))
    if stage == "seeded":
        columns.append(_build_seed_inputs(patches, seed_masks))
        columns.append(_build_partner_seed_inputs(patches, partners))
    return np.hstack(columns, dtype=np.float32)


def _build_partner_inputs(patches: PatchGraph, models: Sequence[Format1Appearance]) -> np.ndarray:
    vectors = patches.vectors
    if not models:
        return np.zeros((len(vectors), PARTNER_INPUT_COUNT))
    partners = stack_appearance_models(models)
    weights = 1 + (SEEDED_PARTNER_WEIGHT - 1) * partners.is_seeded
    weights /= weights.sum()
    foreground, background = l2_normalize(np.tensordot(weights, partners.mean_vectors, 1))
    fractions = patches.graph.cluster_sizes / len(vectors)
    fisher = compute_fisher_direction(foreground - background, patches.centroids, fractions)
    directions = np.stack(
        [foreground, background, l2_normalize(weights @ partners.cls_token), fisher]
    )
    foreground_cosine, background_cosine, cls_cosine, fisher_score = (vectors @ directions.T).T
    foreground_matches, background_matches = compute_best_matches(vectors, partners)
    mean_match, ridge_score = weights @ foreground_matches, _score_ridge(vectors, partners, weights)
    similarities = [
        *(foreground_cosine, background_cosine, cls_cosine, fisher_score, mean_match, ridge_score),
        *(foreground_matches.min(axis=0), foreground_matches.max(axis=0)),
        *(weights @ background_matches, background_matches.max(axis=0)),
    ]
    discriminants = np.column_stack([foreground_cosine, fisher_score, mean_match, ridge_score])

    histograms = partners.histograms[:, FOREGROUND]
    log_means = np.log(np.tensordot(weights, partners.histograms, 1) + COLOUR_FREQUENCY_FLOOR)
    mean_logs = weights @ np.log(histograms + COLOUR_FREQUENCY_FLOOR) + 4.5
    bin_scores = np.stack([log_means[FOREGROUND] - log_means[BACKGROUND], mean_logs])
    colour_scores = bin_scores[:, patches.colour_bins].mean(axis=2).T
    agreement = _compute_colour_agreement(histograms)
    constants = [1, 1 / len(weights), weights @ partners.is_seeded, 6 * agreement - 4]
    return np.column_stack(
        [
            4 * np.column_stack(similarities),
            standardize_columns(discriminants),
            colour_scores,
            colour_scores * 2 * agreement**3,  # colour separates instances only if partners agree
            np.tile(constants, (len(vectors), 1)),
        ]
    )


def _compute_colour_agreement(histograms: np.ndarray) -> float:
    """Return the mean pairwise Bhattacharyya coefficient of (P, bins) `histograms`."""
    roots, count = np.sqrt(histograms), len(histograms)
    if count == 1:
        return SINGLE_PARTNER_COLOUR_AGREEMENT
    return min(((roots @ roots.T).sum() - count) / (count * (count - 1)), MAX_COLOUR_AGREEMENT)


def compute_fisher_direction(
    mean_difference: np.ndarray, centroids: np.ndarray, cluster_fractions: np.ndarray
) -> np.ndarray:
    """Return λ(XᵀX + λI)⁻¹d by the Woodbury identity, where λ is FISHER_SHRINKAGE.

    Parameters
    ----------
    mean_difference : (D,) d, the foreground mean minus the background mean
    centroids : (K, D) unit cluster centroids of the query
    cluster_fractions : (K,) fraction of patches in each cluster; X is √fractions · centroids
    """
    rows = centroids * np.sqrt(cluster_fractions)[:, None]
    gram = rows @ rows.T + FISHER_SHRINKAGE * np.eye(len(rows), dtype=np.float32)
    return mean_difference - rows.T @ np.linalg.solve(gram, rows @ mean_difference)


def _score_ridge(
    vectors: np.ndarray, partners: Format1Appearance, weights: np.ndarray
) -> np.ndarray:
    """Score (N, 128) `vectors` by a class-balanced ridge regression on the partners' clusters."""
    positive = partners.foreground_fractions.ravel()
    negative = 1 - positive
    mass = (weights[:, None] * np.sqrt(partners.cluster_areas)).ravel()
    mass = mass * (positive / (mass @ positive + 1e-3) + negative / (mass @ negative + 1e-3))
    design = partners.centroids.reshape(len(mass), -1)
    design = np.pad(design, ((0, 0), (0, 1)), constant_values=RIDGE_BIAS_INPUT)
    gram = (design.T * mass) @ design + RIDGE_PENALTY * np.eye(design.shape[1], dtype=np.float32)
    solution = np.linalg.solve(gram, design.T @ (mass * (2 * positive - 1)))
    return vectors @ solution[:-1] + RIDGE_BIAS_INPUT * solution[-1]


def _build_seed_inputs(patches: PatchGraph, seed_masks: SeedMasks | None) -> np.ndarray:
    """Return five columns each for the marked foreground and background, and one for the box."""
    count = len(patches.vectors)
    if seed_masks is None:
        return np.zeros((count, SEED_INPUT_COUNT))

    def build_columns(mask: np.ndarray) -> Sequence[np.ndarray]:
        if not mask.any():
            return [np.zeros(count)] * 5
        is_marked = mask.ravel()
        distance = cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, 3).ravel()
        proximity = np.exp(-5 * distance / np.sqrt(count))
        best_cosine = (patches.vectors[is_marked] @ patches.vectors.T).max(axis=0)
        colour = _compute_colour_log_frequency(patches, compute_patch_histogram(patches, is_marked))
        return np.ones(count), 3 * is_marked, 2 * proximity, 4 * best_cosine - 2, colour

    foreground, background = map(build_columns, (seed_masks.foreground, seed_masks.background))
    return np.column_stack([*foreground, *background, 2 * seed_masks.box_interior.ravel()])


def _build_partner_seed_inputs(
    patches: PatchGraph, partners: Sequence[Format1Appearance]
) -> np.ndarray:
    """Return nine columns of similarity to the partners' marked foreground and background."""
    count = len(patches.vectors)

    def build_columns(label: int) -> Sequence[np.ndarray]:
        marked = [partner for partner in partners if partner.seed_histograms[label].any()]
        if not marked:
            return [np.zeros(count)] * 4
        centroids = np.concatenate([partner.seed_centroids[label] for partner in marked])
        histogram = np.mean([partner.seed_histograms[label] for partner in marked], axis=0)
        return (
            np.ones(count),
            4 * (centroids @ patches.vectors.T).max(axis=0) - 1,
            4 * patches.vectors @ l2_normalize(centroids.mean(axis=0)),
            _compute_colour_log_frequency(patches, histogram),
        )

    _, best_cosine, mean_cosine, _ = foreground = build_columns(FOREGROUND)
    contrast = standardize_columns(np.add(best_cosine, mean_cosine, dtype=float))
    return np.column_stack([*foreground, *build_columns(BACKGROUND), contrast])


def _compute_colour_log_frequency(patches: PatchGraph, histogram: np.ndarray) -> np.ndarray:
    return np.log1p(histogram / COLOUR_FREQUENCY_FLOOR)[patches.colour_bins].mean(axis=1) / 2

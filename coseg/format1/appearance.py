"""The foreground and background appearance of one photo, as its partners read it."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import expit

from cocut.coseg.format1.patch_features import CLUSTER_COUNT, COLOUR_BIN_COUNT
from cocut.coseg.format1.patch_graph import PatchGraph
from cocut.coseg.seed_masks import SeedMasks
from cocut.features.ops.colour import compute_histogram
from cocut.features.ops.vectors import fit_kmeans, l2_normalize

FOREGROUND, BACKGROUND = 0, 1  # indices into an axis of length 2
SEED_CENTROID_COUNT = 8
CLUSTER_COLOUR_COUNT = 16
CLUSTER_MAP_SHAPE = (16, 16)
COLOUR_FREQUENCY_FLOOR = 0.002
MATCH_TEMPERATURE = 0.15  # cosine penalty per unit of a cluster's negative log-probability


@dataclass(frozen=True)
class Format1Appearance:
    """Unused clusters and seeds are zero. Stacking adds a leading axis to every field."""

    mean_vectors: np.ndarray  # (2, 128)
    histograms: np.ndarray  # (2, bins)
    cls_token: np.ndarray  # (128,)
    centroids: np.ndarray  # (32, 128)
    cluster_areas: np.ndarray  # (32,) fraction of the photo
    foreground_fractions: np.ndarray  # (32,) of each cluster
    cluster_colours: np.ndarray  # (32, 16) colour bins of evenly spaced samples
    cluster_map: np.ndarray  # (16, 16) cluster index
    is_seeded: np.ndarray  # () 1.0 if a seed marks the foreground
    seed_centroids: np.ndarray  # (2, 8, 128) of the marked patches
    seed_histograms: np.ndarray  # (2, bins)


def fit_appearance_model(
    patches: PatchGraph, logits: np.ndarray, seed_masks: SeedMasks | None
) -> Format1Appearance:
    """Summarize `patches`, given one foreground logit per patch."""
    probabilities = expit(logits.ravel())
    probabilities = probabilities / max(probabilities.max(), 1e-30)
    class_weights = np.stack([probabilities, 1 - probabilities])
    is_marked = np.zeros(class_weights.shape, bool)
    if seed_masks:
        seed_masks = seed_masks.resize(patches.shape)
        is_marked = np.stack([seed_masks.foreground.ravel(), seed_masks.background.ravel()])
    graph, padding = patches.graph, (0, CLUSTER_COUNT - len(patches.centroids))
    clusters = graph.clusters.reshape(patches.shape)
    cluster_map = cv2.resize(clusters, CLUSTER_MAP_SHAPE, interpolation=cv2.INTER_NEAREST_EXACT)
    return Format1Appearance(
        mean_vectors=l2_normalize(class_weights @ patches.vectors),
        histograms=np.stack([compute_patch_histogram(patches, row) for row in class_weights]),
        cls_token=patches.cls_token,
        centroids=np.pad(patches.centroids, (padding, (0, 0))),
        cluster_areas=np.pad(graph.cluster_sizes / len(probabilities), padding),
        foreground_fractions=np.pad(graph.compute_cluster_means(probabilities), padding),
        cluster_colours=np.pad(_sample_cluster_colours(patches), (padding, (0, 0))),
        cluster_map=cluster_map.astype(np.uint8),
        is_seeded=np.array(seed_masks is not None and seed_masks.has_foreground, np.float32),
        seed_centroids=np.stack([_fit_seed_centroids(patches.vectors[row]) for row in is_marked]),
        seed_histograms=np.stack([compute_patch_histogram(patches, row) for row in is_marked]),
    )


def compute_patch_histogram(patches: PatchGraph, weights: np.ndarray) -> np.ndarray:
    """Return the (bins,) colour histogram for (patches,) `weights`."""
    bins = patches.colour_bins
    return compute_histogram(bins, weights.repeat(bins.shape[1]), COLOUR_BIN_COUNT)


def _fit_seed_centroids(vectors: np.ndarray) -> np.ndarray:
    shape = SEED_CENTROID_COUNT, vectors.shape[1]
    if not len(vectors):
        return np.zeros(shape, np.float32)
    return np.resize(l2_normalize(fit_kmeans(vectors, shape[0], iteration_count=2)), shape)


def _sample_cluster_colours(patches: PatchGraph) -> np.ndarray:
    bins = patches.colour_bins[np.argsort(patches.graph.clusters, kind="stable")].ravel()
    sizes = patches.graph.cluster_sizes[:, None] * patches.colour_bins.shape[1]
    quantiles = (np.arange(CLUSTER_COLOUR_COUNT) + 0.5) / CLUSTER_COLOUR_COUNT
    return bins[(sizes.cumsum(axis=0) - sizes * quantiles).astype(int)]


def stack_appearance_models(models: Sequence[Format1Appearance]) -> Format1Appearance:
    columns = zip(*(vars(model).values() for model in models), strict=True)
    return Format1Appearance(*map(np.stack, columns))


def compute_best_matches(vectors: np.ndarray, partners: Format1Appearance) -> np.ndarray:
    """Return (2, P, N) top cosines of (N, 128) `vectors` to foreground and background clusters."""
    count, cluster_count, dimension = partners.centroids.shape
    cosines = partners.centroids.reshape(-1, dimension) @ vectors.T
    cosines = cosines.reshape(count, cluster_count, -1)
    fractions = np.stack([partners.foreground_fractions, 1 - partners.foreground_fractions])
    penalties = MATCH_TEMPERATURE * np.log(fractions + 0.02)
    return np.stack([(cosines + penalty[..., None]).max(axis=1) for penalty in penalties])


def build_trial_inputs(query: Format1Appearance, candidates: Format1Appearance) -> np.ndarray:
    """Return the (P, K, 13) inputs of the trial network."""
    mean_cosines = (candidates.mean_vectors @ query.centroids.T).swapaxes(0, 1)
    similarities = np.concatenate([compute_best_matches(query.centroids, candidates), mean_cosines])
    foreground, background = np.log(candidates.histograms + COLOUR_FREQUENCY_FLOOR).swapaxes(0, 1)
    columns = [
        *similarities,
        *(similarities - similarities.max(axis=2, keepdims=True)),
        (foreground - background)[:, query.cluster_colours].mean(axis=2),
        query.foreground_fractions,
        np.log(query.cluster_areas + 1e-3),
        query.centroids @ query.cls_token,
        candidates.is_seeded[:, None],
    ]
    return np.stack(np.broadcast_arrays(*columns), axis=-1)

"""A photo's patches as a graph, with the network inputs that need no partner or seed."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, softmax

from cocut.coseg.energy import iterate_neighbour_windows
from cocut.coseg.format1.gnn import NodeGraph
from cocut.coseg.format1.patch_features import PatchFeatures
from cocut.coseg.format1.weights import ObjectnessWeights, WhiteningWeights
from cocut.features.ops.resize import Shape
from cocut.features.ops.vectors import l2_normalize, standardize_columns

SIMILARITY_TEMPERATURE, SPATIAL_TEMPERATURE = 0.1, 0.15  # of the edges' softmax over cosines
BORDER_FRACTION = 0.05  # of the photo's side
SPATIAL_ADJACENCY = 1  # index into `graph.adjacencies`
# Columns of `compute_patch_saliency`; a constant 1 follows them.
RAW_SALIENCY, SMOOTHED_ATTENTION, SMOOTHED_CLS_COSINE = slice(0, 7), slice(7, 13), 13


@dataclass(frozen=True)
class PatchGraph:
    shape: Shape  # of the patch grid
    vectors: np.ndarray  # (patches, 128) whitened, unit length
    cls_token: np.ndarray  # (128,)
    centroids: np.ndarray  # (clusters, 128)
    colour_bins: np.ndarray  # (patches, 9)
    graph: NodeGraph
    objectness: np.ndarray  # (patches,) class-agnostic foreground logit
    inputs: np.ndarray  # (patches, 18) class-agnostic inputs of the patch networks


def build_patch_graph(
    features: PatchFeatures, whitening: WhiteningWeights, objectness: ObjectnessWeights
) -> PatchGraph:
    grid = features.vectors.astype(np.float32)
    shape, raw_vectors = grid.shape[:2], grid.reshape(-1, grid.shape[2])
    similarity_adjacency = build_similarity_adjacency(features)
    graph = NodeGraph(features.clusters, (similarity_adjacency, _build_spatial_adjacency(grid)))
    saliency = compute_patch_saliency(features, similarity_adjacency)
    logits = raw_vectors @ objectness.vector_weights + saliency @ objectness.saliency_weights
    vectors = l2_normalize((raw_vectors - whitening.mean) @ whitening.projection)
    cls_token = features.cls_token.astype(np.float32)

    y, x = ((np.indices(shape).reshape(2, -1).T + 0.5) / shape).T
    x_offset = np.abs(x - 0.5)
    border_distance = 0.5 - np.maximum(x_offset, np.abs(y - 0.5))
    is_border = border_distance <= max(border_distance.min(), BORDER_FRACTION)
    prototypes = [cls_token, raw_vectors.mean(axis=0), raw_vectors[is_border].mean(axis=0)]
    class_weights = np.stack([expit(logits), expit(-logits)]) ** 2
    # The literals scale each input to about unit variance. They are part of model format 1.
    inputs = [
        saliency[:, RAW_SALIENCY],
        4 * (raw_vectors @ l2_normalize(np.stack(prototypes)).T - 0.3),
        8 * (features.neighbour_cosines.mean(axis=1, dtype=np.float32) - 0.75),
        np.column_stack([6 * border_distance, 3 * y, 3 * x_offset]) - 1,
        logits / 2,
        standardize_columns(logits),
        4 * vectors @ l2_normalize(class_weights @ vectors).T,
    ]
    return PatchGraph(
        shape,
        vectors,
        l2_normalize(cls_token @ whitening.projection),
        l2_normalize(graph.compute_cluster_means(vectors)),
        features.colour_bins,
        graph,
        logits,
        np.column_stack(inputs).astype(np.float32),
    )


def compute_patch_saliency(features: PatchFeatures, adjacency: csr_array) -> np.ndarray:
    """Return (patches, 15): six heads' attention and the CLS cosine, raw and smoothed; then 1."""
    count = len(features.clusters)
    cls_cosine = features.vectors.reshape(count, -1) @ features.cls_token.astype(np.float32)
    raw = standardize_columns(np.column_stack([features.attention.reshape(count, -1), cls_cosine]))
    return np.column_stack([raw, adjacency @ (adjacency @ raw), np.ones(count, np.float32)])


def build_similarity_adjacency(features: PatchFeatures) -> csr_array:
    """Return the row-stochastic (patches, patches) matrix of nearest neighbours by cosine."""
    cosines = features.neighbour_cosines.astype(np.float32)
    weights = softmax(cosines / SIMILARITY_TEMPERATURE, axis=1)
    count, degree = weights.shape
    row_starts = np.arange(count + 1, dtype=np.int32) * degree
    return csr_array((weights.ravel(), features.neighbours.ravel(), row_starts), (count, count))


def _build_spatial_adjacency(grid: np.ndarray) -> csr_array:
    """Return the row-stochastic 8-neighbour matrix of a (rows, columns, D) `grid` of vectors."""
    index = np.arange(grid[..., 0].size, dtype=np.int32).reshape(grid.shape[:2])
    starts, ends, cosines = [], [], []
    for first, second in iterate_neighbour_windows(index.shape):
        starts += [index[first], index[second]]
        ends += [index[second], index[first]]
        cosines += 2 * [np.einsum("ijk,ijk->ij", grid[first], grid[second])]
    start, end, cosine = (np.concatenate(arrays, axis=None) for arrays in (starts, ends, cosines))
    weights = np.exp(cosine / SPATIAL_TEMPERATURE)
    weights /= np.bincount(start, weights)[start]
    return csr_array((weights, (start, end)))

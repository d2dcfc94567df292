"""The forward pass of the graph neural network (GNN)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from cocut.coseg.format1.weights import GnnWeights


@dataclass(frozen=True)
class NodeGraph:
    """The connectivity of the N nodes (patches or pixels) of one photo."""

    clusters: np.ndarray  # (N,) sequential cluster index of each node
    adjacencies: tuple[csr_array, ...] = ()  # (N, N) each; rows sum to 1

    @cached_property
    def cluster_sizes(self) -> np.ndarray:
        return np.bincount(self.clusters).astype(np.float32)

    @cached_property
    def membership(self) -> csr_array:
        """The (K, N) indicator matrix of the clusters."""
        count = len(self.clusters)
        return csr_array((np.ones(count, np.float32), self.clusters, np.arange(count + 1))).T

    def compute_cluster_means(self, values: np.ndarray) -> np.ndarray:
        return ((self.membership @ values).T / self.cluster_sizes).T


def run_gnn(
    weights: GnnWeights,
    inputs: np.ndarray,
    graph: NodeGraph,
) -> np.ndarray:
    """Return the (N,) logits of (N, features) `inputs`.

    Each residual block updates a node from its neighbours, its cluster's mean, the mean of all
    nodes and the maximum over clusters.
    """
    state = np.maximum(inputs @ weights.input_matrix + weights.input_bias, 0)
    for block in weights.blocks:
        messages = [state, *(adjacency @ state for adjacency in graph.adjacencies)]
        means = graph.compute_cluster_means(state)
        global_state = np.concatenate([graph.cluster_sizes @ means / len(state), means.max(axis=0)])
        update = means @ block.cluster_matrix + global_state @ block.global_matrix + block.bias
        update = update.take(graph.clusters, axis=0)
        for message, matrix in zip(messages, block.node_matrices, strict=True):
            update += message @ matrix
        np.maximum(update, 0, out=update)
        state = state + update
    return state @ weights.output_vector + weights.output_bias

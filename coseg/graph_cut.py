"""Exact energy minimization by one s-t cut. The source is background and the sink foreground."""

import maxflow
import numpy as np

from cocut.coseg.energy import Cliques, Energy


def minimize_energy(energy: Energy) -> np.ndarray:
    """Return the (pixels,) boolean labels of minimum energy, true on the foreground.

    A pixel whose unary term outweighs all its other terms together has the same label in every
    minimum, so only the others enter the graph.
    """
    labels = energy.logit > 0
    is_free = np.abs(energy.logit) <= _compute_influence(energy)
    if is_free.any():
        graph, nodes = _build_graph(energy, is_free)
        graph.maxflow()
        labels[is_free] = graph.get_grid_segments(nodes)
    return labels


def compute_min_marginal_gaps(energy: Energy) -> np.ndarray:
    """Return (pixels,) increases of the minimum energy when one pixel's label is flipped.

    Each flip reuses the search trees of the cut before it (Kohli and Torr, 2008).
    """
    gaps = np.full(len(energy.logit), np.inf)
    is_free = np.isfinite(energy.logit)
    capacity = (
        1
        + sum(term.weight.max() for term in energy.cliques)
        + float((np.abs(energy.logit) + _compute_influence(energy))[is_free].max(initial=0))
    )
    if not is_free.any():
        return gaps
    graph, nodes = _build_graph(energy, is_free)
    min_energy = graph.maxflow()
    labels = graph.get_grid_segments(nodes)
    for node, (pixel, is_foreground) in enumerate(
        zip(np.flatnonzero(is_free), labels, strict=True)
    ):
        capacities = (capacity, 0.0) if is_foreground else (0.0, capacity)
        graph.add_tedge(node, *capacities)
        graph.mark_node(node)
        gaps[pixel] = graph.maxflow(reuse_trees=True) - min_energy
        # The opposite t-link cancels the first, and adds a constant to every labelling.
        graph.add_tedge(node, *capacities[::-1])
        graph.mark_node(node)
        min_energy += capacity
    return gaps


def _compute_influence(energy: Energy) -> np.ndarray:
    """Return (pixels,) bounds on what the other terms save by overruling the unary term."""
    edges, count = energy.edges, len(energy.logit)
    # PyMaxflow does not validate capacities, and returns a wrong cut for invalid ones.
    costs = [edges.weight]
    for term in energy.cliques:
        costs += [term.weight, term.target, 1 - term.target, np.array([0.5 - term.tolerance])]
    if np.isnan(energy.logit).any() or not all(((c >= 0) & (c < np.inf)).all() for c in costs):
        raise ValueError(
            "an energy needs finite weights ≥ 0, targets in [0, 1] and tolerance ≤ 0.5"
        )
    total = np.zeros(count)
    for end in (edges.first, edges.second):
        total += np.bincount(end, edges.weight, count)
    is_foreground = energy.logit > 0
    for term in energy.cliques:
        slopes = term.weight / term.truncation * [term.target, 1 - term.target]
        total += slopes.take(term.region + is_foreground * np.int32(len(term.target)))
    return total


def _build_graph(energy: Energy, is_free: np.ndarray) -> tuple[maxflow.GraphFloat, np.ndarray]:
    """Return the graph of the `is_free` pixels; the others keep the label of their unary term."""
    count = int(is_free.sum())
    node_indices = np.cumsum(is_free, dtype=np.int32) - 1
    fixed_sign = np.where(is_free, 0, np.where(energy.logit > 0, 1, -1)).astype(np.int8)
    edges = energy.edges
    edge_indices = np.flatnonzero(is_free[edges.first] | is_free[edges.second])
    first, second, weight = (
        edges.first[edge_indices],
        edges.second[edge_indices],
        edges.weight[edge_indices],
    )
    logit = energy.logit[is_free].astype(float)
    for end, other in ((first, second), (second, first)):
        is_fixed = ~is_free[other]
        logit += np.bincount(
            node_indices[end[is_fixed]], weight[is_fixed] * fixed_sign[other[is_fixed]], count
        )
    is_inner = is_free[first] & is_free[second]

    graph = maxflow.GraphFloat(count, int(is_inner.sum()))
    nodes = graph.add_nodes(count)
    graph.add_grid_tedges(nodes, np.maximum(-logit, 0), np.maximum(logit, 0))
    graph.add_edges(
        node_indices[first[is_inner]],
        node_indices[second[is_inner]],
        weight[is_inner],
        weight[is_inner],
    )
    free_pixels, foreground_pixels = np.flatnonzero(is_free), np.flatnonzero(fixed_sign == 1)
    for term in energy.cliques:
        _add_cliques(graph, nodes, term, term.region[free_pixels], term.region[foreground_pixels])
    return graph, nodes


def _add_cliques(
    graph: maxflow.GraphFloat,
    nodes: np.ndarray,
    term: Cliques,
    regions: np.ndarray,
    foreground_regions: np.ndarray,
) -> None:
    """Add two auxiliary nodes per region, which truncate its foreground and background costs.

    `regions` are those of `nodes`, and `foreground_regions` those of the fixed foreground pixels.
    """
    region_count = len(term.target)
    foreground_limit, background_limit = term.weight * (1 - term.target), term.weight * term.target
    foreground_cost, background_cost = (
        foreground_limit / term.truncation,
        background_limit / term.truncation,
    )
    free_counts, foreground_counts = (
        np.bincount(subset, minlength=region_count) for subset in (regions, foreground_regions)
    )
    background_counts = term.sizes - free_counts - foreground_counts
    foreground_nodes, background_nodes = (
        graph.add_nodes(region_count),
        graph.add_nodes(region_count),
    )
    graph.add_grid_tedges(foreground_nodes, foreground_limit, foreground_cost * foreground_counts)
    graph.add_grid_tedges(background_nodes, background_cost * background_counts, background_limit)
    used = np.flatnonzero(foreground_cost[regions])
    graph.add_edges(
        foreground_nodes[regions[used]], nodes[used], foreground_cost[regions[used]], 0.0 * used
    )
    used = np.flatnonzero(background_cost[regions])
    graph.add_edges(
        nodes[used], background_nodes[regions[used]], background_cost[regions[used]], 0.0 * used
    )

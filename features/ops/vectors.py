"""Arithmetic on rows of feature vectors."""

import numpy as np


def l2_normalize(vectors: np.ndarray) -> np.ndarray:
    """Scale the last axis to length 1. A zero vector stays zero."""
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)


def standardize_columns(values: np.ndarray) -> np.ndarray:
    """Return `values` with zero mean and unit variance along the first axis."""
    return (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-4)


def assign_clusters(points: np.ndarray, centroids: np.ndarray) -> np.ndarray:
    """Return the index of the nearest of (K, D) `centroids` for each of (N, D) `points`."""
    scores = points @ centroids.T
    scores -= (centroids**2).sum(axis=1) / 2
    return scores.argmax(axis=1)


def fit_kmeans(points: np.ndarray, count: int, iteration_count: int = 5) -> np.ndarray:
    """Return up to `count` centroids of (N, D) `points`, from farthest-point initialization."""
    squared_norms = (points**2).sum(axis=1)
    initial = [points.mean(axis=0)]
    distance = np.full(len(points), np.inf, np.float32)
    for _ in range(count - 1):
        last = initial[-1]
        distance = np.minimum(distance, squared_norms - 2 * points @ last + last @ last)
        initial.append(points[distance.argmax()])
    centroids = np.array(initial)
    for _ in range(iteration_count):
        members = np.eye(len(centroids), dtype=np.float32)[assign_clusters(points, centroids)]
        members = members[:, members.any(axis=0)]
        centroids = members.T @ points / members.sum(axis=0)[:, None]
    return centroids


def relabel_sequential(labels: np.ndarray) -> np.ndarray:
    """Renumber small non-negative integers so that every number up to the largest is used."""
    return (np.cumsum(np.bincount(labels.ravel()) > 0, dtype=np.int32) - 1)[labels]

"""Network inputs that no weight decides. Training and inference both build them here."""

from typing import NamedTuple

import cv2
import numpy as np

from cocut.coseg.seed_masks import SeedMasks
from cocut.features.ops.resize import Shape, resize_image
from cocut.features.ops.vectors import assign_clusters, fit_kmeans

CLUSTER_COUNT = 32
SUBPATCH_COUNT = 4  # logits along each side of a patch
SEED_CHANNELS = ("foreground", "background", "box", "is_complete", "shows_object")
FOREGROUND_EXEMPLAR_COUNT, BACKGROUND_EXEMPLAR_COUNT = 32, 24
EXEMPLAR_COUNT = FOREGROUND_EXEMPLAR_COUNT + 2 * BACKGROUND_EXEMPLAR_COUNT
BOX_FOREGROUND_FRACTION = 0.6  # the typical fraction of a box that its object covers


class ExemplarSample(NamedTuple):
    """Patches of a seeded photo that stand for its seeds. A weight of 0 pads an empty class."""

    indices: np.ndarray  # (EXEMPLAR_COUNT,) into the flattened patch grid
    labels: np.ndarray  # (EXEMPLAR_COUNT, 4): foreground, background, unmarked weight; coverage


def cluster_patches(tokens: np.ndarray) -> np.ndarray:
    """Return the (rows, columns) k-means cluster of each of (rows, columns, D) `tokens`."""
    points = tokens.reshape(-1, tokens.shape[-1]).astype(np.float32)
    clusters = assign_clusters(points, fit_kmeans(points, CLUSTER_COUNT))
    return clusters.reshape(tokens.shape[:2]).astype(np.uint8)


def compute_patch_colours(image: np.ndarray, grid_shape: Shape) -> np.ndarray:
    """Return (rows, columns, 4): each patch's mean Lab colour and contrast, scaled to about ±1."""
    small = resize_image(image, (8 * grid_shape[0], 8 * grid_shape[1]))
    lab = (cv2.cvtColor(small, cv2.COLOR_RGB2LAB).astype(np.float32) - 128) / np.float32(
        [64, 24, 24]
    )
    mean = resize_image(lab, grid_shape)
    variance = resize_image(lab[..., 0] ** 2, grid_shape) - mean[..., 0] ** 2
    return np.dstack([mean, np.log(variance.clip(0) + 1e-3) / 4 + 1])


def encode_seeds(masks: SeedMasks, grid_shape: Shape) -> np.ndarray:
    """Return (rows, columns, len(SEED_CHANNELS)) from `masks` of any size.

    A finished mask gives each patch's covered fraction, so that a thin object is not lost. A
    stroke counts fully in every patch that it touches, whatever the brush size.
    """
    fractions = [
        resize_image(mask, grid_shape)
        for mask in (masks.foreground, masks.background, masks.box_interior)
    ]
    if not masks.is_complete:
        fractions[:2] = [fraction > 0 for fraction in fractions[:2]]
    flags = (masks.is_complete, masks.has_foreground)
    return np.dstack([*fractions, *(np.full(grid_shape, flag) for flag in flags)]).astype(
        np.float32
    )


def sample_exemplars(seeds: np.ndarray) -> ExemplarSample:
    """Sample foreground, background and unmarked patches evenly from `encode_seeds`' output."""
    foreground, background, box, is_complete, _ = seeds.reshape(-1, len(SEED_CHANNELS)).T
    coverage = foreground if foreground.any() else BOX_FOREGROUND_FRACTION * box
    background = background * (coverage < 0.1 * coverage.max() + 1e-6)
    if is_complete[0]:  # nothing is unmarked: take the background beside the object instead
        near = cv2.dilate(coverage.reshape(seeds.shape[:2]), np.ones((5, 5), np.uint8)).ravel()
        third_mass, third_column = background * (near > 0), 1
    else:
        third_mass, third_column = (foreground + background + box == 0).astype(np.float32), 2
    indices, labels = [], []
    for mass, count, column in (
        (coverage**2, FOREGROUND_EXEMPLAR_COUNT, 0),
        (background, BACKGROUND_EXEMPLAR_COUNT, 1),
        (third_mass, BACKGROUND_EXEMPLAR_COUNT, third_column),
    ):
        cumulative = np.cumsum(mass, dtype=float)
        chosen = np.searchsorted(cumulative, (np.arange(count) + 0.5) / count * cumulative[-1])
        label = np.zeros((count, 4), np.float32)
        label[:, column], label[:, 3] = mass.any(), coverage[chosen]
        indices.append(chosen)
        labels.append(label)
    return ExemplarSample(np.concatenate(indices), np.concatenate(labels))

"""The features of a photo's DINOv2 patches that do not depend on a model."""

from dataclasses import dataclass

import cv2
import numpy as np

from cocut.features.networks.dino import DinoOutput
from cocut.features.ops.resize import resize_image
from cocut.features.ops.vectors import assign_clusters, fit_kmeans, relabel_sequential

CLUSTER_COUNT = 32
NEIGHBOUR_COUNT = 24
COLOUR_BIN_COUNT = 5 * 11 * 11
COLOUR_BIN_ORIGIN, COLOUR_BIN_SIZE = (0, 68, 68), (52, 11, 11)  # in 8-bit Lab


@dataclass(frozen=True)
class PatchFeatures(DinoOutput):
    clusters: np.ndarray  # (patches,) k-means cluster index
    neighbours: np.ndarray  # (patches, 24) indices of the most similar other patches
    neighbour_cosines: np.ndarray  # (patches, 24)
    colour_bins: np.ndarray  # (patches, 9) Lab bin of each of a patch's 3 × 3 cells


def compute_patch_features(dino_output: DinoOutput, image: np.ndarray) -> PatchFeatures:
    """Return the clusters, nearest neighbours and colours of the patches of an RGB `image`."""
    rows, columns, dimension = dino_output.vectors.shape
    vectors = dino_output.vectors.reshape(-1, dimension).astype(np.float32)
    cosines = vectors @ vectors.T
    np.fill_diagonal(cosines, -1)
    neighbours = np.argpartition(cosines, -NEIGHBOUR_COUNT, axis=1)[:, -NEIGHBOUR_COUNT:]

    lab = cv2.cvtColor(resize_image(image, (3 * rows, 3 * columns)), cv2.COLOR_RGB2LAB)
    bins = np.clip((lab - np.array(COLOUR_BIN_ORIGIN)) // COLOUR_BIN_SIZE, 0, 10) @ [121, 11, 1]
    return PatchFeatures(
        **vars(dino_output),
        clusters=relabel_sequential(assign_clusters(vectors, fit_kmeans(vectors, CLUSTER_COUNT))),
        neighbours=neighbours.astype(np.int16),
        neighbour_cosines=np.take_along_axis(cosines, neighbours, axis=1).astype(np.float16),
        colour_bins=bins.reshape(rows, 3, columns, 3)
        .swapaxes(1, 2)
        .reshape(-1, 9)
        .astype(np.int16),
    )

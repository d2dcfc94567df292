"""The appearance of one object in one photo, as its partners and the ranker read it."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import expit

from cocut.coseg.deep.inputs import CLUSTER_COUNT
from cocut.coseg.deep.known_classes import MarkedClass
from cocut.coseg.deep.networks import EncodedClusters, EncodedPhoto
from cocut.features.ops.colour import compute_histogram
from cocut.features.ops.region_means import compute_region_means
from cocut.features.ops.resize import resize_image
from cocut.features.ops.vectors import l2_normalize

CLUSTER_MAP_SHAPE = (16, 16)
COLOUR_LEVELS = 6  # per Lab channel, over the range ±2 of `compute_patch_colours`


@dataclass(frozen=True)
class DeepAppearance:
    """Along an axis of length 2, the foreground comes before the background."""

    encoded: EncodedClusters  # independent of the estimate, so an early error does not spread
    mean_vectors: np.ndarray  # (2, D)
    histograms: np.ndarray  # (2, bins)
    foreground_fractions: np.ndarray  # (K,) of each cluster
    cluster_map: np.ndarray  # (16, 16) cluster index
    marked_class: MarkedClass | None  # None without a seed

    @property
    def centroids(self) -> np.ndarray:
        return self.encoded.clusters[:, :-5].astype(np.float32)

    @property
    def cluster_areas(self) -> np.ndarray:
        return self.encoded.clusters[:, -1].astype(np.float32)


def fit_appearance(
    photo: EncodedPhoto, logits: np.ndarray, marked_class: MarkedClass | None
) -> DeepAppearance:
    """Summarize `photo`, given foreground `logits` on any grid."""
    cluster_index = photo.patches.cluster_index
    probabilities = resize_image(expit(logits), cluster_index.shape)
    probabilities = probabilities / max(probabilities.max(), 1e-30)
    class_weights = np.stack([probabilities.ravel(), 1 - probabilities.ravel()])
    levels = ((photo.patches.colours[..., :3] + 2) * COLOUR_LEVELS / 4).clip(0, COLOUR_LEVELS - 1)
    bins = levels.astype(int).reshape(-1, 3) @ COLOUR_LEVELS ** np.arange(3)
    return DeepAppearance(
        photo.clusters,
        l2_normalize(class_weights @ photo.vectors.reshape(len(bins), -1)),
        np.stack([compute_histogram(bins, weights, COLOUR_LEVELS**3) for weights in class_weights]),
        compute_region_means(cluster_index, probabilities, CLUSTER_COUNT),
        cv2.resize(cluster_index, CLUSTER_MAP_SHAPE, interpolation=cv2.INTER_NEAREST_EXACT),
        marked_class,
    )

"""The classic appearance model: what a photo's partners and the ranker read of it."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import expit

from cocut.coseg.classic.gmm import ColourModels, fit_colour_models
from cocut.coseg.classic.image_features import ClassicFeatures
from cocut.coseg.classic.image_pair import PairImage
from cocut.coseg.classic.parameters import Parameters
from cocut.coseg.classic.region_labels import build_region_pool
from cocut.coseg.classic.region_pool import RegionPool
from cocut.coseg.seed_masks import SeedMasks
from cocut.features.ops.colour import compute_colour_histogram, convert_to_cielab
from cocut.features.ops.resize import resize_image
from cocut.features.ops.vectors import l2_normalize
from cocut.features.sift import compute_root_sift

LOW_RESOLUTION_SHAPE = (24, 24)
KEY_DESCRIPTOR_COUNT = 32
GMM_SAMPLE_STRIDE = 3


@dataclass(frozen=True)
class LowResolutionGrid:
    """A photo at LOW_RESOLUTION_SHAPE, on which a pair is tried without a cut."""

    colours: np.ndarray  # (cells, 3) CIELAB
    saliency_logits: np.ndarray  # (cells,)
    single_image_logits: np.ndarray  # (cells,)
    logits: np.ndarray  # (cells,) the current estimate
    regions: np.ndarray  # (cells,)

    @classmethod
    def from_features(cls, features: ClassicFeatures, logits: np.ndarray) -> LowResolutionGrid:
        shape = LOW_RESOLUTION_SHAPE
        return cls(
            convert_to_cielab(resize_image(features.lab, shape)).reshape(-1, 3),
            resize_image(features.saliency_logits, shape).ravel(),
            resize_image(features.single_image_logits, shape).ravel(),
            resize_image(logits, shape).ravel(),
            cv2.resize(features.regions, shape, interpolation=cv2.INTER_NEAREST_EXACT).ravel(),
        )


@dataclass(frozen=True)
class ClassicAppearanceModel:
    pair_image: PairImage
    pool: RegionPool
    grid: LowResolutionGrid
    colour_models: ColourModels
    root_histograms: np.ndarray  # (2, bins) square roots, of foreground and background
    mean_descriptors: np.ndarray  # (2, 128) centred SIFT, of foreground and background
    key_descriptors: np.ndarray  # (32, 128) SIFT, sampled by foreground probability


def fit_appearance_model(
    features: ClassicFeatures,
    logits: np.ndarray,
    seed_masks: SeedMasks | None,
    parameters: Parameters,
) -> ClassicAppearanceModel:
    """Summarize `features`, given two-dimensional foreground `logits` on any grid."""
    image = PairImage.from_features(features, logits)
    mask = image.logits.ravel() > 0
    probabilities = expit(resize_image(image.logits, features.sift.shape)).ravel()
    descriptors = compute_root_sift(features.sift)
    centred = descriptors - descriptors.mean(axis=1, keepdims=True)
    quantiles = (np.arange(KEY_DESCRIPTOR_COUNT) + 0.5) / KEY_DESCRIPTOR_COUNT
    return ClassicAppearanceModel(
        image,
        build_region_pool(features, logits, seed_masks, parameters),
        LowResolutionGrid.from_features(features, logits),
        fit_colour_models(image.colours[::GMM_SAMPLE_STRIDE], mask[::GMM_SAMPLE_STRIDE]),
        np.sqrt([compute_colour_histogram(image.lab, weights) for weights in (mask, ~mask)]),
        l2_normalize(np.stack([probabilities, 1 - probabilities]) @ centred),
        descriptors[np.searchsorted(probabilities.cumsum(), quantiles * probabilities.sum())],
    )

"""The labelling of a photo's regions for its pool, from its seed and its segmentation."""

import numpy as np

from cocut.coseg.classic.image_features import ClassicFeatures
from cocut.coseg.classic.parameters import Parameters
from cocut.coseg.classic.region_pool import RegionPool
from cocut.coseg.seed_masks import SeedMasks
from cocut.features.ops.region_means import compute_region_means
from cocut.features.ops.resize import resize_image

MIN_REGION_PURITY = 0.7  # the fraction of a region that must have one label
UNMARKED_PENALTY = 1.0  # ΔE, added to distances to a region that no seed touches
BACKGROUND_SALIENCY_QUANTILE = 0.3  # cells below it substitute for missing background seeds


def weight_region_features(features: ClassicFeatures, parameters: Parameters) -> np.ndarray:
    return features.region_features * [1, 1, 1, parameters.texture, parameters.texture]


def build_seeded_pool(
    features: ClassicFeatures, seed_masks: SeedMasks, parameters: Parameters
) -> RegionPool:
    """Label the regions that `seed_masks` touch. A box marks its more salient half."""
    seed_masks, saliency = seed_masks.resize(features.regions.shape), features.saliency_logits
    foreground, background, box = (
        seed_masks.foreground,
        seed_masks.background,
        seed_masks.box_interior,
    )
    if box.any():
        foreground = foreground | box & (saliency >= np.median(saliency[box]))
    if not background.any():
        threshold = np.quantile(saliency, BACKGROUND_SALIENCY_QUANTILE)
        background = ~foreground & ~box & (saliency <= threshold)
    foreground_fractions = compute_region_means(features.regions, foreground)
    background_fractions = compute_region_means(features.regions, background)
    is_most_covered = (foreground_fractions == foreground_fractions.max()) & foreground.any()
    is_foreground = (foreground_fractions > background_fractions) | is_most_covered
    penalties = np.where([is_foreground, (background_fractions > 0) & ~is_foreground], 0, np.inf)
    return RegionPool(weight_region_features(features, parameters), penalties, is_seeded=True)


def build_region_pool(
    features: ClassicFeatures,
    logits: np.ndarray,
    seed_masks: SeedMasks | None,
    parameters: Parameters,
) -> RegionPool:
    """Label regions by `seed_masks` where they touch, and by the sign of `logits` elsewhere."""
    mask = resize_image(logits, features.regions.shape) > 0
    fractions = compute_region_means(features.regions, mask)
    is_pure = [fractions > MIN_REGION_PURITY, fractions < 1 - MIN_REGION_PURITY]
    penalties = np.where(is_pure, UNMARKED_PENALTY, np.inf)
    if seed_masks is None or not seed_masks.has_foreground:
        return RegionPool(weight_region_features(features, parameters), penalties, is_seeded=False)
    pool = build_seeded_pool(features, seed_masks, parameters)
    if not parameters.spread:
        return pool
    is_marked = np.isfinite(pool.penalties).any(axis=0)
    return RegionPool(pool.features, np.where(is_marked, pool.penalties, penalties), is_seeded=True)

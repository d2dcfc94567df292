"""Higher-order co-segmentation (Wang and Shen): a photo's logits and energy, given region pools."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.special import expit, logit

from cocut.coseg.classic.gmm import compute_colour_logits, fit_colour_models
from cocut.coseg.classic.image_features import ClassicFeatures
from cocut.coseg.classic.parameters import Parameters
from cocut.coseg.classic.region_labels import build_seeded_pool, weight_region_features
from cocut.coseg.classic.region_pool import (
    RegionPool,
    compute_region_probabilities,
    smooth_probabilities,
)
from cocut.coseg.classic.single_image import segment_single_image
from cocut.coseg.energy import Cliques, Energy, build_contrast_edges
from cocut.coseg.seed_masks import SeedMasks
from cocut.features.ops.colour import convert_to_cielab
from cocut.features.ops.region_means import compute_region_means
from cocut.features.ops.resize import resize_image

SEED_LOGIT = 20.0
SALIENCY_LOGIT_OFFSET = 0.3  # saliency underestimates the object's extent
BOX_LOGIT_OFFSET = 1.0


def compute_initial_probabilities(
    features: ClassicFeatures,
    pools: Sequence[RegionPool],
    seed_masks: SeedMasks | None,
    parameters: Parameters,
) -> np.ndarray:
    """Return (regions,) ε of eq. 2, from the partners' `pools` and the photo's `seed_masks`."""
    if seed_masks:
        pools = [build_seeded_pool(features, seed_masks, parameters), *pools]
    return compute_region_probabilities(weight_region_features(features, parameters), pools)


def compute_pooled_logits(
    features: ClassicFeatures,
    pools: Sequence[RegionPool],
    seed_masks: SeedMasks | None,
    is_seeded: bool,
    parameters: Parameters,
) -> np.ndarray:
    """Return (H, W) logits: ϵ₁ log(z / (1 − z)) plus saliency, down-weighted if `is_seeded`."""
    probabilities = smooth_probabilities(
        compute_initial_probabilities(features, pools, seed_masks, parameters),
        weight_region_features(features, parameters),
        parameters.fidelity,
        parameters.affinity,
    )
    logits = parameters.unary * logit(probabilities).astype(np.float32)[features.regions]
    saliency_weight = parameters.salience if is_seeded else 1
    logits += saliency_weight * (features.saliency_logits + SALIENCY_LOGIT_OFFSET)
    if seed_masks is None:
        return logits
    seed_masks = seed_masks.resize(features.regions.shape)
    logits = logits + np.float32(BOX_LOGIT_OFFSET) * seed_masks.box_interior
    logits = seed_masks.clamp_logits(logits, SEED_LOGIT)
    return segment_single_image(features.lab, logits) if parameters.spread else logits


def build_higher_order_energy(
    image: np.ndarray,
    logits: np.ndarray,
    regions: np.ndarray,
    initial_probabilities: np.ndarray | None,
    parameters: Parameters,
) -> Energy:
    """Return the energy of eq. 7.

    Parameters
    ----------
    image : (H, W, 3) RGB
    logits, regions : two-dimensional, on grids that may be coarser than `image`
    initial_probabilities : (regions,) ε; z is used if it is None
    """
    lab = convert_to_cielab(cv2.cvtColor(image, cv2.COLOR_RGB2LAB))
    unary, colours = resize_image(logits, image.shape).ravel(), lab.reshape(-1, 3)
    colour_logits = compute_colour_logits(fit_colour_models(colours, unary > 0), colours)
    unary = unary + parameters.colour * colour_logits
    edges = build_contrast_edges(lab, parameters.pairwise)
    if not parameters.clique:
        return Energy(unary, edges)
    count = regions.max() + 1
    regions = cv2.resize(regions, image.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    regions = np.asarray(regions, np.int32).ravel()
    # With neither saliency nor colour in the unary term, this is the paper's z.
    z = compute_region_means(regions, expit(unary / parameters.unary), count)
    epsilon = z if initial_probabilities is None else initial_probabilities
    # Eqs. 11 to 16: a clique's two labelled regions count as N ε / 2 and N (1 − ε) / 2 pixels.
    weights = parameters.clique * np.bincount(regions, minlength=count)
    cliques = Cliques(regions, (2 * z + epsilon) / 3, weights, parameters.tolerance)
    return Energy(unary, edges, (cliques,))

"""Object proposals as the robust cliques of the higher-order term.

A proposal gives two cliques: its interior, and a ring around it. The clique network gives each a
signed weight per pixel; a positive one pulls the clique towards the foreground.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.special import expit

from cocut.coseg.deep.appearance import DeepAppearance
from cocut.coseg.deep.networks import EncodedPhoto, Prediction
from cocut.coseg.deep.proposals import Proposals, compute_iou_matrix
from cocut.coseg.energy import Cliques
from cocut.features.ops.resize import resize_image
from cocut.features.ops.vectors import l2_normalize

CLIQUE_FEATURE_COUNT = 31
RING_FRACTION = 0.035  # the ring's width, as a fraction of the photo's mean side
TOLERANCE = 0.5  # ρ; a clique's cost stops growing once half of its pixels disagree
MIN_PIXEL_WEIGHT = 0.1  # a weaker clique is not worth its edges
INTERIOR, RING, OUTSIDE = range(3)


def rasterize_cliques(proposal_logits: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return the (H, W) map of INTERIOR, RING and OUTSIDE of one proposal, at `shape`."""
    interior = (resize_image(proposal_logits, shape) > 0).view(np.uint8)
    side = 2 * round(RING_FRACTION * np.sqrt(interior.size)) + 1
    return OUTSIDE - cv2.dilate(interior, np.ones((side, side), np.uint8)) - interior


def compute_clique_features(
    proposals: Proposals,
    pixel_logits: np.ndarray,
    prediction: Prediction,
    query: EncodedPhoto,
    partners: Sequence[DeepAppearance],
) -> dict[str, np.ndarray]:
    """Return the clique network's (P, CLIQUE_FEATURE_COUNT) `features` and (P, P) `overlaps`."""
    shape = proposals.logits.shape[1:]
    maps = np.stack([rasterize_cliques(logits, shape) for logits in proposals.logits])
    interiors, rings = (
        (maps == part).reshape(len(maps), -1).astype(np.float32) for part in (INTERIOR, RING)
    )
    logits = resize_image(pixel_logits.clip(-8, 8), shape).ravel()
    probabilities = expit(logits)
    areas, intersections = interiors.sum(axis=1), interiors @ probabilities
    ring_areas, object_area = rings.sum(axis=1) + 1, probabilities.sum() + 1
    nearby_areas = intersections + rings @ probabilities
    sam_logits = proposals.logits.reshape(len(maps), -1)
    geometry = [
        4 * proposals.predicted_ious - 3,
        4 * (sam_logits > 1).sum(axis=1) / (sam_logits > -1).sum(axis=1) - 3,
        proposals.is_box,
        np.log(areas / logits.size) / 2 + 1.5,
        np.log(ring_areas / areas),
        3 * intersections / areas - 2,
        3 * intersections / object_area - 1.5,
        4 * intersections / (areas + object_area - intersections) - 2,
        4 * intersections / (areas + nearby_areas - intersections) - 2,
        6 * (rings @ probabilities) / ring_areas - 1,
        *(region @ logits / size / 3 for region, size in ((interiors, areas), (rings, ring_areas))),
        *(
            12 * region @ (probabilities * (1 - probabilities)) / size - 1
            for region, size in ((interiors, areas), (rings, ring_areas))
        ),
        3 * interiors @ (logits < -2) / areas,
        6 * rings @ (logits > 2) / ring_areas,
    ]
    photo = [prediction.iou_logit, prediction.presence_logit / 4, float(bool(partners))]

    def pool_vectors(weights: np.ndarray) -> np.ndarray:
        grid = resize_image(weights.reshape(shape), query.vectors.shape)
        return l2_normalize(np.tensordot(grid, query.vectors, 2))

    # What a proposal holds, what it would add to the mask, and what lies around it.
    pooled = np.array(
        [
            [pool_vectors(weights) for weights in (interior, interior * (1 - probabilities), ring)]
            for interior, ring in zip(interiors, rings, strict=True)
        ]
    )
    own_object = pool_vectors(probabilities)
    partner_means = np.array(
        [partner.mean_vectors for partner in partners] or [np.outer([1, 0], own_object)]
    )
    partner_cosines = pooled @ partner_means[:, 0].T  # (P, 3, partners)
    matches = [
        pooled @ own_object,
        partner_cosines.mean(axis=2),
        partner_cosines.max(axis=2),
        pooled @ partner_means[:, 1].mean(axis=0),
    ]
    features = np.column_stack(
        [*geometry, np.tile(photo, (len(maps), 1)), 3 * np.hstack(matches) - 1]
    )
    return {"features": features, "overlaps": compute_iou_matrix(maps == INTERIOR)}


def build_cliques(
    proposals: Proposals, pixel_weights: np.ndarray, shape: tuple[int, ...]
) -> tuple[Cliques, ...]:
    """Return a term for each proposal, from (P, 2) signed weights of its interior and its ring."""
    terms = []
    for logits, weights in zip(proposals.logits, pixel_weights, strict=True):
        weights = np.pad(weights * (np.abs(weights) >= MIN_PIXEL_WEIGHT), (0, 1))  # OUTSIDE
        if weights.any():
            regions = rasterize_cliques(logits, shape).ravel()
            limits = np.abs(weights) * TOLERANCE * np.bincount(regions, minlength=len(weights))
            terms.append(Cliques(regions, (weights > 0).astype(float), limits, TOLERANCE))
    return tuple(terms)

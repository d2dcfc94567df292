"""The classic method's pair cues: colour and SIFT similarities, and the results of two trials.

A trial approximates a method on the query's low-resolution grid, without a cut. Each function
returns (P,) values of each cue, for the query with each of P candidates.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.special import expit

from cocut.coseg.classic.appearance import LOW_RESOLUTION_SHAPE, ClassicAppearanceModel
from cocut.coseg.classic.gmm import compute_colour_logits
from cocut.coseg.classic.parameters import Parameters
from cocut.coseg.classic.region_pool import DISTANCE_OFFSET, MAX_DISTANCE
from cocut.coseg.method import Cues
from cocut.features.ops.iou import compute_soft_iou

MATCH_LOGIT = 1.5  # added to a cell by SIFT matches, where the candidate is confident
TRIAL_BLUR_SIGMA = 0.7  # in cells
TRIAL_PARAMETERS = Parameters()  # the ranker's weights were fitted with these

Candidates = Sequence[ClassicAppearanceModel]


def compute_classic_cues(query: ClassicAppearanceModel, candidates: Candidates) -> Cues:
    return (
        _compute_similarity_cues(query, candidates)
        | _compute_pool_cues(query, candidates)
        | _compute_paired_cut_cues(query, candidates)
    )


def _compute_similarity_cues(query: ClassicAppearanceModel, candidates: Candidates) -> Cues:
    foregrounds, backgrounds = np.stack([model.root_histograms for model in candidates], axis=1)
    query_foreground, query_background = query.root_histograms
    descriptors = np.stack([model.mean_descriptors for model in candidates], axis=1)
    cosines = np.stack([model.key_descriptors for model in candidates]) @ query.key_descriptors.T
    probabilities = expit(np.stack([model.grid.logits for model in candidates]))
    return {
        "colour_similarity": foregrounds @ query_foreground,
        "background_similarity": backgrounds @ query_background,
        "confusion": foregrounds @ query_background,
        "camouflage": backgrounds @ query_foreground,
        "gradient_similarity": descriptors[0] @ query.mean_descriptors[0],
        "background_gradients": descriptors[1] @ query.mean_descriptors[1],
        "match_quality": cosines.max(axis=1).mean(axis=1),
        "match_coverage": cosines.max(axis=2).mean(axis=1),
        "place_similarity": compute_soft_iou(probabilities, expit(query.grid.logits)),
    }


def _compute_pool_cues(query: ClassicAppearanceModel, candidates: Candidates) -> Cues:
    """Try eq. 2 of Wang and Shen, with each candidate's regions as the pool."""
    distances = np.stack(
        [model.pool.compute_distances(query.pool.features) for model in candidates], axis=1
    )
    log_distances = np.log(distances.clip(max=MAX_DISTANCE) + DISTANCE_OFFSET)
    to_foreground, to_background = log_distances[..., query.grid.regions]
    trials = expit(TRIAL_PARAMETERS.unary * (to_background - to_foreground))
    estimate = expit(query.grid.logits)
    return {
        "object_distance": to_foreground @ estimate / estimate.sum(),
        "background_distance": to_background @ (1 - estimate) / ((1 - estimate).sum() + 1e-6),
        "pool_area": trials.mean(axis=1),
        "pool_agreement": compute_soft_iou(trials, estimate),
        "pool_salience": compute_soft_iou(trials, expit(query.grid.saliency_logits)),
    }


def _compute_paired_cut_cues(query: ClassicAppearanceModel, candidates: Candidates) -> Cues:
    """Try the paired cut, with identity matches and a blur in place of the pairwise term."""
    grid = query.grid
    offsets = [
        TRIAL_PARAMETERS.joint * compute_colour_logits(model.colour_models, grid.colours)
        + MATCH_LOGIT * np.tanh(model.grid.logits)
        for model in candidates
    ]
    logits = (grid.single_image_logits + offsets).reshape(-1, *LOW_RESOLUTION_SHAPE)
    logits = gaussian_filter(logits, TRIAL_BLUR_SIGMA, axes=(1, 2))
    trials = expit(2 * logits.reshape(len(logits), -1))
    areas = trials.sum(axis=1) + 1
    label_counts = [cv2.connectedComponents(mask)[0] for mask in (logits > 0).view(np.uint8)]
    return {
        "trial_area": np.log(areas / trials.shape[1]),
        "trial_uncertainty": (trials * (1 - trials)).sum(axis=1) / areas,
        "trial_components": np.log(label_counts),
        "trial_agreement": compute_soft_iou(trials, trials.mean(axis=0)),
        "trial_own_agreement": compute_soft_iou(trials, expit(grid.logits)),
        "trial_constancy": compute_soft_iou(trials, expit(2 * grid.single_image_logits)),
        "trial_salience": compute_soft_iou(trials, expit(grid.saliency_logits)),
    }

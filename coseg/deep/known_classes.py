"""Seeds that mark a whole class which the model knows, such as people, stand for that class.

The group network matches by appearance, so strokes on three motorcyclists would miss a child.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import softmax

from cocut.coseg.deep.networks import EncodedPhoto, Graphs, run_graph
from cocut.coseg.seed_masks import SeedMasks
from cocut.features.ops.resize import resize_image
from cocut.features.ops.vectors import l2_normalize

SMOOTHING_SHARPNESS = 10  # of the cosine between two patches
MIN_SEED_SCORE = 0.55  # the mean over the marked patches
MIN_SEED_IOU = 0.4  # of the class and the estimate from the seed; less means a part of the class
MAX_OTHER_FRACTION = 0.03  # of that estimate, away from the class; more means a larger whole
MAX_EXCLUDED_FRACTION = 0.25  # of the class's patches that are marked as background
MAX_CONFLICT_FRACTION = 0.1  # of the background marks that lie on the class
FOREGROUND_SCORE, MEMBER_SCORE, BACKGROUND_SCORE = 0.6, 0.4, 0.1
MIN_PATCH_COUNT = 4
MIN_CORE_FRACTION = 0.25  # of a region; a thinner one is not eroded


@dataclass(frozen=True)
class MarkedClass:
    """What one photo's seed says about the class."""

    vector: np.ndarray  # (classes,) unit vector, or zeros if the seed marks no whole known class
    is_narrowed: bool  # background marks exclude some of the class, so only appearance counts


def predict_classes(graphs: Graphs, photo: EncodedPhoto) -> np.ndarray:
    """Return (N, 1 + classes) probabilities, smoothed over similar patches. 0 is the background."""
    vectors = photo.vectors.reshape(-1, photo.vectors.shape[2])
    tokens = photo.patches.tokens.reshape(len(vectors), -1)
    (log_probabilities,) = run_graph(graphs["semantics"], tokens=tokens)
    return softmax(SMOOTHING_SHARPNESS * vectors @ vectors.T, axis=1) @ np.exp(log_probabilities)


def score_class(probabilities: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """Return the (N,) probabilities of a class, which may be divided among synonyms."""
    return (np.sqrt(probabilities[:, 1:]) @ vector) ** 2


def fit_marked_class(
    probabilities: np.ndarray, seed_masks: SeedMasks, logits: np.ndarray
) -> MarkedClass:
    """`seed_masks` are on the patch grid, and `logits` are the estimate from them."""
    is_estimated = resize_image(logits, seed_masks.foreground.shape).ravel() > 0
    is_marked = seed_masks.foreground.ravel() | (seed_masks.box_interior.ravel() & is_estimated)
    if not is_marked.any():
        return MarkedClass(np.zeros(probabilities.shape[1] - 1, np.float32), is_narrowed=True)
    vector = l2_normalize(np.sqrt(probabilities[is_marked, 1:]).mean(axis=0) ** 2)
    scores, is_background = score_class(probabilities, vector), seed_masks.background.ravel()
    is_member = scores > MEMBER_SCORE
    iou = (is_member & is_estimated).sum() / max(int((is_member | is_estimated).sum()), 1)
    max_conflict_count = min(
        MAX_EXCLUDED_FRACTION * int(is_member.sum()),
        MAX_CONFLICT_FRACTION * int(is_background.sum()),
    )
    is_other = _find_background(scores.reshape(seed_masks.foreground.shape)).ravel()
    is_whole_class = (
        scores[is_marked].mean() >= MIN_SEED_SCORE
        and iou >= MIN_SEED_IOU
        and is_other[is_estimated].mean() <= MAX_OTHER_FRACTION
    )
    return MarkedClass(
        vector * is_whole_class,
        bool(((scores > FOREGROUND_SCORE) & is_background).sum() > max_conflict_count),
    )


def combine_marked_classes(marks: Sequence[MarkedClass]) -> np.ndarray | None:
    """Return the class that more than half of `marks` state and none narrows, if there is one."""
    if not marks or any(mark.is_narrowed for mark in marks):
        return None
    mean = np.mean([mark.vector for mark in marks], axis=0)
    return l2_normalize(mean) if np.linalg.norm(mean) > 0.5 else None


def build_class_strokes(scores: np.ndarray) -> SeedMasks | None:
    """Return strokes from (rows, columns) class `scores`, or None if the class is not there."""
    if (is_member := scores > FOREGROUND_SCORE).sum() < MIN_PATCH_COUNT:
        return None
    return SeedMasks(*thin_strokes(is_member, _find_background(scores)), np.zeros_like(is_member))


def _find_background(scores: np.ndarray) -> np.ndarray:
    return cv2.dilate(scores, np.ones((3, 3), np.uint8)) < BACKGROUND_SCORE


def thin_strokes(region: np.ndarray, background: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the core of `region`, and every second row of `background`."""
    core = cv2.erode(region.view(np.uint8), np.ones((3, 3), np.uint8)) > 0
    is_odd_row = np.arange(len(background))[:, None] % 2 == 1
    return (
        core if core.sum() >= MIN_CORE_FRACTION * region.sum() else region,
        background & is_odd_row,
    )

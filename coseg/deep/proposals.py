"""Object proposals: SAM's masks for prompts on the likely object, without near-duplicates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import expit

from cocut.features.networks.sam import Prompt
from cocut.features.ops.resize import resize_image

MAX_BOX_COUNT, MAX_POINT_COUNT, MAX_PROPOSAL_COUNT = 3, 2, 12
MIN_COMPONENT_FRACTION = 0.02  # of the largest component
MIN_PROPOSAL_CELLS = 4
DUPLICATE_IOU = 0.95
POINT_GRID_SHAPE = (48, 48)

# Maps P prompts to (P, 4, S, S) mask logits and (P, 4) predicted IoUs.
MaskPredictor = Callable[[Sequence[Prompt]], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Proposals:
    logits: np.ndarray  # (P, S, S), over the whole photo
    predicted_ious: np.ndarray  # (P,) SAM's own estimate
    is_box: np.ndarray  # (P,) the prompt was a box, not a point


def compute_iou_matrix(masks: np.ndarray) -> np.ndarray:
    """Return the (P, P) IoUs of (P, ...) boolean `masks`."""
    rows = masks.reshape(len(masks), -1).astype(np.float32)
    intersections, areas = rows @ rows.T, rows.sum(axis=1)
    return intersections / (areas[:, None] + areas - intersections).clip(1)


def choose_box_prompts(logits: np.ndarray) -> list[Prompt]:
    """Return the bounding boxes of the largest components of `logits` > 0."""
    _, _, stats, _ = cv2.connectedComponentsWithStats((logits > 0).view(np.uint8))
    stats = stats[1:][np.argsort(-stats[1:, cv2.CC_STAT_AREA], kind="stable")[:MAX_BOX_COUNT]]
    return [
        np.array([[left, top], [left + width, top + height]]) / logits.shape[::-1]
        for left, top, width, height, area in stats
        if area >= MIN_COMPONENT_FRACTION * stats[0, cv2.CC_STAT_AREA]
    ]


def choose_point_prompts(logits: np.ndarray) -> list[Prompt]:
    """Return the innermost points of the largest areas whose label is uncertain."""
    probabilities = resize_image(expit(logits), POINT_GRID_SHAPE)
    uncertainty = cv2.GaussianBlur(probabilities * (1 - probabilities), (0, 0), 1.5)
    prompts: list[Prompt] = []
    while len(prompts) < MAX_POINT_COUNT and uncertainty.max() > 0.1:
        point = cv2.minMaxLoc(uncertainty)[3]
        prompts.append((np.array([point]) + 0.5) / POINT_GRID_SHAPE[::-1])
        cv2.circle(uncertainty, point, 8, 0, cv2.FILLED)
    return prompts


def propose_objects(predict_masks: MaskPredictor, prompts: Sequence[Prompt]) -> Proposals | None:
    """Return SAM's distinct masks for `prompts`, best first, or None if there is none."""
    if not prompts:
        return None
    logits, predicted_ious = predict_masks(prompts)
    is_box = np.repeat([len(prompt) == 2 for prompt in prompts], logits.shape[1])
    logits, predicted_ious = np.concatenate(logits), predicted_ious.ravel()
    ious, kept = compute_iou_matrix(logits > 0), list[int]()
    for index in np.argsort(-predicted_ious - is_box / 4, kind="stable").tolist():
        if (logits[index] > 0).sum() >= MIN_PROPOSAL_CELLS and (
            ious[index, kept] < DUPLICATE_IOU
        ).all():
            kept.append(index)
    kept = kept[:MAX_PROPOSAL_COUNT]
    return Proposals(logits[kept], predicted_ious[kept], is_box[kept]) if kept else None

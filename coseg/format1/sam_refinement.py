"""Refinement of pixel logits by SAM, one connected component at a time."""

from collections.abc import Callable

import cv2
import numpy as np

from cocut.coseg.format1.pixel_features import FIXED_LABEL_LOGIT
from cocut.features.ops.iou import compute_soft_iou
from cocut.features.ops.resize import resize_image

MAX_COMPONENT_COUNT = 6
MIN_FRACTION_OF_PHOTO, MIN_FRACTION_OF_LARGEST = 0.001, 0.02  # of a prompted component's area
MIN_MATCH_IOU = 0.6  # below it, SAM has segmented a different object
PREDICTED_IOU_WEIGHT = 0.3
SAM_WEIGHT, MAX_SAM_LOGIT = 1.5, 6

# From (B, 2, 2) normalized box corners to (B, M, h, w) mask logits and (B, M) predicted IoUs.
MaskPredictor = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


def refine_with_sam(logits: np.ndarray, predict_masks: MaskPredictor) -> np.ndarray:
    """Add to (H, W) `logits` the SAM mask that best matches each large foreground component.

    A component that no mask matches stays foreground.
    """
    _, components, stats, _ = cv2.connectedComponentsWithStats((logits > 0).view(np.uint8))
    areas = stats[1:, cv2.CC_STAT_AREA]
    min_area = max(
        MIN_FRACTION_OF_PHOTO * logits.size, MIN_FRACTION_OF_LARGEST * areas.max(initial=0)
    )
    largest = np.argsort(-areas)[:MAX_COMPONENT_COUNT]
    labels = largest[areas[largest] >= min_area] + 1
    if not len(labels):
        return logits
    corners, sizes = stats[labels, :2], stats[labels, 2:4]
    boxes = np.stack([corners, corners + sizes], axis=1) / logits.shape[::-1]
    sam_logits, matched_labels = np.full_like(logits, -MAX_SAM_LOGIT), []
    for label, masks, predicted_ious in zip(labels, *predict_masks(boxes), strict=True):
        masks = np.stack([resize_image(mask, logits.shape) for mask in masks])
        ious = compute_soft_iou(masks.reshape(len(masks), -1) > 0, components.ravel() == label)
        best = np.argmax(ious + PREDICTED_IOU_WEIGHT * predicted_ious)
        if ious[best] >= MIN_MATCH_IOU:
            sam_logits = np.maximum(sam_logits, masks[best])
            matched_labels.append(label)
    is_unmatched = (components > 0) & ~np.isin(components, matched_labels)
    sam_logits = sam_logits.clip(np.where(is_unmatched, 0, -MAX_SAM_LOGIT), MAX_SAM_LOGIT)
    refined = logits.clip(-FIXED_LABEL_LOGIT, FIXED_LABEL_LOGIT) + SAM_WEIGHT * sam_logits
    return refined.astype(logits.dtype)

"""SIFT descriptors on a regular grid."""

import cv2
import numpy as np

from cocut.features.ops.resize import Shape, resize_image
from cocut.features.ops.vectors import l2_normalize

STEP_PIXELS = 8  # between sites
KEYPOINT_SIZE = 2.7  # OpenCV's descriptor is 6 keypoint sizes wide, so it spans two steps


def compute_dense_sift(image: np.ndarray, shape: Shape) -> np.ndarray:
    """Return (rows, columns, 128) uint8 upright descriptors of an RGB `image`, on a grid."""
    grey = cv2.cvtColor(
        resize_image(image, (STEP_PIXELS * shape[0], STEP_PIXELS * shape[1])), cv2.COLOR_RGB2GRAY
    )
    keypoints = [
        cv2.KeyPoint((column + 0.5) * STEP_PIXELS, (row + 0.5) * STEP_PIXELS, KEYPOINT_SIZE, 0)
        for row, column in np.ndindex(shape)
    ]
    _, descriptors = cv2.SIFT.create().compute(grey, keypoints)
    return descriptors.astype(np.uint8).reshape(*shape, 128)


def compute_root_sift(descriptors: np.ndarray) -> np.ndarray:
    """Return (sites, 128) unit rows, whose dot product is the Hellinger kernel."""
    return l2_normalize(np.sqrt(descriptors.reshape(-1, 128), dtype=np.float32))

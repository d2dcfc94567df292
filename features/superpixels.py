"""Over-segmentation into regions of uniform colour."""

import cv2
import numpy as np
from skimage.segmentation import felzenszwalb

from cocut.features.ops.resize import downscale_to_area


def compute_superpixels(lab: np.ndarray, scale: float = 40, area: int = 30_000) -> np.ndarray:
    """Return (H, W) int32 Felzenszwalb regions, computed on at most `area` pixels."""
    image = downscale_to_area(lab, area)
    regions = felzenszwalb(image, scale, sigma=0.5, min_size=8).astype(np.int32)
    return cv2.resize(regions, lab.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)

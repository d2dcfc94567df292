"""COLMAP's masks. It reads a photo's pixels as they are stored, whatever the EXIF orientation."""

import cv2
import numpy as np
from PIL import Image

from cocut.features.io.decode import apply_orientation

INVERSE_ORIENTATIONS = {6: 8, 8: 6}  # each of the others is its own inverse


def encode_stored_mask(mask: np.ndarray, orientation: int) -> bytes:
    """Return a PNG of the upright (height, width) `mask`, with the EXIF `orientation` undone."""
    inverse = INVERSE_ORIENTATIONS.get(orientation, orientation)
    stored = apply_orientation(Image.fromarray(mask * np.uint8(255)), inverse)
    return cv2.imencode(".png", np.asarray(stored))[1].tobytes()

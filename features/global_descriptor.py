"""The small descriptor that is kept in memory for every photo of a pool."""

from dataclasses import dataclass

import cv2
import numpy as np

from cocut.features.gist import compute_gist
from cocut.features.io.cache import Arrays
from cocut.features.io.photo import compute_pixel_digest
from cocut.features.ops.resize import Shape, resize_image

THUMBNAIL_SHAPE = (32, 32)


@dataclass(frozen=True)
class GlobalDescriptor:
    fingerprint: str  # a digest of the pixel values
    shape: Shape
    embedding: np.ndarray  # unit length; photos are shortlisted by it
    gist: np.ndarray
    thumbnail: np.ndarray  # (32, 32, 3) Lab

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> GlobalDescriptor:
        height, width = arrays["shape"].tolist()
        rest = (arrays[name] for name in ("embedding", "gist", "thumbnail"))
        return cls(str(arrays["fingerprint"]), (height, width), *rest)


def compute_descriptor_arrays(
    image: np.ndarray, downscaled: np.ndarray, embedding: np.ndarray
) -> Arrays:
    """Return the cached arrays of a GlobalDescriptor. `downscaled` is a smaller `image`."""
    return {
        "fingerprint": np.array(compute_pixel_digest(image)),
        "shape": np.array(image.shape[:2]),
        "embedding": embedding.astype(np.float32),
        "gist": compute_gist(downscaled),
        "thumbnail": cv2.cvtColor(resize_image(downscaled, THUMBNAIL_SHAPE), cv2.COLOR_RGB2LAB),
    }

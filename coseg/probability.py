"""A foreground probability that is small enough to keep for every photo."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from cocut.coseg.label_map import CompressedLabelMap
from cocut.features.ops.resize import downscale_to_area, resize_image

STORED_AREA_PIXELS = 40_000
MIN_MARGIN = 0.01  # from 0.5, where the cut overruled the probability


@dataclass(frozen=True)
class ProbabilityMap:
    levels: CompressedLabelMap  # 0 to 255, at a low resolution
    is_fixed: CompressedLabelMap  # at the photo's size: marked by the user, or transparent

    @classmethod
    def compress(
        cls, probabilities: Collection[np.ndarray], is_fixed: np.ndarray
    ) -> ProbabilityMap:
        """Keep the maximum of the objects' `probabilities`, which have one shape."""
        maximum = np.max(list(probabilities) or np.zeros((1, 1, 1)), axis=0)
        levels = np.rint(255 * downscale_to_area(maximum, STORED_AREA_PIXELS))
        return cls(CompressedLabelMap.compress(levels), CompressedLabelMap.compress(is_fixed))

    def decompress(self, mask: np.ndarray) -> np.ndarray:
        """Return (H, W) float32 values: above 0.5 exactly on `mask`, and 0 or 1 where fixed."""
        values = resize_image(self.levels.decompress() / np.float32(255), mask.shape).clip(0, 1)
        np.maximum(values, 0.5 + MIN_MARGIN, out=values, where=mask)
        np.minimum(values, 0.5 - MIN_MARGIN, out=values, where=~mask)
        np.copyto(values, mask, where=self.is_fixed.decompress().view(bool))
        return values

"""A region as strokes. Unlike a finished mask, they leave the outline to the cut."""

from dataclasses import dataclass

import cv2
import numpy as np

from cocut.coseg.deep.known_classes import thin_strokes
from cocut.coseg.deep.regions import Region
from cocut.coseg.label_map import BACKGROUND, UNMARKED, CompressedLabelMap
from cocut.coseg.seeds import Seed
from cocut.features.ops.resize import Shape

RADIUS_FRACTION = 0.15  # of a patch's shorter side


@dataclass(frozen=True)
class Strokes:
    """Line segments as (count, 2, 2) arrays of (x, y) pixels, in a photo of `shape`."""

    foreground: np.ndarray
    background: np.ndarray
    radius: int
    shape: Shape

    def build_seed(self) -> Seed:
        labels = np.full(self.shape, UNMARKED, np.uint8)
        for segments, label in ((self.background, BACKGROUND), (self.foreground, 1)):
            for start, end in segments.tolist():
                cv2.line(labels, start, end, label, 2 * self.radius)
        return Seed(CompressedLabelMap.compress(labels))


def trace_strokes(region: Region, shape: Shape) -> Strokes:
    """Return horizontal strokes through the core of `region`, and through its background."""
    patch_size = np.divide(shape, region.mask.shape)[::-1]
    foreground, background = (
        ((_find_runs(mask) + 0.5) * patch_size).astype(int)
        for mask in thin_strokes(region.mask, region.background)
    )
    return Strokes(foreground, background, max(1, round(RADIUS_FRACTION * patch_size.min())), shape)


def _find_runs(mask: np.ndarray) -> np.ndarray:
    """Return the (x, y) of the first and the last cell of each horizontal run in `mask`."""
    runs = np.argwhere(np.diff(mask, axis=1, prepend=False, append=False)).reshape(-1, 2, 2)
    return runs[..., ::-1] - [[0, 0], [1, 0]]

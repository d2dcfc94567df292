"""The binary masks of one object's seed."""

from dataclasses import dataclass

import numpy as np

from cocut.coseg.label_map import UNMARKED
from cocut.coseg.seeds import Seed
from cocut.features.ops.resize import Shape, resize_image


@dataclass(frozen=True)
class SeedMasks:
    """Three (H, W) boolean masks. Other objects count as background."""

    foreground: np.ndarray
    background: np.ndarray
    box_interior: np.ndarray
    is_complete: bool = False

    @property
    def has_foreground(self) -> bool:
        return bool(self.foreground.any() or self.box_interior.any())

    def resize(self, shape: Shape) -> SeedMasks:
        """Resample to `shape`: strokes by any coverage, a complete mask or a box by majority."""
        foreground, background, box = (
            resize_image(mask, shape)
            for mask in (self.foreground, self.background, self.box_interior)
        )
        threshold = 0.5 if self.is_complete else 0
        if foreground.max() > threshold:
            is_foreground = (foreground > threshold) & (foreground >= background)
        else:  # an object smaller than a cell keeps the cell that it covers most
            is_foreground = (foreground > 0) & (foreground == foreground.max())
        is_in_box = (box > 0) & (box >= min(0.5, box.max()))
        is_background = (background > threshold) & ~is_foreground & ~is_in_box
        return SeedMasks(is_foreground, is_background, is_in_box, self.is_complete)

    def clamp_logits(self, logits: np.ndarray, magnitude: float) -> np.ndarray:
        """Return (H, W) `logits`, ≥ `magnitude` on foreground and ≤ −`magnitude` on background."""
        logits = np.where(self.foreground, np.maximum(logits, magnitude), logits)
        return np.where(self.background, np.minimum(logits, -magnitude), logits)


def build_seed_masks(seed: Seed, name: str, shape: Shape) -> SeedMasks:
    """Return the masks of the object `name` in `seed`, resized to `shape`."""
    labels = seed.labels.decompress()
    label = seed.names.index(name) + 1 if name in seed.names else -1
    foreground, is_unmarked = labels == label, labels == UNMARKED
    is_in_box = np.zeros_like(foreground)
    for box in seed.boxes:
        if box.label == label:
            is_in_box[box.window] = True
    background = ~foreground & ~is_unmarked
    masks = SeedMasks(foreground, background, is_in_box & is_unmarked, seed.is_complete)
    return masks.resize(shape)

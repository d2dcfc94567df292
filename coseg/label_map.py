"""A full-size label map, compressed so that one can be kept in memory for every photo."""

import zlib
from dataclasses import dataclass, field

import numpy as np

BACKGROUND = 0  # object labels start at 1
UNMARKED = 255
MAX_OBJECTS = 254
MAX_INSTANCES = 65_535


@dataclass(frozen=True)
class CompressedLabelMap:
    shape: tuple[int, int]
    data: bytes = field(repr=False)
    dtype: type[np.unsignedinteger] = np.uint8

    @classmethod
    def compress(
        cls, labels: np.ndarray, dtype: type[np.unsignedinteger] = np.uint8
    ) -> CompressedLabelMap:
        height, width = labels.shape
        data = zlib.compress(np.ascontiguousarray(labels, dtype).data, 1)
        return cls((height, width), data, dtype)

    def decompress(self) -> np.ndarray:
        """Return the read-only (H, W) labels."""
        return np.frombuffer(zlib.decompress(self.data), self.dtype).reshape(self.shape)

"""COCO's run-length encoding: the lengths of alternating runs of 0 and 1, down the columns.

The compressed form writes each length, from the fourth on minus the length two before it, as a
signed number in groups of five bits, lowest first. A sixth bit says that more groups follow.
"""

import numpy as np

from cocut.features.ops.resize import Shape
from cocut.formats.errors import FormatError
from cocut.formats.raster import EMPTY_REGION, CroppedMask

FIRST_CHARACTER = 48
CONTINUATION_BIT, SIGN_BIT = 0x20, 0x10
MAX_BITS = 35


def encode_rle(region: CroppedMask, shape: Shape) -> str:
    """Return the compressed counts of an image of `shape` in which only `region` is set."""
    columns, rows = np.nonzero(np.diff(region.mask.T, axis=1, prepend=False, append=False))
    changes = (columns + region.left) * shape[0] + rows + region.top
    # An offset occurs twice where a run continues in the next column.
    offsets, occurrences = np.unique(changes, return_counts=True)
    area = shape[0] * shape[1]
    counts = np.diff(offsets[(occurrences == 1) & (offsets < area)], prepend=0, append=area)
    counts[3:] = counts[3:] - counts[1:-2]
    return "".join(map(_encode_integer, counts.tolist()))


def decode_rle(counts: str | list[int], shape: Shape) -> CroppedMask:
    """Decode compressed or plain `counts`, allocating only the bounding box."""
    runs, height = _decode_counts(counts) if isinstance(counts, str) else counts, shape[0]
    if min(runs, default=0) < 0 or sum(runs) != height * shape[1]:
        raise FormatError("a mask's run lengths do not add up to its size")
    spans = np.cumsum(runs)[: len(runs) // 2 * 2].reshape(-1, 2)
    spans = spans[spans[:, 0] < spans[:, 1]] - (0, 1)  # the first and last offset of each run of 1
    if not len(spans):
        return EMPTY_REGION
    columns, rows = np.divmod(spans, height)
    wraps = (columns[:, 0] != columns[:, 1]).any()
    top, bottom = (0, height) if wraps else (int(rows.min()), int(rows.max()) + 1)
    left, width = int(columns.min()), int(np.ptp(columns)) + 1
    offsets = (columns - left) * (bottom - top) + rows - top + (0, 1)
    lengths = np.diff(offsets.ravel(), prepend=0, append=width * (bottom - top))
    pixels = np.repeat(np.arange(len(lengths)) % 2 == 1, lengths)
    return CroppedMask(top, left, pixels.reshape(width, bottom - top).T)


def _encode_integer(number: int) -> str:
    text, has_more = "", True
    while has_more:
        group, number = number & 0x1F, number >> 5
        has_more = number != (-1 if group & SIGN_BIT else 0)
        text += chr(FIRST_CHARACTER + group + CONTINUATION_BIT * has_more)
    return text


def _decode_counts(text: str) -> list[int]:
    runs: list[int] = []
    number = bits = 0
    for character in text:
        group = ord(character) - FIRST_CHARACTER
        if not 0 <= group < 2 * CONTINUATION_BIT or bits > MAX_BITS:
            raise FormatError("a mask's compressed run lengths are damaged")
        number |= (group & 0x1F) << bits
        bits += 5
        if not group & CONTINUATION_BIT:
            number -= (1 << bits) if group & SIGN_BIT else 0
            runs.append(number + (runs[-2] if len(runs) > 2 else 0))
            number = bits = 0
    return runs

"""Choosing how many photos to process at a time."""

import math
from collections.abc import Sequence
from contextlib import suppress

from cocut.features.io.photo import Photo
from cocut.models.errors import PhotoReadError
from cocut.ranker.parallel.local import count_cores

PIXELS_PER_JOB = 13_000_000
SAMPLE_SIZE = 32  # photos whose headers are read


def choose_job_count(photos: Sequence[Photo]) -> int:
    """Return one job per core, or fewer for photos above `PIXELS_PER_JOB`, to bound memory."""
    max_area, core_count = PIXELS_PER_JOB, count_cores()
    for photo in photos[:: len(photos) // SAMPLE_SIZE + 1]:
        with suppress(PhotoReadError):
            max_area = max(max_area, math.prod(photo.shape))
    if max_area == PIXELS_PER_JOB:
        return core_count
    return min(max(min(core_count, len(photos)) * PIXELS_PER_JOB // max_area, 2), core_count)

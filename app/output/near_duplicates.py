"""Near-duplicate photos: copies that are resized, recompressed, cropped, mirrored or brightened."""

from collections.abc import Iterator, Sequence
from itertools import product

import cv2
import numpy as np

from cocut.features.io.photo import Photo

THUMBNAIL_SIDE = 24
DESCRIPTOR_SIDE = 8
PREVIEW_PIXELS = 128 * 128
WINDOW_SCALES = (0.7, 0.8, 0.9, 1.0)  # fractions of each side, as are the next two
WINDOW_OFFSETS = (-0.1, -0.05, 0, 0.05, 0.1)
REFERENCE_SCALE = 0.8
MIN_SIMILARITY = 0.85
BATCH_SIZE = 16


def compute_thumbnail(photo: Photo) -> bytes:
    """Return the grey levels of a square thumbnail, which `find_near_duplicates` compares."""
    grey = cv2.cvtColor(photo.read_preview(PREVIEW_PIXELS), cv2.COLOR_RGB2GRAY)
    return cv2.resize(grey, (THUMBNAIL_SIDE,) * 2, interpolation=cv2.INTER_AREA).tobytes()


def find_near_duplicates(
    thumbnails: Sequence[bytes], query_indices: Sequence[int]
) -> Iterator[tuple[int, int]]:
    """Yield (query index, index) where a window of a query matches the centre of a thumbnail."""
    levels = np.frombuffer(b"".join(thumbnails), np.uint8)
    images = levels.reshape(-1, 1, THUMBNAIL_SIDE, THUMBNAIL_SIDE).astype(np.float32)
    centre = _build_resampling_matrix(REFERENCE_SCALE, 0)
    references = _compute_descriptors(centre @ images @ centre.T)[:, 0]
    matrix_pairs = [
        (_build_resampling_matrix(scale, y), _build_resampling_matrix(scale, x)[::direction].T)
        for scale, y, x, direction in product(WINDOW_SCALES, *[WINDOW_OFFSETS] * 2, (1, -1))
        if scale + 2 * max(abs(y), abs(x)) < 1.001
    ]
    row_matrices, column_matrices = map(np.array, zip(*matrix_pairs, strict=True))
    for start in range(0, len(query_indices), BATCH_SIZE):
        batch = list(query_indices[start : start + BATCH_SIZE])
        descriptors = _compute_descriptors(row_matrices @ images[batch] @ column_matrices)
        matches = np.argwhere((descriptors @ references.T).max(axis=1) >= MIN_SIMILARITY)
        yield from ((batch[row], index) for row, index in matches.tolist())


def _build_resampling_matrix(scale: float, offset: float) -> np.ndarray:
    """Return (DESCRIPTOR_SIDE, THUMBNAIL_SIDE) triangle filters over a window of one axis."""
    positions = ((np.c_[:DESCRIPTOR_SIDE] + 0.5) / DESCRIPTOR_SIDE - 0.5) * scale + 0.5 + offset
    distances = np.abs((np.arange(THUMBNAIL_SIDE) + 0.5) / THUMBNAIL_SIDE - positions)
    weights = np.maximum(1 - distances * DESCRIPTOR_SIDE / scale, 0)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def _compute_descriptors(windows: np.ndarray) -> np.ndarray:
    """Return (N, W, D) unit vectors of the gradients of (N, W, side, side) `windows`.

    The square root keeps one strong edge, such as a horizon, from deciding the similarity.
    """
    gradients = np.concatenate(
        [np.diff(windows, axis=axis).reshape(*windows.shape[:2], -1) for axis in (2, 3)], axis=2
    )
    gradients /= np.sqrt(np.abs(gradients) + 1)
    return gradients / (np.linalg.norm(gradients, axis=2, keepdims=True) + 1e-3)

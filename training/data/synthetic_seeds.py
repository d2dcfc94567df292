"""Simulated user seeds, sampled from a ground-truth mask."""

import cv2
import numpy as np
from skimage.graph import route_through_array

from cocut.coseg.label_map import BACKGROUND, UNMARKED, CompressedLabelMap
from cocut.coseg.seeds import Box, Seed

SEED_PIXEL_COUNT = 12_000


def sample_seed(soft_mask: np.ndarray, rng: np.random.Generator) -> Seed:
    """Return a box, a centreline and a loop, or random strokes, for an (H, W) `soft_mask`."""
    inside = soft_mask >= max(min(0.5, soft_mask.max()), 1e-3)
    labels = np.full(soft_mask.shape, UNMARKED, np.uint8)
    if inside.any() and rng.random() < 0.15:
        left, top, width, height = cv2.boundingRect(inside.astype(np.uint8))
        labels[:] = BACKGROUND
        labels[top : top + height, left : left + width] = UNMARKED
        return Seed(
            CompressedLabelMap.compress(labels),
            boxes=(Box(1, left, top, left + width, top + height),),
        )
    if inside.any() and rng.random() < 0.4:
        labels[_sample_loop(soft_mask > 0, rng)] = BACKGROUND
        labels[sample_centreline(inside, rng)] = 1
    else:
        for _ in range(rng.integers(0, 4)):
            labels[sample_stroke(soft_mask == 0, rng)] = BACKGROUND
        for _ in range(rng.choice([1, 1, 2])):
            labels[sample_stroke(inside, rng)] = 1
    return Seed(CompressedLabelMap.compress(labels))


def make_mask_seed(soft_mask: np.ndarray) -> Seed:
    return Seed(CompressedLabelMap.compress(soft_mask >= 0.5), is_complete=True)


def sample_stroke(mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a two-segment polyline of random length, at a margin from the contour of `mask`."""
    if not mask.any():
        return mask
    depth = _compute_interior_distance(mask)
    inner = depth >= min(3, depth.max() / 2)
    points = np.argwhere(inner)[:, ::-1]
    start = points[rng.integers(len(points))]
    radius = np.sqrt(mask.size) * rng.choice([0.03, 0.15, 0.3, 0.5, 1])
    candidates = points[np.linalg.norm(points - start, axis=1) <= radius]
    ends = candidates[rng.integers(len(candidates), size=2)]
    line = np.array([ends[0], start, ends[1]], np.int32)
    return (cv2.polylines(np.zeros(mask.shape, np.uint8), [line], False, 1) > 0) & inner


def sample_centreline(mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return an end-to-end centreline of the thickest connected component of `mask`."""
    depth = _compute_interior_distance(mask)
    components = cv2.connectedComponents(mask.astype(np.uint8))[1]
    points = np.argwhere(
        (components == components.flat[depth.argmax()]) & (depth >= 0.4 * depth.max())
    )
    ends = [points[rng.integers(len(points))]]
    for _ in range(2):
        ends.append(points[np.linalg.norm(points - ends[-1], axis=1).argmax()])
    route, _ = route_through_array(1 / (depth + 0.01), ends[1], ends[2])
    line = np.zeros_like(mask)
    line[tuple(np.transpose(route))] = True
    return line & mask


def _sample_loop(mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return an open loop around `mask`, at a random distance."""
    distance = cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, 3)
    loop = np.abs(distance - np.sqrt(mask.size) * rng.uniform(0.04, 0.2) - 1) < 0.7
    projection = np.tensordot(rng.normal(size=2), np.indices(mask.shape), 1)
    return loop & (projection <= np.quantile(projection, rng.uniform(0.5, 1)))


def _compute_interior_distance(mask: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform(np.pad(mask, 1).astype(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]

"""Rasterization. Each shape is drawn within its bounding box, so small shapes are cheap."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw

from cocut.features.ops.resize import Shape
from cocut.formats.errors import FormatError

MAX_POINTS = 1_000_000
SIDE_TO_RADIUS_RATIO = 250  # the longer image side over the default stroke radius
EDGE_BATCH_SIZE = 256


@dataclass(frozen=True)
class CroppedMask:
    """A boolean `mask` whose top left pixel is at (`top`, `left`) in the image."""

    top: int
    left: int
    mask: np.ndarray

    @classmethod
    def around(cls, mask: np.ndarray, margin: int = 0) -> CroppedMask:
        """Crop a full-size `mask` to its bounding box plus `margin` pixels."""
        x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
        top, left = max(y - margin, 0), max(x - margin, 0)
        return cls(top, left, mask[top : y + height + margin, left : x + width + margin])

    @classmethod
    def clipped(cls, top: int, left: int, mask: np.ndarray, shape: Shape) -> CroppedMask:
        """Clip a `mask` at (`top`, `left`) to an image of `shape`."""
        rows = slice(max(-top, 0), max(shape[0] - top, 0))
        columns = slice(max(-left, 0), max(shape[1] - left, 0))
        return cls(max(top, 0), max(left, 0), mask[rows, columns])

    @property
    def window(self) -> tuple[slice, slice]:
        height, width = self.mask.shape
        return slice(self.top, self.top + height), slice(self.left, self.left + width)


EMPTY_REGION = CroppedMask(0, 0, np.zeros((0, 0), bool))


def parse_points(values: ArrayLike, shape: Shape, min_count: int = 0) -> np.ndarray:
    """Return (N, 2) x and y from a flat or nested list, checked against the image `shape`."""
    points = np.array(values, float)
    if points.size % 2:
        raise FormatError(f"a shape has {points.size} coordinates, not pairs of x and y")
    points = points.reshape(-1, 2)
    if not min_count <= len(points) <= MAX_POINTS:
        raise FormatError(f"a shape has {len(points)} points, not {min_count} to {MAX_POINTS}")
    if not (np.abs(points) <= 4 * max(shape) + 100).all():
        raise FormatError("a point is not a number, or lies far outside the photo")
    return points


def parse_radius(radius: float, shape: Shape) -> float:
    if not 0 <= radius <= max(shape):
        raise FormatError(f"a stroke's radius is {radius}, not 0 to {max(shape)}")
    return float(radius)


def fill_box(corners: np.ndarray, shape: Shape) -> CroppedMask:
    """Fill the bounding box of the (N, 2) `corners`, both ends included."""
    (left, top), size = _compute_bounds(corners, shape)
    return CroppedMask(top, left, np.broadcast_to(True, size[::-1]))


def draw_polygon(points: np.ndarray, shape: Shape) -> CroppedMask:
    """labelme's convention: points are pixel indices, and the outline is included."""
    return _rasterize(points, shape, 0, lambda draw, xy: draw.polygon(xy, fill=1, outline=1))


def draw_circle(centre: np.ndarray, rim_point: np.ndarray, shape: Shape) -> CroppedMask:
    radius = np.linalg.norm(rim_point - centre)
    corners = np.array([centre - radius, centre + radius])
    return _rasterize(corners, shape, 0, lambda draw, xy: draw.ellipse(xy, fill=1, outline=1))


def draw_stroke(points: np.ndarray, shape: Shape, joined: bool, radius: float = 0) -> CroppedMask:
    """Draw discs, or a polyline if `joined`. A `radius` of 0 scales with the image."""
    radius = max(1, round(parse_radius(radius, shape) or max(shape) // SIDE_TO_RADIUS_RATIO))

    def paint(draw: ImageDraw.ImageDraw, xy: list[float]) -> None:
        if joined:
            draw.line(xy, fill=1, width=2 * radius + 1)
        for point in zip(xy[::2], xy[1::2], strict=True):
            draw.circle(point, radius, fill=1)

    return _rasterize(points, shape, radius, paint)


def fill_polygon(points: np.ndarray, shape: Shape) -> CroppedMask:
    """COCO's convention: pixel (0, 0) spans 0 to 1, and is set if its centre is inside."""
    (left, top), (width, height) = _compute_bounds(points, shape)
    starts = points - (left + 0.5, top + 0.5)
    ends = np.roll(starts, 1, axis=0)
    crossings = np.zeros((height, width + 1), np.uint8)
    for first in range(0, len(points), EDGE_BATCH_SIZE):
        (x0, y0), (x1, y1) = (p[first : first + EDGE_BATCH_SIZE].T for p in (starts, ends))
        row, edge = np.nonzero((y0 <= np.c_[:height]) != (y1 <= np.c_[:height]))
        x = x0[edge] + (row - y0[edge]) * (x1 - x0)[edge] / (y1 - y0)[edge]
        np.bitwise_xor.at(crossings, (row, np.ceil(x).clip(0, width).astype(int)), 1)
    return CroppedMask(top, left, np.bitwise_xor.accumulate(crossings, axis=1)[:, :width] > 0)


def _compute_bounds(
    points: np.ndarray, shape: Shape, margin: int = 0
) -> tuple[list[int], list[int]]:
    """Return the (x, y) origin and (width, height) of the bounding box, clipped to `shape`."""
    low = np.clip(np.floor(points.min(axis=0)) - margin, 0, shape[::-1]).astype(int)
    high = np.clip(np.floor(points.max(axis=0)) + margin + 1, 0, shape[::-1]).astype(int)
    return low.tolist(), (high - low).tolist()


def _rasterize(
    points: np.ndarray,
    shape: Shape,
    margin: int,
    paint: Callable[[ImageDraw.ImageDraw, list[float]], None],
) -> CroppedMask:
    (left, top), (width, height) = _compute_bounds(points, shape, margin)
    canvas = Image.new("L", (width, height))
    paint(ImageDraw.Draw(canvas), (points - (left, top)).ravel().tolist())
    return CroppedMask(top, left, np.asarray(canvas).reshape(height, width) > 0)

"""Seeds on photos that EXIF rotates or mirrors without changing their size.

Some tools display such a photo upright and others as stored, so a seed may be in either frame.
"""

from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from cocut.features.io.discovery import MANIFEST_FILENAME
from cocut.features.io.photo import Photo
from cocut.features.ops.resize import Shape, downscale_to_area, resize_image
from cocut.formats.errors import FormatError
from cocut.formats.fields import read_sidecar_lines
from cocut.formats.raster import CroppedMask
from cocut.formats.shapes import (
    BACKGROUND_NAME,
    DEFAULT_BACKGROUND,
    IGNORE_NAME,
    Frame,
    SeedShape,
    ShapeKind,
)
from cocut.models.errors import CocutError

ORIENTATION_FILENAME = "orientation.txt"
ANALYSIS_PIXELS = 256 * 256
# On 900 flipped masks of PASCAL VOC, iCoseg and MSRC, this ratio decides 85% and errs on one.
MIN_ALIGNMENT_RATIO = 1.5
GRADIENT_FLOOR = 0.05  # grey levels per pixel
MAX_ASYMMETRY = 0.02  # a seed that differs less between the frames is valid in both


def is_output_subdirectory(directory: Path) -> bool:
    return any((parent / MANIFEST_FILENAME).is_file() for parent in directory.parents[:2])


def read_declared_frame(directory: Path) -> Frame | None:
    """Return the frame of the seeds in `directory`, if cocut wrote them or a file states it."""
    if is_output_subdirectory(directory):
        return Frame.STORED if directory.name == "colmap" else Frame.UPRIGHT
    match [line.casefold() for line in read_sidecar_lines(directory, ORIENTATION_FILENAME)]:
        case []:
            return None
        case ["upright" | "stored" as frame]:
            return Frame[frame.upper()]
    raise CocutError(f"{directory}: {ORIENTATION_FILENAME} must contain 'upright' or 'stored'")


def has_ambiguous_frame(photo: Photo) -> bool:
    orientation = photo.orientation
    return orientation in (2, 3, 4) or (orientation > 4 and photo.shape[0] == photo.shape[1])


def align_shapes(shapes: Iterable[SeedShape], photo: Photo, frame: Frame) -> Iterable[SeedShape]:
    """Return `shapes` in the upright frame. An uncertain `frame` is inferred from image edges."""
    if frame is Frame.UPRIGHT or not has_ambiguous_frame(photo):
        return shapes
    shapes = list(shapes)
    transformed = [_transform_shape(shape, photo) for shape in shapes]
    if frame is Frame.STORED:
        return transformed
    pixels = downscale_to_area(photo.read(), ANALYSIS_PIXELS)
    gradients = _compute_gradients(cv2.cvtColor(pixels, cv2.COLOR_RGB2LAB))
    upright_score, stored_score = (
        _measure_edge_alignment(gradients, _fill_shapes(option, photo.shape, [ShapeKind.AREA]))
        for option in (shapes, transformed)
    )
    if stored_score > MIN_ALIGNMENT_RATIO * upright_score:
        return transformed
    if upright_score > MIN_ALIGNMENT_RATIO * stored_score or frame is Frame.PROBABLY_UPRIGHT:
        return shapes
    first, second = (
        _fill_shapes(option, photo.shape, [*ShapeKind]) for option in (shapes, transformed)
    )
    if np.count_nonzero(first != second) <= MAX_ASYMMETRY * np.count_nonzero(first):
        return shapes
    raise FormatError(
        f"ambiguous, as EXIF orientation {photo.orientation} rotates or mirrors {photo.path}; "
        f"put an {ORIENTATION_FILENAME} beside the seeds, containing 'upright' if they were drawn "
        "on the photo as viewers display it, or 'stored' if on its raw pixels"
    )


def _transform_shape(shape: SeedShape, photo: Photo) -> SeedShape:
    if shape is DEFAULT_BACKGROUND:
        return shape
    top, left, mask = shape.region.top, shape.region.left, shape.region.mask
    if photo.orientation > 4:
        top, left, mask = left, top, mask.T
    if photo.orientation in (2, 3, 6, 7):
        left, mask = photo.shape[1] - left - mask.shape[1], mask[:, ::-1]
    if photo.orientation in (3, 4, 7, 8):
        top, mask = photo.shape[0] - top - mask.shape[0], mask[::-1]
    return replace(shape, region=CroppedMask(top, left, mask))


def _fill_shapes(
    shapes: Sequence[SeedShape], image_shape: Shape, kinds: Container[ShapeKind]
) -> np.ndarray:
    """Return a uint8 map with one nonzero value per name, of the shapes of the given `kinds`."""
    labels, values = np.zeros(image_shape, np.uint8), {BACKGROUND_NAME: 255}
    for shape in shapes:
        if shape.kind in kinds and shape.name != IGNORE_NAME:
            value = values.setdefault(shape.name, min(len(values), 254))
            labels[shape.region.window][shape.region.mask] = value
    return labels


def _compute_gradients(image: np.ndarray) -> np.ndarray:
    """Return (2, height, width, channels) smoothed derivatives in x and y."""
    smooth = cv2.GaussianBlur(image.astype(np.float32), (0, 0), 1)
    derivatives = (cv2.Sobel(smooth, -1, dx, 1 - dx, ksize=1, scale=0.5) for dx in (1, 0))
    return np.array([np.atleast_3d(derivative) for derivative in derivatives])


def _measure_edge_alignment(gradients: np.ndarray, labels: np.ndarray) -> float:
    """Return the image's mean gradient across the objects' boundary over that along it."""
    normals = _compute_gradients(resize_image((labels > 0) & (labels < 255), gradients.shape[1:3]))
    across = np.linalg.norm(gradients[0] * normals[0] + gradients[1] * normals[1], axis=-1).sum()
    along = np.linalg.norm(gradients[0] * normals[1] - gradients[1] * normals[0], axis=-1).sum()
    floor = GRADIENT_FLOOR * (np.hypot(*normals).sum() + 1)
    return float((across + floor) / (along + floor))

"""Scribbles: a transparent red and green layer, a painted copy of the photo, or 0, 1 and 2."""

from collections.abc import Iterable

import numpy as np

from cocut.features.io.photo import Photo
from cocut.formats.errors import FormatError
from cocut.formats.raster import CroppedMask
from cocut.formats.shapes import ANONYMOUS, BACKGROUND_NAME, Frame, SeedShape, ShapeKind
from cocut.inputs.orientation import align_shapes, has_ambiguous_frame
from cocut.inputs.seed_image import SeedImage

RED, GREEN = (255, 0, 0), (0, 255, 0)
MIN_ALPHA = 64  # low enough for a half-transparent brush
HUE_MARGIN = 60  # by which red or green must exceed the other channels on a layer
MAX_BLENDED_FRACTION = 0.05  # of a layer's visible pixels that may be neither red nor green
DECODER_TOLERANCE = 8  # grey levels by which two JPEG decoders may differ
JPEG_TOLERANCE = 64
MIN_COPY_MARGIN = 0.05  # of all pixels, by which one frame must match the photo better

StrokeMasks = tuple[np.ndarray, np.ndarray]  # foreground, background


def read_scribbles(seed_image: SeedImage, photo: Photo) -> Iterable[SeedShape]:
    if seed_image.frame is not Frame.UPRIGHT and has_ambiguous_frame(photo):
        seed_image = _align_painted_copy(seed_image, photo)
    masks = _extract_strokes(seed_image, photo)
    shapes = [
        SeedShape(name, ShapeKind.STROKE, CroppedMask.around(mask))
        for name, mask in zip((ANONYMOUS, BACKGROUND_NAME), masks, strict=True)
        if mask.any()
    ]
    if not shapes:
        raise FormatError(
            f"empty, with no strokes; paint the object pure red {RED} "
            f"and the background pure green {GREEN}"
        )
    return align_shapes(shapes, photo, seed_image.frame)


def _align_painted_copy(seed_image: SeedImage, photo: Photo) -> SeedImage:
    """A painted copy matches the photo's pixels in its own frame. Other forms are unchanged."""
    pixels = photo.read()
    options = [seed_image.apply_orientation(value) for value in (1, photo.orientation)]
    agreement = [_is_close(option.colours, pixels, DECODER_TOLERANCE).mean() for option in options]
    if max(agreement) > 0.5 and np.ptp(agreement) > MIN_COPY_MARGIN:
        return options[int(np.argmax(agreement))]
    return seed_image


def _extract_strokes(seed_image: SeedImage, photo: Photo) -> StrokeMasks:
    alpha = seed_image.alpha
    if alpha is None and (grey := seed_image.grey) is not None:
        if grey.max() > 2 or seed_image.wide_ids:
            raise FormatError(
                "strokes are red and green, or 0 (unmarked), 1 (object) and 2 (background); "
                "pass a finished mask as a mask"
            )
        return grey == 1, grey == 2
    colours, (pixels, photo_alpha) = seed_image.colours, photo.read_with_alpha()
    if alpha is not None:
        visible = alpha >= MIN_ALPHA
        if photo_alpha is None or not _is_copy(colours[visible], pixels[visible]):
            return _extract_layer_strokes(colours, visible)
    tolerance, min_change = (JPEG_TOLERANCE,) * 2 if seed_image.is_lossy else (0, DECODER_TOLERANCE)
    painted = ~_is_close(colours, pixels, min_change) & (True if alpha is None else visible)
    foreground, background = (_is_close(colours, colour, tolerance) for colour in (RED, GREEN))
    return painted & foreground, painted & background


def _extract_layer_strokes(colours: np.ndarray, visible: np.ndarray) -> StrokeMasks:
    red, green, blue = colours[visible].astype(np.int16).T
    foreground, background = np.zeros_like(visible), np.zeros_like(visible)
    foreground[visible] = red - np.maximum(green, blue) >= HUE_MARGIN
    background[visible] = green - np.maximum(red, blue) >= HUE_MARGIN
    if (foreground | background).sum() < (1 - MAX_BLENDED_FRACTION) * visible.sum():
        raise FormatError("has colours other than red (object) and green (background)")
    return foreground, background


def _is_copy(colours: np.ndarray, pixels: np.ndarray) -> bool:
    return 2 * _is_close(colours, pixels, DECODER_TOLERANCE).sum() > len(colours)


def _is_close(
    colours: np.ndarray, other: np.ndarray | tuple[int, ...], tolerance: int
) -> np.ndarray:
    other = np.asarray(other, np.uint8)
    return (np.maximum(colours, other) - np.minimum(colours, other) <= tolerance).all(axis=-1)

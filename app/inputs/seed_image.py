"""Decoding a mask or scribble image, with its values exactly as they were saved."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from cocut.features.io.decode import (
    apply_orientation,
    check_image_array,
    extract_alpha,
    get_orientation,
    is_high_bit_depth,
    load_upright,
)
from cocut.features.io.formats import open_image
from cocut.features.io.photo import Photo
from cocut.features.ops.bit_depth import convert_to_uint8
from cocut.formats.encode import PNG_SOFTWARE
from cocut.formats.errors import FormatError
from cocut.formats.shapes import Frame, check_size
from cocut.inputs.photos import ImageSource

MAX_GREY_SPREAD = 12  # between the channels of a greyscale image saved as a colour JPEG
WHITE_16_BIT, MIN_WHITE_16_BIT = 65535, 59000


@dataclass(frozen=True)
class SeedImage:
    image: Image.Image  # 8 bits per channel
    frame: Frame = Frame.PROBABLY_UPRIGHT
    is_lossy: bool = False
    is_exported: bool = False  # written by cocut
    wide_ids: Image.Image | None = None  # if they exceed 8 bits; `image` is then 1 on all of them
    path: Path | None = None

    @property
    def colours(self) -> np.ndarray:
        return np.asarray(self.image.convert("RGBA"))[..., :3]

    @property
    def alpha(self) -> np.ndarray | None:
        return extract_alpha(self.image)

    @property
    def grey(self) -> np.ndarray | None:
        """(height, width) uint8, or None for a colour image."""
        if self.image.mode in ("1", "L"):
            return np.asarray(self.image.convert("L"))
        red, green, blue = self.colours.transpose(2, 0, 1)
        spread = np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)
        return green if spread.max() <= MAX_GREY_SPREAD else None

    def apply_orientation(self, orientation: int) -> SeedImage:
        """Transform from the stored frame of a photo with this EXIF `orientation`."""
        image = apply_orientation(self.image, orientation)
        wide_ids = self.wide_ids and apply_orientation(self.wide_ids, orientation)
        return replace(self, image=image, wide_ids=wide_ids, frame=Frame.UPRIGHT)


def read_seed_image(
    image_source: ImageSource, source: str, photo: Photo, frame: Frame | None
) -> SeedImage:
    """Decode a seed of `photo`'s size. `frame` is the declared frame, if any."""
    if isinstance(image_source, str | os.PathLike):
        with open_image(Path(image_source), source) as image:
            seed_image = replace(_decode(image, frame or Frame.UNKNOWN), path=Path(image_source))
    elif isinstance(image_source, Image.Image):
        seed_image = _decode(image_source, Frame.PROBABLY_UPRIGHT)
    elif isinstance(image_source, np.ndarray):
        check_image_array(image_source, source)
        seed_image = _convert_values(image_source)
    else:
        raise FormatError("expected a path, array or PIL image")
    size = seed_image.image.size
    if size[::-1] != photo.shape and size == photo.shape and photo.orientation > 4:
        return seed_image.apply_orientation(photo.orientation)
    check_size(source, size[::-1], photo)
    return seed_image


def renumber_ids(values: np.ndarray) -> np.ndarray:
    """Return int32 ranks from 1 of the nonzero `values`; 0 stays 0."""
    return np.searchsorted(np.union1d(values, [0]), values).astype(np.int32)


def _decode(image: Image.Image, frame: Frame) -> SeedImage:
    is_exported = image.info.get("Software") == PNG_SOFTWARE
    has_orientation = get_orientation(image) != 1
    upright = load_upright(image).copy()
    return replace(
        _convert_values(np.asarray(upright)) if is_high_bit_depth(upright) else SeedImage(upright),
        frame=Frame.UPRIGHT if is_exported or has_orientation else frame,
        is_lossy=image.format in ("JPEG", "MPO"),
        is_exported=is_exported,
    )


def _convert_values(values: np.ndarray) -> SeedImage:
    """Integers in one channel are labels, unless they span 16 bits. Other values are scaled."""
    if not values.min() >= 0:
        raise FormatError("ambiguous, as some values are negative or not numbers")
    values = values[..., 0] if values.shape[2:] == (1,) else values
    if values.ndim == 2 and values.dtype != bool and np.array_equal(np.trunc(values), values):
        if values.max() <= 255:
            return SeedImage(Image.fromarray(values.astype(np.uint8)))
        is_white = values == np.int64(WHITE_16_BIT)
        max_id = int(values.max(where=~is_white & np.isfinite(values), initial=0))
        max_plausible_id = WHITE_16_BIT // 2 - 1 if is_white.any() else MIN_WHITE_16_BIT
        if max_id > WHITE_16_BIT or 0 < max_id <= max_plausible_id:
            labels = np.where(is_white, 255, values if max_id < 255 else values > 0)
            wide_ids = Image.fromarray(renumber_ids(values)) if max_id >= 255 else None
            return SeedImage(Image.fromarray(labels.astype(np.uint8)), wide_ids=wide_ids)
    return SeedImage(Image.fromarray(convert_to_uint8(values, stretch=False)))

"""Decoding an opened image or an array to upright 8-bit sRGB."""

import re
import struct
from contextlib import suppress
from functools import lru_cache
from io import BytesIO

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageFile, TiffImagePlugin

from cocut.features.io.formats import MAX_PIXELS, TOO_LARGE_MESSAGE
from cocut.features.ops.bit_depth import convert_to_uint8
from cocut.models.errors import CocutError

TRANSPARENT_FILL_LEVEL = 128  # replaces the arbitrary colours under fully transparent pixels
SRGB_TOLERANCE_LEVELS = 2
TRANSPOSE_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

DecodedImage = tuple[np.ndarray, np.ndarray | None]  # (H, W, 3) sRGB; (H, W) alpha unless opaque


def get_orientation(image: Image.Image) -> int:
    """Return the EXIF orientation, 1 to 8, whatever its tag's type; 1 if the EXIF is corrupt."""
    with suppress(SyntaxError, ValueError, TypeError, IndexError, struct.error):
        value = image.getexif().get(ExifTags.Base.Orientation, 1)
        orientation = int(value[0] if isinstance(value, bytes | tuple) else value)
        if orientation in TRANSPOSE_BY_ORIENTATION:
            return orientation
    return 1


def apply_orientation(image: Image.Image, orientation: int) -> Image.Image:
    """Return `image` transposed as the EXIF `orientation` prescribes; `image` itself for 1."""
    return image if orientation == 1 else image.transpose(TRANSPOSE_BY_ORIENTATION[orientation])


def load_upright(image: Image.Image) -> Image.Image:
    """Decode `image` and apply its orientation. The result's metadata is not updated.

    `ImageOps.exif_transpose` would rewrite the EXIF block, which fails on any mistyped tag.
    """
    image.load()  # Pillow's TIFF decoder applies the orientation here, and removes the tag
    return apply_orientation(image, get_orientation(image))


def get_upright_shape(image: Image.Image) -> tuple[int, int]:
    """Return the (height, width) of `load_upright(image)`, from the header where possible."""
    is_size_upright = isinstance(image, TiffImagePlugin.TiffImageFile)
    if get_orientation(image) >= 5 and not is_size_upright:
        return image.width, image.height
    return image.height, image.width


def decode_image(image: Image.Image) -> DecodedImage:
    """Return the upright sRGB pixels and alpha of `image`."""
    colours = _decode_16_bit_colour(image)
    upright = load_upright(image)
    if is_high_bit_depth(upright):
        values, transparent_value = np.asarray(upright), image.info.get("transparency")
        alpha = None if transparent_value is None else convert_to_uint8(values != transparent_value)
        return _fill_transparent(decode_array(values)[0], alpha)
    colours = apply_orientation(colours, get_orientation(image)) if colours else upright
    pixels = np.asarray(_convert_to_srgb(colours, image.info.get("icc_profile")))
    return _fill_transparent(pixels, extract_alpha(upright))


def _decode_16_bit_colour(image: Image.Image) -> Image.Image | None:
    """Scale an unloaded 16-bit colour PNG or PPM to 8 bits; Pillow keeps only the high byte."""
    if not (
        isinstance(image, ImageFile.ImageFile)
        and image.format in ("PNG", "PPM")
        and image.mode in ("RGB", "RGBA")
        and image.fp
        and any(re.search(";16|65535", str(tile.args)) for tile in image.tile)
    ):
        return None
    image.fp.seek(0)
    flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
    values = cv2.imdecode(np.frombuffer(image.fp.read(), np.uint8), flags)
    return None if values is None else Image.fromarray(convert_to_uint8(values))


def is_high_bit_depth(image: Image.Image) -> bool:
    """Return whether `image` has values that Pillow's conversions would clip to 8 bits."""
    return image.mode.startswith(("I", "F"))


def extract_alpha(image: Image.Image) -> np.ndarray | None:
    """Return the (height, width) uint8 alpha, or None if every pixel is opaque."""
    if not image.has_transparency_data:
        return None
    alpha = np.asarray(image.convert("RGBA").getchannel("A"))
    return alpha if alpha.min() < 255 else None


def decode_array(array: np.ndarray) -> DecodedImage:
    """Return the pixels and alpha of a grey, grey-alpha, RGB or RGBA array, channels last."""
    array = np.atleast_3d(array)
    channel_count = array.shape[2]
    alpha = convert_to_uint8(array[..., -1], stretch=False) if channel_count in (2, 4) else None
    colours = convert_to_uint8(array[..., :3] if channel_count > 2 else array[..., :1])
    return _fill_transparent(colours if channel_count > 2 else colours.repeat(3, axis=2), alpha)


def check_image_array(array: np.ndarray, name: str) -> None:
    """Raise `CocutError` unless `array` has the shape and dtype of an image."""
    has_image_shape = array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4)
    if not has_image_shape or array.size == 0 or array.dtype.kind not in "buif":
        raise CocutError(
            f"{name}: expected numbers shaped (height, width) or (height, width, 1 to 4), "
            f"not {array.dtype} shaped {array.shape}"
        )
    if array.shape[0] * array.shape[1] > MAX_PIXELS:
        raise CocutError(f"{name}: {TOO_LARGE_MESSAGE}")


def _fill_transparent(pixels: np.ndarray, alpha: np.ndarray | None) -> DecodedImage:
    if alpha is None or alpha.min() == 255:
        return np.ascontiguousarray(pixels), None
    return np.where(alpha[..., None] == 0, np.uint8(TRANSPARENT_FILL_LEVEL), pixels), alpha


def _convert_to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if image.mode == "P":  # only the conversion to RGBA handles a palette with alpha
        image = image.convert("RGBA")
    mode = {"CMYK": "CMYK", "L": "L", "LA": "L"}.get(image.mode, "RGB")
    if image.mode != mode:
        image = image.convert(mode)
    if profile and (transform := _build_srgb_transform(profile, mode)):
        return transform.apply(image)
    return image if mode == "RGB" else image.convert("RGB")


@lru_cache(maxsize=16)
def _build_srgb_transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Return None if `profile` is equivalent to sRGB, or is unusable, as browsers do."""
    try:
        source = ImageCms.ImageCmsProfile(BytesIO(profile))
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except OSError, ImageCms.PyCMSError:
        return None
    cube = np.mgrid[:256:17, :256:17, :256:17].reshape(3, 64, 64).T.astype(np.uint8)
    probe = Image.fromarray(cube).convert(mode)
    shift = np.asarray(transform.apply(probe), int) - np.asarray(probe.convert("RGB"))
    return transform if np.abs(shift).max() > SRGB_TOLERANCE_LEVELS else None

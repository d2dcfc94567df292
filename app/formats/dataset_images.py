"""The images of a data set, in a form that every loader decodes to the labelled pixels."""

from pathlib import Path

import cv2

from cocut.features.io.formats import open_image
from cocut.features.io.photo import Photo
from cocut.formats.encode import encode_jpeg

JPEG_QUALITY = 95
PNG_BIT_DEPTH_OFFSET = 24


def encode_dataset_image(photo: Photo, is_png: bool) -> bytes:
    """Return the photo's file if it is a plain upright JPEG or PNG, and else encode its pixels."""
    if (content := _read_plain_file(photo, is_png)) is not None:
        return content
    if is_png:
        return cv2.imencode(".png", cv2.cvtColor(photo.read(), cv2.COLOR_RGB2BGR))[1].tobytes()
    return encode_jpeg(photo.read(), JPEG_QUALITY)


def _read_plain_file(photo: Photo, is_png: bool) -> bytes | None:
    if photo.frame or not isinstance(photo.source, Path) or photo.orientation != 1:
        return None
    with open_image(photo.source, photo.path) as image:
        is_plain = (
            image.format in (("PNG",) if is_png else ("JPEG", "MPO"))
            and image.mode in ("RGB", "L")
            and not image.has_transparency_data
        )
        content = photo.source.read_bytes() if is_plain else None
    return None if content and is_png and content[PNG_BIT_DEPTH_OFFSET] > 8 else content

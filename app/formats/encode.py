"""The bytes of image and text files."""

import json
import zlib
from io import BytesIO

import cv2
import numpy as np
from PIL import Image

from cocut.features.ops.resize import resize_image
from cocut.formats.voc import VOC_PALETTE

MAX_JPEG_SIDE = 65_500
PNG_SOFTWARE = "cocut"  # identifies exported masks, which are upright whatever the photo's EXIF
PNG_HEADER_BYTES = 33  # the signature and the IHDR chunk


def encode_png(pixels: np.ndarray) -> bytes:
    """Encode grey `pixels`. OpenCV's defaults favour speed, and it releases the GIL."""
    return _add_software_chunk(cv2.imencode(".png", pixels)[1].tobytes())


def encode_mask_png(mask: np.ndarray) -> bytes:
    return encode_png(mask.astype(np.uint8) * np.uint8(255))


def encode_palette_png(labels: np.ndarray) -> bytes:
    image, file = Image.fromarray(labels), BytesIO()
    image.putpalette(VOC_PALETTE.tobytes())
    image.save(file, "PNG", compress_level=1)
    return _add_software_chunk(file.getvalue())


def _add_software_chunk(png: bytes) -> bytes:
    body = f"tEXtSoftware\0{PNG_SOFTWARE}".encode()
    chunk = (len(body) - 4).to_bytes(4) + body + zlib.crc32(body).to_bytes(4)
    return png[:PNG_HEADER_BYTES] + chunk + png[PNG_HEADER_BYTES:]


def encode_jpeg(pixels: np.ndarray, quality: int = 82) -> bytes:
    shape = tuple(min(side, MAX_JPEG_SIDE) for side in pixels.shape[:2])
    pixels = cv2.cvtColor(resize_image(pixels, shape), cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def encode_text(content: str) -> bytes:
    return content.encode(errors="replace")  # a file's name need not be valid Unicode


def encode_json(document: object, indent: int | None = None) -> bytes:
    return encode_text(json.dumps(document, indent=indent) + "\n")

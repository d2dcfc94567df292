"""Opening an image file by its content, within the size limits."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import IO

from PIL import Image, PngImagePlugin, UnidentifiedImageError

from cocut.features.io.truncation import TRUNCATED_MESSAGE, is_truncated_container
from cocut.models.errors import CocutError, PhotoReadError
from cocut.models.shared_settings import SharedSettings

MAX_PIXELS = 250_000_000  # the largest phone and medium-format sensors have 200 million
TOO_LARGE_MESSAGE = f"larger than the limit of {MAX_PIXELS // 10**6} megapixels"
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP", "PPM", "AVIF")  # JPEG covers MPO
HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

_pillow_limits = SharedSettings()


@contextmanager
def open_image(source: Path | bytes, name: str) -> Iterator[Image.Image]:
    """Yield the lazily decoded image. An error in the block is a `PhotoReadError` of `name`."""
    with (
        translate_read_errors(name),
        BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file,
        _open_by_signature(file, name) as image,
    ):
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        yield image


@contextmanager
def translate_read_errors(name: str) -> Iterator[None]:
    """Raise any decoder's error as a `PhotoReadError` of `name`.

    Pillow's limits would reject a 200-megapixel photo, or a PNG with 1 MB of compressed metadata,
    so they are raised for the duration of the block.
    """
    try:
        with _pillow_limits:
            if Image.MAX_IMAGE_PIXELS is not None and Image.MAX_IMAGE_PIXELS < MAX_PIXELS:
                _pillow_limits.set_attribute(Image, "MAX_IMAGE_PIXELS", MAX_PIXELS)
            max_text_bytes = PngImagePlugin.MAX_TEXT_MEMORY
            _pillow_limits.set_attribute(PngImagePlugin, "MAX_TEXT_CHUNK", max_text_bytes)
            yield
    except PhotoReadError as error:  # a clip's error, say, becomes that of its frame
        raise PhotoReadError(name, error.reason) from error
    except CocutError:
        raise
    except Exception as error:  # the decoders raise many types on a corrupt file
        raise PhotoReadError(name, _describe_error(error)) from error


def _open_by_signature(file: IO[bytes], name: str) -> Image.Image:
    if not (header := file.read(12)):
        raise PhotoReadError(name, "the file is empty")
    if header.startswith(TIFF_SIGNATURES):
        from cocut.features.io.tiff import open_array_tiff

        file.seek(0)
        return open_array_tiff(file, name) or Image.open(file, formats=FORMATS)
    if header[4:8] != b"ftyp" or header[8:12] not in HEIC_BRANDS:
        return Image.open(file, formats=FORMATS)
    try:
        _register_heic()
    except ImportError as error:
        raise PhotoReadError(name, "reading HEIC needs the heic extra, cocut[heic]") from error
    if is_truncated_container(file):  # libheif would silently fill in the missing tiles
        raise PhotoReadError(name, TRUNCATED_MESSAGE)
    return Image.open(file, formats=(*FORMATS, "HEIF"))


@cache
def _register_heic() -> None:
    from pillow_heif import register_heif_opener

    register_heif_opener()


def _describe_error(error: Exception) -> str:
    if isinstance(error, Image.DecompressionBombError):
        return TOO_LARGE_MESSAGE
    if isinstance(error, UnidentifiedImageError):
        return "damaged, or not a picture in a format that cocut reads"
    if isinstance(error, MemoryError):
        return "not enough memory to read it"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    if reason := getattr(error, "strerror", None):  # PyAV's errors, whose text repeats the path
        return f"damaged, or not in a format that cocut reads ({reason})"
    return f"damaged ({' '.join(str(error).split())})"

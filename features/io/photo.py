"""A photo: its source, its content hash and its upright pixels."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from cocut.features.io.clips import ClipFile, compute_clip_digest, get_clip, read_frame
from cocut.features.io.decode import (
    DecodedImage,
    check_image_array,
    decode_array,
    decode_image,
    get_orientation,
    get_upright_shape,
)
from cocut.features.io.formats import open_image, translate_read_errors
from cocut.features.io.frame import Frame
from cocut.features.ops.resize import downscale_to_area
from cocut.models.errors import PhotoReadError


@dataclass(frozen=True, eq=False)
class Photo:
    """A file, a file's bytes or an array. Nothing is read until needed, and pixels are never kept.

    `name` is the path relative to the input directory, with forward slashes. Reading a file that
    has since changed is an error, because its seed, features and mask would no longer agree.
    """

    name: str
    source: Path | bytes | np.ndarray = field(repr=False)
    frame: Frame | None = None  # set if `source` is a video or a TIFF stack
    read_error: str | None = None  # why a clip's frames could not be listed
    signature: tuple[int, int] | None = field(init=False, repr=False)  # file size and mtime

    def __post_init__(self) -> None:
        object.__setattr__(self, "signature", _get_file_signature(self.source))

    @classmethod
    def from_image(cls, name: str, image: np.ndarray | Image.Image) -> Photo:
        """Create a photo from a PIL image, or a grey, RGB or RGBA array of any dtype."""
        if isinstance(image, Image.Image):
            pixels, alpha = decode_image(image.copy())
        else:
            check_image_array(image, name)
            pixels, alpha = decode_array(image)
        return cls(name, pixels if alpha is None else np.dstack([pixels, alpha]))

    @property
    def path(self) -> str:
        """The path as the user gave it, or the name of a photo that has no file.

        A frame's is that of its clip and its number: `clip.mp4/000012`.
        """
        if not isinstance(self.source, Path):
            return self.name
        return str(self.source / self.frame.name if self.frame else self.source)

    @property
    def clip_file(self) -> ClipFile:
        assert isinstance(self.source, Path)
        return ClipFile(self.source.absolute(), self.signature)

    @property
    def clip(self) -> str | None:
        """The name of the video or TIFF stack of a frame: `a/clip` for `a/clip/000012`."""
        return self.name.rpartition("/")[0] if self.frame else None

    @property
    def timestamp(self) -> float | None:
        """The seconds since the clip's first frame, or None if the file records no time."""
        return self.frame.timestamp if self.frame else None

    @cached_property
    def digest(self) -> str:
        """The content hash, which keys the cached features."""
        if isinstance(self.source, np.ndarray):
            return compute_pixel_digest(self.source)
        if isinstance(self.source, bytes):
            return hashlib.sha256(self.source).hexdigest()
        with self._guard_read():
            if self.frame:
                key = f"{compute_clip_digest(self.clip_file)}/{self.frame.index}"
                return hashlib.sha256(key.encode()).hexdigest()
            with self.source.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()

    @cached_property
    def shape(self) -> tuple[int, int]:
        """The upright (height, width)."""
        if isinstance(self.source, np.ndarray):
            return self.source.shape[0], self.source.shape[1]
        if self.frame:
            with self._guard_read():
                return get_clip(self.clip_file).shape
        with self._guard_read(), open_image(self.source, self.path) as image:
            return get_upright_shape(image)

    @cached_property
    def orientation(self) -> int:
        """The EXIF orientation, 1 to 8, that reading applies to the stored pixels."""
        if isinstance(self.source, np.ndarray) or self.frame:
            return 1
        with self._guard_read(), open_image(self.source, self.path) as image:
            return get_orientation(image)

    def read(self) -> np.ndarray:
        """Return the upright sRGB image, (height, width, 3) uint8. Transparent pixels are grey."""
        return self.read_with_alpha()[0]

    def read_with_alpha(self) -> DecodedImage:
        """Return the image of `read` and its (height, width) uint8 alpha, or None if opaque."""
        if isinstance(self.source, np.ndarray):
            return decode_array(self.source)
        if self.frame:
            with self._guard_read():
                return read_frame(self.clip_file, self.frame.index)
        with self._guard_read(), open_image(self.source, self.path) as image:
            return decode_image(image)

    def read_preview(self, area: int) -> np.ndarray:
        """Return at most about `area` pixels, for display. A JPEG is decoded at a reduced scale."""
        return self.read_preview_with_alpha(area)[0]

    def read_preview_with_alpha(self, area: int) -> DecodedImage:
        if isinstance(self.source, np.ndarray) or self.frame:
            pixels, alpha = self.read_with_alpha()
        else:
            with self._guard_read(), open_image(self.source, self.path) as image:
                image.draft(None, (int(area**0.5),) * 2)
                pixels, alpha = decode_image(image)
        alpha = None if alpha is None else downscale_to_area(alpha, area)
        return downscale_to_area(pixels, area), alpha

    @contextmanager
    def _guard_read(self) -> Iterator[None]:
        """Raise a `PhotoReadError` for any error in the block, or if the file has changed."""
        if self.read_error:
            raise PhotoReadError(self.path, self.read_error)
        with translate_read_errors(self.path):
            yield
        if _get_file_signature(self.source) != self.signature:
            raise PhotoReadError(self.path, "changed while cocut was running; run it again")


def _get_file_signature(source: Path | bytes | np.ndarray) -> tuple[int, int] | None:
    if isinstance(source, Path):
        with suppress(OSError):  # reading the file reports the error
            status = source.stat()
            return status.st_size, status.st_mtime_ns
    return None


def compute_pixel_digest(pixels: np.ndarray) -> str:
    """Return a hash of the shape and values of `pixels`."""
    digest = hashlib.sha256(repr(pixels.shape).encode())
    digest.update(np.ascontiguousarray(pixels).data)
    return digest.hexdigest()

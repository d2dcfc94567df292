"""Random access to the frames of a multi-page TIFF."""

import math
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from tifffile import TiffFile, TiffPageSeries

from cocut.features.io.decode import DecodedImage, decode_image, get_upright_shape
from cocut.features.io.formats import TIFF_SIGNATURES, open_image
from cocut.features.io.tiff import ArrayTiff, find_channel_axis, needs_array_decoder
from cocut.features.io.truncation import TRUNCATED_MESSAGE
from cocut.features.ops.resize import Shape
from cocut.models.errors import PhotoReadError

SECONDS_PER_IMAGEJ_UNIT = {"ms": 0.001, "msec": 0.001, "s": 1, "sec": 1, "min": 60}


@dataclass(frozen=True)
class Stack:
    """The frame table of a TIFF. Channels, thumbnails and pyramid levels are not frames."""

    path: Path
    shape: Shape  # upright
    timestamps: list[float | None]
    frame_pages: list[list[int]]  # for each frame, the indices of its channels' pages

    @classmethod
    def scan(cls, path: Path) -> Stack | None:
        """Return None if the file has a single frame."""
        with path.open("rb") as file:
            if not file.read(4).startswith(TIFF_SIGNATURES):
                return None
        with TiffFile(path) as tiff:
            is_stack = tiff.pages.is_multipage or tiff.is_imagej or tiff.is_shaped
            if is_stack and _is_truncated(tiff):
                raise PhotoReadError(str(path), TRUNCATED_MESSAGE)
            if not tiff.pages.is_multipage:
                return None
            first = tiff.series[0]
            frame_pages = [
                pages
                for series in tiff.series
                if (series.keyframe.shape, series.dtype) == (first.keyframe.shape, first.dtype)
                for pages in _group_pages(series, str(path))
            ]
            if len(frame_pages) < 2 or first.keyframe.shape != tiff.pages.first.shape:
                return None
            timestamps = _compute_timestamps(tiff, len(frame_pages))
        with open_image(path, str(path)) as image:
            return cls(path, get_upright_shape(image), timestamps, frame_pages)

    def open_reader(self) -> StackReader:
        return StackReader(self)


class StackReader:
    """Keeps the file open, as finding a page means following the links of all earlier ones."""

    def __init__(self, stack: Stack) -> None:
        self._stack, self._files = stack, ExitStack()
        self._file = self._files.enter_context(stack.path.open("rb"))
        self._tiff = TiffFile(self._file)
        self._image = None
        if not needs_array_decoder(self._tiff.pages.first, len(stack.frame_pages[0])):
            self._image = self._files.enter_context(Image.open(stack.path, formats=["TIFF"]))

    def read_frame(self, index: int) -> DecodedImage:
        pages = self._stack.frame_pages[index]
        if not self._image:
            return decode_image(ArrayTiff(self._file, str(self._stack.path), self._tiff, pages))
        self._image.seek(pages[0])
        return decode_image(self._image)

    def close(self) -> None:
        self._files.close()


def _group_pages(series: TiffPageSeries, name: str) -> list[list[int]]:
    """Return the page indices of each frame of `series`, in the stored order."""
    indices = np.array([page.index for page in series if page and page.parent is series.parent])
    axis = find_channel_axis(series, name)
    if axis is None:
        return indices[:, None].tolist()
    grid = indices.reshape(-1, series.shape[axis], math.prod(series.shape[axis + 1 : -2]))
    return grid.swapaxes(1, 2).reshape(-1, series.shape[axis]).tolist()


def _is_truncated(tiff: TiffFile) -> bool:
    """Return whether the last page that tifffile finds has its data or a successor missing."""
    page, file = tiff.pages[-1], tiff.filehandle
    file.seek(tiff.pages.next_page_offset or 0)
    has_successor = any(file.read(tiff.tiff.offsetsize))
    return has_successor or page.dataoffsets[-1] + page.databytecounts[-1] > file.size


def _compute_timestamps(tiff: TiffFile, frame_count: int) -> list[float | None]:
    """Return the times of an ImageJ time series, whose slices share the time of their volume."""
    metadata = tiff.imagej_metadata or {}
    unit_seconds = SECONDS_PER_IMAGEJ_UNIT.get(metadata.get("tunit", "sec"))
    if not (unit_seconds and "T" in tiff.series[0].axes and metadata.get("finterval")):
        return [None] * frame_count
    interval = float(metadata["finterval"] * unit_seconds)
    return [index // metadata.get("slices", 1) * interval for index in range(frame_count)]

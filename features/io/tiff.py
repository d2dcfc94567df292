"""A Pillow image backed by tifffile, for the TIFF layouts that Pillow rejects or misreads."""

import math
from collections.abc import Sequence
from typing import IO

import numpy as np
from PIL import ExifTags, Image, ImageFile
from tifffile import EXTRASAMPLE, PHOTOMETRIC, RESUNIT, TiffFile, TiffPage, TiffPageSeries

from cocut.features.ops.bit_depth import convert_to_uint8
from cocut.models.errors import PhotoReadError

ARRAY_PHOTOMETRICS = (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB)
REMEDY = "save it as one RGB or greyscale image"
UNITS_PER_INCH = {RESUNIT.INCH: 1, RESUNIT.CENTIMETER: 2.54}


def open_array_tiff(file: IO[bytes], name: str) -> Image.Image | None:
    """Open a TIFF with over 8 bits per sample or with greyscale channels; otherwise return None."""
    tiff = TiffFile(file)
    page, channel_pages = tiff.pages.first, range(1)
    if page.samplesperpixel == 1 and tiff.pages.is_multipage:
        series = tiff.series[0]
        if (axis := find_channel_axis(series, name)) is not None:
            step = math.prod(series.shape[axis + 1 : -2])
            channel_pages = range(0, step * series.shape[axis], step)
    if needs_array_decoder(page, len(channel_pages)):
        return ArrayTiff(file, name, tiff, channel_pages)
    return None


def needs_array_decoder(page: TiffPage, channel_page_count: int) -> bool:
    if not _is_array_page(page):
        return False
    is_grey = page.photometric != PHOTOMETRIC.RGB
    has_channels = channel_page_count > 1 or (is_grey and page.samplesperpixel > 1)
    return page.bitspersample > 8 or page.dtype != np.uint8 or has_channels


def find_channel_axis(series: TiffPageSeries, name: str) -> int | None:
    """Return the axis of `series` along which pages are channels, if there is one."""
    if series.keyframe.samplesperpixel > 1 or not _is_array_page(series.keyframe):
        return None
    if "C" in series.axes:
        return series.axes.index("C")
    if series.axes == "QYX" and series.shape[0] in (3, 4):  # an array saved with channels first
        return 0
    if series.axes == "IYX" and series.shape[0] == 3:
        raise PhotoReadError(name, f"its 3 greyscale pages may be channels or frames; {REMEDY}")
    return None


def _is_array_page(page: TiffPage) -> bool:
    return page.photometric in ARRAY_PHOTOMETRICS and page.bitspersample >= 8


class ArrayTiff(ImageFile.ImageFile):
    """One frame, decoded lazily. One channel keeps its values; several become 8-bit."""

    format = "TIFF"

    def __init__(
        self, file: IO[bytes], name: str, tiff: TiffFile, channel_pages: Sequence[int]
    ) -> None:
        self._tiff, self._channel_pages, self._is_loaded = tiff, channel_pages, False
        self._name = name
        super().__init__(file)

    def _open(self) -> None:
        page = self._tiff.pages.first
        channel_count = len(self._channel_pages) * page.samplesperpixel
        has_alpha = page.extrasamples[-1:] in ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,))
        if channel_count == 4 and len(self._channel_pages) == 4:
            has_alpha = self._tiff.series[0].axes == "QYX"
        if channel_count - has_alpha > 3 and page.photometric != PHOTOMETRIC.RGB:
            raise PhotoReadError(self._name, f"it has {channel_count} channels; {REMEDY}")
        self._size = page.imagewidth, page.imagelength
        if channel_count == 1:
            self._mode = "I;16" if page.dtype == np.uint16 else "F"
        else:
            self._mode = ("L" if channel_count - has_alpha == 1 else "RGB") + has_alpha * "A"
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = int(page.tags.valueof("Orientation", 1))
        self.info.update(exif=exif.tobytes(), icc_profile=page.iccprofile)
        if scale := UNITS_PER_INCH.get(RESUNIT(page.resolutionunit)):
            self.info["dpi"] = tuple(scale * resolution for resolution in page.resolution)

    def load(self) -> Image.core.PixelAccess | None:
        if not self._is_loaded:
            self.im, self._is_loaded = self._decode_frame().im, True
        return Image.Image.load(self)

    def _decode_frame(self) -> Image.Image:
        page = self._tiff.pages.first
        planes = []
        for index in self._channel_pages:
            samples = self._tiff.pages[index].asarray(squeeze=False, maxworkers=1)
            planes += list(samples[:, 0])  # (separate samples, depth, H, W, contiguous samples)
        values = np.concatenate(planes, axis=2)
        has_alpha = self.mode.endswith("A")
        colours = values[..., :-1][..., :3] if has_alpha else values[..., :3]
        if page.photometric == PHOTOMETRIC.MINISWHITE:
            is_unsigned = colours.dtype.kind == "u"
            black = 2**page.bitspersample - 1 if is_unsigned else max(np.nanmax(colours), 1)
            colours = black - colours
        if values.shape[2] == 1:
            return Image.fromarray(colours[..., 0].astype("<u2" if self.mode == "I;16" else "f"))
        channels = [convert_to_uint8(colours)]
        if colours.shape[2] == 2:
            channels.append(np.zeros(values.shape[:2], np.uint8))
        if has_alpha:
            channels.append(convert_to_uint8(values[..., -1], stretch=False))
        is_premultiplied = page.extrasamples[-1:] == (EXTRASAMPLE.ASSOCALPHA,)
        mode = self.mode.replace("A", "a") if is_premultiplied else self.mode
        return Image.frombytes(mode, self.size, np.dstack(channels).tobytes()).convert(self.mode)

"""Cut-outs: the matte of a photo's objects, its framing and background, and its metadata."""

import struct
from contextlib import suppress
from io import BytesIO
from zlib import Z_RLE

import numpy as np
from PIL import ExifTags, Image
from PIL.PngImagePlugin import PngInfo

from cocut.features.io.formats import open_image
from cocut.features.io.photo import Photo
from cocut.formats.encode import PNG_SOFTWARE
from cocut.formats.raster import CroppedMask
from cocut.output.cutout_options import CutoutOptions
from cocut.output.matting import compute_band_radius, estimate_matte

# An allowlist, since maker notes, comments and thumbnails can hold a location or the background.
TAGS = ExifTags.Base
IMAGE_TAGS = (TAGS.Make, TAGS.Model, TAGS.DateTime, TAGS.Artist, TAGS.Copyright)
CAMERA_TAGS = (
    *(TAGS.DateTimeOriginal, TAGS.DateTimeDigitized, TAGS.ExposureTime, TAGS.FNumber),
    *(TAGS.ISOSpeedRatings, TAGS.ExposureBiasValue, TAGS.ExposureProgram, TAGS.MeteringMode),
    *(TAGS.Flash, TAGS.WhiteBalance, TAGS.FocalLength, TAGS.FocalLengthIn35mmFilm),
    *(TAGS.LensMake, TAGS.LensModel),
)
MAX_EXACT_MASK_PIXELS = 500_000  # up to this area, alpha stays on the mask's side of one half
MAX_DPI = 10**8  # PNG stores pixels per metre in 32 bits


def encode_cutout_png(photo: Photo, mask: np.ndarray, options: CutoutOptions) -> bytes:
    image = frame_cutout(Image.fromarray(create_cutout(*photo.read_with_alpha(), mask)), options)
    exif, dpi = _read_metadata(photo)
    file, text = BytesIO(), PngInfo()
    text.add_text("Software", PNG_SOFTWARE)
    image.save(file, "PNG", pnginfo=text, exif=exif, dpi=dpi, compress_level=1, compress_type=Z_RLE)
    return file.getvalue()


def create_cutout(image: np.ndarray, alpha: np.ndarray | None, mask: np.ndarray) -> np.ndarray:
    """Return (H, W, 4) uint8 RGBA from RGB `image`, its own (H, W) `alpha` if any, and `mask`."""
    rgba = np.zeros((*mask.shape, 4), np.uint8)
    if mask.any():
        radius = compute_band_radius(mask.shape)
        window = CroppedMask.around(mask, margin=2 * radius).window
        rgba[window] = estimate_matte(image[window], np.ascontiguousarray(mask[window]), radius)
    if mask.size <= MAX_EXACT_MASK_PIXELS:
        is_missing = mask & (rgba[..., 3] == 0)
        rgba[is_missing, :3] = image[is_missing]
        rgba[..., 3] = np.where(mask, rgba[..., 3].clip(128, 255), rgba[..., 3].clip(0, 127))
    if alpha is not None:
        rgba[..., 3] = np.minimum(rgba[..., 3], alpha)
    return rgba


def frame_cutout(cutout: Image.Image, options: CutoutOptions) -> Image.Image:
    """Crop RGBA `cutout`, centre it on a canvas, and fill the background, as `options` say."""
    if (options.crop or options.margin) and (box := cutout.getbbox()):
        cutout = cutout.crop(box)
    padding = 2 * options.margin * max(cutout.size)
    width, height = cutout.width + padding, cutout.height + padding
    canvas_size = options.size or (round(width), round(height))
    if options.size:
        scale = min(canvas_size[0] / width, canvas_size[1] / height)
        size = (max(round(scale * cutout.width), 1), max(round(scale * cutout.height), 1))
        cutout = cutout.resize(size, Image.Resampling.LANCZOS)  # Pillow premultiplies alpha
    corner = ((canvas_size[0] - cutout.width) // 2, (canvas_size[1] - cutout.height) // 2)
    canvas = Image.new(
        "RGB" if options.background else "RGBA", canvas_size, options.background or 0
    )
    canvas.paste(cutout, corner, cutout if options.background else None)
    return canvas


def _read_metadata(photo: Photo) -> tuple[bytes, tuple[float, ...] | None]:
    """Return the EXIF block to keep, and the upright resolution in DPI if the file states one."""
    if isinstance(photo.source, np.ndarray) or photo.frame:
        return b"", None
    with open_image(photo.source, photo.path) as image:
        source, exif = image.getexif(), Image.Exif()
        exif.update(_select_tags({**source}, IMAGE_TAGS))
        if camera := _select_tags({**source, **source.get_ifd(ExifTags.IFD.Exif)}, CAMERA_TAGS):
            exif[ExifTags.IFD.Exif] = camera
        dpi = tuple(float(value) for value in image.info.get("dpi", ()) if 1 < value < MAX_DPI)
        is_transposed = source.get(TAGS.Orientation) in (5, 6, 7, 8)
    dpi = dpi[::-1] if is_transposed else dpi
    return exif.tobytes() if exif else b"", dpi if len(dpi) == 2 else None


def _select_tags(values: dict[int, object], tags: tuple[int, ...]) -> dict[int, object]:
    """Return the `tags` among `values`, except those whose value has the wrong type."""
    selected = {}
    for tag in values.keys() & tags:
        with suppress(TypeError, ValueError, AttributeError, struct.error):
            probe = Image.Exif()
            probe[tag] = values[tag]
            probe.tobytes()
            selected[tag] = values[tag]
    return selected

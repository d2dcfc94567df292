"""Interpreting the pixel values of one mask: binary, cut-out, instance ids or class indices."""

from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np

from cocut.coseg.label_map import UNMARKED
from cocut.formats.errors import FormatError
from cocut.formats.shapes import ANONYMOUS, BACKGROUND_NAME, IGNORE_NAME
from cocut.formats.voc import CLASS_NAMES, LABEL_MAP, VOC_PALETTE, ClassList
from cocut.inputs.scribbles import GREEN, RED
from cocut.inputs.seed_image import SeedImage, renumber_ids

MAX_UNLISTED_CLASS = 99  # without a class list, a higher value is more likely a shade of grey
MIN_INSTANCE_COUNT = 22  # more classes in one image than PASCAL VOC has in all
IGNORED_GREY = 128
MIN_OPAQUE_ALPHA = 128
JPEG_NOISE = 24  # grey levels by which JPEG changes a uniform area
MAX_FLAT_GRADIENT = 8
MAX_FLAT_OUTLIER_FRACTION, MAX_OUTLIER_FRACTION = 0.001, 0.25  # what soft edges can explain
KERNEL = np.ones((3, 3), np.uint8)
BINARY_NAMES = {1: ANONYMOUS, UNMARKED: IGNORE_NAME}


class DecodedMask(NamedTuple):
    labels: np.ndarray  # (height, width) uint8
    names: Mapping[int, str] | None = None  # of each value; None if they are class indices
    has_ids: bool = False  # the image's values number the instances of label 1


def decode_mask(
    seed_image: SeedImage, class_list: ClassList, instance_name: str | None
) -> DecodedMask:
    """With an `instance_name`, all nonzero values of an otherwise ambiguous mask are that class."""
    instance_names = BINARY_NAMES | {1: instance_name or ANONYMOUS}
    if seed_image.wide_ids:
        if (labels := np.asarray(seed_image.image)).all():
            raise _build_error("no pixel has the background value 0")
        return DecodedMask(labels, instance_names, True)
    if decoded := _match_listed_colours(seed_image, class_list):
        return decoded
    try:
        decoded = _decode_values(seed_image, class_list)
    except FormatError:
        foreground = seed_image.colours.any(axis=-1)
        is_exact = not seed_image.is_lossy and seed_image.alpha is None
        if instance_name is None or not is_exact or foreground.all():
            raise
        return DecodedMask(foreground.view(np.uint8), instance_names, True)
    return decoded._replace(names=decoded.names and instance_names)


def decode_instance_ids(seed_image: SeedImage) -> np.ndarray:
    """Return one small integer for each value or colour. Black and a palette's void are 0."""
    if seed_image.wide_ids:
        return np.asarray(seed_image.wide_ids)
    values = np.asarray(seed_image.image)
    if seed_image.image.mode == "P":
        return np.where(values == UNMARKED, 0, values)
    return values if seed_image.image.mode == "L" else renumber_ids(_pack_rgb(seed_image.colours))


def _decode_values(seed_image: SeedImage, class_list: ClassList) -> DecodedMask:
    if _has_voc_palette(seed_image):
        return DecodedMask(np.asarray(seed_image.image))
    if (alpha := seed_image.alpha) is not None and alpha.min() < MIN_OPAQUE_ALPHA:
        return _decode_cutout(seed_image, alpha)
    if (grey := seed_image.grey) is None:
        return _decode_colours(seed_image)
    indices = np.setdiff1d(list_values(grey), [0, UNMARKED])
    if indices.size and not seed_image.is_lossy:
        if indices.max() < len(class_list.names):
            return DecodedMask(grey)
        if _has_instance_ids(grey, indices):
            return DecodedMask((grey > 0).view(np.uint8), BINARY_NAMES, True)
        if indices.max() <= MAX_UNLISTED_CLASS:
            return DecodedMask(grey)
        is_dark = (grey > 0) & (grey <= JPEG_NOISE)
        if len(indices) < MIN_INSTANCE_COUNT and grey.min() == 0 and _has_area(grey, is_dark):
            raise _build_error(f"it has regions of both {indices.min()} and {indices.max()}")
    return _decode_binary(grey)


def list_values(labels: np.ndarray) -> np.ndarray:
    """Return the distinct values of a uint8 image, faster than `np.unique`."""
    return np.flatnonzero(cv2.calcHist([np.ascontiguousarray(labels)], [0], None, [256], [0, 256]))


def dilate_mask(mask: np.ndarray) -> np.ndarray:
    return cv2.dilate(mask.view(np.uint8), KERNEL).view(bool)


def _build_error(cause: str) -> FormatError:
    return FormatError(
        f"ambiguous mask, as {cause}; save the object as 255 and the rest as 0, or name its "
        f"values in a {CLASS_NAMES} or its colours in a {LABEL_MAP} beside the masks"
    )


def _has_area(grey: np.ndarray, selected: np.ndarray) -> bool:
    """Whether `selected` includes a constant 5x5 area, which compression noise does not."""
    gradient = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, KERNEL, iterations=2)
    return bool((selected & (gradient == 0)).any())


def _has_instance_ids(grey: np.ndarray, ids: np.ndarray) -> bool:
    """Ids are dense and form about one region each; soft edges scatter or nest their values."""
    if len(ids) < max(MIN_INSTANCE_COUNT, ids.max() / 2):
        return False
    if len(np.unique(grey[dilate_mask(grey == 0)])) < len(ids) / 4:
        return False
    from skimage.measure import label

    return bool(label(grey, return_num=True)[1] <= 2 * len(ids))


def _match_listed_colours(seed_image: SeedImage, class_list: ClassList) -> DecodedMask | None:
    """Black is background and VOC's void colour is ignored, unless they are listed."""
    if not class_list.names_by_colour or seed_image.alpha is not None:
        return None
    names = {(0, 0, 0): BACKGROUND_NAME, tuple(VOC_PALETTE[UNMARKED].tolist()): IGNORE_NAME}
    names |= class_list.names_by_colour
    names_by_code = {_pack_rgb(np.array(colour)).item(): name for colour, name in names.items()}
    codes = _pack_rgb(seed_image.colours)
    used_codes = np.unique(codes)
    if unlisted := [code for code in used_codes.tolist() if code not in names_by_code]:
        if seed_image.image.mode == "P" or seed_image.grey is not None:
            return None
        raise FormatError(f"its colour {tuple(unlisted[0].to_bytes(3))} is not in {LABEL_MAP}")
    if len(used_codes) > 256:
        raise FormatError(f"it has {len(used_codes)} classes; the limit is 256")
    indices = {code: index for index, code in enumerate(used_codes.tolist())}
    names_by_index = {indices[c]: name for c, name in names_by_code.items() if c in indices}
    return DecodedMask(np.searchsorted(used_codes, codes).astype(np.uint8), names_by_index)


def _has_voc_palette(seed_image: SeedImage) -> bool:
    """Black and mid-grey are VOC colours too, but only at their own indices."""
    if seed_image.image.mode != "P":
        return False
    palette = np.reshape(seed_image.image.getpalette() or [], (-1, 3))
    indices = list_values(np.asarray(seed_image.image))
    return indices.max() < len(palette) and np.array_equal(palette[indices], VOC_PALETTE[indices])


def _decode_cutout(seed_image: SeedImage, alpha: np.ndarray) -> DecodedMask:
    opaque = alpha >= MIN_OPAQUE_ALPHA
    codes = np.unique(_pack_rgb(seed_image.colours[opaque]))
    if np.array_equal(codes, _pack_rgb(np.array([GREEN, RED]))):
        raise FormatError("ambiguous mask, as it has red and green strokes; pass it as scribbles")
    if alpha.any() and not opaque.any():
        raise _build_error("no pixel is even half opaque")
    return DecodedMask(opaque.view(np.uint8), BINARY_NAMES)


def _decode_colours(seed_image: SeedImage) -> DecodedMask:
    codes = _pack_rgb(seed_image.colours)
    used_codes, voc_codes = np.unique(codes), _pack_rgb(VOC_PALETTE)
    if np.isin(used_codes, voc_codes).all():
        order = np.argsort(voc_codes).astype(np.uint8)
        return DecodedMask(order[np.searchsorted(voc_codes[order], codes)])
    if seed_image.image.mode == "P" and len(used_codes) <= MAX_UNLISTED_CLASS:
        indices = np.asarray(seed_image.image)
        if not indices[codes == 0].any():  # black is background, so it must have index 0
            return DecodedMask(indices)
    if len(used_codes) == 2 and used_codes[0] == 0:
        return DecodedMask((codes > 0).view(np.uint8), BINARY_NAMES)
    raise _build_error(f"its {len(used_codes)} colours are not a class palette")


def _pack_rgb(colours: np.ndarray) -> np.ndarray:
    red, green, blue = (colours[..., channel].astype(np.uint32) for channel in range(3))
    return red << 16 | green << 8 | blue


def _decode_binary(grey: np.ndarray) -> DecodedMask:
    """Allow for soft edges and JPEG ringing, but not for regions of another grey."""
    white, ignored = grey >= 255 - JPEG_NOISE, (grey >= IGNORED_GREY - 1) & (grey <= IGNORED_GREY)
    if grey.any() and not white.any():
        raise _build_error(f"its brightest value is {grey.max()}")
    if grey.min() > JPEG_NOISE and not white.all():
        raise _build_error(f"it has no background: its darkest value is {grey.min()}")
    if not np.isin(list_values(grey), (0, IGNORED_GREY - 1, IGNORED_GREY, 255)).all():
        mid_grey = (grey >= IGNORED_GREY - JPEG_NOISE) & (grey <= IGNORED_GREY + JPEG_NOISE)
        outliers = (grey > JPEG_NOISE) & ~white & ~mid_grey
        flat = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, KERNEL, iterations=2) <= MAX_FLAT_GRADIENT
        flat_fraction = (outliers & flat).mean()
        if flat_fraction > MAX_FLAT_OUTLIER_FRACTION or outliers.mean() > MAX_OUTLIER_FRACTION:
            raise _build_error("it has greys other than 0, 128 (ignored) and 255")
        ignored = cv2.morphologyEx(mid_grey.view(np.uint8), cv2.MORPH_OPEN, KERNEL) > 0
    return DecodedMask(np.where(ignored, np.uint8(UNMARKED), grey >= IGNORED_GREY), BINARY_NAMES)

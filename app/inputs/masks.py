"""Finished masks, and the class names that their values stand for."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import cv2
import numpy as np

from cocut.coseg.label_map import UNMARKED
from cocut.features.io.photo import Photo
from cocut.formats.errors import FormatError
from cocut.formats.raster import CroppedMask
from cocut.formats.shapes import (
    ANONYMOUS,
    BACKGROUND_NAME,
    DEFAULT_BACKGROUND,
    IGNORE_NAME,
    UNNAMED_CLASS,
    SeedShape,
    ShapeKind,
)
from cocut.formats.voc import CLASS_NAMES, ClassList, read_class_list
from cocut.inputs.instance_masks import (
    iterate_instance_shapes,
    read_companion_ids,
    read_saved_instance_names,
)
from cocut.inputs.mask_values import decode_instance_ids, decode_mask, dilate_mask, list_values
from cocut.inputs.orientation import align_shapes, is_output_subdirectory
from cocut.inputs.seed_image import SeedImage
from cocut.models.errors import CocutError

INSTANCE_DIRECTORY = re.compile(r"segmentationobject.*|instances?([\W_].*)?", re.IGNORECASE)
TRIMAP_NAMES = {1: ANONYMOUS, 3: IGNORE_NAME}  # as in Oxford-IIIT Pet; 2 is background
MAX_TRIMAP_CONTACT = 0.25  # the fraction of the object's boundary that bypasses the band


class MaskReader:
    """Reads the masks of one directory, or arrays if `directory` is None.

    Some numberings are ambiguous in one mask but not in all: call `check_numbering` at the end.
    """

    def __init__(self, directory: Path | None) -> None:
        self._directory = directory
        has_instances = bool(directory and INSTANCE_DIRECTORY.fullmatch(directory.name))
        self._has_instances = has_instances
        self._saved_names = read_saved_instance_names(directory) if has_instances else {}
        self._class_list = ClassList() if has_instances else read_class_list(directory)
        # The name of all unlisted values, if they are known to be instances of one class.
        self._instance_name = ANONYMOUS if has_instances else None
        match self._class_list.names:
            case [background, name] if background == BACKGROUND_NAME:
                self._instance_name = name
        self._is_exported = bool(directory and is_output_subdirectory(directory))
        self._has_classes = not directory or "class" in directory.name.casefold()
        self._may_have_instances = False
        self._max_index = 0

    def read_shapes(self, seed_image: SeedImage, photo: Photo) -> Iterable[SeedShape]:
        return align_shapes(self._iterate_shapes(seed_image, photo), photo, seed_image.frame)

    def check_numbering(self, merges_classes: bool = False) -> None:
        """Raise if the masks read so far have two interpretations that give different results."""
        names = self._class_list.names
        if self._class_list.omits_background and 0 < self._max_index < len(names) - 1:
            raise CocutError(
                f"{self._directory}: ambiguous, as the class list has no background, so "
                f"{names[1]!r} may be value 0 or 1; add the line {BACKGROUND_NAME} at the top to "
                f"make {names[1]!r} value 1, or at the end to make it value 0"
            )
        if self._may_have_instances and not self._has_classes and not merges_classes:
            raise CocutError(
                f"{self._directory}: ambiguous, as the values 1 to {self._max_index} may number "
                f"classes or instances of one class; put a {CLASS_NAMES} beside the masks, with "
                f"the line {BACKGROUND_NAME} and then one line per class (one line for instances)"
            )

    def _iterate_shapes(self, seed_image: SeedImage, photo: Photo) -> Iterator[SeedShape]:
        """Yield an area for each class, then one for each instance that the mask states."""
        labels, names, ids = self._decode(seed_image, photo)
        yield DEFAULT_BACKGROUND
        for value, name in names.items():
            if name != BACKGROUND_NAME and (mask := labels == value).any():
                yield SeedShape(name, ShapeKind.AREA, CroppedMask.around(mask))
        if ids is not None:
            yield from iterate_instance_shapes(ids, labels, names)

    def _decode(
        self, seed_image: SeedImage, photo: Photo
    ) -> tuple[np.ndarray, Mapping[int, str], np.ndarray | None]:
        """Return the class values, their names, and the instance ids if there are any."""
        if self._has_instances and seed_image.is_exported and seed_image.image.mode != "P":
            ids = decode_instance_ids(seed_image)
            saved = self._saved_names.get(seed_image.path and seed_image.path.resolve(), [])
            saved = saved if len(saved) == ids.max() else [ANONYMOUS] * int(ids.max())
            values = {name: value for value, name in enumerate(dict.fromkeys(saved), 1)}
            labels = np.array([0, *map(values.get, saved)], np.uint8)[ids]
            return labels, {value: name for name, value in values.items()}, ids
        labels, names, has_ids = decode_mask(seed_image, self._class_list, self._instance_name)
        if names is None:
            names = self._name_indices(labels, seed_image)
            # Without other evidence, value 1 alone is the class and may cover several instances.
            if sum(name == self._instance_name for name in names.values()) > (
                not self._has_instances
            ):
                return labels, names, labels
        if has_ids:
            return labels, names, decode_instance_ids(seed_image)
        return labels, names, read_companion_ids(self._directory, seed_image, photo)

    def _name_indices(self, labels: np.ndarray, seed_image: SeedImage) -> Mapping[int, str]:
        values = list_values(labels).tolist()
        indices = [value for value in values if value not in (0, UNMARKED)]
        self._max_index = max([self._max_index, *indices])
        listed_names = dict(enumerate(self._class_list.names))
        is_trusted = self._is_exported or seed_image.is_exported
        if not is_trusted and 0 not in values and indices:
            is_listed = indices[-1] in listed_names and not self._class_list.omits_background
            if not is_listed and values == [1, 2, 3] and _is_trimap(labels):
                return TRIMAP_NAMES
            if not is_listed and values != [1]:
                raise FormatError(
                    f"ambiguous mask, as it has no background value 0, only {values!s:.40}; put "
                    f"a {CLASS_NAMES} beside the masks that names each value from 0, one per "
                    f"line, with {BACKGROUND_NAME} and {IGNORE_NAME} where they apply"
                )
        if not listed_names and not is_trusted and seed_image.grey is not None:
            self._record_numbering(labels, indices)
        names = {0: listed_names.get(0) or BACKGROUND_NAME}
        for index in indices:
            fallback = (
                UNNAMED_CLASS.format(index) if self._instance_name is None else self._instance_name
            )
            names[index] = listed_names.get(index) or fallback
        return names | {UNMARKED: IGNORE_NAME}

    def _record_numbering(self, labels: np.ndarray, indices: list[int]) -> None:
        """Instance ids count from 1 without gaps, and most are one connected component."""
        if self._instance_name is not None or self._has_classes:
            return
        self._has_classes = indices != list(range(1, len(indices) + 1))
        if len(indices) > 1 and not self._may_have_instances:
            counts = [cv2.connectedComponents((labels == i).view(np.uint8))[0] - 1 for i in indices]
            self._may_have_instances = 2 * counts.count(1) >= len(counts)


def _is_trimap(labels: np.ndarray) -> bool:
    """Whether value 3 is a band between 1 and 2, and 2 has more of the image border than 1."""
    neighbours = labels[dilate_mask(labels == 1) & (labels != 1)]
    border = np.r_[labels[0], labels[-1], labels[:, 0], labels[:, -1]]
    is_band = (neighbours == 2).mean() <= MAX_TRIMAP_CONTACT
    return bool(is_band and (border == 2).sum() > (border == 1).sum())

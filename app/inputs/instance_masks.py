"""Instance masks: those beside a directory of class masks, and those of a saved result."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec
import numpy as np

from cocut.coseg.instance_map import iterate_regions
from cocut.coseg.seeds import DEFAULT_OBJECT_NAME
from cocut.features.io.photo import Photo
from cocut.formats.json_files import read_json
from cocut.formats.raster import CroppedMask
from cocut.formats.shapes import ANONYMOUS, BACKGROUND_NAME, IGNORE_NAME, SeedShape, ShapeKind
from cocut.inputs.mask_values import decode_instance_ids, list_values
from cocut.inputs.orientation import is_output_subdirectory
from cocut.inputs.seed_image import SeedImage, read_seed_image

# The directory of instance masks that may lie beside each directory of class masks.
COMPANION_DIRECTORIES = {
    "SegmentationClass": "SegmentationObject",
    **dict.fromkeys(("masks", "labels", "classes"), "instances"),
}


class SavedInstance(msgspec.Struct):
    object: str


class SavedPhoto(msgspec.Struct):
    mask: str
    instances: list[SavedInstance] = []


class SavedResult(msgspec.Struct):
    photos: list[SavedPhoto]
    retained: list[SavedPhoto] = []


def read_saved_instance_names(directory: Path | None) -> dict[Path | None, list[str]]:
    """Return each instance's object by mask path, if `directory` is instances/ of a result."""
    if not directory or not is_output_subdirectory(directory):
        return {}
    if not (path := directory.parent / "result.json").is_file():
        return {}
    result = read_json(path, SavedResult)
    return {
        (directory / photo.mask.partition("/")[2]).resolve(): [
            ANONYMOUS if entry.object == DEFAULT_OBJECT_NAME else entry.object
            for entry in photo.instances
        ]
        for photo in result.photos + result.retained
    }


def read_companion_ids(
    directory: Path | None, class_mask: SeedImage, photo: Photo
) -> np.ndarray | None:
    """Return the instance ids that belong to a `class_mask` in `directory`, if there are any."""
    if not directory or not class_mask.path or directory.name not in COMPANION_DIRECTORIES:
        return None
    name = class_mask.path.parent.resolve().relative_to(directory.resolve(), walk_up=True)
    path = directory.with_name(COMPANION_DIRECTORIES[directory.name]) / name
    if not (path := path / f"{class_mask.path.stem}.png").is_file():
        return None
    return decode_instance_ids(read_seed_image(path, str(path), photo, class_mask.frame))


def iterate_instance_shapes(
    ids: np.ndarray, labels: np.ndarray, names: Mapping[int, str]
) -> Iterator[SeedShape]:
    """Yield an area for each id, or several if it spans the `labels` of several objects."""
    for (rows, columns), mask in iterate_regions(ids):
        key, crop = object(), labels[rows, columns]
        for value in list_values(crop[mask][None]).tolist():
            if (name := names.get(value, BACKGROUND_NAME)) not in (BACKGROUND_NAME, IGNORE_NAME):
                region = CroppedMask(rows.start, columns.start, mask & (crop == value))
                yield SeedShape(name, ShapeKind.AREA, region, key)

"""The record of what cocut has written in an output directory."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from cocut.features.io.discovery import MANIFEST_FILENAME, OBJECTS_DIRECTORY, OBJECTS_SHEET_FILENAME
from cocut.models.errors import CocutError
from cocut.output.cutout_options import CutoutOptions
from cocut.output.pixel_size import PixelSize

DEFAULT_VAL_FRACTION = 0.2


@dataclass(frozen=True)
class PhotoEntry:
    source: str  # the absolute path of the photo, or the name of an array
    is_annotated: bool = True  # False if the annotation formats omit its mask
    is_accepted: bool = False
    clip: str | None = None
    signature: tuple[int, int] | None = None  # of the source, when it was segmented
    image_id: int = 0  # 0 until it is exported
    annotation_ids: tuple[int, ...] = ()  # by instance; surplus ids stay reserved
    subset: str | None = None
    thumbnail: str | None = None  # base64, to find its near-duplicates among later photos


@dataclass
class Manifest:
    format: int = 1
    folders: list[str] = field(default_factory=list)  # not searched for photos
    files: dict[str, list[str]] = field(default_factory=dict)  # SHA-256 digests, by relative name
    photos: dict[str, PhotoEntry] = field(default_factory=dict)  # by stem
    object_name: str | None = None
    cutout: CutoutOptions | None = None
    val_fraction: float = DEFAULT_VAL_FRACTION
    accepted_only: bool = False
    pixel_size: PixelSize = field(default_factory=PixelSize)
    class_names: list[str] = field(default_factory=list)  # in the order of the exports' class ids

    @property
    def discovery_files(self) -> set[str]:
        """The names in `files` that discovery wrote. Only another discovery removes them."""
        roots = OBJECTS_DIRECTORY, OBJECTS_SHEET_FILENAME
        return {name for name in self.files if name.split("/")[0] in roots}


def load_manifest(directory: Path) -> Manifest:
    """Return the manifest of `directory`, or an empty one if it has none."""
    path = directory / MANIFEST_FILENAME
    if not path.is_file():
        return Manifest()
    try:  # `json`, unlike msgspec's decoder, accepts the surrogates of an undecodable file name
        return msgspec.convert(json.loads(path.read_bytes()), Manifest)
    except (ValueError, msgspec.ValidationError) as error:
        raise CocutError(f"{path}: corrupt; delete it, and the results beside it") from error

"""The names of a photo's files in an output directory."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cocut.features.io.photo import Photo


def assign_stems(photos: Sequence[Photo]) -> dict[Photo, str]:
    """Return each photo's name, less its extension unless that would collide in any letter case."""
    stems = {photo: str(PurePosixPath(photo.name).with_suffix("")) for photo in photos}
    counts = Counter(n for p, stem in stems.items() for n in {stem.casefold(), p.name.casefold()})
    return {p: stem if counts[stem.casefold()] == 1 else p.name for p, stem in stems.items()}


def format_file_name(pattern: str, stem: str, photo_name: str) -> str:
    """Fill in the fields of `pattern`.

    `{}` is `stem`. `{name}` is `photo_name`, with `.jpg` for a frame, which has no extension.
    `{suffix}` is that of the photo's image in a data set. `{yolo_stem}` is `stem` without a
    directory `images`, as Ultralytics replaces the last such directory to find the labels.
    """
    suffix = PurePosixPath(photo_name).suffix.lower()
    *directories, base_name = stem.split("/")
    return pattern.format(
        stem,
        name=photo_name if suffix else f"{photo_name}.jpg",
        suffix=".png" if suffix == ".png" else ".jpg",
        yolo_stem="/".join([*("_images" if d == "images" else d for d in directories), base_name]),
    )


def expand_patterns(patterns: Iterable[str], photo_names: Mapping[str, str]) -> set[str]:
    """Return the file names of `patterns` for `photo_names`, which are keyed by stem."""
    return {
        format_file_name(pattern, *item) for pattern in patterns for item in photo_names.items()
    }

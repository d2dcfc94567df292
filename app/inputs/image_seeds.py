"""Matching mask and scribble images to their photos."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path, PurePosixPath

from cocut.features.io.discovery import PHOTO_SUFFIXES, list_files
from cocut.features.io.photo import Photo
from cocut.formats.errors import prefix_errors
from cocut.formats.matching import PhotoIndex, get_single_match, is_other_photo, report_unmatched
from cocut.formats.shapes import Frame, PhotoAnnotation, SeedShape
from cocut.inputs.orientation import read_declared_frame
from cocut.inputs.photos import AnyPath, ImageSource, get_directory
from cocut.inputs.seed_image import SeedImage, read_seed_image
from cocut.models.errors import CocutError

SeedImageSources = (
    AnyPath | Mapping[str, ImageSource] | Mapping[int, ImageSource] | Mapping[Path, ImageSource]
)
ShapeReader = Callable[[SeedImage, Photo], Iterable[SeedShape]]

SEED_WORD = r"(?:mask|seg|segmentation|gt|label|trimap|matte|alpha|scribble|stroke)s?"
SEED_AFFIX = re.compile(rf"[-_. ]{SEED_WORD}$|(?<![^/]){SEED_WORD}[-_ ](?=[^/]+$)", re.IGNORECASE)


def list_seed_images(path: Path) -> list[tuple[str, Path]]:
    """Return each image's relative name without its extension, and its path.

    Where `NAME_mask` lies beside `NAME`, the files without such an affix are photos, not seeds.
    """
    files = list_files(path, PHOTO_SUFFIXES).items()
    images = [(str(PurePosixPath(name).with_suffix("")), file) for name, file in files]
    affixed = [(stem, file) for stem, file in images if SEED_AFFIX.search(stem)]
    stems = {stem for stem, _ in images}
    is_mixed = any(_remove_affix(stem) in stems for stem, _ in affixed)
    return affixed if is_mixed else images


def match_seed_images(
    sources: SeedImageSources,
    parameter: str,
    get_reader: Callable[[Path | None], ShapeReader],
    index: PhotoIndex,
) -> list[PhotoAnnotation]:
    """`parameter` names `sources` in errors. `get_reader` takes a seed's directory, if any."""
    entries: list[tuple[ImageSource, str, Photo | None, Path | None]] = []
    if isinstance(sources, Mapping):
        for key, image in sources.items():
            source = f"{parameter}[{key!r}]"
            photo = index.get_by_path(Path(), str(key))
            if not (photo := photo or get_single_match(index.find_by_name(str(key)), source)):
                report_unmatched([source], has_matches=False)
            directory = get_directory(Path(image)) if isinstance(image, str | os.PathLike) else None
            entries.append((image, source, photo, directory))
    elif isinstance(sources, str | os.PathLike):
        directory = get_directory(Path(sources))
        for stem, file in list_seed_images(Path(sources)):
            matches = index.find_by_name(stem) or index.find_by_name(_remove_affix(stem))
            photos = [photo for photo in matches if not is_other_photo(photo, "", file)]
            entries.append((file, str(file), get_single_match(photos, str(file)), directory))
        if not entries:
            raise CocutError(f"{sources}: empty, with no seeds in it")
    else:
        raise CocutError(f"{parameter} must be a directory, or a dict by photo name")
    frames: dict[Path | None, Frame | None] = {
        root: read_declared_frame(root) for root in {entry[3] for entry in entries} if root
    }
    annotations = [
        PhotoAnnotation(
            source,
            photo,
            partial(_read_shapes, image, source, photo, frames.get(root), get_reader(root)),
        )
        for image, source, photo, root in entries
        if photo
    ]
    report_unmatched([source for _, source, photo, _ in entries if not photo], bool(annotations))
    return annotations


def _remove_affix(stem: str) -> str:
    return SEED_AFFIX.sub("", stem, count=1)


def _read_shapes(
    image: ImageSource, source: str, photo: Photo, frame: Frame | None, reader: ShapeReader
) -> Iterator[SeedShape]:
    with prefix_errors(source):
        yield from reader(read_seed_image(image, source, photo, frame), photo)

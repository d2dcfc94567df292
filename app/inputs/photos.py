"""Converting the paths, arrays and images that a caller passes to `Photo` objects."""

import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path, PureWindowsPath

import numpy as np
from PIL import Image

from cocut.features.io.discovery import MEDIA_SUFFIXES, list_photos, resolve_photo_path
from cocut.features.io.frame_listing import create_photo, expand_clips, is_frame_path
from cocut.features.io.photo import Photo
from cocut.models.errors import CocutError

AnyPath = str | os.PathLike[str]
ImageSource = AnyPath | np.ndarray | Image.Image
PhotoSources = ImageSource | Photo | Iterable[ImageSource | Photo] | Mapping[str, ImageSource]


def convert_to_photo(source: ImageSource | Photo, name: str) -> Photo:
    """Return one photo, called `name` unless it is a `Photo` already."""
    if isinstance(source, Photo):
        return source
    if isinstance(source, np.ndarray | Image.Image):
        return Photo.from_image(name, source)
    if isinstance(source, str | os.PathLike):
        return create_photo(name, Path(source))
    raise CocutError(f"{name}: expected a path, array or PIL image, not {type(source).__name__}")


def convert_to_photos(
    sources: PhotoSources, prefix: str = "", excluded_paths: Collection[Path] = ()
) -> list[Photo]:
    """Name files as `list_photos` does, and arrays by `prefix` and their index.

    Videos and TIFF stacks are replaced by all of their frames.
    """
    if isinstance(sources, Mapping):
        photos = [
            convert_to_photo(source, _validate_name(str(name))) for name, source in sources.items()
        ]
    else:
        photos = _list_in_order(_convert_to_list(sources), prefix, excluded_paths)
    if not photos:
        raise CocutError("no photos were given")
    return expand_clips(photos)


def get_directory(path: Path) -> Path:
    """Return the absolute `path` if it is a directory, and otherwise its parent."""
    return Path(os.path.abspath(path if path.is_dir() else path.parent))  # noqa: PTH100


def deduplicate_photos(pool: Iterable[Photo], photos: Iterable[Photo]) -> list[Photo]:
    """Return `pool`, with each file that is also in `photos` replaced by that `Photo`."""
    photos_by_path = {path: photo for photo in photos if (path := resolve_photo_path(photo))}
    return [photos_by_path.get(path, p) if (path := resolve_photo_path(p)) else p for p in pool]


def _convert_to_list(sources: PhotoSources) -> list:
    if isinstance(sources, np.ndarray):
        return list(sources) if sources.ndim == 4 else [sources]
    is_iterable = isinstance(sources, Iterable) and not isinstance(sources, str | bytes)
    return list(sources) if is_iterable else [sources]  # type: ignore[arg-type]


def _list_in_order(items: list, prefix: str, excluded_paths: Collection[Path]) -> list[Photo]:
    path_indices: dict[Path, int] = {}
    indexed_photos = []
    for index, item in enumerate(items):
        if not isinstance(item, str | os.PathLike):
            indexed_photos.append((index, convert_to_photo(item, f"{prefix}{index}")))
        elif is_frame_path(path := Path(item)):
            indexed_photos.append((index, create_photo(path.name, path)))
        else:
            path_indices.setdefault(path, index)
    for photo in list_photos(path_indices, excluded_paths, MEDIA_SUFFIXES):
        file = Path(photo.path)
        indexed_photos.append(
            (min(path_indices[p] for p in (file, *file.parents) if p in path_indices), photo)
        )
    if path_indices and not indexed_photos:
        raise CocutError(f"{', '.join(map(str, path_indices))}: no photos here")
    return [photo for _, photo in sorted(indexed_photos, key=lambda pair: pair[0])]


def _validate_name(name: str) -> str:
    path = PureWindowsPath(name)
    if path.anchor or ".." in path.parts or not path.name:
        raise CocutError(f"{name!r}: a photo's name must be a relative path, as it names its mask")
    return path.as_posix()

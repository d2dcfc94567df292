"""Listing the photos in files and directories."""

import json
import logging
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePath

from cocut.features.io.clips import VIDEO_SUFFIXES
from cocut.features.io.photo import Photo
from cocut.models.errors import CocutError, format_os_error

PHOTO_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".jif", ".mpo", ".png", ".apng", ".webp", ".gif"),
    *(".avif", ".avifs", ".heic", ".heics", ".heif", ".heifs", ".hif", ".tif", ".tiff"),
    *(".bmp", ".dib", ".pnm", ".pbm", ".pgm", ".ppm"),
)
MEDIA_SUFFIXES = frozenset((*PHOTO_SUFFIXES, *VIDEO_SUFFIXES))
# A phone saves a Live Photo as a still and a short video with the same stem.
LIVE_PHOTO_SUFFIXES = {".mov": (".heic", ".jpg", ".jpeg"), ".mp4": (".heic",)}
# Trash, thumbnails and snapshots that operating systems, NAS devices and archivers create.
SYSTEM_DIRECTORY_PATTERN = re.compile(
    r"(?i:\$RECYCLE\.BIN)|RECYCLER|System Volume Information|FOUND\.\d{3}|lost\+found"
    r"|__MACOSX|Network Trash Folder|Temporary Items|.*\.lrdata"
    r"|@(eaDir|Recycle|Recently-Snapshot|__thumb|SynoResource|sharebin|tmp)|#recycle|[#~]snapshot"
)
OBJECTS_DIRECTORY = "objects"  # holds a numbered directory of seeds for each discovered object
OBJECTS_SHEET_FILENAME = "objects.png"  # the only image among the results beside a manifest
MANIFEST_FILENAME = ".cocut-output.json"  # its "folders" are the subdirectories that hold results

logger = logging.getLogger("cocut")


def list_photos(
    paths: Iterable[Path],
    excluded_paths: Collection[Path] = (),
    suffixes: Collection[str] = PHOTO_SUFFIXES,
) -> list[Photo]:
    """Return each photo in or under `paths` once, unless `resolve_parent_path` of it is excluded.

    If two would have the same name, all are named relative to their common ancestor.
    """
    photos: dict[Path, Photo] = {}
    for path in paths:
        for name, file in list_files(path, suffixes).items():
            if (resolved_path := resolve_parent_path(file)) not in excluded_paths:
                photos.setdefault(resolved_path, Photo(name, file))
    if len({photo.name for photo in photos.values()}) == len(photos):
        return list(photos.values())
    files = [Path(os.path.abspath(photo.path)) for photo in photos.values()]  # noqa: PTH100
    names = compute_relative_names(files)
    return [Photo(name, photo.source) for name, photo in zip(names, photos.values(), strict=True)]


def compute_relative_names(files: Sequence[PurePath]) -> list[str]:
    """Name absolute `files` from their common ancestor or, across drives, as `C/path`."""
    if len({file.drive.casefold() for file in files}) > 1:
        drives = (re.sub(r"[\\:?]+", "/", file.drive).strip("/") for file in files)
        return [
            "/".join([drive, *file.parts[1:]]) for drive, file in zip(drives, files, strict=True)
        ]
    ancestor = files[0].parent
    for file in files:
        while not file.is_relative_to(ancestor):
            ancestor = ancestor.parent
    return [file.relative_to(ancestor).as_posix() for file in files]


def resolve_parent_path(file: Path) -> Path:
    """Return a canonical path for `file`. A link to a file counts as a separate file."""
    return Path(os.path.realpath(file.parent), file.name)


def resolve_photo_path(photo: Photo) -> Path | None:
    """Return the canonical `photo.path`, or None if the photo has no file."""
    return resolve_parent_path(Path(photo.path)) if isinstance(photo.source, Path) else None


def list_files(path: Path, suffixes: Collection[str]) -> dict[str, Path]:
    """Return the file `path`, or the files under it with one of `suffixes`, by sorted name."""
    with _translate_os_errors():
        if path.is_file():
            return {path.name: path}
    return dict(sorted((name, path / name) for name, _ in scan_directory(path, suffixes)))


def scan_directory(
    directory: Path, suffixes: Collection[str]
) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Yield the files of `list_files`, unsorted, without the cost of a `Path` for each."""
    videos, names = {}, []
    with _translate_os_errors():
        for name, entry in _walk_directory(directory, "", {Path(os.path.realpath(directory))}):
            if (suffix := name[name.rfind(".") :].lower()) not in suffixes:
                continue
            if suffix in LIVE_PHOTO_SUFFIXES:
                videos[name] = entry
            else:
                names.append(name)
                yield name, entry
    if live_names := _find_live_videos(videos, names):
        message = "Left out the videos of Live Photos: %s (%d in all)."
        logger.info(message, directory / min(live_names), len(live_names))
    yield from (item for item in videos.items() if item[0] not in live_names)


def _find_live_videos(video_names: Collection[str], photo_names: Iterable[str]) -> set[str]:
    stills = set(map(str.lower, photo_names)) if video_names else set()
    return {
        name
        for name in video_names
        for stem, suffix in [os.path.splitext(name.lower())]  # noqa: PTH122
        if any(stem + still_suffix in stills for still_suffix in LIVE_PHOTO_SUFFIXES[suffix])
    }


@contextmanager
def _translate_os_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CocutError(format_os_error(error)) from error


def _walk_directory(
    directory: Path, prefix: str, visited_roots: set[Path]
) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Yield (name, entry) recursively, following no link into or above `visited_roots`."""
    result_names, subdirectories = _read_result_names(directory), []
    with os.scandir(directory) as entries:
        for entry in entries:
            if entry.name.startswith(".") or entry.name in result_names:
                continue
            node = Path(entry) if entry.is_symlink() else entry  # Path tolerates link loops
            if node.is_dir():
                if not SYSTEM_DIRECTORY_PATTERN.fullmatch(entry.name):
                    subdirectories.append(Path(entry))
            elif node.is_file() or not Path(entry).exists():  # a broken link is reported when read
                yield prefix + entry.name, entry
    for path in sorted(subdirectories):
        if path.is_symlink():
            target = path.resolve()
            if any(
                target.is_relative_to(root) or root.is_relative_to(target) for root in visited_roots
            ):
                continue
            visited_roots.add(target)
        try:
            yield from _walk_directory(path, f"{prefix}{path.name}/", visited_roots)
        except OSError as error:
            logger.warning("Skipped %s", format_os_error(error))


def _read_result_names(directory: Path) -> set[str]:
    """Return the entries of `directory` that hold cocut's results, and so no photos."""
    if not (path := directory / MANIFEST_FILENAME).is_file():
        return set()
    try:
        manifest = json.loads(path.read_bytes())
        return {*manifest["folders"], *({OBJECTS_SHEET_FILENAME} & {*manifest.get("files", ())})}
    except (ValueError, TypeError, KeyError) as error:
        raise CocutError(f"{path}: damaged; delete it, and the results beside it") from error

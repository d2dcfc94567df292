"""Replacing the videos and TIFF stacks among photos by their frames."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import starmap
from pathlib import Path, PurePosixPath

from cocut.features.io.clips import STACK_SUFFIXES, VIDEO_SUFFIXES, scan_clip
from cocut.features.io.frame import Frame
from cocut.features.io.photo import Photo
from cocut.models.errors import PhotoReadError

LONG_CLIP_FRAME_COUNT = 300

logger = logging.getLogger("cocut")


def expand_clips(photos: Sequence[Photo]) -> list[Photo]:
    """Replace each clip by its frames. A clip keeps its extension if another has its stem."""
    stems = {p: str(PurePosixPath(p.name).with_suffix("")) for p in photos if _may_be_clip(p)}
    counts = Counter(stem.casefold() for stem in stems.values())
    names = {photo: stem for photo, stem in stems.items() if counts[stem.casefold()] == 1}
    return [frame for photo in photos for frame in list_frames(photo, names.get(photo, photo.name))]


def list_frames(photo: Photo, clip_name: str) -> list[Photo]:
    """Return the frames of a clip, or else `photo`. A damaged clip raises when it is read."""
    try:
        clip = scan_clip(photo.clip_file) if _may_be_clip(photo) else None
    except PhotoReadError as error:
        return [replace(photo, read_error=error.reason)]
    frames = starmap(Frame, enumerate(clip.timestamps)) if clip else ()
    return [Photo(f"{clip_name}/{frame.name}", photo.source, frame) for frame in frames] or [photo]


def select_frames(photos: Iterable[Photo], frame_step: int) -> list[Photo]:
    """Return `photos` without the frames whose index is not a multiple of `frame_step`."""
    selected = [photo for photo in photos if not photo.frame or photo.frame.index % frame_step == 0]
    for clip, count in Counter(photo.clip for photo in selected if photo.frame).items():
        if count >= LONG_CLIP_FRAME_COUNT:
            logger.info("Reading %d frames of %s; --frame-step takes fewer.", count, clip)
    return selected


def is_frame_path(path: Path) -> bool:
    """Return whether `path` has the form of a frame's `Photo.path`, as `clip.mp4/000012` does."""
    is_number = path.name.isascii() and path.name.isdigit()
    return is_number and _has_clip_suffix(path.parent) and not path.parent.is_dir()


def get_file_path(path: Path) -> Path:
    """Return the file that holds the photo whose `Photo.path` is `path`."""
    return path.parent if is_frame_path(path) else path


def get_clip_alias(photo: Photo) -> str | None:
    """Return the name of the clip's file if `photo` is its first frame, to which it refers."""
    if photo.frame and photo.frame.index == 0 and isinstance(photo.source, Path):
        return str(PurePosixPath(photo.name).parent.with_name(photo.source.name))
    return None


def create_photo(name: str, path: Path) -> Photo:
    """Return the photo whose `Photo.path` is `path`. A frame takes its directory from `name`."""
    if not is_frame_path(path):
        return Photo(name, path)
    photo = Photo(name, path.parent, Frame(int(path.name)))
    with suppress(PhotoReadError, IndexError):  # reading the photo reports it
        if clip := scan_clip(photo.clip_file):
            photo = replace(photo, frame=Frame(int(path.name), clip.timestamps[int(path.name)]))
    clip_name = PurePosixPath(name).parent
    if clip_name.name in ("", path.parent.name):
        clip_name = clip_name.parent / path.parent.stem
    return replace(photo, name=f"{clip_name}/{int(path.name):06}")


def _may_be_clip(photo: Photo) -> bool:
    return isinstance(photo.source, Path) and not photo.frame and _has_clip_suffix(photo.source)


def _has_clip_suffix(path: Path) -> bool:
    return path.suffix.lower() in (*VIDEO_SUFFIXES, *STACK_SUFFIXES)

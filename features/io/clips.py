"""Clips, which are videos and TIFF stacks. Each process keeps their tables and a few readers."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

from cocut.features.io.decode import DecodedImage
from cocut.features.io.formats import translate_read_errors
from cocut.models.errors import PhotoReadError

if TYPE_CHECKING:
    from cocut.features.io.stack import Stack, StackReader
    from cocut.features.io.video import Video, VideoReader

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi"),
    *(".mts", ".m2ts", ".mpg", ".mpeg", ".wmv", ".flv"),
)
STACK_SUFFIXES = (".tif", ".tiff")
MAX_CACHED_CLIPS = 256
MAX_IDLE_READERS = 4  # threads request frames slightly out of order


@dataclass(frozen=True)
class ClipFile:
    """One version of a file."""

    path: Path
    signature: tuple[int, int] | None


@dataclass(frozen=True)
class _IdleReader:
    file: ClipFile
    index: int  # of the frame that it last read
    reader: VideoReader | StackReader


_idle_readers: list[_IdleReader] = []  # least recently used first
_reader_lock = Lock()


@lru_cache(MAX_CACHED_CLIPS)
def scan_clip(file: ClipFile) -> Video | Stack | None:
    """Return the frame table of `file`, or None if it is a single image."""
    with translate_read_errors(str(file.path)):
        if file.path.suffix.lower() in VIDEO_SUFFIXES:
            from cocut.features.io.video import Video

            return Video.scan(file.path)
        if file.path.suffix.lower() in STACK_SUFFIXES:
            from cocut.features.io.stack import Stack

            return Stack.scan(file.path)
    return None


@lru_cache(MAX_CACHED_CLIPS)
def compute_clip_digest(file: ClipFile) -> str:
    with file.path.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def get_clip(file: ClipFile) -> Video | Stack:
    if clip := scan_clip(file):
        return clip
    raise ValueError("it has a single frame")


def read_frame(file: ClipFile, index: int) -> DecodedImage:
    """Return the upright pixels and the alpha of frame `index`."""
    if index >= (frame_count := len(get_clip(file).timestamps)):
        raise PhotoReadError(str(file.path), f"the clip has only {frame_count} frames")
    with _acquire_reader(file, index) as reader:
        return reader.read_frame(index)


@contextmanager
def _acquire_reader(file: ClipFile, index: int) -> Iterator[VideoReader | StackReader]:
    """Yield the idle reader that is closest before frame `index`, or else a new one."""
    with _reader_lock:
        usable = (idle for idle in _idle_readers if idle.file == file and idle.index <= index)
        if closest := max(usable, key=lambda idle: idle.index, default=None):
            _idle_readers.remove(closest)
    reader = closest.reader if closest else get_clip(file).open_reader()
    try:
        yield reader
    except BaseException:
        reader.close()
        raise
    with _reader_lock:
        _idle_readers.append(_IdleReader(file, index, reader))
        if len(_idle_readers) > MAX_IDLE_READERS:
            _idle_readers.pop(0).reader.close()

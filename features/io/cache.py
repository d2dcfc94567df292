"""A disk cache of arrays, keyed by what they were computed from."""

import errno
import hashlib
import logging
import math
import os
import re
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from cocut.models.atomic_write import write_atomically
from cocut.models.errors import CocutError

Arrays = Mapping[str, np.ndarray]

FEATURE_NAMESPACES = ("deep", "classic")
SHARD_PATTERN = re.compile(r"[0-9a-f]{2}")
# An entry, a JSON file named by a hash, or the temporary file of either.
FILENAME_PATTERN = re.compile(
    r"[0-9a-f]{40}\.npz|[a-z]+-[0-9a-f]{16}\.json|\.[0-9a-f]{16}\.(npz|json)"
)
GIGABYTE = 10**9
DEFAULT_MAX_GIGABYTES = 20
EVICTION_INTERVAL_FRACTION, EVICTION_TARGET_FRACTION = 0.01, 0.9  # of `max_bytes`
MIN_FREE_DISK_BYTES = 200_000_000  # left for the results
STALE_TEMP_FILE_SECONDS = 3600  # an older temporary file belongs to a killed process

logger = logging.getLogger("cocut")


def get_cache_directory() -> Path:
    directory = os.environ.get("COCUT_CACHE")
    return Path(directory).absolute() if directory else user_cache_path("cocut", appauthor=False)


def _get_max_bytes() -> int:
    gigabytes = os.environ.get("COCUT_CACHE_GB") or DEFAULT_MAX_GIGABYTES
    with suppress(ValueError):
        if 0 < float(gigabytes) < math.inf:
            return math.ceil(float(gigabytes) * GIGABYTE)
    raise CocutError(f"COCUT_CACHE_GB must be a positive number, not {gigabytes!r}")


@dataclass(frozen=True)
class CacheFile:
    path: Path
    size: int
    access_time: float

    @property
    def is_being_written(self) -> bool:
        is_recent = self.access_time > time.time() - STALE_TEMP_FILE_SECONDS
        return self.path.name.startswith(".") and is_recent


@dataclass(frozen=True)
class ArrayCache:
    """One checksummed file per entry, in a directory per namespace.

    Writes are atomic and any entry can be recomputed, so processes share a cache without locks.
    Only `evictable_namespaces` count towards `max_bytes`.
    """

    root: Path = field(default_factory=get_cache_directory)
    max_bytes: int = field(default_factory=_get_max_bytes)
    evictable_namespaces: tuple[str, ...] = FEATURE_NAMESPACES
    open_time: float = field(default_factory=time.time, compare=False)

    def get_entry_path(self, namespace: str, *key: object) -> Path:
        digest = hashlib.sha256(repr(key).encode()).hexdigest()[:40]
        return self.root / namespace / digest[:2] / f"{digest}.npz"

    def get_or_compute(
        self, path: Path, compute: Callable[[], Arrays], names: Sequence[str] = ()
    ) -> Arrays:
        """Return the entry at `path`, or only its `names`, computing it if missing or corrupt."""
        arrays = self.read(path, names)
        if arrays is None:
            arrays = compute()
            self.try_write(path, arrays)
        return {name: arrays[name] for name in names or arrays}

    def read(self, path: Path, names: Sequence[str] = ()) -> Arrays | None:
        """Return the entry at `path`, or only its `names`; None if it is missing or corrupt."""
        try:
            with path.open("rb") as file, np.load(file) as entry:
                arrays = {name: entry[name] for name in names or entry}
        except Exception:  # zipfile and NumPy report corruption through many exception types
            return None
        with suppress(OSError):
            os.utime(path)
        return arrays

    def try_write(self, path: Path, arrays: Arrays) -> None:
        """Write the entry, or log one warning if the disk does not allow it."""
        try:
            self.write(path, arrays)
        except OSError as error:
            _warn_once(self.root, error.strerror)

    def write(self, path: Path, arrays: Arrays) -> None:
        is_evictable = path.parent.parent.name in self.evictable_namespaces
        with write_atomically(path) as temporary_path:
            if is_evictable and shutil.disk_usage(path.parent).free < MIN_FREE_DISK_BYTES:
                raise OSError(errno.ENOSPC, "the disk is nearly full")
            np.savez(temporary_path, allow_pickle=False, **arrays)
            size = temporary_path.stat().st_size
        # The hash serves as a uniform random number, so eviction runs about once per interval
        # of written bytes, however many processes write, without a shared counter.
        uniform = int(path.stem, 16) / 16 ** len(path.stem)
        if is_evictable and uniform * EVICTION_INTERVAL_FRACTION * self.max_bytes < size:
            self.evict_entries(keep=path)

    def evict_entries(self, keep: Path | None = None) -> None:
        """Delete entries other than `keep` until the rest fit, least recently used first.

        Entries used since `open_time` go last, and newest first: a run makes several passes over
        its photos in one order, so it needs the oldest next.
        """

        def get_priority(file: CacheFile) -> tuple[bool, float]:
            is_in_use = file.access_time >= self.open_time
            return is_in_use, -file.access_time if is_in_use else file.access_time

        files = sorted(self.list_files(self.evictable_namespaces), key=get_priority)
        excess_bytes = sum(file.size for file in files) - EVICTION_TARGET_FRACTION * self.max_bytes
        for file in files:
            if excess_bytes > 0 and file.path != keep and not file.is_being_written:
                with suppress(OSError):  # another process deleted it or, on Windows, has it open
                    file.path.unlink()
                excess_bytes -= file.size

    def list_files(self, namespaces: Iterable[str]) -> Iterator[CacheFile]:
        """Yield the files that cocut wrote in `namespaces`, ignoring any others."""
        for namespace in namespaces:
            yield from _scan_cache_files(self.root / namespace)

    def clear(self, namespaces: Iterable[str]) -> None:
        """Delete the entries. Directories stay, since another process may be about to write."""
        for file in list(self.list_files(namespaces)):
            if not file.is_being_written:
                file.path.unlink(missing_ok=True)


def _scan_cache_files(directory: Path) -> Iterator[CacheFile]:
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(directory) as entries:
        for entry in entries:
            if SHARD_PATTERN.fullmatch(entry.name) and entry.is_dir(follow_symlinks=False):
                yield from _scan_cache_files(Path(entry))
            elif FILENAME_PATTERN.fullmatch(entry.name):
                with suppress(FileNotFoundError):
                    status = entry.stat()
                    yield CacheFile(Path(entry), status.st_size, status.st_mtime)


@cache
def _warn_once(root: Path, reason: str) -> None:
    logger.warning("%s: cannot store features (%s), so later runs repeat work.", root, reason)

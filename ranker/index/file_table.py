"""The photos of a pool's directory, stored in columns so that a large table loads quickly."""

import os
import time
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from cocut.features.io.cache import Arrays
from cocut.features.io.discovery import MEDIA_SUFFIXES, scan_directory

FileSignature = tuple[int, int, int]  # size, mtime and ctime

UNKNOWN_SIGNATURE: FileSignature = (-1, 0, 0)  # matches no signature, not even itself
MTIME_RESOLUTION_NS = 2 * 10**9  # of the coarsest file systems
COLUMN_NAMES = ("signatures", "digests", "fingerprints", "embeddings")  # as in `FileRow`


class FileRow(NamedTuple):
    signature: FileSignature
    digest: str
    fingerprint: str
    embedding: np.ndarray


@dataclass(frozen=True)
class FileTable:
    """One row per photo, sorted by name. A frame has the name `clip.mp4/000012`."""

    names: Sequence[str]
    signatures: np.ndarray  # (N, 3)
    digests: np.ndarray  # (N,) hashes of the files
    fingerprints: np.ndarray  # (N,) hashes of their pixels
    embeddings: np.ndarray  # (N, D)

    @classmethod
    def allocate(cls, names: Sequence[str] = (), embedding_size: int = 0) -> Self:
        digests, fingerprints = np.zeros((2, len(names)), "S64")
        embeddings = np.zeros((len(names), embedding_size), np.float32)
        return cls(names, np.zeros((len(names), 3), np.int64), digests, fingerprints, embeddings)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        names = os.fsdecode(arrays["names"].tobytes()).split("\0")
        return cls(names, *(arrays[column] for column in COLUMN_NAMES))

    def to_arrays(self) -> Arrays:
        names = np.frombuffer(os.fsencode("\0".join(self.names)), np.uint8)
        return {"names": names, **{column: getattr(self, column) for column in COLUMN_NAMES}}

    def get_file_names(self, known_names: Container[str]) -> list[str]:
        """Return the name of each row's file, which for a frame is one of `known_names`."""
        return [name if name in known_names else name.rpartition("/")[0] for name in self.names]

    def find_unchanged_rows(self, signatures: Mapping[str, FileSignature]) -> np.ndarray:
        """Return the rows whose files still have the signature that they were hashed with."""
        rows = [signatures.get(name, UNKNOWN_SIGNATURE) for name in self.get_file_names(signatures)]
        current = np.array(rows, np.int64).reshape(-1, 3)
        return np.flatnonzero((current == self.signatures).all(axis=1) & (current[:, 0] >= 0))

    def merge_rows(self, kept_rows: np.ndarray, added: Mapping[str, FileRow]) -> Self:
        """Return a table of the rows at the indices `kept_rows`, and of the `added` rows."""
        kept_names = [self.names[row] for row in kept_rows]
        size = next((len(row.embedding) for row in added.values()), self.embeddings.shape[1])
        merged = self.allocate(sorted([*kept_names, *added]), size)
        indices = {name: index for index, name in enumerate(merged.names)}
        kept_indices = [indices[name] for name in kept_names]
        for field_index, column in enumerate(COLUMN_NAMES):
            values = getattr(merged, column)
            if kept_names:
                values[kept_indices] = getattr(self, column)[kept_rows]
            for name, row in added.items():
                values[indices[name]] = row[field_index]
        return merged


def read_signatures(directory: Path) -> dict[str, FileSignature]:
    """Return each photo's signature. A just-written file may change again without a new mtime."""
    now, signatures = time.time_ns(), {}
    for name, entry in scan_directory(directory, MEDIA_SUFFIXES):
        signatures[name] = UNKNOWN_SIGNATURE
        try:
            status = entry.stat()
        except OSError:  # reading the photo reports the cause
            continue
        if abs(now - status.st_mtime_ns) > MTIME_RESOLUTION_NS:
            signatures[name] = status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return signatures

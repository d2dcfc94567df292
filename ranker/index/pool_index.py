"""A pool's index in the cache: each photo's unseeded initial estimate, and a table of the files."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from cocut.coseg.method import Method
from cocut.features.global_descriptor import GlobalDescriptor
from cocut.features.io.frame_listing import list_frames, select_frames
from cocut.features.io.photo import Photo
from cocut.models.errors import CocutError
from cocut.ranker.estimate import ObjectEstimate
from cocut.ranker.estimator import ObjectEstimator
from cocut.ranker.index.file_table import UNKNOWN_SIGNATURE, FileRow, FileTable, read_signatures
from cocut.ranker.index.serialization import deserialize_estimate, serialize_estimate
from cocut.ranker.parallel.executor import Executor
from cocut.ranker.pool import PhotoRecord
from cocut.ranker.results import Skipped
from cocut.ranker.skipping import map_readable_photos

# Increment when the fields or values of an estimate, an appearance or the file table change.
SCHEMA_VERSION = 3


@dataclass(frozen=True)
class PoolIndex:
    """The index entries of one method and model."""

    method: Method
    frame_step: int = 1

    def _get_path(self, namespace: str, subject: str) -> Path:
        key = subject, self.method.cache_key, self.method.model.digest, SCHEMA_VERSION
        return self.method.cache.get_entry_path(namespace, *key)

    def get_table_path(self, directory: Path) -> Path:
        return self._get_path("pools", f"{os.path.realpath(directory)}\0{self.frame_step}")

    def get_estimate_path(self, digest: str) -> Path:
        return self._get_path("summaries", digest)

    def has_table(self, directory: Path) -> bool:
        return os.path.isfile(self.get_table_path(directory))  # noqa: PTH113, as it never raises

    def read_estimate(self, digest: str) -> ObjectEstimate | None:
        arrays = self.method.cache.read(self.get_estimate_path(digest))
        return deserialize_estimate(arrays, self.method.appearance_type) if arrays else None

    def load_descriptor(self, photo: Photo) -> GlobalDescriptor:
        """For an indexed photo this needs no features, which the cache may have evicted."""
        estimate = self.read_estimate(photo.digest)
        return estimate.descriptor if estimate else self.method.load_descriptor(photo)

    def load_estimate(self, photo: Photo, save: bool = False) -> ObjectEstimate:
        """Read the photo's estimate, or else compute it and, with `save`, add it to the index."""
        if estimate := self.read_estimate(photo.digest):
            return estimate
        record = PhotoRecord(photo, self.method.load_descriptor(photo))
        features = self.method.load_features(photo)
        estimate = ObjectEstimator(self.method).estimate_object(record, features)
        if save:
            path = self.get_estimate_path(photo.digest)
            self.method.cache.try_write(path, serialize_estimate(estimate))
        return estimate

    def load_estimates(
        self, photos: Sequence[Photo], digests: Sequence[str], executor: Executor
    ) -> list[ObjectEstimate]:
        """Read indexed estimates. A photo's file is read only to replace a missing or bad entry."""
        stored = [self.read_estimate(digest) for digest in digests]
        missing = [photo for photo, estimate in zip(photos, stored, strict=True) if not estimate]
        computed = [*executor.imap(partial(self.load_estimate, save=True), missing, "Estimating")]
        return [estimate or computed.pop(0) for estimate in stored]

    def update_table(
        self, directory: Path, executor: Executor, repair: bool = False
    ) -> tuple[FileTable, tuple[Skipped, ...]]:
        """Index new and changed files. `repair` also replaces missing estimates, and must save."""
        cache, path = self.method.cache, self.get_table_path(directory)
        if not (signatures := read_signatures(directory)):
            raise CocutError(f"{directory}: no photos here")
        arrays = cache.read(path)
        table = FileTable.from_arrays(arrays) if arrays else FileTable.allocate()
        kept_rows = table.find_unchanged_rows(signatures)
        file_names = table.get_file_names(signatures)
        kept_names = {file_names[row] for row in kept_rows.tolist()}
        if repair:
            for row in kept_rows:
                if not self.get_estimate_path(table.digests[row].decode()).exists():
                    kept_names.discard(file_names[row])
            kept_rows = kept_rows[[file_names[row] in kept_names for row in kept_rows]]
        new_names = {
            photo: name
            for name in sorted(signatures.keys() - kept_names)
            for photo in list_frames(Photo(name, directory / name), name)
        }
        photos = select_frames(new_names, self.frame_step)
        rows, skipped = map_readable_photos(self._index_photo, photos, executor, "Indexing")
        # A clip with an unreadable frame is listed again, so that each run reports it.
        signatures |= {new_names[photo]: UNKNOWN_SIGNATURE for photo in photos if photo not in rows}
        if rows or len(kept_rows) < len(table.names):
            added = {p.name: FileRow(signatures[new_names[p]], *rows[p]) for p in rows}
            table = table.merge_rows(kept_rows, added)
            if table.names:
                (cache.write if repair else cache.try_write)(path, table.to_arrays())
        if not table.names:
            raise CocutError(f"{directory}: none of the photos is readable")
        return table, skipped

    def _index_photo(self, photo: Photo) -> tuple[str, str, np.ndarray]:
        descriptor = self.load_estimate(photo, save=True).descriptor
        return photo.digest, descriptor.fingerprint, descriptor.embedding

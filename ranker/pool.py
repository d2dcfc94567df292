"""The photos of a run, and candidate retrieval by their global descriptors."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NewType

import numpy as np

from cocut.coseg.seeds import Seed
from cocut.features.global_descriptor import GlobalDescriptor
from cocut.features.io.photo import Photo
from cocut.ranker.cues.common import compute_gist_distance
from cocut.ranker.shortlist import find_nearest, find_shortlists

# Refers to a `Photo` of the main process. Unlike the photo, it is still equal after pickling.
PhotoId = NewType("PhotoId", int)


def get_photo_id(photo: Photo) -> PhotoId:
    return PhotoId(id(photo))


@dataclass(frozen=True, eq=False)
class PhotoRecord:
    photo: Photo
    descriptor: GlobalDescriptor
    seed: Seed | None = None
    id: PhotoId = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "id", get_photo_id(self.photo))


CandidateLists = Mapping[PhotoRecord, Sequence[PhotoRecord]]  # query -> candidates


def merge_records(*groups: Iterable[PhotoRecord]) -> list[PhotoRecord]:
    """Concatenate `groups` without duplicates."""
    return list(dict.fromkeys(record for group in groups for record in group))


class Pool:
    """Records sorted by content hash, so that no result depends on file names or file order."""

    def __init__(self, records: Iterable[PhotoRecord]) -> None:
        self.records = sorted(records, key=lambda record: record.descriptor.fingerprint)

    @cached_property
    def _fingerprints(self) -> np.ndarray:
        return np.array([record.descriptor.fingerprint for record in self.records], "S64")

    @cached_property
    def _embeddings(self) -> np.ndarray:
        return np.stack([record.descriptor.embedding for record in self.records])

    @cached_property
    def _gists(self) -> np.ndarray:
        return np.stack([record.descriptor.gist for record in self.records])

    def find_best(
        self, query: PhotoRecord, count: int | None, strategy: str, random_state: int
    ) -> list[PhotoRecord]:
        """Return the best `count` records (None: all) by `strategy`, without copies of `query`."""
        if not self.records or count == 0:
            return []
        descriptor, count = query.descriptor, count or len(self.records)
        if strategy == "gist":
            distances = compute_gist_distance(descriptor.gist, self._gists)
        elif strategy == "random":
            rng = np.random.default_rng([random_state, int(descriptor.fingerprint, 16)])
            distances = rng.random(len(self.records))
        else:
            (rows,) = find_nearest([descriptor], self._embeddings, self._fingerprints, count)
            return self._get_records(rows)
        rows = np.argsort(distances, kind="stable")
        is_other = self._fingerprints[rows] != descriptor.fingerprint.encode()
        return self._get_records(rows[is_other][:count])

    def find_shortlists(
        self, queries: Sequence[PhotoRecord], partner_count: int | None = None
    ) -> CandidateLists:
        if not self.records:
            return {query: [] for query in queries}
        descriptors = [query.descriptor for query in queries]
        rows = find_shortlists(descriptors, self._embeddings, self._fingerprints, partner_count)
        return dict(zip(queries, map(self._get_records, rows), strict=True))

    def _get_records(self, rows: np.ndarray) -> list[PhotoRecord]:
        return [self.records[row] for row in rows.tolist()]

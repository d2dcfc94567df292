"""A mapping that keeps its values on disk, so that memory does not grow with the photo count."""

import os
import pickle
from collections.abc import Hashable, Iterator, MutableMapping
from functools import lru_cache, partial
from typing import IO, cast

LRU_CACHE_SIZE = 256  # values; the photos of a batch share most of their candidates


class DiskDict[Key: Hashable, Value](MutableMapping[Key, Value]):
    """Appends pickles to `file`, a private temporary file that one thread's instances may share.

    Unlike `shelve`, it takes any hashable key, and a recently read value is the same object,
    which a batch then serializes once.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._offsets: dict[Key, int] = {}
        self._load_value = lru_cache(LRU_CACHE_SIZE)(partial(_load_pickle, file))

    def __setitem__(self, key: Key, value: Value) -> None:
        self._offsets[key] = self._file.seek(0, os.SEEK_END)
        pickle.dump(value, self._file)

    def __getitem__(self, key: Key) -> Value:
        return cast(Value, self._load_value(self._offsets[key]))

    def __delitem__(self, key: Key) -> None:
        del self._offsets[key]

    def __contains__(self, key: object) -> bool:
        return key in self._offsets

    def __iter__(self) -> Iterator[Key]:
        return iter(self._offsets)

    def __len__(self) -> int:
        return len(self._offsets)


def _load_pickle(file: IO[bytes], offset: int) -> object:
    file.seek(offset)
    return pickle.load(file)

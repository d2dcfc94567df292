"""Serializing calls in batches, for another process or machine."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from io import BytesIO
from pathlib import Path

from cloudpickle import Pickler

from cocut.ranker.parallel.threads import limit_threads

MAX_BATCH_SIZE = 8
MIN_BATCHES_PER_WORKER = 4  # batches shrink towards the end, so that all workers finish together


class _AbsolutePathPickler(Pickler):
    """Makes paths absolute, since a worker's working directory may differ from the caller's."""

    def reducer_override(self, value: object) -> object:
        if isinstance(value, Path):
            return Path, (str(value.absolute()),)
        return super().reducer_override(value)


def serialize_batches[Item](
    function: Callable[[Item], object], items: Sequence[Item], get_worker_count: Callable[[], int]
) -> Iterator[bytes]:
    """Yield inputs for `run_batch`. An object that a batch's items share is serialized once."""
    start = 0
    while start < len(items):
        size = (len(items) - start) // (MIN_BATCHES_PER_WORKER * get_worker_count())
        stop = start + (min(size, MAX_BATCH_SIZE) or 1)
        buffer = BytesIO()
        _AbsolutePathPickler(buffer).dump((function, list(items[start:stop])))
        yield buffer.getvalue()
        start = stop


def run_batch(batch: bytes) -> list:
    """Return the results of one batch. Runs in a worker."""
    function, items = pickle.loads(batch)
    with limit_threads():  # after loading, which may have imported another BLAS
        return [function(item) for item in items]

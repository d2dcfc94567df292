"""Executors on the threads or the processes of this machine."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain

from cocut.models.errors import WORKER_KILLED_MESSAGE, CocutError
from cocut.ranker.parallel.executor import PENDING_PER_WORKER, iterate_results, track_progress
from cocut.ranker.parallel.threads import limit_threads

MIN_ITEMS_FOR_PROCESSES = 24  # with fewer, starting processes costs more than sharing the GIL
MAX_NETWORK_THREADS = 2  # networks release the GIL, so this many threads beat as many processes


def count_cores() -> int:
    """Return the number of usable cores, allowing for CPU affinity and container quotas."""
    from joblib import cpu_count  # a slow import, which a query of an index does not need

    return cpu_count()


@dataclass(frozen=True)
class ThreadExecutor:
    """Runs calls on `jobs` threads (default: one per core), so that no data is copied."""

    jobs: int | None = None
    progress: bool = False

    def imap[Item, Result](
        self, function: Callable[[Item], Result], items: Sequence[Item], label: str
    ) -> Iterator[Result]:
        if items:
            with limit_threads():
                results = _map_on_threads(function, items, self.jobs or count_cores())
                yield from track_progress(results, label, self.progress, len(items))


@dataclass(frozen=True)
class ProcessExecutor:
    """Runs calls on `jobs` processes, or on threads if the items or the jobs are few."""

    jobs: int | None = None
    progress: bool = False
    min_item_count: int = MIN_ITEMS_FOR_PROCESSES
    max_thread_count: int = 1

    def imap[Item, Result](
        self, function: Callable[[Item], Result], items: Sequence[Item], label: str
    ) -> Iterator[Result]:
        if (
            len(items) < self.min_item_count
            or (jobs := self.jobs or count_cores()) <= self.max_thread_count
        ):
            return ThreadExecutor(self.jobs, self.progress).imap(function, items, label)
        results = _map_on_processes(function, items, jobs)
        return iter(track_progress(results, label, self.progress, len(items)))


def _map_on_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], jobs: int
) -> Iterator[Result]:
    if jobs == 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(jobs)
    try:
        yield from pool.map(function, items, buffersize=PENDING_PER_WORKER * jobs)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _map_on_processes[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], jobs: int
) -> Iterator[Result]:
    from cocut.ranker.parallel.batching import run_batch, serialize_batches
    from cocut.ranker.parallel.process_pool import acquire_process_pool

    try:
        with acquire_process_pool(jobs) as pool:
            batches = serialize_batches(function, items, lambda: jobs)
            futures = (pool.submit(run_batch, batch) for batch in batches)
            results = iterate_results(futures, lambda: PENDING_PER_WORKER * jobs)
            yield from chain.from_iterable(results)
    except BrokenExecutor as error:
        raise CocutError(WORKER_KILLED_MESSAGE) from error

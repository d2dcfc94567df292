"""A cancellable executor on low-priority processes.

Threads would not serve: the graph cut holds the GIL, and a stroke's preview would wait for it.
"""

import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from dataclasses import dataclass
from typing import Self

from cocut.ranker.parallel.executor import iterate_results
from cocut.ranker.parallel.process_pool import create_process_pool

NICENESS = 10  # at the lowest priority, any other busy program would stall an export

# Receives the label, the completed count and the total. It raises to cancel the `imap`.
ProgressCallback = Callable[[str, int, int], None]


@dataclass(frozen=True)
class BackgroundExecutor:
    """Calls `report_progress` before each result. Few items are pending, so it cancels quickly."""

    pool: futures.Executor
    max_pending: int
    report_progress: ProgressCallback

    @classmethod
    def create(cls, worker_count: int, report_progress: ProgressCallback) -> Self:
        return cls(create_process_pool(worker_count, NICENESS), worker_count + 1, report_progress)

    def imap[Item, Result](
        self, function: Callable[[Item], Result], items: Sequence[Item], label: str
    ) -> Iterator[Result]:
        pending = (self.pool.submit(function, item) for item in items)
        results = iterate_results(pending, lambda: self.max_pending)
        for completed_count in range(len(items)):
            self.report_progress(label, completed_count, len(items))
            yield next(results)

    def shutdown(self) -> None:
        self.pool.shutdown()


def block_sigint() -> None:
    """Block SIGINT in this thread, and so in the workers that it spawns, even as they import."""
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])

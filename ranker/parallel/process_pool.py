"""Pools of single-threaded worker processes that exit with their parent.

Loky spawns fresh interpreters on every platform, and needs no `__main__` guard in user scripts.
"""

import multiprocessing
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from queue import Empty
from threading import Lock, Thread

from joblib.externals.loky import ProcessPoolExecutor, process_executor

from cocut.models.signals import ignore_interrupts

IDLE_TIMEOUT_SECONDS = 300
SINGLE_THREAD_ENVIRONMENT = {
    **{f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "BLIS")},
    "VECLIB_MAXIMUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
}

# Nothing is sent: the workers read end-of-file when this process ends, however it ends.
_parent_reader, _parent_writer = multiprocessing.Pipe(duplex=False)
_idle_pools: dict[int, ProcessPoolExecutor] = {}  # by worker count; at most one
_idle_pools_lock = Lock()


class _KillableProcessPool(ProcessPoolExecutor):
    def shutdown(self, wait: bool = True, kill_workers: bool = False) -> None:
        """With `kill_workers`, first discard the queued work ids.

        Loky's manager thread clears the pending work items but not their ids, and then raises
        KeyError on any id that is still queued.
        """
        if kill_workers:
            self._flags.flag_as_shutting_down()  # rejects submissions from other threads
            with suppress(Empty):
                while True:
                    self._work_ids.get_nowait()
        super().shutdown(wait, kill_workers)


def create_process_pool(
    worker_count: int, niceness: int = 0, idle_timeout_seconds: float | None = None
) -> ProcessPoolExecutor:
    """Return a pool whose workers start at the first submission."""
    return _KillableProcessPool(
        worker_count,
        timeout=idle_timeout_seconds,
        initializer=_initialize_worker,
        initargs=(_parent_reader, niceness),
        env=SINGLE_THREAD_ENVIRONMENT,
    )


@contextmanager
def acquire_process_pool(worker_count: int) -> Iterator[ProcessPoolExecutor]:
    """Yield a pool for exclusive use. It is kept for reuse on success, and killed on an error.

    joblib's one global pool would deadlock when concurrent callers resize it.
    """
    with _idle_pools_lock:
        pool = _idle_pools.pop(worker_count, None)
    pool = pool or create_process_pool(worker_count, idle_timeout_seconds=IDLE_TIMEOUT_SECONDS)
    try:
        with ignore_interrupts():
            pool.submit(int)  # starts the workers
        yield pool
    except BaseException:
        pool.shutdown(kill_workers=True)
        raise
    with _idle_pools_lock:
        while _idle_pools:
            _idle_pools.popitem()[1].shutdown(wait=False)
        _idle_pools[worker_count] = pool


def _initialize_worker(parent_reader: Connection, niceness: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(niceness)
    # Loky would take a large photo for a memory leak, restart the worker, and warn in the parent.
    process_executor._MAX_MEMORY_LEAK_SIZE = sys.maxsize
    Thread(target=_exit_with_parent, args=(parent_reader,), daemon=True).start()


def _exit_with_parent(parent_reader: Connection) -> None:
    with suppress(EOFError, OSError):
        parent_reader.recv_bytes()
    os._exit(1)

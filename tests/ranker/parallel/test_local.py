import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import cv2
import pytest
from helpers import TIMEOUT_SECONDS
from threadpoolctl import threadpool_info, threadpool_limits

from cocut import CocutError
from cocut.ranker.parallel.executor import LazySequence
from cocut.ranker.parallel.local import ProcessExecutor, ThreadExecutor
from cocut.ranker.parallel.threads import limit_threads

PROCESSES = ProcessExecutor(2, min_item_count=1)
EXECUTORS = [PROCESSES, ThreadExecutor(2)]


@pytest.mark.parametrize("executor", EXECUTORS)
def test_imap_keeps_order_and_gives_each_call_one_thread(executor):
    def probe(index):
        blas = [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]
        return index, max(cv2.getNumThreads(), *blas), os.getpid()

    indices, thread_counts, pids = zip(*executor.imap(probe, range(99), ""), strict=True)
    assert indices == tuple(range(99))
    assert set(thread_counts) == {1}
    assert (os.getpid() in pids) == (executor is not PROCESSES)


@pytest.mark.parametrize("executor", EXECUTORS)
def test_imap_reads_items_lazily(executor):
    keys = []
    results = executor.imap(time.sleep, LazySequence(lambda k: keys.append(k) or 0, range(400)), "")
    next(results)
    assert len(keys) < 100
    assert len(list(results)) == 399
    assert keys == [*range(400)]


def test_process_executor_follows_working_directory(tmp_path, monkeypatch):
    for name in "ab":
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        Path("file").write_text(name)
        assert list(PROCESSES.imap(Path.read_text, 2 * [Path("file")], "")) == [name, name]


def test_process_executor_reports_killed_worker_and_recovers():
    with pytest.raises(CocutError, match="killed"):
        list(PROCESSES.imap(os._exit, [1, 1], ""))
    assert list(PROCESSES.imap(abs, [-1], "")) == [1]


def test_process_executors_of_different_sizes_run_concurrently():
    def map_twice(jobs):
        executor = ProcessExecutor(jobs)
        return [list(executor.imap(abs, range(-60, 0), "")) for _ in range(2)]

    with ThreadPoolExecutor(2) as threads:
        results = list(threads.map(map_twice, [2, 3], timeout=TIMEOUT_SECONDS))
    assert results == 2 * [2 * [[*range(60, 0, -1)]]]


def test_workers_exit_when_parent_is_killed():
    script = (
        "import time; from cocut.ranker.parallel.local import ProcessExecutor\n"
        "for _ in ProcessExecutor(2).imap(time.sleep, [0] * 8 + [900] * 99, ''): print(flush=True)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as parent:
        assert parent.stdout.readline()
        parent.kill()
        parent.communicate(timeout=TIMEOUT_SECONDS)  # the workers hold stdout open until they exit


def test_limit_threads_restores_limits_after_overlapping_uses():
    entered, released = Event(), Event()

    def get_limits():
        return cv2.getNumThreads(), [pool["num_threads"] for pool in threadpool_info()]

    @limit_threads()
    def hold_limit():
        entered.set()
        released.wait(TIMEOUT_SECONDS)
        return cv2.getNumThreads()

    with threadpool_limits(2), ThreadPoolExecutor(1) as thread:
        expected = get_limits()
        with limit_threads():
            thread_count = thread.submit(hold_limit)
            entered.wait(TIMEOUT_SECONDS)
        released.set()
        assert thread_count.result() == 1
        assert get_limits() == expected

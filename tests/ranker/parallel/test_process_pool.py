import threading
import time

import pytest
from helpers import TIMEOUT_SECONDS, wait_until
from joblib.externals.loky.process_executor import ShutdownExecutorError

from cocut.ranker.parallel.process_pool import create_process_pool


def test_shutdown_with_kill_workers_discards_queued_work(tmp_path, monkeypatch):
    thread_errors, is_manager_blocked = [], threading.Event()
    monkeypatch.setattr(threading, "excepthook", thread_errors.append)
    pool, release_path = create_process_pool(1), tmp_path / "release"

    def wait_for_release():
        while not release_path.exists():
            time.sleep(0.01)

    def block_manager_thread(_):
        """Done callbacks run in the manager thread, just before it checks for a shutdown."""
        is_manager_blocked.set()
        wait_until(lambda: pool._flags.kill_workers)

    pool.submit(wait_for_release).add_done_callback(block_manager_thread)
    release_path.touch()
    assert is_manager_blocked.wait(TIMEOUT_SECONDS)
    queued = pool.submit(int)
    pool.shutdown(kill_workers=True)
    assert thread_errors == []
    with pytest.raises(ShutdownExecutorError):
        queued.result(0)

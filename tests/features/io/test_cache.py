import errno
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
from helpers import run_cli

from cocut import CocutError
from cocut.features.io.cache import ArrayCache

ARRAYS = {"values": np.arange(1000.0), "name": np.array("cup")}
ENTRY_BYTES = 8_700  # slightly more than a file of ARRAYS


@pytest.fixture
def compute():
    return Mock(return_value=ARRAYS)


def load_entry(cache, key, compute=lambda: ARRAYS):
    return cache.get_or_compute(cache.get_entry_path("deep", key), compute)


def fill_cache(cache, keys, compute=lambda: ARRAYS):
    for key in keys:
        load_entry(cache, key, compute)


def list_cached_keys(cache, keys):
    return [key for key in keys if cache.get_entry_path("deep", key).exists()]


def test_get_or_compute_computes_once_per_key(tmp_path, compute):
    cache = ArrayCache(tmp_path)
    for key in (1, 1, 2, 1):
        path = cache.get_entry_path("namespace", "digest", key)
        assert cache.get_or_compute(path, compute, ["name"]) == {"name": "cup"}
    assert compute.call_count == 2


@pytest.mark.parametrize(
    "corrupt", [lambda b: b"", lambda b: b[:500], lambda b: b[:4000] + b"\xff" + b[4001:]]
)
def test_get_or_compute_replaces_corrupt_entry(tmp_path, compute, corrupt):
    cache = ArrayCache(tmp_path)
    load_entry(cache, 1, compute)
    path = cache.get_entry_path("deep", 1)
    path.write_bytes(corrupt(path.read_bytes()))
    for _ in range(2):
        assert (load_entry(cache, 1, compute)["values"] == np.arange(1000)).all()
    assert compute.call_count == 2


def test_get_or_compute_warns_if_root_is_unwritable(tmp_path, caplog):
    (tmp_path / "file").touch()
    assert load_entry(ArrayCache(tmp_path / "file"), 1)["name"] == "cup"
    assert "cannot store features" in caplog.text


def test_eviction_deletes_least_recently_used_evictable_entries(tmp_path):
    previous_cache = ArrayCache(tmp_path)
    fill_cache(previous_cache, range(8))
    previous_cache.write(index_path := previous_cache.get_entry_path("summaries", 0), ARRAYS)
    os.utime(index_path, (1, 1))
    for key in range(8):
        os.utime(previous_cache.get_entry_path("deep", key), (100 + key, 100 + key))
    cache = ArrayCache(tmp_path, 9 * ENTRY_BYTES)
    fill_cache(cache, [0, 8, 9, 10])
    assert list_cached_keys(cache, range(11)) == [0, 4, 5, 6, 7, 8, 9, 10]
    assert index_path.exists()


def test_eviction_keeps_entries_for_next_pass(tmp_path, compute):
    cache = ArrayCache(tmp_path, 100 * ENTRY_BYTES, open_time=time.time() - 1)
    fill_cache(cache, range(120))
    fill_cache(cache, range(120), compute)
    assert compute.call_count < 45  # plain LRU would evict each just before its use: 120
    assert sum(path.stat().st_size for path in tmp_path.rglob("*.npz")) <= cache.max_bytes


def test_eviction_lists_large_cache_rarely(tmp_path, monkeypatch):
    cache = ArrayCache(tmp_path, 1000 * ENTRY_BYTES)
    monkeypatch.setattr(ArrayCache, "list_files", list_files := Mock(wraps=cache.list_files))
    fill_cache(cache, range(1200))
    assert 850 < len(list_cached_keys(cache, range(1200))) <= 1000
    assert list_files.call_count < 180


def test_concurrent_users_of_tiny_cache_get_correct_entries(tmp_path, caplog):
    def use_cache(thread_index):
        cache = ArrayCache(tmp_path, 3000)
        for key in 20 * [*range(6)]:
            entry = load_entry(cache, key, Mock(return_value={"key": np.full(99, key)}))
            assert (entry["key"] == key).all()
            if not thread_index and not key:
                cache.clear(["deep"])

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(use_cache, range(3)))
    assert not caplog.text


@pytest.mark.parametrize("step", [(os, "mkdir"), (np, "savez")], ids=lambda step: step[1])
def test_clear_does_not_disturb_concurrent_write(tmp_path, monkeypatch, caplog, step):
    cache, original = ArrayCache(tmp_path), getattr(*step)
    path = cache.get_entry_path("deep", 0)
    cache.write(other_path := path.with_stem(40 * "a"), ARRAYS)

    def call_then_clear(*arguments, **keywords):
        try:
            original(*arguments, **keywords)
        finally:
            ArrayCache(tmp_path).clear(["deep"])

    monkeypatch.setattr(*step, call_then_clear)
    load_entry(cache, 0)
    assert not caplog.text
    assert not other_path.exists()
    assert cache.read(path)["name"] == "cup"


def test_eviction_deletes_temporary_file_of_killed_writer(tmp_path, compute):
    script = (
        "import os, numpy; from cocut.features.io.cache import ArrayCache;"
        "numpy.savez = lambda path, **_: (path.write_bytes(9000 * b'P'), os._exit(9));"
        "cache = ArrayCache(); cache.get_or_compute(cache.get_entry_path('deep', 0), dict)"
    )
    environment = {**os.environ, "COCUT_CACHE": str(tmp_path)}
    assert subprocess.run([sys.executable, "-c", script], env=environment).returncode == 9
    (temporary_path,) = tmp_path.rglob("*.npz")
    cache = ArrayCache(tmp_path, ENTRY_BYTES)
    load_entry(cache, 0, compute)
    assert compute.call_count == 1
    assert temporary_path.exists()  # too recent to be stale
    os.utime(temporary_path, (1, 1))
    load_entry(cache, 1)
    assert not temporary_path.exists()


@pytest.mark.parametrize("fills_during_write", [True, False])
def test_full_disk_leaves_no_file_and_warns_once(tmp_path, monkeypatch, caplog, fills_during_write):
    def write_partially(path, **arrays):
        path.write_bytes(b"PK")
        raise OSError(errno.ENOSPC, "No space left on device")

    if fills_during_write:
        monkeypatch.setattr(np, "savez", write_partially)
    else:
        monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=10**6))
    for key in range(3):
        assert load_entry(ArrayCache(tmp_path), key)["name"] == "cup"
    assert not list(tmp_path.rglob("*.npz"))
    assert len(caplog.records) == 1


def test_cache_command_counts_and_clears_only_cache_files(tmp_path, monkeypatch):
    monkeypatch.setenv("COCUT_CACHE", str(tmp_path))
    cache = ArrayCache()
    for key, namespace in enumerate(["deep", "deep", "classic", "summaries", "scores"]):
        cache.write(cache.get_entry_path(namespace, key), {"values": np.zeros(125_000)})
    names = ["notes.txt", "deep/mine.npz", "folds/deep.json", f"other/ab/{40 * 'a'}.npz"]
    user_files = {tmp_path / name for name in names}
    user_files.add(cache.get_entry_path("deep", 0).with_name("a.jpg"))
    for path in user_files:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()

    def read_usage(*arguments):
        lines = run_cli(["cache", *arguments]).stdout.splitlines()[1:]
        return [(line.split()[1], line.split()[3]) for line in lines]

    assert read_usage() == [("3", "3.0"), ("1", "1.0"), ("1", "1.0")]
    assert read_usage("--clear", "features") == [("0", "0.0"), ("1", "1.0"), ("1", "1.0")]
    assert read_usage("--clear") == 3 * [("0", "0.0")]
    assert {path for path in tmp_path.rglob("*") if path.is_file()} == user_files


@pytest.mark.parametrize("gigabytes", ["0", "-1", "lots", "nan", "inf"])
def test_invalid_size_limit_is_rejected(monkeypatch, gigabytes):
    monkeypatch.setenv("COCUT_CACHE_GB", gigabytes)
    with pytest.raises(CocutError, match="COCUT_CACHE_GB"):
        ArrayCache()

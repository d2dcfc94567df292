"""Rankings from an index, compared with rankings computed from the photos."""

import errno
import hashlib
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest
from click.testing import CliRunner
from PIL import Image

import cocut
from cocut.cli import main
from cocut.cli.cache import ALL_NAMESPACES
from cocut.demo import write_photos
from cocut.features.io.cache import FEATURE_NAMESPACES, ArrayCache
from cocut.models.model import load_pretrained_model
from cocut.ranker import shortlist
from cocut.ranker.estimator import ObjectEstimator
from cocut.ranker.methods import deep


@pytest.fixture(scope="module")
def cached_photos(tmp_path_factory):
    """The demo's photos, and a cache with their features."""
    directory = write_photos(tmp_path_factory.mktemp("photos"))[0].parent
    cache = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COCUT_CACHE", str(cache))
        cocut.rank_partners(directory / "cat.jpg", directory)
    return directory, cache


@pytest.fixture
def pool(cached_photos, tmp_path, monkeypatch):
    directory = shutil.copytree(cached_photos[0], tmp_path / "pool")
    (directory / "more").mkdir()
    (directory / "cup_4.jpg").rename(directory / "more" / "çup 4.JPG")
    for file in directory.rglob("*.*"):
        os.utime(file, (1e9, 1e9))
    monkeypatch.setenv("COCUT_CACHE", str(shutil.copytree(cached_photos[1], tmp_path / "cache")))
    return directory


def get_ranking(pool, **options):
    ranking = cocut.rank_partners(pool / "cup_1.jpg", pool, **options)
    return ranking.to_dict(), [partner.photo.name for partner in ranking], ranking.skipped


def get_unindexed_ranking(pool, **options):
    """Return the ranking from a cache that has the features but no index."""
    with pytest.MonkeyPatch.context() as patch:
        plain = pool.parent / "plain"
        shutil.copytree(ArrayCache().root / "deep", plain / "deep", dirs_exist_ok=True)
        patch.setenv("COCUT_CACHE", str(plain))
        return get_ranking(pool, **options)


def record_calls(monkeypatch, owner, name):
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(
        owner, name, lambda *arguments: calls.append(arguments) or function(*arguments)
    )
    return calls


def test_indexed_ranking_matches_unindexed_and_reads_only_shortlist(pool, monkeypatch):
    monkeypatch.setattr(shortlist, "SHORTLIST_SIZE", 4)
    expected = get_unindexed_ranking(pool, k=2)
    assert cocut.index(pool) == cocut.Indexed(9, ())
    ArrayCache().clear(FEATURE_NAMESPACES)
    network_calls = record_calls(monkeypatch, deep, "run_dino")
    hashed, read = (
        record_calls(monkeypatch, hashlib, "file_digest"),
        record_calls(monkeypatch, ArrayCache, "read"),
    )
    assert get_ranking(pool, k=2) == expected
    assert (len(network_calls), len(hashed)) == (0, 1)
    assert len(read) == 1 + 2 + 4  # the file table, the query, its trials and the shortlist


def test_index_detects_added_changed_renamed_deleted_and_unreadable_files(pool, monkeypatch):
    swapped = [pool / "cup_2.jpg", pool / "flower_2.jpg"]
    contents = [path.read_bytes().ljust(200_000, b"\0") for path in swapped]

    def write_files(contents):  # under the same size and time, as `cp -p` can
        for file, content in zip(swapped, contents, strict=True):
            file.write_bytes(content)
            os.utime(file, (1e9, 1e9))

    write_files(contents)
    cocut.index(pool)
    write_files(contents[::-1])
    Image.open(pool / "cup_3.jpg").rotate(5).save(pool / "added.png")
    shutil.copy(pool / "cup_1.jpg", pool / "copy.jpg")
    (pool / "flower_3.jpg").rename(pool / "a renamed.jpg")
    (pool / "flower_4.jpg").unlink()
    (pool / "cat.jpg").write_text("no photo")
    network_calls = record_calls(monkeypatch, deep, "run_dino")
    ranking = get_ranking(pool, k=20)
    assert len(network_calls) == 1
    assert len(ranking[1]) == 7
    assert len(ranking[2]) == 1
    assert ranking == get_unindexed_ranking(pool, k=20) == get_ranking(pool, k=20)


def test_index_rehashes_file_written_within_mtime_resolution(pool, monkeypatch):
    (pool / "cat.jpg").touch()
    monkeypatch.setattr("time.time_ns", lambda: (pool / "cat.jpg").stat().st_mtime_ns)
    cocut.index(pool)
    hashed = record_calls(monkeypatch, hashlib, "file_digest")
    cocut.index(pool)
    assert [file.name for file, _ in hashed] == [str(pool / "cat.jpg")]


@pytest.mark.parametrize("namespace", ["pools", "summaries"])
def test_corrupt_index_is_rebuilt(pool, monkeypatch, namespace):
    cocut.index(pool)
    for file in (ArrayCache().root / namespace).rglob("*.npz"):
        corrupt = bytearray(file.read_bytes())
        corrupt[len(corrupt) // 2] ^= 1
        file.write_bytes(corrupt)
    assert get_ranking(pool) == get_unindexed_ranking(pool)
    estimates, hashed = (
        record_calls(monkeypatch, ObjectEstimator, "estimate_object"),
        record_calls(monkeypatch, hashlib, "file_digest"),
    )
    get_ranking(pool)
    assert (len(estimates), len(hashed)) == (namespace == "summaries", 1)  # the query's own


def test_interrupted_index_resumes(pool, monkeypatch):
    estimate_object, calls = ObjectEstimator.estimate_object, []

    def interrupt_fifth_call(*arguments):
        calls.append(1)
        if len(calls) == 5:
            raise KeyboardInterrupt
        return estimate_object(*arguments)

    monkeypatch.setattr(ObjectEstimator, "estimate_object", interrupt_fifth_call)
    with pytest.raises(KeyboardInterrupt):
        cocut.index(pool, jobs=1)
    assert cocut.index(pool, jobs=1).photos == 9
    assert len(calls) == 10


def test_index_of_another_model_is_not_used(pool, tmp_path):
    pretrained = load_pretrained_model("deep")
    graph = onnx.load_from_string(pretrained.graphs["encoder"])
    (mean,) = (tensor for tensor in graph.graph.initializer if tensor.name == "mean")
    mean.CopyFrom(onnx.numpy_helper.from_array(-onnx.numpy_helper.to_array(mean), "mean"))
    graphs = {**pretrained.graphs, "encoder": graph.SerializeToString()}
    replace(pretrained, graphs=graphs).save(tmp_path / "m")
    cocut.index(pool)
    assert get_ranking(pool, model=tmp_path / "m") == get_unindexed_ranking(
        pool, model=tmp_path / "m"
    )


def test_full_disk_fails_indexing_but_not_ranking(pool, monkeypatch):
    def raise_enospc(path, **arrays):
        raise OSError(errno.ENOSPC, "No space left on device")

    cocut.index(pool)
    (pool / "cup_2.jpg").unlink()
    monkeypatch.setattr(np, "savez", raise_enospc)
    run = CliRunner().invoke(main, ["index", str(pool)])
    assert run.exit_code == 1
    assert run.stderr.endswith("No space left on device\n")
    assert get_ranking(pool) == get_unindexed_ranking(pool)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("gone", "No such file"),
        ("cat.jpg", "not a directory"),
        ("empty", "no photos"),
        ("bad", "none"),
    ],
)
def test_index_error_names_path_and_cause(pool, name, cause):
    for directory in ("empty", "bad"):
        (pool / directory).mkdir()
    (pool / "bad" / "a.jpg").touch()
    with pytest.raises(cocut.CocutError, match=f"{name}: {cause}"):
        cocut.index(pool / name)


def test_indexed_query_imports_no_unneeded_library(pool):
    assert CliRunner().invoke(main, ["index", str(pool)]).stdout.startswith("9 photos")
    command = ["-X", "importtime", "-m", "cocut", "rank-partners", pool / "cat.jpg", pool]
    run = subprocess.run([sys.executable, *command], capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in run.stderr.splitlines()}
    assert "numpy" in loaded
    assert not loaded & {"joblib", "jinja2", "matplotlib", "sklearn", "scipy.spatial"}
    assert "Device: cpu" in run.stderr.splitlines()


def test_cache_overflow_does_not_change_masks(pool, monkeypatch):
    photos = sorted(pool.glob("cup_*"))
    expected = [result.packed for result in cocut.segment(photos, quality="fast")]
    ArrayCache().clear(ALL_NAMESPACES)
    monkeypatch.setenv("COCUT_CACHE_GB", "0.0005")  # room for one photo
    network_calls = record_calls(monkeypatch, deep, "run_dino")
    assert [result.packed for result in cocut.segment(photos, quality="fast", jobs=1)] == expected
    assert len(photos) < len(network_calls) <= 4 * len(photos)
    assert sum(file.size for file in ArrayCache().list_files(FEATURE_NAMESPACES)) <= 500_000

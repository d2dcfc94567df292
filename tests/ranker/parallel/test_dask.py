"""A real Dask scheduler and two worker processes, against a run on this machine."""

import json
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from helpers import TIMEOUT_SECONDS, run_cli
from PIL import Image
from threadpoolctl import threadpool_info

import cocut
from cocut.demo import write_photos
from cocut.features.io.cache import FEATURE_NAMESPACES, ArrayCache
from cocut.models.model import load_pretrained_model
from cocut.ranker.options import Options
from cocut.training.evaluation import cross_validation as evaluation

dask, distributed = pytest.importorskip("dask"), pytest.importorskip("distributed")

LOOPBACK_OPTIONS = "--protocol tls --host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"
WORKER_OPTIONS = "--nthreads 1 --no-nanny --death-timeout 60"


def create_tls_environment(key_path):
    """Create a key, and return Dask's variables for it, as in docs/speed.md."""
    command = "openssl req -x509 -newkey rsa:3072 -nodes -days 365 -subj /CN=dask"
    subprocess.run([*command.split(), "-keyout", key_path, "-out", key_path], check=True)
    names = "CA_FILE", "SCHEDULER__CERT", "WORKER__CERT", "CLIENT__CERT"
    environment = {f"DASK_DISTRIBUTED__COMM__TLS__{name}": str(key_path) for name in names}
    return environment | {"DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION": "True"}


class Cluster:
    """A TLS cluster whose processes have their own working directory and COCUT_CACHE."""

    def __init__(self, directory, stack):
        self.directory, self.stack, self.workers = directory, stack, []
        self.tls_environment = create_tls_environment(directory / "dask.pem")
        stack.enter_context(dask.config.set(flatten_config(self.tls_environment)))
        self._start_process("scheduler --port 0 --scheduler-file dask.json")
        client = distributed.Client(scheduler_file=directory / "dask.json", set_as_default=False)
        self.client, self.address = stack.enter_context(client), client.scheduler.address

    def _start_process(self, arguments):
        process = subprocess.Popen(
            [sys.executable, "-m", "dask", *arguments.split(), *LOOPBACK_OPTIONS.split()],
            cwd=self.directory,
            env=os.environ | self.tls_environment | {"COCUT_CACHE": str(self.directory / "unused")},
            stderr=subprocess.DEVNULL,
        )
        self.stack.enter_context(process)
        self.stack.callback(process.kill)
        return process

    def ensure_two_workers(self):
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        while len(self.workers) < 2:
            self.workers.append(self._start_process(f"worker {self.address} {WORKER_OPTIONS}"))
        self.client.wait_for_workers(2, timeout=TIMEOUT_SECONDS)
        return self


def flatten_config(environment):
    """Translate variables to Dask's configuration keys, as Dask does on import."""
    return {
        name.removeprefix("DASK_").lower().replace("__", "."): value == "True" or value
        for name, value in environment.items()
    }


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    with ExitStack() as stack:
        yield Cluster(tmp_path_factory.mktemp("cluster"), stack)


@pytest.fixture
def cluster(shared_cluster):
    return shared_cluster.ensure_two_workers()


@pytest.fixture(scope="module")
def dataset_directory(tmp_path_factory):
    """Four of the demo's flowers, which are redder than they are blue."""
    root = tmp_path_factory.mktemp("set")
    (root / "masks").mkdir()
    for file in write_photos(root / "images"):
        if file.name.startswith("flower"):
            red, _, blue = np.array(Image.open(file)).transpose(2, 0, 1)
            Image.fromarray(red > blue).save(root / "masks" / f"{file.stem}.png")
        else:
            file.unlink()
    return root


@pytest.fixture(autouse=True)
def use_relative_paths(dataset_directory, monkeypatch):
    monkeypatch.chdir(dataset_directory)
    monkeypatch.setenv("COCUT_CACHE", "store")


def run_command(command, *arguments):
    return run_cli([*command.split(), *arguments])


def count_finished_tasks(cluster):
    def count_tasks(dask_scheduler):
        return sum(task.state_counts["memory"] for task in dask_scheduler.task_prefixes.values())

    return cluster.client.run_on_scheduler(count_tasks)


def test_imap_runs_on_both_workers_with_one_thread_each(cluster):
    def probe(index):
        time.sleep(0.02)
        blas = [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]
        return index, max(cv2.getNumThreads(), *blas), os.getpid()

    results = list(Options(scheduler=cluster.address).create_executor().imap(probe, range(50), ""))
    indices, thread_counts, processes = zip(*results, strict=True)
    assert indices == tuple(range(50))
    assert set(thread_counts) == {1}
    assert len(set(processes) - {os.getpid()}) == 2


def test_segment_matches_local_run_after_worker_is_killed(cluster, tmp_path, monkeypatch):
    def kill_busy_worker():
        while not any(ArrayCache().list_files(FEATURE_NAMESPACES)) or not all(
            cluster.client.processing().values()
        ):
            assert not has_finished
            time.sleep(0.01)
        cluster.workers[0].kill()
        cluster.workers[0].wait()

    has_finished, command = False, "segment images more --quality fast -o"
    write_photos(Path("more"))
    Path("more/bad.jpg").write_text("no photo")
    with ThreadPoolExecutor(1) as thread:
        kill_future = thread.submit(kill_busy_worker)
        try:
            remote = run_command(command, "remote", "--scheduler", cluster.address)
        finally:
            has_finished = True
        kill_future.result()
    monkeypatch.setenv("COCUT_CACHE", str(tmp_path))
    local = run_command(command, "local")
    assert remote.stderr == local.stderr
    assert "Skipped more/bad.jpg: damaged" in local.stderr
    files = [path.relative_to("local") for path in Path("local/masks").rglob("*.png")]
    assert len(files) == 13
    assert not (cluster.directory / "unused").exists()
    for file in [*files, "result.json"]:
        assert Path("remote", file).read_bytes() == Path("local", file).read_bytes()


def test_index_matches_local_run(cluster, tmp_path, monkeypatch):
    initial_count = count_finished_tasks(cluster)
    assert run_command("index images --scheduler", cluster.address).exit_code == 0
    assert count_finished_tasks(cluster) == initial_count + 4
    remote = run_command("rank-partners images/flower_1.jpg images --json").stdout
    monkeypatch.setenv("COCUT_CACHE", str(tmp_path))
    assert remote == run_command("rank-partners images/flower_1.jpg images --json").stdout


def test_train_features_match_local_run(cluster, tmp_path, monkeypatch):
    """The fit itself runs on the caller's machine, and takes too long to repeat local."""

    def record_features(method, dataset, examples, executor, random_state):
        recorded_features.append(
            [method.load_features(example.photo).encoded.vectors.tobytes() for example in examples]
        )
        return method.model

    recorded_features, initial_count = [], count_finished_tasks(cluster)
    monkeypatch.setattr("cocut.training.train.fit_model", record_features)
    cocut.train(".", compare=False, scheduler=cluster.address)
    assert count_finished_tasks(cluster) == initial_count + 4
    monkeypatch.setenv("COCUT_CACHE", str(tmp_path))
    cocut.train(".", compare=False)
    assert len(recorded_features[0]) == 4
    assert recorded_features[0] == recorded_features[1]


def test_evaluate_fits_folds_on_workers_and_matches_local_run(cluster):
    def stub_fit_model():
        evaluation.fit_model = lambda *_: load_pretrained_model("deep")

    cluster.client.run(stub_fit_model)
    initial_count = count_finished_tasks(cluster)
    command = "evaluate . --table default --photos 2 --json --fold-models f"
    remote = run_command(command, "--scheduler", cluster.address)
    fold_count = len(list(Path("f").iterdir()))
    assert fold_count > 1
    assert count_finished_tasks(cluster) > initial_count + 4 + fold_count
    assert json.loads(remote.stdout) == json.loads(run_command(command).stdout)


def test_worker_without_shared_cache_is_rejected(cluster, monkeypatch):
    unshared_file = SimpleNamespace(name=str(cluster.directory / "only on the caller's disk"))
    monkeypatch.setattr(
        "cocut.ranker.parallel.dask.NamedTemporaryFile", lambda **_: nullcontext(unshared_file)
    )
    with pytest.raises(cocut.CocutError, match="COCUT_CACHE must be shared"):
        cocut.segment("images", scheduler=cluster.address)


@pytest.mark.parametrize("has_other_key", [True, False])
def test_cluster_rejects_client_without_its_key(cluster, tmp_path, monkeypatch, has_other_key):
    monkeypatch.setattr("cocut.ranker.parallel.dask.CONNECT_TIMEOUT_SECONDS", 1)
    create_tls_environment(key_path := tmp_path / "other.pem")
    certificate = str(key_path) if has_other_key else None
    executor = Options(scheduler=cluster.address).create_executor()
    assert list(executor.imap(abs, [-1], "")) == [1]
    with (
        dask.config.set({"distributed.comm.tls.client.cert": certificate}),
        pytest.raises(cocut.CocutError, match="TLS settings"),
    ):
        list(executor.imap(abs, [-1], ""))


@pytest.mark.parametrize("address", ["tcp://127.0.0.1:{}", "nonsense://127.0.0.1:{}"])
def test_unreachable_scheduler_is_one_line_error(monkeypatch, address):
    monkeypatch.setattr("cocut.ranker.parallel.dask.CONNECT_TIMEOUT_SECONDS", 0.3)
    with (
        socket.socket() as unused_socket,
        dask.config.set({"distributed.comm.require-encryption": False}),
    ):
        unused_socket.bind(("127.0.0.1", 0))
        address = address.format(unused_socket.getsockname()[1])
        result = run_command("segment images -o out --scheduler", address)
    assert result.stderr == f"Error: {address}: no Dask scheduler answers at this address\n"

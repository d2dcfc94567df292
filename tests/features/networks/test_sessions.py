import shutil
import subprocess
import sys
from os import environ
from unittest.mock import Mock

import pytest

from cocut.features.networks import sessions


@pytest.fixture
def graph_directory(tmp_path, monkeypatch):
    """An empty data directory, in which building a graph copies the real DINOv2 graph."""
    source = sessions.prepare_network(name=sessions.DINO_INT8)
    monkeypatch.setattr(sessions, "user_data_path", lambda *_, **__: tmp_path)
    monkeypatch.setattr(sessions, "_build_graph_file", lambda *args: shutil.copy(source, args[-1]))
    return tmp_path


@pytest.mark.parametrize(
    "corrupt",
    [lambda b: b[: 10**7] + bytes(2**16) + b[10**7 + 2**16 :], lambda b: b[:-1], lambda b: b""],
    ids=["zeroed", "truncated", "empty"],
)
def test_prepare_network_rebuilds_corrupt_graph(graph_directory, corrupt):
    path = sessions.prepare_network()
    expected = path.read_bytes()
    path.write_bytes(corrupt(expected))
    assert sessions.prepare_network().read_bytes() == expected


def test_prepare_network_reuses_valid_graph(graph_directory):
    expected = sessions.prepare_network().stat().st_mtime_ns
    assert sessions.prepare_network().stat().st_mtime_ns == expected


def test_open_session_builds_graph_missing_on_worker(graph_directory):
    filename = f"{sessions.DINO_INT8}.onnx"
    assert sessions.open_session(graph_directory / "caller" / filename).get_inputs()
    assert (graph_directory / filename).exists()


@pytest.mark.parametrize(
    ("failure", "precision", "provider"),
    [(None, "fp32", "CUDA"), ("device", "int8", "CPU"), ("session", "fp32", "CPU")],
)
def test_open_session_uses_cuda_if_usable(
    graph_directory, monkeypatch, capsys, failure, precision, provider
):
    """onnxruntime-gpu is mocked, so this checks only how cocut calls it."""

    def create_session(path, options, providers, enable_fallback):
        assert not enable_fallback
        if failure == "session" and sessions.CUDA_PROVIDER in providers:
            raise RuntimeError("cuDNN is missing")
        return path.name, providers[0]

    runtime = Mock(InferenceSession=create_session, preload_dlls=lambda: print("preloaded"))
    runtime.get_available_providers.return_value = [sessions.CUDA_PROVIDER]
    if failure == "device":
        runtime.OrtValue.ortvalue_from_shape_and_type.side_effect = RuntimeError
    monkeypatch.setitem(sys.modules, "onnxruntime", runtime)
    monkeypatch.setattr(sessions, "has_gpu", sessions.has_gpu.__wrapped__)
    filename, first_provider = sessions.open_session(sessions.prepare_network())
    assert precision in filename
    assert first_provider.startswith(provider)
    output = capsys.readouterr()
    assert "preloaded" in output.err
    assert not output.out


@pytest.mark.skipif(sys.platform != "linux", reason="moves the home directory with HOME")
def test_sessions_write_no_telemetry_in_parent_or_workers(tmp_path):
    script = """if True:
        import pathlib, sys
        from cocut.features.networks.sessions import open_session
        from cocut.ranker.parallel.local import ProcessExecutor
        count_inputs = lambda path: len(open_session(path).get_inputs())
        path = pathlib.Path(sys.argv[1])
        assert count_inputs(path) == 1
        assert list(ProcessExecutor(2, min_item_count=1).imap(count_inputs, [path], "")) == [1]
    """
    # onnxruntime disables its telemetry by itself if it finds the variables of a CI service.
    environment = {name: value for name, value in environ.items() if name.startswith("PYTHON")}
    command = [sys.executable, "-c", script, sessions.prepare_network()]
    subprocess.run(command, env={**environment, "HOME": str(tmp_path)}, check=True)
    assert not list(tmp_path.iterdir())

"""External failures in a real process: each gives one message and leaves no partial output."""

import os
import signal
import struct
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import pytest
from helpers import wait_until

from cocut.features.networks.checkpoints import DINO, WEIGHTS_FILENAME

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses /proc and resource limits")

# Python imports this at startup. It blocks each worker until the file `go` exists.
BLOCK_WORKERS_SCRIPT = """
import os, sys, time
if any("popen_loky" in argument for argument in sys.orig_argv):
    open(f"{os.getpid()}.worker", "w").close()
    while not os.path.exists("go"):
        time.sleep(0.01)
"""


def start_cli(arguments, limit=None, **environment):
    """`limit` is the name and value of a resource limit."""

    def configure_process():
        import resource

        signal.signal(signal.SIGINT, signal.SIG_DFL)
        if limit:
            resource.setrlimit(getattr(resource, limit[0]), (limit[1], limit[1]))

    return subprocess.Popen(
        [sys.executable, "-m", "cocut", *arguments.split()],
        env=os.environ | environment,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=configure_process,
    )


def read_stderr_lines(process):
    """The pipe closes only once the workers have ended too."""
    return process.communicate(timeout=200)[1].splitlines()


def start_with_blocked_workers(write_image, arguments):
    for index in range(30):
        write_image(f"in/{index}.png")
    Path("sitecustomize.py").write_text(BLOCK_WORKERS_SCRIPT)
    python_path = os.pathsep.join([".", os.environ.get("PYTHONPATH", ".")])
    process = start_cli(f"{arguments} --jobs 3 --quality fast", PYTHONPATH=python_path)

    def handles_sigint():
        status = Path(f"/proc/{process.pid}/status").read_text()
        return not int(status.split("SigIgn:")[1].split()[0], 16) >> (signal.SIGINT - 1) & 1

    wait_until(lambda: len(list(Path().glob("*.worker"))) >= 2 or process.poll() is not None)
    wait_until(handles_sigint)
    return process


@pytest.mark.parametrize(
    ("send_signal", "signal_number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)]
)
def test_segment_signal_stops_workers_with_one_line(write_image, send_signal, signal_number):
    process = start_with_blocked_workers(write_image, "segment in -o out")
    send_signal(process.pid, signal_number)
    assert read_stderr_lines(process) == ["Error: interrupted"]
    assert not Path("out").exists()


def test_edit_exits_quietly_on_sigint(write_image):
    process = start_with_blocked_workers(write_image, "edit in -o out")
    os.killpg(process.pid, signal.SIGINT)
    Path("go").touch()
    assert read_stderr_lines(process)[1:] == []
    assert process.returncode == 0


def test_segment_on_full_disk_leaves_no_file(write_image):
    write_image("in/a.png")
    process = start_cli(
        "segment in -o out --quality fast", ("RLIMIT_FSIZE", 2000), COCUT_CACHE="store"
    )
    warning, error = read_stderr_lines(process)
    assert "cannot store features" in warning
    assert error.startswith("Error: out: cannot write here")
    assert [path for path in Path().rglob("*") if path.is_file()] == [Path("in/a.png")]


@pytest.mark.parametrize(
    ("seeds", "message"),
    [
        ("", "Skipped in/huge.bmp: larger than the limit of 250 megapixels"),
        ("--masks seeds", "Error: seeds/a.bmp: larger than the limit of 250 megapixels"),
        ("--annotations huge.json", "Error: huge.json: larger than the limit of 500 MB"),
        ("--model huge.json", "Error: huge.json: not a cocut model; it is over 50,000,000 bytes"),
    ],
)
def test_segment_rejects_oversized_input_without_reading(write_image, seeds, message):
    """Each file claims 4 GB, and the process may take 1.5."""
    write_image("in/a.png")
    for name in ("in/huge.bmp", "seeds/a.bmp"):
        write_image(name)
        content = Path(name).read_bytes()
        Path(name).write_bytes(content[:18] + struct.pack("<II", 40_000, 35_000) + content[26:])
    with Path("huge.json").open("wb") as file:
        file.truncate(4 * 10**9)
    arguments = f"segment in -o out --quality fast --jobs 1 {seeds}"
    process = start_cli(arguments, ("RLIMIT_DATA", 15 * 10**8), OPENBLAS_NUM_THREADS="1")
    assert read_stderr_lines(process)[-1] == message
    assert process.returncode == 1


class TruncatingHubHandler(BaseHTTPRequestHandler):
    """Announces the full Content-Length, and disconnects after 1,000 bytes."""

    def do_HEAD(self):
        self.send_response(200)
        self.send_header("X-Repo-Commit", DINO.revision)
        self.send_header("ETag", DINO.sha256)
        self.send_header("Content-Length", "88000000")
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(bytes(1000))


def test_interrupted_download_leaves_no_network_file(write_image):
    write_image("in/a.png")
    with HTTPServer(("127.0.0.1", 0), TruncatingHubHandler) as hub:
        Thread(target=hub.serve_forever, daemon=True).start()
        environment = dict.fromkeys(("HF_HOME", "HF_HUB_CACHE", "XDG_DATA_HOME"), str(Path.cwd()))
        environment |= {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "NO_PROXY": "127.0.0.1",
        }
        lines = read_stderr_lines(
            start_cli("segment in -o out", **environment, COCUT_NETWORK="", HF_HUB_OFFLINE="")
        )
        hub.shutdown()
    assert lines[-1].startswith("Error: could not download the network (peer closed")
    assert not any("Traceback" in line for line in lines)
    assert not [*Path().rglob("*.onnx"), *Path().rglob(WEIGHTS_FILENAME)]

import hashlib
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
from huggingface_hub import constants

from cocut import CocutError
from cocut.features.networks.checkpoints import DINO, WEIGHTS_FILENAME

WEIGHTS = 1000 * b"weights"
CHECKPOINT = replace(DINO, sha256=hashlib.sha256(WEIGHTS).hexdigest())


class MockHubHandler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append((self.path, self.headers))
        self.send_response(self.server.status)
        self.send_header("X-Repo-Commit", CHECKPOINT.revision)
        self.send_header("ETag", CHECKPOINT.sha256)
        self.send_header("Content-Length", str(len(self.server.body)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.server.body)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), MockHubHandler) as server:
        server.requests, server.status, server.body = [], 200, WEIGHTS
        endpoint = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", False)
        monkeypatch.setenv("HF_TOKEN", "hf_test")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.delenv("COCUT_NETWORK", raising=False)
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_fetch_weights_sends_no_token_or_telemetry(hub, monkeypatch):
    monkeypatch.setattr("huggingface_hub.utils._headers.is_torch_available", lambda: True)
    assert CHECKPOINT.fetch_weights().read_bytes() == WEIGHTS
    assert hub.requests
    for path, headers in hub.requests:
        assert path.endswith(WEIGHTS_FILENAME)
        assert "Authorization" not in headers
        products = {product.split("/")[0] for product in headers["User-Agent"].split("; ")}
        assert products <= {"unknown", "hf_hub", "python"}
    assert not constants.HF_HUB_DISABLE_TELEMETRY


def test_fetch_weights_replaces_corrupt_download(hub):
    CHECKPOINT.fetch_weights().write_bytes(bytes(len(WEIGHTS)))
    assert CHECKPOINT.fetch_weights().read_bytes() == WEIGHTS


@pytest.mark.parametrize(
    ("status", "body", "cause"), [(403, b"", "403 Forbidden"), (200, b"login", "wrong checksum")]
)
def test_fetch_weights_error_names_cause_and_alternatives(hub, status, body, cause):
    hub.status, hub.body = status, body
    with pytest.raises(CocutError, match=f"{cause}.*--network DIR.*--method classic"):
        CHECKPOINT.fetch_weights()


def test_fetch_weights_error_names_offline_mode(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(CocutError, match="offline mode"):
        CHECKPOINT.fetch_weights()


def test_fetch_weights_verifies_local_directory(tmp_path):
    with pytest.raises(CocutError, match=r"model\.safetensors: no such file"):
        CHECKPOINT.fetch_weights(tmp_path)
    (path := tmp_path / WEIGHTS_FILENAME).write_bytes(WEIGHTS[:-1])
    with pytest.raises(CocutError, match="damaged"):
        CHECKPOINT.fetch_weights(tmp_path)
    path.write_bytes(WEIGHTS)
    assert CHECKPOINT.fetch_weights(tmp_path) == path


def test_fetch_weights_accepts_effectively_infinite_timeout(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 10**9)
    assert CHECKPOINT.fetch_weights().read_bytes() == WEIGHTS

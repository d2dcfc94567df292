import os
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Thread

import numpy as np
import pytest
from editor_helpers import TIMEOUT_MS
from helpers import wait_until
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from werkzeug.serving import make_server

from cocut.demo import write_photos
from cocut.editor.access import Credentials
from cocut.editor.server import create_app
from cocut.editor.session import Session
from cocut.editor.worker import SegmentationWorker
from cocut.inputs.run_inputs import load_editor_inputs
from cocut.ranker.options import Options

PHOTO_STEMS = ("cup_2", "cup_3", "flower_2", "flower_3", "flower_4")


@pytest.fixture(scope="session")
def demo_paths(tmp_path_factory):
    paths = write_photos(tmp_path_factory.mktemp("demo"))
    return [path for path in paths if path.stem in PHOTO_STEMS]


@pytest.fixture
def photo_directory(demo_paths, write_image, tmp_path, monkeypatch):
    """`in/`, with photos of 480 by 360. The object of each `_2` lies around (173, 187)."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    (tmp_path / "in").mkdir()
    for path in demo_paths:
        shutil.copy(path, "in")
    return tmp_path / "in"


class Editor:
    """The editor on `in/` and `out/`, in this process. Photos are addressed by their stems."""

    def __init__(self, port=0, sources=None, quality="fast", **options):
        """`sources` holds the pool and the seeds, as arguments of `load_editor_inputs`."""
        inputs = load_editor_inputs("in", Path("out/strokes"), 1, **sources or {})
        self.session = Session(inputs, Path("out"), Options(quality=quality, jobs=1, **options))
        self.worker = SegmentationWorker(self.session)
        self.credentials = Credentials.create(Path("out"), port)
        self.app = create_app(self.session, self.worker, self.credentials)
        self.ids = {Path(row["name"]).stem: row["id"] for row in self.get_state()["photos"]}

    def request(self, method, path, body=None, **settings):
        url = f"/{self.credentials.token}/{path}"
        return self.app.test_client().open(url, method=method, json=body, **settings)

    def get_state(self):
        return self.request("GET", "api/state").json

    def get_object_names(self):
        return [entry["name"] for entry in self.get_state()["objects"]]

    def open_photo(self, stem):
        return self.request("POST", f"api/photos/{self.ids[stem]}/open").json

    def edit_photo(self, stem, **changes):
        detail = self.open_photo(stem)
        detail["edits"] |= changes
        return self.request("PUT", f"api/photos/{self.ids[stem]}", detail)

    def accept_mask(self, stem):
        return self.edit_photo(stem, accepted=self.open_photo(stem)["mask"]["labelMap"])

    def get_current_mask(self):
        return self.session.masks[self.session.current_photo].segmentation.mask

    def name_object(self, key, name):
        return self.request("PUT", f"api/objects/{key}", {"name": name})

    def wait_until_idle(self):
        if not self.worker.is_alive():
            self.worker.start()
        wait_until(lambda: not self.get_state()["busy"])
        assert self.get_state()["error"] is None

    def export_masks(self, *formats):
        assert self.request("POST", "api/export", {"formats": formats}).status_code == 200
        self.wait_until_idle()
        return {path.stem: np.array(Image.open(path)) > 0 for path in Path("out/masks").iterdir()}

    def stop(self):
        if self.worker.is_alive():
            self.worker.stop()


@pytest.fixture
def create_editor(photo_directory, monkeypatch):
    """Editors whose worker uses a thread, which starts much faster than a process."""
    monkeypatch.setattr("cocut.editor.worker.DEBOUNCE_SECONDS", 0)
    monkeypatch.setattr(
        "cocut.editor.processes.create_process_pool", lambda *_: ThreadPoolExecutor(1)
    )
    editors = []

    def create_editor(**options):
        editors.append(Editor(**options))
        return editors[-1]

    yield create_editor
    for editor in editors:
        editor.stop()


@pytest.fixture
def editor(create_editor):
    return create_editor()


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    page, errors = browser.new_page(viewport={"width": 1280, "height": 800}), []
    page.set_default_timeout(TIMEOUT_MS)
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors


class Server:
    """Serves an editor from this process. Until its worker is started, all masks are previews."""

    def __init__(self, create_editor):
        self._create_editor = create_editor
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.port = listener.getsockname()[1]

    def start(self, **settings):
        self.editor = self._create_editor(port=self.port, **settings)
        self._server = make_server("127.0.0.1", self.port, self.editor.app, threaded=True)
        Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return f"http://127.0.0.1:{self.port}/{self.editor.credentials.token}/"

    def stop(self):
        self._server.shutdown()
        self._server.server_close()


@pytest.fixture
def server(create_editor):
    server = Server(create_editor)
    yield server
    server.stop()

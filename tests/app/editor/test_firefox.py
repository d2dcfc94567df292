"""A smoke test in the system's Firefox, which Playwright cannot drive, over its Marionette port."""

import json
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from helpers import TIMEOUT_SECONDS, wait_until


class Marionette:
    """The protocol frames each JSON message as `length:message`."""

    def __init__(self, stream):
        self._stream = stream
        self._read_message()  # the handshake
        self.send_command("NewSession")

    def send_command(self, name, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{name}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._read_message()
        assert error is None
        return result

    def evaluate_expression(self, expression):
        script = f"const $ = (selector) => document.querySelector(selector); return {expression}"
        return self.send_command("ExecuteScript", script=script, args=[])["value"]

    def perform_mouse_actions(self, *actions):
        source = {"type": "pointer", "id": "mouse", "actions": actions}
        self.send_command("PerformActions", actions=[source])

    def _read_message(self):
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(length)))


@pytest.fixture
def firefox(tmp_path):
    if not (path := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("firefox is not on PATH")
    (profile := tmp_path / "profile").mkdir()
    (profile / "user.js").write_text('user_pref("marionette.port", 0);')
    port_file = profile / "MarionetteActivePort"
    with subprocess.Popen([path, "--headless", "--marionette", "--profile", profile]) as process:
        try:
            wait_until(lambda: port_file.exists() and port_file.read_text())
            address = "127.0.0.1", int(port_file.read_text())
            with socket.create_connection(address, TIMEOUT_SECONDS) as connection:
                yield Marionette(connection.makefile("rwb"))
        finally:
            process.terminate()


def test_firefox_hovers_clicks_paints_and_accepts(server, firefox):
    def create_move(fraction):
        x, y = box["x"] + fraction * box["width"], box["y"] + fraction * box["height"]
        return {"type": "pointerMove", "x": round(x), "y": round(y)}

    firefox.send_command("Navigate", url=f"{server.start()}#{server.editor.ids['flower_2']}")
    wait_until(
        lambda: firefox.evaluate_expression(
            '$("#title span").textContent && !$("#accept").disabled'
        )
    )
    box = firefox.evaluate_expression('$("#stage img").getBoundingClientRect().toJSON()')
    firefox.perform_mouse_actions(create_move(0.45))
    wait_until(lambda: firefox.evaluate_expression('$("#proposal").getAttribute("d")'))
    press, release = ({"type": name, "button": 0} for name in ("pointerDown", "pointerUp"))
    firefox.perform_mouse_actions(press, release, press, create_move(0.55), release)
    wait_until(lambda: len(server.editor.open_photo("flower_2")["edits"]["marks"]) == 2)
    firefox.evaluate_expression('$("#accept").click()')
    wait_until(lambda: firefox.evaluate_expression('$("#tally").textContent') == "1 of 5 accepted")
    marks = json.loads(Path("out/strokes/flower_2.jpg.json").read_text())["cocut"][
        "marks_under_mask"
    ]
    assert sorted(mark["shape_type"] for mark in marks) == ["linestrip", "polygon"]

"""Functions that several test modules share."""

import re
import shlex
import time
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from click.testing import CliRunner

from cocut.cli import main

TIMEOUT_SECONDS = 180
RECIPES = Path(__file__).parents[1] / "docs" / "recipes.md"
FORMAT_1_MODEL_PATH = Path(__file__).parent / "integration/golden/deep_format_1.json"


def compute_iou(first, second):
    return np.count_nonzero(first & second) / np.count_nonzero(first | second)


def write_video(path, frames, codec="libx264", times_ms=None, rotation=None, **options):
    """Encode RGB `frames`, by default 40 ms apart. `rotation` is (degrees, hflip)."""
    container_options = {"movflags": options.pop("movflags")} if "movflags" in options else {}
    with av.open(path, "w", container_options=container_options) as container:
        stream = container.add_stream(codec, 25, options={"g": "5", **options})
        stream.cctx.height, stream.cctx.width = frames[0].shape[:2]
        stream.cctx.thread_count = 1
        if times_ms:
            stream.cctx.time_base = Fraction(1, 1000)
        if rotation:
            stream.set_display_rotation(*rotation)
        for index, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels))
            frame.pts = times_ms[index] if times_ms else index
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def run_cli(arguments):
    """Run `cocut` in this process, with `arguments` as a string or a sequence."""
    if not isinstance(arguments, str):
        arguments = [str(argument) for argument in arguments]
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def read_recipe_commands(title):
    """Return the words of each shell command in a section of docs/recipes.md."""
    section = RECIPES.read_text().split(f"## {title}\n")[1].partition("\n## ")[0]
    blocks = re.findall(r"```sh\n(.*?)```", section, re.DOTALL)
    return [shlex.split(line) for line in "".join(blocks).splitlines()]


def wait_until(predicate):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not predicate():
        assert time.monotonic() < deadline, f"timed out after {TIMEOUT_SECONDS} s"
        time.sleep(0.02)

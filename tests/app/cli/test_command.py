import errno
import os
import subprocess
import sys

import click
import pytest
from click.testing import CliRunner
from helpers import run_cli

from cocut import CocutError
from cocut.cli.command import Command


@pytest.mark.parametrize(
    ("error", "expected_message"),
    [
        (CocutError("a\x1b[2J\n.jpg: empty"), r"a\x1b[2J\n.jpg: empty"),
        (KeyboardInterrupt(), "interrupted"),
        (OSError(errno.ENOSPC, "No space left", "a.png"), "a.png: No space left"),
    ],
)
def test_command_error_prints_one_line_and_exits_1(error, expected_message):
    @click.command(cls=Command)
    def raise_error():
        raise error

    run = CliRunner().invoke(raise_error)
    assert (run.exit_code, run.stdout, run.stderr) == (1, "", f"Error: {expected_message}\n")


def test_command_reports_broken_pipe_once():
    script = (
        "import click; from cocut.cli.command import Command;"
        "click.command(cls=Command)(lambda: click.echo('result'))()"
    )
    reader, writer = os.pipe()
    os.close(reader)
    run = subprocess.run([sys.executable, "-c", script], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (run.returncode, run.stderr) == (1, b"Error: Broken pipe\n")


@pytest.mark.parametrize(
    "arguments",
    [
        "segment in",
        "segment in -o out -k 0",
        "segment in -o out --size 9",
        "segment in -o out --format pdf",
        "rank-partners a",
    ],
)
def test_usage_error_exits_2(arguments):
    assert run_cli(arguments).exit_code == 2


@pytest.mark.parametrize("arguments", [["--help"], ["--version"], ["segment", "--help"]])
def test_help_loads_no_numpy(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "cocut", *arguments]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "cocut" in run.stdout
    assert "click" in run.stderr
    assert "numpy" not in run.stderr

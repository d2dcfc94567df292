"""`cocut edit`."""

import sys
import webbrowser
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any

import click

from cocut.cli import options
from cocut.cli.command import Command, print_message
from cocut.models.errors import CocutError
from cocut.ranker.options import Options


@click.command(cls=Command)
@click.argument("photos", type=options.PATH, nargs=-1, required=True)
@options.out
@options.inputs
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    metavar="N",
    help="The port to listen on.  [default: a free one]",
)
@click.option(
    "--browser/--no-browser",
    default=lambda: sys.stdout.isatty(),
    help="Open the page in your browser.  [default: in a terminal]",
)
@options.frame_step
@options.quality
@options.combine_options(options.method, options.model, options.network, options.jobs)
def edit(
    photos: tuple[Path, ...],
    out: Path,
    pool: Path | None,
    scribbles: Path | None,
    masks: Path | None,
    annotations: tuple[Path, ...],
    port: int,
    browser: bool,
    **choices: Any,
) -> None:
    """See and correct the masks of PHOTOS in your browser, and export them.

    Scribbles, masks and annotations are copied into OUT as marks, for the photos that have none.
    """
    try:
        from cocut.editor.server import run_server
    except ModuleNotFoundError as error:
        raise CocutError(
            f"the editor needs {error.name}; install the edit extra, cocut[edit]"
        ) from error
    from cocut.editor.session import Session
    from cocut.inputs.run_inputs import load_editor_inputs
    from cocut.output.directory import STROKES_DIRECTORY

    def print_address(address: str) -> None:
        click.echo(address)
        print_message("Open this address in your browser. Ctrl-C stops the editor.")
        if browser:
            _open_browser(address, Path(private_directory))

    inputs = load_editor_inputs(
        photos, out / STROKES_DIRECTORY, choices["frame_step"], pool, scribbles, masks, annotations
    )
    session = Session(inputs, out, Options(**choices))
    with TemporaryDirectory(prefix="cocut-") as private_directory:
        run_server(session, port, print_address)
    if session.store.marks.edits:
        print_message(f"Your marks are in {session.store.directory}.")


def _open_browser(address: str, private_directory: Path) -> None:
    """Open a file that redirects to `address`: every account can read a browser's arguments."""
    path = private_directory / "open.html"
    path.write_text(f'<!doctype html><meta http-equiv="refresh" content="0; url={address}">')
    Thread(target=webbrowser.open, args=[path.as_uri()], daemon=True).start()

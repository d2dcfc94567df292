"""`cocut demo`."""

from pathlib import Path
from typing import Any

import click

from cocut.cli import options
from cocut.cli.command import Command, print_message
from cocut.cli.segment import segment_and_save
from cocut.output.options import SaveOptions
from cocut.ranker.options import Options


@click.command(cls=Command)
@click.option(
    "-o",
    "--out",
    type=options.PATH,
    default="cocut-demo",
    show_default=True,
    metavar="OUT",
    help="The directory for the photos and the results.",
)
@options.formats
@options.engine
def demo(out: Path, formats: list[str], **settings: Any) -> None:
    """Segment a few composed photos; needs no input files."""
    from cocut.demo import CREDITS, write_photos
    from cocut.inputs.run_inputs import load_run_inputs
    from cocut.output.directory import STROKES_DIRECTORY

    photos = write_photos(out / "photos")
    print_message(
        f"Made {len(photos)} photos in {out / 'photos'} by cutting and pasting photographs that "
        "ship with scikit-image and scikit-learn: a flower, a cup, and a cat that has no partner."
    )
    print_message(CREDITS)
    inputs = load_run_inputs(photos, editor_directory=out / STROKES_DIRECTORY)
    segment_and_save(inputs, Options(**settings), out, SaveOptions(formats))

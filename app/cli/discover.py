"""`cocut discover`."""

import json
from pathlib import Path
from typing import Any

import click

from cocut.cli import options
from cocut.cli.command import (
    Command,
    escape_control_characters,
    print_message,
    report_skipped_files,
)
from cocut.ranker.options import Options


@click.command(cls=Command)
@click.argument("photos", type=options.PATH, nargs=-1, required=True)
@options.out
@click.option(
    "-k", type=click.IntRange(min=1), metavar="N", help="At most this many objects.  [default: 20]"
)
@options.as_json
@options.frame_step
@options.quality
@options.combine_options(options.model, options.network, options.jobs, options.progress)
@options.scheduler
def discover(photos: tuple[Path, ...], out: Path, as_json: bool, **settings: Any) -> None:
    """List the distinct objects that PHOTOS share, and write seeds that select each."""
    from cocut.discovering import run_discovery
    from cocut.features.io.discovery import OBJECTS_SHEET_FILENAME
    from cocut.inputs.run_inputs import load_run_inputs
    from cocut.output.discovery import check_discovery_output
    from cocut.output.messages import format_count

    inputs = load_run_inputs(photos, frame_step=settings["frame_step"])
    check_discovery_output(inputs, out)
    discovery = run_discovery(inputs, Options(**settings))
    sheet_path = out / OBJECTS_SHEET_FILENAME
    rows = [
        {
            "number": number,
            "score": discovered.score,
            "seeds": str(directory),
            "photo_count": len(discovered.photos),
            "photos": [photo.path for photo in discovered.photos],
            "examples": [photo.path for photo in discovered.strokes],
        }
        for number, (discovered, directory) in enumerate(
            zip(discovery, discovery.save(out), strict=True), 1
        )
    ]
    if as_json:
        click.echo(json.dumps({"objects": rows, "sheet": str(sheet_path)}, indent=2))
    else:
        for row, discovered in zip(rows, discovery, strict=True):
            count = format_count(len(discovered.photos), "photo")
            click.echo(
                escape_control_characters(f"{row['number']:>3}  {count:>12}  {row['seeds']}")
            )
    print_message(
        f"See {sheet_path}, and pass one directory to `cocut segment --annotations`."
        if rows
        else "No object is shared by two of the photos."
    )
    report_skipped_files(discovery.skipped)

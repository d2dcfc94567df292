"""`cocut index`."""

from pathlib import Path
from typing import Any

import click

from cocut.cli import options
from cocut.cli.command import (
    Command,
    escape_control_characters,
    report_device,
    report_skipped_files,
)


@click.command(cls=Command)
@click.argument("pool", type=options.PATH)
@options.frame_step
@options.combine_options(options.method, options.model, options.network, options.jobs)
@options.scheduler
@options.progress
def index(pool: Path, **settings: Any) -> None:
    """Index the directory POOL, so that rank-partners reads only what has changed."""
    from cocut import api
    from cocut.output.messages import format_count

    indexed = api.index(pool, **settings)
    report_device(indexed.device)
    message = f"{format_count(indexed.photos, 'photo')} of {pool} in the index."
    click.echo(escape_control_characters(message))
    report_skipped_files(indexed.skipped)

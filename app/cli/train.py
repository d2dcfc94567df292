"""`cocut train`."""

from pathlib import Path
from typing import Any

import click

from cocut.cli import options
from cocut.cli.command import Command, escape_control_characters, report_skipped_files
from cocut.ranker.options import Options


@click.command(cls=Command)
@options.sets
@click.option(
    "-o", "--out", type=options.PATH, required=True, metavar="MODEL", help="The file to write."
)
@click.option(
    "--compare/--no-compare",
    default=True,
    help="Also fit without some photos, and score against the shipped model on them.",
)
@click.option(
    "--remember/--no-remember",
    default=None,
    help="Store the objects, so that the model finds them by name.  [default: under 20 classes]",
)
@options.engine
@options.scheduler
def train(
    sets: tuple[Path, ...],
    classes: Path | None,
    out: Path,
    compare: bool,
    remember: bool | None,
    **settings: Any,
) -> None:
    """Fit a model on SETS of labelled photos. --model names one to fine-tune."""
    import cocut.training.train as training
    from cocut.learning import format_comparison, read_examples
    from cocut.models.model import check_model_path

    check_model_path(out)
    model, skipped = training.train(
        read_examples(sets, classes), Options(**settings), compare, remember
    )
    model.save(out)
    click.echo(escape_control_characters(f"Model in {out}; use it with --model."))
    if compare:
        click.echo(format_comparison(model.about["held_back"]))
    report_skipped_files(skipped)

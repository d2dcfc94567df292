"""`cocut evaluate`."""

import json
from pathlib import Path
from typing import Any

import click

from cocut.cli import options
from cocut.cli.command import Command, escape_control_characters, report_skipped_files
from cocut.training.evaluation.tables import DEFAULT_TABLES, TABLES


def _check_plot_suffix(
    context: click.Context, option: click.Parameter, path: Path | None
) -> Path | None:
    if path and path.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise click.BadParameter("the name must end in .png, .pdf or .svg")
    return path


@click.command(cls=Command)
@options.sets
@click.option(
    "--hold-out",
    type=options.PATH,
    multiple=True,
    metavar="SET",
    help="Score it; never fit on it.",
)
@click.option(
    "--table",
    "tables",
    type=click.Choice(list(TABLES)),
    multiple=True,
    default=DEFAULT_TABLES,
    show_default=True,
    help="What to measure; may be repeated.",
)
@click.option(
    "--only",
    multiple=True,
    metavar="NAME",
    help="Score only this set. `clutter` is a composed one.",
)
@click.option(
    "--photos", type=click.IntRange(min=1), metavar="N", help="Score at most N photos a group."
)
@click.option(
    "--save-masks", type=options.PATH, metavar="DIR", help="Keep the first column's masks."
)
@click.option(
    "--fold-models", type=options.PATH, metavar="DIR", help="Keep and reuse the folds' models."
)
@click.option(
    "--plot",
    type=options.PATH,
    metavar="FILE.png",
    callback=_check_plot_suffix,
    help="Plot the metrics.",
)
@options.as_json
@options.quality
@options.engine
@options.scheduler
def evaluate(sets: tuple[Path, ...], as_json: bool, **settings: Any) -> None:
    """Score SETS of labelled photos, cross-validated over classes, or with --model as it is."""
    from cocut import learning
    from cocut.output.plots import format_tables
    from cocut.ranker.results import Skipped

    report = learning.evaluate(*sets, **settings)
    if as_json:
        click.echo(json.dumps(report, indent=2))
    else:
        lines = format_tables(report["sets"], settings["tables"])
        click.echo("\n".join(map(escape_control_characters, lines)).rstrip())
    report_skipped_files([Skipped(**entry) for entry in report["skipped"]])

"""`cocut pretrain`."""

from pathlib import Path
from typing import Any

import click

from cocut.cli import options
from cocut.cli.command import Command, escape_control_characters
from cocut.models.errors import CocutError
from cocut.ranker.options import Options


@click.command(cls=Command)
@click.argument("data", type=options.PATH)
@click.option(
    "--recipe", type=options.PATH, required=True, metavar="FILE", help="JSON that names the sets."
)
@click.option(
    "--work",
    type=options.PATH,
    required=True,
    metavar="DIR",
    help="Keeps features and checkpoints.",
)
@click.option(
    "-o", "--out", type=options.PATH, required=True, metavar="MODEL", help="The file to write."
)
@options.network
@options.jobs
@options.progress
def pretrain(data: Path, recipe: Path, work: Path, out: Path, **settings: Any) -> None:
    """Train the deep method's networks from scratch on the sets under DATA. It takes hours."""
    from cocut.models.model import check_model_path

    try:
        from cocut.training.networks.pretraining import pretrain_model
        from cocut.training.networks.recipe import load_recipe
    except ModuleNotFoundError as error:
        raise CocutError(
            f"pretrain needs {error.name}; install the extra cocut[pretrain]"
        ) from error

    check_model_path(out)
    pretrain_model(data, load_recipe(recipe), work, Options(**settings)).save(out)
    click.echo(escape_control_characters(f"Model in {out}; use it with --model."))

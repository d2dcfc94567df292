"""The command line. A command imports what it needs when it runs, so --help loads no numpy."""

import click

from cocut.cli.cache import cache
from cocut.cli.command import CONTEXT_SETTINGS
from cocut.cli.demo import demo
from cocut.cli.discover import discover
from cocut.cli.edit import edit
from cocut.cli.evaluate import evaluate
from cocut.cli.index import index
from cocut.cli.pretrain import pretrain
from cocut.cli.rank import rank_partners
from cocut.cli.segment import segment
from cocut.cli.train import train


@click.group(
    commands=[
        cache,
        demo,
        discover,
        edit,
        evaluate,
        index,
        pretrain,
        rank_partners,
        segment,
        train,
    ],
    context_settings=CONTEXT_SETTINGS,
)
@click.version_option(package_name="cocut")
def main() -> None:
    """Cut the object that photos share out of each of them."""

"""The options that several commands take. Each is named after its field of `Options`."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from cocut.models.errors import CocutError
from cocut.output.exports import EXPORT_FORMATS
from cocut.output.options import parse_export_formats
from cocut.ranker.options import METHODS, QUALITIES, STRATEGIES

PATH = click.Path(path_type=Path, readable=False)


def combine_options[Function: Callable[..., Any]](
    *options: Callable[[Any], Any],
) -> Callable[[Function], Function]:
    """Return one decorator that applies all of `options`."""

    def decorate(function: Function) -> Function:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def _parse_formats(
    context: click.Context, option: click.Parameter, values: tuple[str, ...]
) -> list[str]:
    try:
        return parse_export_formats(values)
    except CocutError as error:
        raise click.BadParameter(str(error)) from error


method = click.option(
    "--method",
    type=click.Choice(METHODS),
    help="classic needs no network and is less accurate.  [default: deep]",
)
model = click.option("--model", type=PATH, metavar="MODEL", help="A file from `cocut train`.")
network = click.option(
    "--network", type=PATH, metavar="DIR", help="Read the network's weights from this directory."
)
jobs = click.option(
    "--jobs",
    type=click.IntRange(min=1),
    metavar="N",
    help="Photos to work on at a time.  [default: one a core]",
)
random_state = click.option(
    "--random-state",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="The seed of every random choice.",
)
progress = click.option(
    "--progress/--no-progress",
    default=lambda: sys.stderr.isatty(),
    help="Show progress bars.  [default: in a terminal]",
)
scheduler = click.option(
    "--scheduler", metavar="ADDRESS", help="Work on the Dask cluster with this scheduler."
)
engine = combine_options(method, model, network, jobs, random_state, progress)

k = click.option("-k", type=click.IntRange(min=1), metavar="N", help="Exactly this many partners.")
partners = click.option(
    "--partners",
    type=click.Choice(STRATEGIES),
    default="ranker",
    show_default=True,
    help="How partners are chosen.",
)
quality = click.option(
    "--quality", type=click.Choice(QUALITIES), default="default", help="Trade time for accuracy."
)
frame_step = click.option(
    "--frame-step",
    type=click.IntRange(min=1),
    default=1,
    metavar="N",
    help="Take every Nth frame of a video or a TIFF stack.",
)

# These are not fields of `Options`.
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
out = click.option(
    "-o", "--out", type=PATH, required=True, metavar="OUT", help="The directory for the results."
)
formats = click.option(
    "--format",
    "formats",
    multiple=True,
    callback=_parse_formats,
    metavar=",".join(EXPORT_FORMATS),
    help="Also export in these formats. Those that OUT already holds are refreshed.",
)
sets = combine_options(
    click.argument("sets", type=PATH, nargs=-1, required=True),
    click.option(
        "--classes", type=PATH, metavar="FILE", help="JSON that lists the groups of each class."
    ),
)
inputs = combine_options(
    click.option(
        "--pool", type=PATH, metavar="DIR", help="Where partners come from.  [default: PHOTOS]"
    ),
    click.option(
        "--scribbles", type=PATH, metavar="DIR", help="Strokes: red object, green background."
    ),
    click.option("--masks", type=PATH, metavar="DIR", help="Finished masks of some photos."),
    click.option(
        "--annotations", type=PATH, multiple=True, metavar="FILE|DIR", help="labelme or COCO files."
    ),
)

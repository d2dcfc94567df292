"""`cocut segment`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cocut.cli import options
from cocut.cli.command import (
    Command,
    escape_control_characters,
    print_message,
    report_device,
    report_skipped_files,
)
from cocut.models.errors import CocutError
from cocut.output.cutout_options import parse_cutout_options
from cocut.output.options import SaveOptions
from cocut.output.pixel_size import parse_pixel_size
from cocut.ranker.options import Options

if TYPE_CHECKING:
    from cocut.inputs.run_inputs import RunInputs
    from cocut.results import Result


@click.command(cls=Command)
@click.argument("photos", type=options.PATH, nargs=-1, required=True)
@options.out
@options.inputs
@options.partners
@options.k
@click.option(
    "--drop-absent", is_flag=True, help="Leave empty the photos that share their object with none."
)
@click.option(
    "--min-area",
    type=click.IntRange(min=0),
    metavar="PIXELS",
    help="Remove predicted components and holes of fewer pixels.  [default: only specks]",
)
@click.option("--fill-holes", is_flag=True, help="Fill predicted holes of any size.")
@click.option("--name", metavar="NAME", help="The name of the unnamed object, in every export.")
@options.formats
@click.option(
    "--clean", is_flag=True, help="Remove the earlier results in OUT that this run does not write."
)
@click.option(
    "--val-fraction",
    type=click.FloatRange(0, 1, max_open=True),
    metavar="F",
    help="The share of the photos in the validation set of yolo and voc.  [default: 0.2]",
)
@click.option(
    "--accepted-only/--no-accepted-only",
    default=None,
    help="Export only the photos whose mask you accepted in the editor, or supplied finished.",
)
@click.option("--pixel-size", metavar="LENGTH", help="The side of a pixel in csv, such as 0.5mm.")
@click.option("--crop/--no-crop", default=None, help="Crop each cut-out to its objects.")
@click.option(
    "--margin",
    type=float,
    metavar="FRACTION",
    help="Crop, and pad by this much of the longer side.",
)
@click.option("--size", metavar="WxH", help="Fit each cut-out into this many pixels.")
@click.option("--background", metavar="COLOUR", help="Put each cut-out on this CSS colour.")
@options.frame_step
@options.quality
@options.engine
@options.scheduler
def segment(
    photos: tuple[Path, ...],
    out: Path,
    pool: Path | None,
    scribbles: Path | None,
    masks: Path | None,
    annotations: tuple[Path, ...],
    name: str | None,
    formats: list[str],
    clean: bool,
    val_fraction: float | None,
    accepted_only: bool | None,
    pixel_size: str | None,
    crop: bool | None,
    margin: float | None,
    size: str | None,
    background: str | None,
    **settings: Any,
) -> None:
    """Cut the shared or the marked object out of PHOTOS, which are files or directories."""
    from cocut.inputs.run_inputs import load_run_inputs
    from cocut.output.directory import STROKES_DIRECTORY

    try:
        cutout = parse_cutout_options(crop, margin, size, background)
        scale = parse_pixel_size(pixel_size)
    except CocutError as error:
        raise click.UsageError(str(error)) from error
    save_options = SaveOptions(formats, clean, name, cutout, val_fraction, accepted_only, scale)
    inputs = load_run_inputs(
        photos, pool, scribbles, masks, annotations, out / STROKES_DIRECTORY, settings["frame_step"]
    )
    segment_and_save(inputs, Options(**settings), out, save_options)


def segment_and_save(
    inputs: RunInputs, run_options: Options, out: Path, save_options: SaveOptions
) -> None:
    from cocut.api import run_segmentation
    from cocut.output.messages import format_count
    from cocut.output.writer import check_output, save_run
    from cocut.ranker.discovery import has_second_object

    check_output(inputs, out, save_options)
    result = run_segmentation(inputs, run_options)
    save_run(result, inputs, out, save_options, run_options.jobs)
    report_device(result.device)
    if absent_count := sum(not segmentation.present for segmentation in result):
        outcome = _describe_absence(result, run_options)
        print_message(f"{absent_count} of {format_count(len(result), 'photo')}: {outcome}.")
    if not inputs.seeds and has_second_object(run_options, result.photos):
        print_message("The photos share more than one object. To choose one, run `cocut discover`.")
    if result.mark_next:
        print_message(f"For better masks, mark this photo next: {result.mark_next[0].path}")
    summary = f"{format_count(len(result), 'mask')} in {out / 'masks'}; see {out / 'report.html'}"
    click.echo(escape_control_characters(summary))
    report_skipped_files(result.skipped)


def _describe_absence(result: Result, run_options: Options) -> str:
    from cocut.output.objects import find_outlier_photos

    if result.inputs.seeds:
        return "the marked object is absent, so the mask is empty"
    if run_options.drop_absent:
        outcome = "left empty"
    elif find_outlier_photos(result):
        outcome = "segmented alone; most photos do share one, so these get no annotation in exports"
    else:
        outcome = "segmented alone, and annotated in exports"
    return f"no object shared with another photo, so {outcome}"

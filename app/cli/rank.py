"""`rank-partners`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cocut.cli import options
from cocut.cli.command import (
    Command,
    escape_control_characters,
    report_device,
    report_skipped_files,
)

if TYPE_CHECKING:
    from cocut.inputs.photos import PhotoSources
    from cocut.ranker.results import Ranking


@click.command("rank-partners", cls=Command)
@click.argument("query", type=options.PATH)
@click.argument("pool", type=options.PATH, nargs=-1, required=True)
@options.k
@options.as_json
@click.option("--sheet", type=options.PATH, metavar="FILE.png", help="Save a contact sheet.")
@options.frame_step
@options.engine
@click.version_option(package_name="cocut")
def rank_partners(
    query: Path, pool: tuple[Path, ...], as_json: bool, sheet: Path | None, **settings: Any
) -> None:
    """Find the photos of POOL that help most to segment QUERY."""
    from cocut import api
    from cocut.ranker.explanation import NO_GOOD_PARTNER_MESSAGE

    photos: PhotoSources = pool[0] if len(pool) == 1 else pool
    if sheet:
        from cocut.features.io.discovery import resolve_parent_path
        from cocut.inputs.photos import convert_to_photos
        from cocut.output.contact_sheet import check_sheet_path

        check_sheet_path(sheet)
        sheet_path = resolve_parent_path(sheet)  # an earlier sheet is not a candidate
        if any(sheet_path.is_relative_to(path.resolve()) for path in pool):
            photos = convert_to_photos(pool, excluded_paths=[sheet_path])
    partners = api.rank_partners(query, photos, **settings)
    if sheet:
        partners.save_sheet(sheet)
    report_device(partners.device)
    click.echo(json.dumps(partners.to_dict(), indent=2) if as_json else format_ranking(partners))
    if not partners.has_good_partner:
        click.echo(NO_GOOD_PARTNER_MESSAGE, err=True)
    report_skipped_files(partners.skipped)


def format_ranking(ranking: Ranking) -> str:
    from cocut.ranker.explanation import explain_partner

    rows = [("#", "score", "IoU gain", "partner", "reasons")]
    for rank, partner in enumerate(ranking.partners, 1):
        explanation, path = explain_partner(partner), escape_control_characters(partner.photo.path)
        gain, reasons = explanation.format_gain(), explanation.format_reasons()
        rows.append((str(rank), f"{partner.score:.2f}", gain, path, reasons))
    width = max(len(row[3]) for row in rows)
    return "\n".join(
        f"{rank:>3}  {score:>6}  {gain:>8}  {path:{width}}  {reasons}"
        for rank, score, gain, path, reasons in rows
    )

"""`cocut cache`."""

import click

from cocut.cli.command import Command, escape_control_characters

CLEAR_CHOICES = ("features", "index", "all")

# The cache's namespaces, by what they hold.
CACHE_SECTIONS = {
    "features": ("deep", "classic"),
    "index": ("summaries", "pools"),
    "checkpoints": ("scores", "folds"),
}
ALL_NAMESPACES = [namespace for section in CACHE_SECTIONS.values() for namespace in section]


@click.command(cls=Command)
@click.option(
    "--clear",
    type=click.Choice(CLEAR_CHOICES),
    is_flag=False,
    flag_value="all",
    help="First delete these; all, if none is named.",
)
def cache(clear: str | None) -> None:
    """Show the size of the cache of features and indexes, or clear it."""
    from cocut.features.io.cache import GIGABYTE, ArrayCache

    array_cache = ArrayCache()
    if clear:
        array_cache.clear(ALL_NAMESPACES if clear == "all" else CACHE_SECTIONS[clear])
    click.echo(escape_control_characters(str(array_cache.root)))
    for section in CACHE_SECTIONS:
        sizes = [file.size for file in array_cache.list_files(CACHE_SECTIONS[section])]
        limit = (
            f"  (at most {array_cache.max_bytes / GIGABYTE:g} GB)" if section == "features" else ""
        )
        click.echo(f"{section:12}{len(sizes):>10,} files{sum(sizes) / 1e6:>12,.1f} MB{limit}")

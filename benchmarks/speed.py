"""How long cocut takes, against its peers and its bare network passes. Needs psutil.

SET is a labelled set with groups and scribbles, such as iCoseg. Each command is one study.
"""

import os
import platform
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import click
import speed_peers
from speed_data import (
    SEED_DIRECTORIES,
    LabelledSet,
    write_indexed_pool,
    write_labelled_set,
    write_video,
)
from speed_features import FEATURE_NAMES, VIDEO_FILENAME, create_feature, create_ranking_feature
from speed_shortlist import measure_shortlist
from speed_timing import (
    Cost,
    Table,
    measure_median,
    report_failure,
    time_command,
    time_peer,
    use_empty_cache,
)

from cocut.features.io.cache import FEATURE_NAMESPACES, ArrayCache
from cocut.ranker.parallel.local import count_cores

PASSES, GRABCUT, SAM = "passes", "grabcut", "sam"
PEER_FACTORIES = {
    PASSES: speed_peers.create_network_passes,
    GRABCUT: speed_peers.create_grabcut,
    SAM: speed_peers.create_sam,
    "dino-grabcut": speed_peers.create_dino_grabcut,
}
RATIOS = (  # numerator, denominator, and which of the folders' values is the worst
    (GRABCUT, "new", min),
    (SAM, "new", min),
    ("dino-grabcut", "new", min),
    ("new", PASSES, max),
    (GRABCUT, "seeds", min),
    (GRABCUT, "new-fast", min),
)
FEATURES_WITHOUT_PHOTO_MASKS = {"discover", "rank", "index", "train", "evaluate", "new-video"}
REAL_POOL_PHOTO_COUNT = 10


@dataclass(frozen=True)
class Benchmark:
    source: Path
    scratch: Path

    def create_directory(self) -> Path:
        return Path(mkdtemp(dir=self.scratch))

    def write_set(self, count: int, **settings: object) -> LabelledSet:
        return write_labelled_set(self.source, self.create_directory(), count, **settings)

    def measure_feature(self, table: Table, name: str, dataset: LabelledSet, route: str) -> None:
        if name.startswith("new"):
            use_empty_cache(self.scratch / "cache")
        output_directory, iou = self.create_directory(), None
        with report_failure(name):
            if name == "new-video":
                photo = dataset.photo(dataset.names[0])
                write_video(photo, dataset.root / VIDEO_FILENAME, len(dataset.names))
            cost = create_feature(name, dataset, output_directory).measure_cost(route)
            if name not in FEATURES_WITHOUT_PHOTO_MASKS and len(dataset.names) > 1:
                seeds = SEED_DIRECTORIES[0] if name == "seeds" else ""
                iou = dataset.compute_mean_iou(output_directory, seeds=seeds)
            table.add(name, len(dataset.names), cost, iou)


def declare_list_option(name: str, default: Sequence, **settings: object) -> Callable:
    """Return a repeatable option `--name`, whose parameter is the plural of `name`."""
    parameter = f"{name.removesuffix('s')}s"
    return click.option(
        f"--{name}", parameter, multiple=True, default=default, show_default=True, **settings
    )


ROUTE = click.Choice(["command", "api"])


@contextmanager
def open_benchmark(source: Path) -> Iterator[Benchmark]:
    with TemporaryDirectory() as scratch:
        # Commands run from compiled modules, as after a usual installation.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        sys.dont_write_bytecode = False
        benchmark = Benchmark(source, Path(scratch))
        use_empty_cache(benchmark.scratch / "cache")
        warm_up = benchmark.write_set(1)  # loads the libraries, and builds the networks
        create_feature("new", warm_up, benchmark.create_directory()).measure_cost("api")
        yield benchmark


@click.group(help=__doc__)
@click.argument("source", type=click.Path(exists=True, path_type=Path), metavar="SET")
@click.pass_context
def main(context: click.Context, source: Path) -> None:
    click.echo(f"{count_cores()} cores, {platform.platform()}")
    context.obj = context.with_resource(open_benchmark(source.resolve()))


@main.command("folders")
@declare_list_option("group", ["goose", "cheetah", "soccer_red"])
@declare_list_option("peer", [PASSES, GRABCUT, SAM], type=click.Choice(list(PEER_FACTORIES)))
@click.option("--photos", default=30, show_default=True, help="Of each group.")
@click.option("--peer-photos", default=8, show_default=True, help="SAM gets a quarter as many.")
@click.option("--route", type=ROUTE, default="command", show_default=True)
@click.pass_obj
def measure_folders(
    benchmark: Benchmark,
    groups: Sequence[str],
    peers: Sequence[str],
    photos: int,
    peer_photos: int,
    route: str,
) -> None:
    """Each group as a new folder, with new seeds and at fast, and the ratios to the peers."""
    create_peer, tables = cache(lambda name: PEER_FACTORIES[name]()), []
    for group in groups:
        tables.append(table := Table(f"{group} ({route})"))
        dataset = benchmark.write_set(photos, group=group)
        for name in ("new", "seeds", "new-fast"):
            benchmark.measure_feature(table, name, dataset, route)
        for name in peers:
            count = min(max(peer_photos // 4, 1) if name == SAM else peer_photos, photos)
            names = [dataset.names[index * photos // count] for index in range(count)]
            with report_failure(name):
                table.add(name, count, *time_peer(create_peer(name), dataset, names))
    click.echo(f"\n{'Ratio of times':28}" + "".join(f"{g:>12.11}" for g in (*groups, "worst")))
    for numerator, denominator, find_worst in RATIOS:
        if all({numerator, denominator} <= table.rates.keys() for table in tables):
            ratios = [table.rates[numerator] / table.rates[denominator] for table in tables]
            cells = "".join(f"{ratio:12.2f}" for ratio in (*ratios, find_worst(ratios)))
            click.echo(f"  {f'{numerator} / {denominator}':26}{cells}")


@main.command("features")
@click.argument("names", type=click.Choice(FEATURE_NAMES), nargs=-1, metavar="[NAMES]...")
@declare_list_option("photos", [12])
@declare_list_option("megapixels", [0.0], help="Enlarge the photos; 0 keeps their size.")
@declare_list_option("route", ["command", "api"], type=ROUTE)
@click.pass_obj
def measure_features(
    benchmark: Benchmark,
    names: Sequence[str],
    photos: Sequence[int],
    megapixels: Sequence[float],
    routes: Sequence[str],
) -> None:
    """The features NAMES, by default all, in that order. Name `new` first to fill the cache."""
    for size, count in product(megapixels, photos):
        dataset = benchmark.write_set(count, megapixels=size)
        for route in routes:
            table = Table(f"{count} photos{f' of {size:g} MP' if size else ''} ({route})")
            use_empty_cache(benchmark.scratch / "cache")
            for name in names or FEATURE_NAMES:
                benchmark.measure_feature(table, name, dataset, route)


@main.command("pools")
@declare_list_option("photos", [10_000, 100_000])
@declare_list_option("route", ["command", "api"], type=ROUTE)
@click.pass_obj
def measure_pools(benchmark: Benchmark, photos: Sequence[int], routes: Sequence[str]) -> None:
    """Queries of indexed pools."""

    def time_query(pool: Path, route: str, is_new: bool) -> Cost:
        if is_new:
            ArrayCache().clear(FEATURE_NAMESPACES)
        return create_ranking_feature(query, pool).measure_cost(route)

    table, real = Table("Indexed pools, medians of 5"), benchmark.write_set(REAL_POOL_PHOTO_COUNT)
    table.add("--help", 1, measure_median(partial(time_command, "--help")))
    query = real.photo(real.names[0])
    for count in photos:
        write_indexed_pool(real, pool := benchmark.create_directory(), count, [query])
        for route, is_new in product(routes, (True, False)):
            cost = measure_median(partial(time_query, pool, route, is_new))
            table.add(f"{'new' if is_new else 'stored'} query ({route})", count, cost)


@main.command("shortlist")
@click.option("--photos", default=200, show_default=True)
@click.pass_obj
def measure_shortlist_loss(benchmark: Benchmark, photos: int) -> None:
    """What the shortlist loses against ranking the whole pool."""
    measure_shortlist(benchmark.write_set(photos))


if __name__ == "__main__":
    main()

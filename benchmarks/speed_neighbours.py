"""The time and recall of approximate shortlisting against exact search, on one core.

The embeddings of the photos under DIRECTORIES are multiplied to each size: a new one lies between
a photo's and one of its nearest neighbours', with noise.
"""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

import click
import numpy as np

from cocut.features.global_descriptor import GlobalDescriptor
from cocut.features.io.discovery import list_photos
from cocut.features.ops.vectors import l2_normalize
from cocut.ranker.methods.registry import create_method, resolve_model
from cocut.ranker.options import Options
from cocut.ranker.parallel.threads import limit_threads
from cocut.ranker.shortlist import MAX_SHORTLIST_RANK, search_approximately, search_exactly

QUERY_COUNT = 1000  # the time of the other queries is extrapolated
NEIGHBOUR_COUNT, NOISE_SIGMA = 30, 0.02


def multiply_embeddings(real: np.ndarray, count: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    neighbours = np.argsort(-real @ real.T)[:, :NEIGHBOUR_COUNT]
    rows, weights = rng.integers(len(real), size=count), rng.random((count, 1))
    others = neighbours[rows, rng.integers(neighbours.shape[1], size=count)]
    mixed = l2_normalize(weights * real[rows] + (1 - weights) * real[others])
    return l2_normalize(mixed + rng.normal(0, NOISE_SIGMA, mixed.shape)).astype(np.float32)


def time_search(
    search: Callable[..., Iterator[np.ndarray]], embeddings: np.ndarray
) -> tuple[float, list[np.ndarray]]:
    """Return the CPU seconds for one query per embedding, and the sampled queries' sorted rows."""
    names = [f"{row:064x}" for row in range(len(embeddings))]
    sample = np.linspace(0, len(names) - 1, QUERY_COUNT, dtype=int)
    queries = [GlobalDescriptor(names[i], (1, 1), embeddings[i], *np.zeros((2, 1))) for i in sample]
    results = search(2 * queries, embeddings, np.array(names, "S64"), MAX_SHORTLIST_RANK)
    start = time.process_time()
    found = [next(results) for _ in queries]  # includes the construction of an index
    middle = time.process_time()
    list(results)
    seconds = middle - start + (time.process_time() - middle) * (len(names) / QUERY_COUNT - 1)
    pairs = zip(sample, found, strict=True)
    return seconds, [rows[np.argsort(-embeddings[rows] @ embeddings[i])] for i, rows in pairs]


@click.command(help=__doc__)
@click.argument("directories", type=click.Path(exists=True, path_type=Path), nargs=-1)
@click.option(
    "--size", "sizes", multiple=True, default=[10_000, 30_000, 100_000], show_default=True
)
@limit_threads()
def main(directories: tuple[Path, ...], sizes: tuple[int, ...]) -> None:
    method = create_method(resolve_model(Options()), Options())
    real = np.stack([method.load_descriptor(p).embedding for p in list_photos(directories)])
    click.echo(f"{len(real)} photos\n    size  exact s  HNSW s  recall@10  recall@128")
    for size in sizes:
        embeddings = multiply_embeddings(real, size)
        exact_seconds, expected = time_search(search_exactly, embeddings)
        seconds, found = time_search(search_approximately, embeddings)
        pairs = list(zip(expected, found, strict=True))
        top, full = (
            np.mean([np.isin(exact[:count], rows).mean() for exact, rows in pairs])
            for count in (10, MAX_SHORTLIST_RANK)
        )
        click.echo(f"{size:8}{exact_seconds:9.1f}{seconds:8.1f}{top:11.3f}{full:12.3f}")


if __name__ == "__main__":
    main()

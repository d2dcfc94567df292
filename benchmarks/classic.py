"""Figures of the classic method that `cocut evaluate` does not give.

They are: accuracy by the number of scribbled photos, accuracy with the paper's own parameters, and
the time that a photo takes from its file to its mask.
"""

import os
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

import cocut
from cocut.learning import read_examples
from cocut.ranker.options import Options
from cocut.ranker.pipeline.run import segment_photos
from cocut.training.data.examples import Example, group_by, sample_without_replacement
from cocut.training.evaluation.variants import SCRIBBLED_PHOTO_COUNT
from cocut.training.metrics import compute_iou, compute_pixel_accuracy

TUNED, PUBLISHED = cocut.Parameters(), cocut.Parameters.published()
RUNS = {
    **{f"{count} scribbled": (count, TUNED) for count in range(SCRIBBLED_PHOTO_COUNT + 1)},
    "published": (SCRIBBLED_PHOTO_COUNT, PUBLISHED),
    "published, no cliques": (SCRIBBLED_PHOTO_COUNT, replace(PUBLISHED, clique=0)),
}


def score_group(group: Sequence[Example], photos: int, count: int, options: Options) -> np.ndarray:
    """Return J and P of `photos` unseeded photos, when `count` others have strokes."""
    seeded = sorted(
        (example for example in group if example.scribbles), key=lambda example: example.photo.name
    )
    unseeded = [example for example in group if not example.scribbles]
    queries = sample_without_replacement(unseeded, photos, np.random.default_rng(0))
    seeds = {example.photo: example.scribbles for example in seeded[:count] if example.scribbles}
    run = segment_photos(
        [example.photo for example in queries], [example.photo for example in group], seeds, options
    )
    pairs = [
        (result.mask, example.ground_truth.decompress())
        for result, example in zip(run.photos, queries, strict=True)
    ]
    return 100 * np.mean(
        [(compute_iou(*pair), compute_pixel_accuracy(*pair)) for pair in pairs], axis=0
    )


def measure_seconds_per_photo(group: Sequence[Example]) -> float:
    """Return the CPU time per photo, with an empty cache."""
    with TemporaryDirectory() as cache_directory:
        os.environ["COCUT_CACHE"] = cache_directory
        start = time.process_time()
        cocut.segment([example.photo for example in group], method="classic", jobs=1)
        return (time.process_time() - start) / len(group)


@click.command(help=__doc__)
@click.argument("directory", type=click.Path(exists=True, path_type=Path), metavar="SET")
@click.option("--photos", default=3, help="Photos to score in each group.")
def main(directory: Path, photos: int) -> None:
    groups = list(
        group_by(
            read_examples([directory], None, strokes=True), lambda example: example.key
        ).values()
    )
    for name, (count, parameters) in RUNS.items():
        options = Options(method="classic", parameters=parameters, jobs=1)
        iou, accuracy = np.mean(
            [score_group(group, photos, count, options) for group in groups], axis=0
        )
        click.echo(f"{name:22} J {iou:5.1f}  P {accuracy:5.1f}")
    click.echo(f"{measure_seconds_per_photo(max(groups, key=len)):.2f} s a photo")


if __name__ == "__main__":
    main()

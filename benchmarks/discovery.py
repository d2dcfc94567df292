"""Discovery: what the best of three choices gains, or how pure the objects of a mixed folder are.

Usage: python benchmarks/discovery.py choices|purity SET [--photos N]

`choices` discovers in each group, and scores N of its photos with each choice's seeds and with
none. `purity` mixes N photos of each group, and counts the groups that come out 90% pure.
"""

import argparse
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from accuracy import compute_result_iou
from joblib import Parallel, delayed

import cocut

CHOICE_COUNT, MIN_PURITY = 3, 0.9


def score_choices(directory, photo_count):
    """Return the group's J without seeds, and then with each choice."""
    paths = sorted(directory.iterdir())
    queries = [paths[index] for index in np.random.default_rng(0).permutation(len(paths))]
    with TemporaryDirectory() as output_directory:
        choices = cocut.discover(paths, CHOICE_COUNT, jobs=1).save(output_directory)
        runs = [
            cocut.segment(queries[:photo_count], pool=paths, annotations=seeds, jobs=1)
            for seeds in (None, *choices)
        ]
    return [100 * np.mean(list(map(compute_result_iou, run))) for run in runs]


def report_choices(directories, photo_count):
    rows = Parallel(-1)(delayed(score_choices)(path, photo_count) for path in directories)
    for directory, row in zip(directories, rows, strict=True):
        print(directory.name, np.round(row, 1))
    unseeded, best = np.mean([(row[0], max(row[1:], default=0)) for row in rows], axis=0)
    print(f"J without seeds {unseeded:.1f}; with the best of {CHOICE_COUNT} choices {best:.1f}")


def report_purity(directories, photo_count):
    paths = [
        path for directory in directories for path in sorted(directory.iterdir())[:photo_count]
    ]
    pure_groups = set()
    for found in cocut.discover(paths):
        counts = Counter(Path(photo.path).parent.name for photo in found.photos)
        ((group, count),) = counts.most_common(1)
        print(f"{group}: {count} of {counts.total()} photos")
        if count >= MIN_PURITY * counts.total():
            pure_groups.add(group)
    print(
        f"{len(pure_groups)} of {len(directories)} groups come out pure, from {len(paths)} photos"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["choices", "purity"])
    parser.add_argument("set", type=Path)
    parser.add_argument("--photos", type=int)
    arguments = parser.parse_args()
    report = report_choices if arguments.study == "choices" else report_purity
    report(sorted((arguments.set / "images").iterdir()), arguments.photos)


if __name__ == "__main__":
    main()

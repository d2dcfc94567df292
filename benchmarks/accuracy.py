"""J and the quality of `confidence`, through the public API, so that any release can be measured.

Usage: python benchmarks/accuracy.py SET [--seeds none|strokes|masks] [--model FILE] [--output DIR]

Each group is its own pool. Seeds are on the three photos that have `scribbles/`, which are not
scored. J is averaged over groups; the confidence figures are over all photos.
"""

import argparse
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from PIL import Image
from scipy.stats import spearmanr

import cocut


def compute_result_iou(result):
    """The photo is SET/images/GROUP/NAME, and its mask SET/masks/GROUP/STEM.png."""
    path = Path(result.photo.path)
    mask_path = path.parents[2] / "masks" / path.parent.name / f"{path.stem}.png"
    ground_truth = np.array(Image.open(mask_path).convert("L"))
    is_object, mask = ground_truth == 255, result.mask & (ground_truth != 128)
    return (mask & is_object).sum() / max((mask | is_object).sum(), 1)


def score_group(directory, arguments):
    """Return the (IoU, confidence) of each scored photo of `directory`."""

    def get_path(kind, photo_path):
        return arguments.set / kind / directory.name / f"{Path(photo_path).stem}.png"

    paths, seeds = sorted(directory.iterdir()), {}
    kind = {"strokes": "scribbles", "masks": "masks"}.get(arguments.seeds)
    if kind:
        seeded = [path for path in paths if get_path("scribbles", path).exists()][:3]
        seeds = {path.name: get_path(kind, path) for path in seeded}
    queries = [path for path in paths if path.name not in seeds]
    if not queries:
        return np.zeros((0, 2))
    order = np.random.default_rng(0).permutation(len(queries))[: arguments.photos]
    options = {"model": arguments.model, "quality": arguments.quality, "jobs": 1}
    if kind:
        options[kind] = {directory / name: path for name, path in seeds.items()}
    rows = []
    for result in cocut.segment([queries[index] for index in order], pool=paths, **options):
        rows.append((compute_result_iou(result), result.confidence))
        if arguments.output:
            output_path = arguments.output / directory.name / f"{Path(result.photo.name).stem}.png"
            output_path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(result.mask).save(output_path)
    return np.array(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path)
    parser.add_argument("--seeds", choices=["none", "strokes", "masks"], default="none")
    parser.add_argument("--photos", type=int, help="score at most this many photos of a group")
    parser.add_argument("--quality", default="default")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--output", type=Path, help="a directory for the masks")
    arguments = parser.parse_args()
    directories = sorted((arguments.set / "images").iterdir())
    results = Parallel(-1)(delayed(score_group)(path, arguments) for path in directories)
    groups = {path.name: rows for path, rows in zip(directories, results, strict=True) if len(rows)}
    means = {name: 100 * rows[:, 0].mean() for name, rows in groups.items()}
    ious, confidences = np.vstack(list(groups.values())).T
    print(", ".join(f"{name} {mean:.0f}" for name, mean in means.items()))
    print(
        f"{arguments.set.name}, seeds {arguments.seeds}: J {np.mean(list(means.values())):.1f}; "
        f"{len(ious)} photos with mean IoU {100 * ious.mean():.1f}, "
        f"mean confidence {100 * confidences.mean():.1f}, "
        f"rank correlation {spearmanr(confidences, ious).statistic:.2f}"
    )


if __name__ == "__main__":
    main()

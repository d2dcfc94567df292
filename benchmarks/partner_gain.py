"""Calibrates `ranker.explanation.IOU_PER_SCORE`: the IoU that one unit of a partner's score adds.

All groups share one pool. Each photo is segmented with one candidate at a time, and the IoU is
regressed on the score. Both are centred per photo, so that the slope compares partners.
"""

from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

from cocut.inputs.datasets import read_dataset
from cocut.ranker.estimator import ObjectEstimator
from cocut.ranker.methods.registry import create_method, resolve_model
from cocut.ranker.options import Options
from cocut.ranker.parallel.threads import limit_threads
from cocut.ranker.pool import PhotoRecord, Pool
from cocut.training.data.examples import Example, group_by
from cocut.training.fitting.ranking_heads import compute_paired_ious

SAMPLED_CANDIDATE_COUNT = 6


def measure_gains(examples: list[Example], options: Options) -> Iterator[np.ndarray]:
    """Yield for each photo the (2, candidates) centred scores and IoUs."""
    method, rng = create_method(resolve_model(options), options), np.random.default_rng(0)
    estimator = ObjectEstimator(method)
    records = {PhotoRecord(e.photo, method.load_descriptor(e.photo)): e for e in examples}
    estimates = {r: estimator.estimate_object(r, method.load_features(r.photo)) for r in records}
    for record, shortlist in Pool(records).find_shortlists(list(records)).items():
        candidates = [estimates[candidate] for candidate in shortlist]
        if scores := estimator.score_candidates(estimates[record], candidates):
            rows = rng.permutation(len(candidates))[:SAMPLED_CANDIDATE_COUNT]
            partners = [candidates[row] for row in rows]
            ious = compute_paired_ious(estimator, record, records[record], partners)
            values = np.stack([scores.totals[rows], ious])
            yield values - values.mean(axis=1, keepdims=True)


@click.command(help=__doc__)
@click.argument("dataset", type=click.Path(exists=True, path_type=Path))
@click.option("--method", default="deep")
@click.option("--photos-per-group", default=12)
@limit_threads()
def main(dataset: Path, method: str, photos_per_group: int) -> None:
    examples = [
        Example(photo, ground_truth.labels, dataset.name, group, group)
        for samples in group_by(read_dataset(dataset), lambda sample: sample[2]).values()
        for photo, ground_truth, group in samples[:photos_per_group]
    ]
    scores, gains = np.hstack(list(measure_gains(examples, Options(method=method))))
    slope, correlation = scores @ gains / (scores @ scores), np.corrcoef(scores, gains)[0, 1]
    print(f"{len(scores)} pairs: slope {slope:.3f}, correlation {correlation:.2f}")
    print(f"standard deviation of the residual: {(gains - slope * scores).std():.3f}")


if __name__ == "__main__":
    main()

"""The shortlist's cost in accuracy: the same queries, cut among it and among the whole pool."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
from speed_data import LabelledSet

from cocut.features.io.photo import Photo
from cocut.ranker.methods.registry import create_method, resolve_model
from cocut.ranker.options import Options
from cocut.ranker.parallel.local import ThreadExecutor
from cocut.ranker.pipeline.cut import segment_photo
from cocut.ranker.pipeline.extract import extract_features
from cocut.ranker.pipeline.run import prepare_tasks
from cocut.ranker.pipeline.tasks import EstimatesById, SegmentationTask
from cocut.ranker.pool import PhotoId, Pool
from cocut.ranker.ranksvm import select_partners
from cocut.training.metrics import compute_iou

QUERY_COUNT = 100


def measure_shortlist(dataset: LabelledSet) -> None:
    options = Options()
    method, executor = create_method(resolve_model(options), options), options.create_executor()
    photos = [Photo(name, dataset.photo(name)) for name in dataset.names]
    records = list(extract_features(method.load_descriptor, photos, {}, executor)[0].values())
    tasks, pool = prepare_tasks(method, records, options, executor), Pool(records)
    estimates = {task.record.id: task.objects[0].estimate for task in tasks}
    groups = {record.id: Path(record.photo.name).parent for record in records}

    def score_query(
        task: SegmentationTask, candidates: EstimatesById
    ) -> tuple[Sequence[PhotoId], float, float]:
        """Return the best five `candidates`, the query's J, and their fraction in its group."""
        object_task, ids = replace(task.objects[0], candidates=candidates), list(candidates)
        scores = object_task.score_candidates()
        assert scores
        best = [ids[index] for index in select_partners(scores, list(candidates.values()), 5)]
        mask = segment_photo(replace(task, objects=[object_task]), options).labels.decompress() > 0
        fraction = np.mean([groups[key] == groups[task.record.id] for key in best])
        return (
            best,
            compute_iou(mask, dataset.read_ground_truth(task.record.photo.name)),
            float(fraction),
        )

    def compare_candidates(task: SegmentationTask) -> dict[str, float]:
        shortlist, others = task.objects[0].candidates, pool.find_best(task.record, None, "gist", 0)
        best, iou, fraction = score_query(task, shortlist)
        ideal, pool_iou, pool_fraction = score_query(
            task, {record.id: estimates[record.id] for record in others}
        )
        return {
            "J, from the shortlist": iou,
            "J, from the whole pool": pool_iou,
            "best five that are of the query's group, shortlist": fraction,
            "best five that are of the query's group, whole pool": pool_fraction,
            "whole pool's best five that are shortlisted": len({*ideal} & {*shortlist})
            / len(ideal),
            "queries with the same best partner": best[0] == ideal[0],
        }

    rows = list(
        ThreadExecutor().imap(compare_candidates, tasks[:: -(-len(tasks) // QUERY_COUNT)], "")
    )
    click.echo(f"\nThe shortlist: {len(rows)} queries among {len(records)} photos, in percent")
    for name in rows[0]:
        click.echo(f"  {name:52}{100 * np.mean([row[name] for row in rows]):8.1f}")

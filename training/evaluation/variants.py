"""Segmenting one labelled group with each variant (table column) that `evaluate` compares."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
from PIL import Image

from cocut.coseg.instance_map import label_components
from cocut.coseg.method import CutProblem, Method
from cocut.features.global_descriptor import GlobalDescriptor
from cocut.features.io.photo import Photo
from cocut.models.atomic_write import write_atomically
from cocut.ranker.options import Options
from cocut.ranker.parallel.executor import unpack_arguments
from cocut.ranker.pipeline.cut import PhotoOutput, segment_photo
from cocut.ranker.pipeline.run import prepare_tasks
from cocut.ranker.pipeline.tasks import EstimatesById, SegmentationTask
from cocut.ranker.pipeline.view import load_photo
from cocut.ranker.pool import PhotoRecord, Pool
from cocut.ranker.references import load_references
from cocut.training.data.examples import Example
from cocut.training.evaluation.tables import INSTANCES, TABLES
from cocut.training.fitting.ranking_heads import compute_paired_ious
from cocut.training.metrics import (
    MIN_INSTANCE_FRACTION,
    compute_boundary_f,
    compute_iou,
    compute_pixel_accuracy,
    count_instance_matches,
)

TOP_K = 5
SCRIBBLED_PHOTO_COUNT = 3  # per group
BASELINE_STRATEGIES = ("random", "gist", "embedding")
METRIC_FUNCTIONS = (compute_iou, compute_pixel_accuracy, compute_boundary_f)  # J, P, F

MetricsByVariant = dict[str, np.ndarray]  # variant -> (photos, metrics)


class _PairwiseMethod:
    """Delegates to `method`, but removes the higher-order term from its energy."""

    def __init__(self, method: Method) -> None:
        self._method = method

    def __getattr__(self, name: str) -> object:
        return getattr(self._method, name)

    def build_cut_problem(self, *arguments: object) -> CutProblem:
        problem = self._method.build_cut_problem(*arguments)  # type: ignore[arg-type]
        return replace(problem, energy=replace(problem.energy, cliques=()))


def score_group(
    method: Method,
    group: Sequence[Example],
    scored: Sequence[Example],
    descriptors: Mapping[Photo, GlobalDescriptor],
    variants: Sequence[str],
    options: Options,
    mask_directory: Path | None = None,
) -> MetricsByVariant:
    """Score the `scored` examples with `group` as their pool. Save the first variant's masks."""
    scribbled = [example for example in group if example.scribbles]
    scribbled.sort(key=lambda example: example.photo.name)
    executor = options.create_executor()
    metrics: MetricsByVariant = {}
    for is_seeded in (False, True):
        requested = [variant for variant in variants if (variant in TABLES["strokes"]) == is_seeded]
        seeded = scribbled[: min(SCRIBBLED_PHOTO_COUNT, len(group) - 1)] if is_seeded else []
        queries = [example for example in scored if example not in seeded]
        if not requested or not queries or (is_seeded and not seeded):
            continue
        seeds = {example: example.scribbles for example in seeded}
        records = [
            PhotoRecord(example.photo, descriptors[example.photo], seeds.get(example))
            for example in group
        ]
        references = {} if is_seeded else load_references(method, [group[0].class_name])
        prepared = prepare_tasks(method, records, options, executor, references=references)
        tasks = dict(zip(group, prepared, strict=True))
        estimates = {task.record: task.objects[0].estimate for task in tasks.values()}
        pool, arguments = Pool(records), []
        for example in queries:
            find_best = partial(pool.find_best, tasks[example].record, 1)
            partners: Mapping[str, EstimatesById] = {
                name: {best.id: estimates[best] for best in find_best(name, options.random_state)}
                for name in BASELINE_STRATEGIES
                if name in requested
            }
            path = None
            if mask_directory and requested[0] == variants[0]:
                path = mask_directory / _get_mask_name(example, group)
            arguments.append((tasks[example], example, partners, requested, options, path))
        rows = list(executor.imap(unpack_arguments(_score_photo), arguments, group[0].group))
        metrics |= {variant: np.array([row[variant] for row in rows]) for variant in requested}
        if counts := [row[INSTANCES] for row in rows if INSTANCES in row]:
            metrics[INSTANCES] = np.array(counts)
    return metrics


def _get_mask_name(example: Example, group: Sequence[Example]) -> str:
    """Return the photo's stem or, if that is not unique, its path in the group, as a PNG name."""
    name, stems = example.photo.name, [Path(other.photo.name).stem.casefold() for other in group]
    is_unique = stems.count(Path(name).stem.casefold()) == 1
    return f"{Path(name).stem if is_unique else name.removeprefix(example.group + '/')}.png"


def _score_photo(
    task: SegmentationTask,
    example: Example,
    baseline_partners: Mapping[str, EstimatesById],
    variants: Sequence[str],
    options: Options,
    mask_path: Path | None,
) -> dict[str, tuple[float, ...]]:
    object_task, ground_truth = task.objects[0], example.ground_truth.decompress()
    estimator = object_task.estimator
    pairwise = replace(estimator, method=cast(Method, _PairwiseMethod(estimator.method)))
    loaded = load_photo(estimator.method, example.photo)
    partners_by_variant = {"alone": {}, **baseline_partners}
    if "ranker" in variants:
        partners_by_variant |= _select_ranked_partners(task, example)
    computed: dict[object, tuple[float, ...]] = {}  # variants often select the same partner
    row: dict[str, tuple[float, ...]] = {}
    for variant in variants:
        partners, is_pairwise = partners_by_variant.get(variant), variant.endswith("pairwise")
        key = is_pairwise, None if partners is None else tuple(partners)
        if key not in computed:
            modified = replace(
                object_task,
                estimator=pairwise if is_pairwise else estimator,
                baseline_partners=partners,
            )
            variant_options = replace(options, partners="ranker" if partners is None else "all")
            true_ids = example.instances if variant == "default" else None
            modified_task = replace(task, objects=[modified])
            output = segment_photo(modified_task, variant_options, loaded, bool(true_ids))
            if true_ids:
                row[INSTANCES] = _score_instances(output, true_ids.decompress(), ground_truth)
            mask = output.labels.decompress() > 0
            computed[key] = tuple(compute(mask, ground_truth) for compute in METRIC_FUNCTIONS)
            if mask_path and variant == variants[0]:
                with write_atomically(mask_path) as path:
                    Image.fromarray(mask.astype(np.uint8) * 255).save(path)
        row[variant] = computed[key]
    if "ranker" in variants:  # the two oracles take the best of the masks that were cut
        row["top_k"] = max(row["top_k"], row["ranker"])
        row["upper_bound"] = max(row[variant] for variant in TABLES["partners"][1:])
    return row


def _score_instances(
    output: PhotoOutput, true_ids: np.ndarray, ground_truth: np.ndarray
) -> tuple[int, ...]:
    """Return the `count_instance_matches` of each of INSTANCE_RULES, concatenated."""
    components = label_components(output.labels.decompress())
    is_large = np.bincount(components.ravel()) >= MIN_INSTANCE_FRACTION * components.size
    predicted = output.instance_map.packed.decompress() if output.instance_map else components
    return tuple(
        count
        for ids in (predicted, components, components * is_large[components])
        for count in count_instance_matches(ids, true_ids, ground_truth)
    )


def _select_ranked_partners(task: SegmentationTask, example: Example) -> dict[str, EstimatesById]:
    """Return the ranker's first candidate, and the best by true IoU of its top k and of all."""
    object_task = task.objects[0]
    counts = {"ranker": 1, "top_k": TOP_K, "upper_bound": None}
    if not (scores := object_task.score_candidates()):
        return {variant: {} for variant in counts}
    candidates = list(object_task.candidates.items())
    ranked = [candidates[index] for index in scores.order]
    estimates = [estimate for _, estimate in ranked]
    ious = compute_paired_ious(object_task.estimator, task.record, example, estimates)
    return {variant: dict([ranked[ious[:count].argmax()]]) for variant, count in counts.items()}

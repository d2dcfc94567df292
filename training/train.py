"""Training a user's model, and comparing it with the pretrained one."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from cocut.coseg.method import Method
from cocut.models.model import Model, load_pretrained_model
from cocut.ranker.methods.registry import create_method, resolve_model
from cocut.ranker.options import Options
from cocut.ranker.parallel.local import ThreadExecutor
from cocut.ranker.pipeline.run import segment_photos
from cocut.ranker.results import Skipped
from cocut.training.data.dataset import Dataset, build_dataset
from cocut.training.data.examples import Example, group_by, sample_without_replacement
from cocut.training.evaluation.statistics import bootstrap_mean
from cocut.training.evaluation.variants import score_group
from cocut.training.fitting.model import fit_model
from cocut.training.fitting.references import add_references
from cocut.training.metrics import compute_iou

MIN_CLASSES_FROM_SCRATCH = 20  # fewer classes do not generalize to other objects
HELD_BACK_FRACTION, MAX_HELD_BACK_COUNT = 0.25, 120

logger = logging.getLogger("cocut")


def train(
    examples: Sequence[Example],
    options: Options,
    compare: bool = True,
    remember: bool | None = None,
) -> tuple[Model, tuple[Skipped, ...]]:
    """Fit a model on all `examples`. With `compare`, first score one fitted without some of them.

    Fitting starts from `options.model` if given or, with few classes, from the pretrained model.
    `remember` stores the objects in the model; by default it does if there are few classes.
    """
    class_count = len({example.class_name for example in examples})
    from_scratch = not options.model and class_count >= MIN_CLASSES_FROM_SCRATCH
    start = resolve_model(options)
    start = start.without_heads() if from_scratch else start
    method = create_method(replace(start, about={}), options)
    dataset = build_dataset(method, examples, options.create_executor(), options.random_state)
    threads = ThreadExecutor(options.jobs, options.progress)
    remember = class_count < MIN_CLASSES_FROM_SCRATCH if remember is None else remember

    def fit_examples(subset: Sequence[Example]) -> Model:
        model = fit_model(method, dataset, subset, threads, options.random_state)
        if not remember:
            return replace(model, references={})
        return add_references(method.with_model(model), dataset, subset, threads)

    about: dict[str, object] = {"started_from": None if from_scratch else start.digest}
    if compare:
        about["held_back"] = _compare_with_pretrained(fit_examples, dataset, options)
    logger.info("Fitting on all photos.")
    model = fit_examples(dataset.training_examples)
    return replace(model, about={**model.about, **about}), dataset.skipped


def _compare_with_pretrained(
    fit_examples: Callable[[Sequence[Example]], Model], dataset: Dataset, options: Options
) -> dict[str, object]:
    real_examples = (example for example in dataset.examples if not example.originals)
    groups = list(group_by(real_examples, lambda example: example.key).values())
    rng = np.random.default_rng(options.random_state)
    max_per_group, splits = max(MAX_HELD_BACK_COUNT // len(groups), 1), []
    for group in sample_without_replacement(groups, MAX_HELD_BACK_COUNT, rng):
        count = min(max_per_group, max(int(HELD_BACK_FRACTION * len(group)), 1))
        splits.append((group, sample_without_replacement(group, count, rng)))
    tested = [example for _, held_back in splits for example in held_back]
    logger.info("Fitting without %d photos, to compare on them.", len(tested))
    new_model = fit_examples(dataset.select_disjoint_examples(tested))

    def compute_ious(model: Model) -> list[np.ndarray]:
        method = create_method(model, options)
        if model.references:
            score = partial(
                _score_single_photo,
                method,
                replace(options, jobs=1, progress=False, scheduler=None),
            )
            return [
                np.array([*options.create_executor().imap(score, held_back, "Scoring")])
                for _, held_back in splits
            ]
        results = (
            score_group(method, *split, dataset.descriptors, ["default"], options)
            for split in splits
        )
        return [metrics["default"][:, 0] for metrics in results]

    new, shipped = compute_ious(new_model), compute_ious(load_pretrained_model(new_model.method))
    return {
        "photos": len(tested),
        "new": bootstrap_mean(new)["mean"],
        "shipped": bootstrap_mean(shipped)["mean"],
        "gain": bootstrap_mean(list(map(np.subtract, new, shipped, strict=True))),
    }


def _score_single_photo(method: Method, options: Options, example: Example) -> float:
    """Return the IoU of `example` when it is segmented as a new photo: with no pool and no seed."""
    (result,) = segment_photos([example.photo], None, {}, options, method=method).photos
    labels = [
        label
        for label, finding in enumerate(result.objects, 1)
        if finding.name == example.class_name
    ]
    return compute_iou(np.isin(result.labels, labels), example.ground_truth.decompress())

"""Scoring labelled sets, each group with weights that were fitted without its class."""

import hashlib
import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from cocut.coseg.method import Method
from cocut.models.errors import CocutError
from cocut.models.model import Model, load_model
from cocut.ranker.methods.registry import create_method, resolve_model
from cocut.ranker.options import Options
from cocut.ranker.parallel.executor import Executor, unpack_arguments
from cocut.ranker.parallel.local import ThreadExecutor
from cocut.ranker.results import Skipped
from cocut.training.data.dataset import Dataset, build_dataset
from cocut.training.data.examples import (
    Example,
    compute_content_digest,
    group_by,
    sample_without_replacement,
)
from cocut.training.data.synthetic_clutter import CLUTTER_SET_NAME
from cocut.training.evaluation.tables import DEFAULT_TABLES, INSTANCES, TABLES
from cocut.training.evaluation.variants import MetricsByVariant, score_group
from cocut.training.fitting.model import fit_model

logger = logging.getLogger("cocut")


@dataclass(frozen=True)
class EvaluationConfig:
    tables: Sequence[str] = DEFAULT_TABLES
    sets: Sequence[str] = ()  # the sets to score; by default all
    max_photos_per_group: int | None = None
    mask_directory: Path | None = None
    fold_model_directory: Path | None = None  # keeps each fold's model for later runs

    @property
    def variants(self) -> list[str]:
        return list(dict.fromkeys(variant for table in self.tables for variant in TABLES[table]))


@dataclass(frozen=True)
class Evaluation:
    scores: Mapping[str, Mapping[str, MetricsByVariant]]  # by set, then by group
    skipped: tuple[Skipped, ...]


def evaluate(
    examples: Sequence[Example],
    held_out: Sequence[Example],
    config: EvaluationConfig,
    options: Options,
) -> Evaluation:
    """Cross-validate, or score `options.model` unchanged. `held_out` is never fitted on.

    Finished folds and groups are checkpointed until the run ends, so an interrupted run resumes.
    """
    model = resolve_model(options) if options.model else resolve_model(options).without_heads()
    method = create_method(model, replace(options, quality="default"))
    cache, random_state = method.cache, options.random_state
    add_clutter = not options.model or CLUTTER_SET_NAME in config.sets
    executor = options.create_executor()
    dataset = build_dataset(method, examples, executor, random_state, held_out, add_clutter)
    sets = config.sets or list(dict.fromkeys(example.source for example in (*examples, *held_out)))
    if unknown := set(sets) - {example.source for example in dataset.examples}:
        raise CocutError(f"there is no set named {min(unknown)}")
    models, checkpoints = dict.fromkeys(dataset.folds.values(), model), []
    if not options.model:
        directory = config.fold_model_directory or cache.root / "folds"
        executor = options.create_executor(long_tasks=True)
        models, paths = fit_folds(method, dataset, directory, executor, random_state)
        checkpoints = [] if config.fold_model_directory else list(paths.values())

    scores: dict[str, dict[str, MetricsByVariant]] = {name: {} for name in sets}
    requested = (example for example in dataset.examples if example.source in sets)
    for (source, name), group in group_by(requested, lambda example: example.key).items():
        logger.info("Scoring %s/%s.", source, name)
        subdirectory = Path(source if len(sets) > 1 else "", _sanitize_name(name))
        mask_directory = config.mask_directory and config.mask_directory / subdirectory
        queries, results = group, []
        if config.max_photos_per_group:
            rng = np.random.default_rng(random_state)
            queries = sample_without_replacement(group, config.max_photos_per_group, rng)
        scribbles = [example.scribbles.labels.data for example in group if example.scribbles]
        for fitted, scored in group_by(queries, lambda query: models[dataset.folds[query]]).items():
            digests = fitted.digest, compute_content_digest(group), compute_content_digest(scored)
            instances = [example.instances.data for example in scored if example.instances]
            key = digests, scribbles, instances, config, options.quality, random_state
            checkpoints.append(cache.get_entry_path("scores", *key))
            score = partial(score_group, create_method(fitted, options), group, scored)
            score = partial(score, dataset.descriptors, config.variants, options, mask_directory)
            results.append(cache.get_or_compute(checkpoints[-1], score))
        scores[source][name] = {
            variant: np.vstack(rows)
            for variant in (*config.variants, INSTANCES)
            if (rows := [result[variant] for result in results if variant in result])
        }
    for path in checkpoints:
        path.unlink(missing_ok=True)
    return Evaluation(scores, dataset.skipped)


def fit_folds(
    method: Method, dataset: Dataset, directory: Path, executor: Executor, random_state: int
) -> tuple[dict[int, Model], dict[int, Path]]:
    """Return each fold's model and file. A model of the same examples in `directory` is reused."""
    models, paths, tasks = {}, {}, {}
    for fold in sorted(set(dataset.folds.values())):
        tested = [example for example in dataset.examples if dataset.folds[example] == fold]
        examples = dataset.select_disjoint_examples(tested)
        key = hashlib.sha256(f"{compute_content_digest(examples)}{random_state}".encode())
        paths[fold] = directory / f"{method.model.method}-{key.hexdigest()[:16]}.json"
        if paths[fold].exists():
            models[fold] = load_model(paths[fold])
        else:
            tasks[fold] = method, dataset, examples, random_state, paths[fold]
    if tasks:
        logger.info("Fitting %d folds.", len(tasks))
        fitted = executor.imap(unpack_arguments(_fit_fold), list(tasks.values()), "Folds")
        models.update(zip(tasks, fitted, strict=True))
    return models, paths


def _fit_fold(
    method: Method, dataset: Dataset, examples: Sequence[Example], random_state: int, path: Path
) -> Model:
    model = fit_model(method, dataset, examples, ThreadExecutor(1), random_state)
    model.save(path)
    return model


def _sanitize_name(group_name: str) -> str:
    """Return `group_name`, which may come from a user's file, as a single path component."""
    return re.sub(r'[\\/:*?"<>|]|^\.+$', "_", group_name)

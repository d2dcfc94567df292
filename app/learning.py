"""Training and evaluating on labelled photos."""

import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

import cocut.training.evaluation.cross_validation as cross_validation
import cocut.training.train as training
from cocut.api import convert_model_argument, convert_to_optional_path
from cocut.coseg.seeds import Seed
from cocut.features.io.photo import Photo
from cocut.formats.json_files import read_json
from cocut.inputs.datasets import (
    Groups,
    LabelledPhoto,
    MaskSources,
    pair_photos_with_masks,
    read_dataset,
)
from cocut.inputs.photos import AnyPath, PhotoSources
from cocut.inputs.seeds import load_seeds
from cocut.models.errors import CocutError
from cocut.models.model import Model
from cocut.output.directory import OutputDirectory
from cocut.output.plots import check_plot_path, save_plot
from cocut.ranker.options import Options
from cocut.training.data.examples import Example, get_class_name
from cocut.training.evaluation.statistics import summarize_metrics
from cocut.training.evaluation.tables import DEFAULT_TABLES, TABLES

ARRAY_SET_NAME = "photos"  # of a set that is passed as photos and masks

logger = logging.getLogger("cocut")


def train(
    *sets: PhotoSources,
    masks: MaskSources | None = None,
    groups: Groups | None = None,
    method: str | None = None,
    model: AnyPath | Model | None = None,
    classes: AnyPath | None = None,
    compare: bool = True,
    remember: bool | None = None,
    network: AnyPath | None = None,
    jobs: int | None = None,
    random_state: int = 0,
    progress: bool = False,
    scheduler: str | None = None,
) -> Model:
    """Fit a model on labelled sets. Keep it with `model.save(path)`.

    Parameters
    ----------
    sets : directories with images/ and masks/, or with photos and labelme or COCO files.
        With `masks`, one argument: the photos, in any form that `segment` takes.
    masks : a mask for each photo, in order or by photo name, or a directory of them
    groups : the name of each photo's object, in order or by photo name; by default all share one
    model : a model, or its file, to fine-tune
    classes : a JSON file that lists, for a class, the groups that belong to it
    compare : also score against the shipped model, into `model.about["held_back"]`
    remember : store the objects, to find them by name; by default if there are under 20 classes
    method, network, jobs, random_state, progress, scheduler : as in `segment`
    """
    options = Options(
        method=method,
        model=convert_model_argument(model),
        network=convert_to_optional_path(network),
        jobs=jobs,
        random_state=random_state,
        progress=progress,
        scheduler=scheduler,
    )
    examples = _load_examples(sets, masks, groups, convert_to_optional_path(classes))
    fitted_model, skipped = training.train(examples, options, compare, remember)
    for file in skipped:
        logger.warning("Skipped %s: %s", file.path, file.reason)
    return fitted_model


def evaluate(
    *sets: PhotoSources,
    masks: MaskSources | None = None,
    groups: Groups | None = None,
    model: AnyPath | Model | None = None,
    classes: AnyPath | None = None,
    hold_out: Sequence[AnyPath] = (),
    tables: Sequence[str] = DEFAULT_TABLES,
    only: Sequence[str] = (),
    photos: int | None = None,
    save_masks: AnyPath | None = None,
    fold_models: AnyPath | None = None,
    plot: AnyPath | None = None,
    quality: str = "default",
    method: str | None = None,
    network: AnyPath | None = None,
    jobs: int | None = None,
    random_state: int = 0,
    progress: bool = False,
    scheduler: str | None = None,
) -> dict[str, Any]:
    """Score labelled sets, and return what `cocut evaluate --json` prints.

    Parameters
    ----------
    sets, masks, groups, classes : as in `train`
    model : scored as it is; by default models are fitted, and cross-validated over the classes
    hold_out : further sets, which are scored but never fitted on
    tables : what to measure, as `cocut evaluate --table` names it
    only : the names of the sets to score; by default all
    photos : the most photos to score in a group
    save_masks : a directory for the masks of the first column
    fold_models : a directory in which the folds' models are kept and reused
    plot : a PNG, PDF or SVG file for a plot of the metrics
    quality, method, network, jobs, random_state, progress, scheduler : as in `segment`
    """
    options = Options(
        quality=quality,
        method=method,
        model=convert_model_argument(model),
        network=convert_to_optional_path(network),
        jobs=jobs,
        random_state=random_state,
        progress=progress,
        scheduler=scheduler,
    )
    if any(table not in TABLES for table in tables):
        raise CocutError(f"tables must be a list of {', '.join(TABLES)}, not {tables!r}")
    if save_masks:
        _check_mask_directory(Path(save_masks), [*sets, masks, *hold_out])
    if plot:
        check_plot_path(Path(plot))
    classes, needs_strokes = convert_to_optional_path(classes), "strokes" in tables
    examples = _load_examples(sets, masks, groups, classes, needs_strokes)
    held_out = read_examples(list(map(Path, hold_out)), classes, needs_strokes)
    output = OutputDirectory(Path(save_masks)) if save_masks else None
    with output.collect_files("*.png") if output else nullcontext() as mask_directory:
        config = cross_validation.EvaluationConfig(
            tables, only, photos, mask_directory, convert_to_optional_path(fold_models)
        )
        result = cross_validation.evaluate(examples, held_out, config, options)
    metrics = {name: summarize_metrics(scores) for name, scores in result.scores.items()}
    if plot:
        save_plot(metrics, Path(plot))
    return {"sets": metrics, "skipped": list(map(asdict, result.skipped))}


def _check_mask_directory(directory: Path, sources: Sequence[object]) -> None:
    resolved = directory.resolve()
    for path in (Path(path).resolve() for path in sources if isinstance(path, str | os.PathLike)):
        if resolved.is_relative_to(path) or path.is_relative_to(resolved):
            raise CocutError(f"{directory}: masks saved here could replace a set's ground truth")


def _load_examples(
    sets: Sequence[PhotoSources],
    masks: MaskSources | None,
    groups: Groups | None,
    classes: Path | None,
    strokes: bool = False,
) -> list[Example]:
    if masks is not None and len(sets) == 1:
        samples = pair_photos_with_masks(sets[0], masks, groups)
        return _build_examples(
            samples, ARRAY_SET_NAME, _read_classes(classes) if classes else {}, {}
        )
    paths = [Path(path) for path in sets if isinstance(path, str | os.PathLike)]
    if masks is not None or groups is not None or not 0 < len(paths) == len(sets):
        raise CocutError("pass the directories of labelled sets, or one list of photos and masks=")
    return read_examples(paths, classes, strokes)


def read_examples(
    sets: Sequence[Path], classes: Path | None, strokes: bool = False
) -> list[Example]:
    """Return the examples of all `sets`. A set is named after its directory, if that is unique."""
    aliases = _read_classes(classes) if classes else {}
    names = [path.resolve().name for path in sets]
    examples = []
    for path, name in zip(sets, names, strict=True):
        samples = read_dataset(path)
        seeds = {}
        if strokes and (path / "scribbles").is_dir():
            seeds = load_seeds(dict.fromkeys(photo for photo, _, _ in samples), path / "scribbles")
        source = name if names.count(name) == 1 else str(path)
        examples += _build_examples(samples, source, aliases, seeds)
    return examples


def _build_examples(
    samples: Sequence[LabelledPhoto],
    source: str,
    aliases: Mapping[str, str],
    scribbles: Mapping[Photo, Seed],
) -> list[Example]:
    return [
        Example(
            photo,
            ground_truth.labels,
            source,
            group,
            get_class_name(group, aliases),
            scribbles=scribbles.get(photo),
            instances=ground_truth.instances,
        )
        for photo, ground_truth, group in samples
    ]


def _read_classes(path: Path) -> dict[str, str]:
    document = read_json(path, object)
    if isinstance(document, dict) and all(isinstance(v, list) for v in document.values()):
        return {str(group): name for name, groups in document.items() for group in groups}
    raise CocutError(f'{path}: expected JSON such as {{"bear": ["polar", "grizzly"]}}')


def format_comparison(held_back: Mapping[str, Any]) -> str:
    """Return a sentence that compares a new model with the shipped one."""
    gain = held_back["gain"]
    outcome = "is not measurably better or worse than"
    if gain["low"] > 0 or gain["high"] < 0:
        outcome = "beats" if gain["mean"] > 0 else "is worse than"
    return (
        f"On {held_back['photos']} held-back photos the new model {outcome} the shipped one: "
        f"J {held_back['new']:.1f} against {held_back['shipped']:.1f} "
        f"({gain['mean']:+.1f}; 95% interval {gain['low']:+.1f} to {gain['high']:+.1f})."
    )

"""Examples that the networks did not train on, for fitting the cliques and the heads."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from cocut.coseg.label_map import UNMARKED, CompressedLabelMap
from cocut.features.io.photo import Photo
from cocut.training.data.examples import Example, group_by, sample_without_replacement
from cocut.training.networks.recipe import MIN_CLASS_AREA, Recipe
from cocut.training.networks.sources import IGNORE_LABEL, LabelledPhoto
from cocut.training.networks.views import GROUP_SIZE

MIN_GROUP_SIZE, MAX_GROUP_SIZE = 4, 10
RANDOM_STATE_OFFSET = 10**6  # so that no synthetic group repeats one of training

type Assignment = tuple[LabelledPhoto, str]  # a photo, and the class that it is an example of


def assign_classes(photos: Sequence[LabelledPhoto], recipe: Recipe) -> list[Assignment]:
    """Return whole groups of each set, with each photo in one group: that of its rarest class."""
    assignments: list[Assignment] = []
    for set_name, members in group_by(photos, lambda photo: photo.set_name).items():
        classes = [
            [name for name, area in photo.measure_class_areas().items() if area > MIN_CLASS_AREA]
            for photo in members
        ]
        sizes = Counter(name for names in classes for name in names)
        pairs = [
            (photo, min(names, key=sizes.__getitem__))
            for photo, names in zip(members, classes, strict=True)
            if names
        ]
        groups = [
            group[:MAX_GROUP_SIZE]
            for group in group_by(pairs, lambda pair: pair[1]).values()
            if len(group) >= MIN_GROUP_SIZE
        ]
        limit = len(assignments) + recipe.validation_fraction * recipe.sets[set_name].photos
        for group in sample_without_replacement(groups, len(groups), np.random.default_rng(0)):
            assignments += group if len(assignments) < limit else []
    return assignments


def build_real_example(photo: LabelledPhoto, class_name: str, recipe: Recipe) -> Example:
    labels = photo.read()[1]
    ground_truth = _select_labels(
        labels, [label for label, name in photo.classes.items() if name == class_name]
    )
    needs_seeds = class_name in recipe.stuff_classes or not recipe.sets[photo.set_name].unseeded
    other_classes = frozenset(photo.measure_class_areas()) - {class_name}
    source = Photo(photo.image_path.name, photo.image_path)
    return Example(
        source,
        ground_truth,
        photo.set_name,
        class_name,
        class_name,
        other_classes=other_classes,
        needs_seeds=needs_seeds,
    )


def build_synthetic_examples(photos: Sequence[LabelledPhoto], recipe: Recipe) -> list[Example]:
    examples = []
    rng = np.random.default_rng(1)
    for spec in recipe.plan_synthetic_views(
        photos, recipe.validation_fraction / 2, RANDOM_STATE_OFFSET, rng
    ):
        views = spec.render()
        if not (targets := views[0].targets):
            continue
        target = targets[spec.random_state % len(targets)]
        for index, view in enumerate(views):
            if target.group in view.classes:
                group, labels = target.group, target.labels
            elif index >= GROUP_SIZE and view.targets:  # a collage's view of its competing class
                group, labels = view.targets[0].group, view.targets[0].labels
            else:
                continue
            examples.append(
                Example(
                    Photo(f"{group}/{index}", view.image),
                    _select_labels(view.labels, labels),
                    spec.kind,
                    group,
                    group,
                    other_classes=view.classes - {group},
                    needs_seeds=not group.endswith("shared"),
                )
            )
    return examples


def _select_labels(labels: np.ndarray, selected: Sequence[int]) -> CompressedLabelMap:
    return CompressedLabelMap.compress(
        np.where(labels == IGNORE_LABEL, UNMARKED, np.isin(labels, selected))
    )

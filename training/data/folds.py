"""Class-disjoint cross-validation folds."""

from collections.abc import Sequence

import numpy as np

from cocut.training.data.examples import Example, group_by

FOLD_COUNT = 4
MIN_CLASS_COUNT = 3  # with fewer, folds are made of photos


def assign_folds(examples: Sequence[Example], count: int = FOLD_COUNT) -> dict[Example, int]:
    """Return each example's fold. Classes are assigned largest first, to balance the folds."""
    classes = group_by(examples, lambda example: example.class_name)
    if len(classes) < MIN_CLASS_COUNT:
        ordered = [example for members in classes.values() for example in members]
        return {example: index % count for index, example in enumerate(ordered)}
    folds: dict[Example, int] = {}
    sizes = np.zeros(count)
    for members in sorted(classes.values(), key=lambda group: (-len(group), group[0].class_name)):
        fold = int(sizes.argmin())
        sizes[fold] += len(members) ** 0.5
        folds.update(dict.fromkeys(members, fold))
    return folds

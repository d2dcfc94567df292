"""Fitting the ranker, presence and confidence of a model, without and with seeds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cocut.coseg.method import Method
from cocut.models.errors import CocutError
from cocut.models.model import Model
from cocut.ranker.estimator import ObjectEstimator
from cocut.ranker.parallel.local import ThreadExecutor
from cocut.ranker.parallel.threads import limit_threads
from cocut.training.data.dataset import Dataset
from cocut.training.data.examples import Example, group_by
from cocut.training.data.synthetic_pools import sample_pools
from cocut.training.fitting.ranking_heads import fit_ranking_heads

MIN_GROUP_SIZE = 4
POOL_PHOTO_COUNT_RANGE = 150, 1000  # over all synthetic pools; within it, two per example


@limit_threads()  # so that the result does not depend on the number of cores
def fit_model(
    method: Method,
    dataset: Dataset,
    examples: Sequence[Example],
    executor: ThreadExecutor,
    random_state: int,
) -> Model:
    """Fit the heads on `examples`, starting from those that `method.model` has."""
    groups = group_by(examples, lambda example: example.key).values()
    if max(map(len, groups), default=0) < MIN_GROUP_SIZE:
        raise CocutError(
            f"too few photos to fit on: one group needs {MIN_GROUP_SIZE} that are not held back"
        )
    examples = [example for group in groups if len(group) > 1 for example in group]
    rng = np.random.default_rng(random_state)
    photo_count = int(np.clip(2 * len(examples), *POOL_PHOTO_COUNT_RANGE))
    for is_seeded in (False, True):
        pools = sample_pools(examples, dataset.descriptors, photo_count, is_seeded, rng)
        estimator = ObjectEstimator(method, is_seeded=is_seeded)
        method = fit_ranking_heads(estimator, pools, dataset.folds, executor, rng).method
    classes = [example.class_name for example in examples if not example.originals]
    about = {"photos": len(classes), "classes": len(set(classes)), "random_state": random_state}
    return replace(method.model, about={**method.model.about, **about})

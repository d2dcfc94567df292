"""The examples of a training or evaluation run: with descriptors, folds and synthetic clutter."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cocut.coseg.method import Method
from cocut.features.global_descriptor import GlobalDescriptor
from cocut.features.io.photo import Photo
from cocut.models.errors import CocutError
from cocut.ranker.parallel.executor import Executor
from cocut.ranker.pipeline.extract import extract_features
from cocut.ranker.results import Skipped
from cocut.training.data.examples import Example, group_by, sample_without_replacement
from cocut.training.data.folds import assign_folds
from cocut.training.data.synthetic_clutter import compose_clutter

# Limits on the real training photos, whose features are kept in memory.
MIN_PER_GROUP, MAX_PER_GROUP, MAX_TRAINING_COUNT = 5, 60, 2500


@dataclass(frozen=True)
class Dataset:
    examples: Sequence[Example]  # the readable ones, then the synthetic ones
    training_examples: Sequence[Example]
    folds: Mapping[Example, int]
    descriptors: Mapping[Photo, GlobalDescriptor]
    skipped: tuple[Skipped, ...]

    def select_disjoint_examples(self, test_examples: Sequence[Example]) -> list[Example]:
        """Return the training examples that share no image content with `test_examples`."""
        fingerprints = {self.descriptors[example.photo].fingerprint for example in test_examples}
        return [
            example
            for example in self.training_examples
            if all(
                self.descriptors[original.photo].fingerprint not in fingerprints
                for original in (example, *example.originals)
            )
        ]


def build_dataset(
    method: Method,
    examples: Sequence[Example],
    executor: Executor,
    random_state: int,
    held_out: Sequence[Example] = (),
    cluttered: bool = True,
) -> Dataset:
    """A `held_out` example is never trained on; it joins its class's fold, or the first."""
    photos = [example.photo for example in (*examples, *held_out)]
    records, skipped = extract_features(method.load_descriptor, photos, {}, executor)
    readable, readable_held_out = (
        sorted(
            (example for example in subset if example.photo in records),
            key=lambda example: (example.key, records[example.photo].descriptor.fingerprint),
        )
        for subset in (examples, held_out)
    )
    if not readable:
        raise CocutError("none of the labelled photos is readable")
    folds = assign_folds(readable)
    class_folds = {example.class_name: fold for example, fold in folds.items()}
    folds.update({example: class_folds.get(example.class_name, 0) for example in readable_held_out})

    rng = np.random.default_rng(random_state)
    groups = group_by(
        (example for example in readable if (example.ground_truth.decompress() == 1).any()),
        lambda example: example.key,
    )
    count_per_group = min(
        MAX_PER_GROUP, max(MAX_TRAINING_COUNT // max(len(groups), 1), MIN_PER_GROUP)
    )
    training_examples = [
        example
        for members in groups.values()
        for example in sample_without_replacement(members, count_per_group, rng)
    ][:MAX_TRAINING_COUNT]
    clutter = []
    for fold, members in group_by(
        training_examples if cluttered else [], folds.__getitem__
    ).items():
        synthetic = compose_clutter(members, rng)
        folds.update(dict.fromkeys(synthetic, fold))
        clutter += synthetic
    records.update(
        extract_features(
            method.load_descriptor, [example.photo for example in clutter], {}, executor
        )[0]
    )
    descriptors = {photo: record.descriptor for photo, record in records.items()}
    return Dataset(
        readable + readable_held_out + clutter,
        training_examples + clutter,
        folds,
        descriptors,
        skipped,
    )

"""Synthetic pools that resemble users' directories: one group, distractors, and seeds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from cocut.coseg.seeds import Seed
from cocut.features.global_descriptor import GlobalDescriptor
from cocut.features.io.photo import Photo
from cocut.features.ops.resize import scale_shape_to_area
from cocut.ranker.pool import PhotoRecord
from cocut.training.data.examples import (
    Example,
    compute_sampling_weights,
    group_by,
    sample_without_replacement,
)
from cocut.training.data.synthetic_seeds import SEED_PIXEL_COUNT, make_mask_seed, sample_seed


@dataclass(frozen=True)
class SyntheticPool:
    examples: Mapping[PhotoRecord, Example]
    class_names: Mapping[PhotoRecord, str]  # of each photo's object; "" if its seed is wrong
    seeded_class: str | None

    def get_target_class(self, query: PhotoRecord) -> str:
        return self.seeded_class or self.examples[query].class_name

    def is_valid_partner(self, query: PhotoRecord, candidate: PhotoRecord) -> bool:
        target = self.get_target_class(query)
        return self.examples[query].class_name == target == self.class_names[candidate]

    def has_valid_partner(self, query: PhotoRecord) -> bool:
        others = (record for record in self.examples if record is not query)
        return any(self.is_valid_partner(query, record) for record in others)


def sample_pools(
    examples: Sequence[Example],
    descriptors: Mapping[Photo, GlobalDescriptor],
    photo_count: int,
    is_seeded: bool,
    rng: np.random.Generator,
) -> list[SyntheticPool]:
    """Return pools with at least `photo_count` photos in total."""
    targets = [example for example in examples if is_seeded or not example.needs_seeds]
    groups, weights = group_by(targets, attrgetter("key")), compute_sampling_weights(targets)
    pools: list[SyntheticPool] = []
    while sum(len(pool.examples) for pool in pools) < photo_count:
        group = groups[targets[rng.choice(len(targets), p=weights)].key]
        members = sample_without_replacement(group, int(rng.choice([2, 3, 5, 5, 8, 12, 20])), rng)
        seed_count = int(rng.choice([1, 1, 2, 3, 3, 5, 10])) if is_seeded else 0
        if not pools:  # so that some query has several candidates to rank
            group = max(groups.values(), key=len)
            members, seed_count = sample_without_replacement(group, 5, rng), 2 * is_seeded
        wrong_count = seed_count // 4 if rng.random() < 0.7 else 0
        if is_seeded and rng.random() < 0.4:  # users often mark photos that resemble each other
            embeddings = np.stack([descriptors[member.photo].embedding for member in members])
            members = [members[row] for row in np.argsort(-embeddings @ embeddings[0])]
        seeded = members[: min(seed_count, max(len(members) - 1, 1))]
        pool_examples, class_names = {}, {}
        distractors = _sample_distractors(examples, members, rng)
        for index, example in enumerate(members + distractors):
            is_wrong = len(seeded) > 3 and index < wrong_count
            seed = _sample_seed(example, is_wrong, rng) if example in seeded else None
            record = PhotoRecord(example.photo, descriptors[example.photo], seed)
            pool_examples[record] = example
            class_names[record] = "" if is_wrong else example.class_name
        seeded_class = group[0].class_name if is_seeded else None
        pools.append(SyntheticPool(pool_examples, class_names, seeded_class))
    return pools


def _sample_distractors(
    examples: Sequence[Example],
    members: Sequence[Example],
    rng: np.random.Generator,
) -> list[Example]:
    """Return real photos of classes that are in none of `members`, usually one per class."""
    visible = set().union(*(member.visible_classes for member in members))
    unrelated = (
        example
        for example in examples
        if not example.originals
        and example.class_name not in visible
        and members[0].class_name not in example.other_classes
        # Parts and materials of one set overlap, as lake and river do, so they are no distractors.
        and not (members[0].needs_seeds and example.source == members[0].source)
    )
    classes = list(group_by(unrelated, attrgetter("class_name")).values())
    count = int(len(members) * rng.choice([0, 0.25, 0.25, 0.5, 1.5]) + rng.random())
    count_per_class = int(rng.choice([1, 1, 1, 3, 6]))
    class_count = -(-count // count_per_class)
    return [
        example
        for group in sample_without_replacement(classes, class_count, rng)
        for example in sample_without_replacement(group, count_per_class, rng)
    ]


def _sample_seed(example: Example, is_wrong: bool, rng: np.random.Generator) -> Seed:
    shape = scale_shape_to_area(example.ground_truth.shape, SEED_PIXEL_COUNT)
    mask = example.compute_foreground_fraction(shape)
    if is_wrong:
        shifted = np.roll(mask, np.array(shape) // 2, (0, 1)) * (1 - mask)
        mask = 1 - mask if rng.random() < 0.5 or shifted.max() < 0.5 else shifted
    return make_mask_seed(mask) if rng.random() < 0.35 else sample_seed(mask, rng)

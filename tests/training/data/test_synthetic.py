from collections import defaultdict
from types import SimpleNamespace

import numpy as np

from cocut.coseg.label_map import BACKGROUND, CompressedLabelMap
from cocut.features.io.photo import Photo
from cocut.training.data.examples import Example
from cocut.training.data.synthetic_pools import sample_pools
from cocut.training.data.synthetic_seeds import sample_seed

MASK = np.hypot(*(np.indices((60, 80)) - 30)) < 18


def test_sample_seed_agrees_with_ground_truth():
    rng = np.random.default_rng(0)
    seeds = [sample_seed(MASK.astype(np.float32), rng) for _ in range(40)]
    assert {len(seed.boxes) for seed in seeds} == {0, 1}
    for seed in seeds:
        labels = seed.labels.decompress()
        assert seed.marked_names == ("object",)
        assert MASK[labels == 1].all()
        assert not MASK[labels == BACKGROUND].any()


def test_sample_pools_seeds_only_target_class_and_adds_distractors():
    image, labels = np.zeros((*MASK.shape, 3), np.uint8), CompressedLabelMap.compress(MASK)
    examples = [
        Example(Photo(f"{name}{index}", image), labels, "set", name, name)
        for name in "abcd"
        for index in range(6)
    ]
    descriptors = defaultdict(lambda: SimpleNamespace(embedding=np.ones(2)))
    pools = sample_pools(examples, descriptors, 60, True, np.random.default_rng(0))
    entries = [(pool, *entry) for pool in pools for entry in pool.examples.items()]
    distractors = [entry for entry in entries if entry[2].class_name != entry[0].seeded_class]
    assert distractors
    assert all(any(record.seed for record in pool.examples) for pool in pools)
    for pool, record, _ in distractors:
        assert record.seed is None
        assert not pool.has_valid_partner(record)

"""Labelled photos, their classes, and sampling from them."""

import hashlib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cocut.coseg.label_map import UNMARKED, CompressedLabelMap
from cocut.coseg.seeds import Seed
from cocut.features.io.photo import Photo
from cocut.features.ops.resize import resize_image


@dataclass(frozen=True, eq=False)
class Example:
    photo: Photo
    ground_truth: CompressedLabelMap  # 1 on the object, UNMARKED where it is ignored
    source: str  # the name of its dataset
    group: str  # the photos of a group share an object
    class_name: str  # groups of one class are never split between folds
    originals: tuple[Example, ...] = ()  # of a synthetic photo; the target object's is first
    scribbles: Seed | None = None
    other_classes: frozenset[str] = frozenset()  # also in the photo, where that is known
    needs_seeds: bool = False  # a part or a material, which a run without seeds would not choose
    instances: CompressedLabelMap | None = None  # true ids, if the set has them

    @property
    def visible_classes(self) -> set[str]:
        return {
            name
            for example in (self, *self.originals)
            for name in (example.class_name, *example.other_classes)
        }

    @property
    def key(self) -> tuple[str, str]:
        return self.source, self.group

    def compute_foreground_fraction(self, shape: tuple[int, ...]) -> np.ndarray:
        """Return the fraction of each cell of a `shape` grid that the object covers."""
        return resize_image(self.ground_truth.decompress() == 1, shape)

    def compute_valid_mask(self, shape: tuple[int, ...]) -> np.ndarray:
        return resize_image(self.ground_truth.decompress() == UNMARKED, shape) < 0.5


def compute_content_digest(examples: Iterable[Example]) -> str:
    """Return a hash of all the data in `examples` that a result can depend on."""
    digest = hashlib.sha256()
    for example in examples:
        identity = example.photo.digest, example.key, example.class_name
        digest.update(repr(identity).encode() + example.ground_truth.data)
    return digest.hexdigest()


def get_class_name(group: str, classes: Mapping[str, str]) -> str:
    """Return the class that `classes` maps `group` to, or `group` without its numeric suffix."""
    stem = re.sub(r"[_ -]\d+$", "", group)
    lookup = {_normalize_name(name): class_name for name, class_name in classes.items()}
    return lookup.get(_normalize_name(group), lookup.get(_normalize_name(stem), stem))


def _normalize_name(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().strip()


def group_by[Item, Key: Hashable](
    items: Iterable[Item], key: Callable[[Item], Key]
) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def compute_sampling_weights(examples: Sequence[Example]) -> np.ndarray:
    """Return probabilities that weight a class by the square root of its size in its dataset."""
    keys = [(example.source, example.class_name) for example in examples]
    sizes = Counter(keys)
    weights = np.array([sizes[key] for key in keys]) ** -0.5
    return weights / weights.sum()


def sample_without_replacement[Item](
    items: Sequence[Item], count: int, rng: np.random.Generator, weights: np.ndarray | None = None
) -> list[Item]:
    """Return up to `count` distinct items, in random order."""
    if not items:
        return []
    indices = rng.choice(len(items), min(count, len(items)), False, weights)
    return [items[index] for index in indices.tolist()]

"""What the networks are trained on, and for how long."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np

from cocut.models.errors import CocutError
from cocut.training.data.examples import group_by
from cocut.training.networks.sources import LabelledPhoto
from cocut.training.networks.views import COMPETITOR_COUNT, GROUP_SIZE, ViewSpec

MIN_CLASS_AREA = 0.02  # fraction of a photo


class SourceWeights(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`unseeded` and `seeded` are the relative frequencies of a source's episodes."""

    unseeded: float = 1
    seeded: float = 1
    photos: int = 1000  # the most training photos of a real set
    crops: float = 1  # mean extra views of each photo of a real set
    has_distinct_classes: bool = False  # no class is a kind of another, or its near synonym
    groups: int = 0  # of a synthetic source


class Recipe(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    sets: dict[str, SourceWeights]  # by directory name
    synthetic: dict[Literal["video", "studio", "specimens", "collage"], SourceWeights] = {}
    excluded_classes: list[str] = []  # never a target
    stuff_classes: list[str] = []  # a target only where seeds name it
    validation_fraction: float = 0.13  # photos for the cliques and heads, per training photo
    steps: int = 4000
    batch_size: int = 12  # photos in each of a step's two batches

    def select_photos(self, photos: Sequence[LabelledPhoto]) -> list[LabelledPhoto]:
        """Return up to `photos` training photos of each set; those of rare classes come first."""
        selected = []
        for name, weights in self.sets.items():
            members = [
                photo for photo in photos if photo.set_name == name and photo.split == "train"
            ]
            areas = [photo.measure_class_areas() for photo in members]
            classes = [
                [name for name, area in row.items() if area > MIN_CLASS_AREA] for row in areas
            ]
            sizes = Counter(chain(*classes))
            rarities = np.array([sum(sizes[name] ** -0.7 for name in row) for row in classes])
            keys = np.log(rarities + 1e-9) + np.random.default_rng(0).gumbel(size=len(members)) / 2
            selected += [members[index] for index in np.sort(np.argsort(-keys)[: weights.photos])]
        return selected

    def plan_views(self, photos: Sequence[LabelledPhoto]) -> list[ViewSpec]:
        """Return the crops of `photos`, then synthetic groups that are made from them."""
        rng = np.random.default_rng(0)
        counts = (1 + int(self.sets[photo.set_name].crops + rng.random()) for photo in photos)
        specs = [
            ViewSpec("crops", [photo], count, index)
            for index, (photo, count) in enumerate(zip(photos, counts, strict=True))
        ]
        return specs + self.plan_synthetic_views(photos, 1, len(specs), rng)

    def plan_synthetic_views(
        self,
        photos: Sequence[LabelledPhoto],
        fraction: float,
        first_random_state: int,
        rng: np.random.Generator,
    ) -> list[ViewSpec]:
        """Plan `fraction` of the synthetic groups. Their objects come from binary masks."""
        by_class = group_by(
            (photo for photo in photos if photo.is_binary), lambda photo: photo.classes[1]
        )
        salient, specs = list(chain(*by_class.values())), list[ViewSpec]()

        def sample_class(count: int) -> list[LabelledPhoto]:
            members = by_class[salient[rng.integers(len(salient))].classes[1]]
            return [members[index] for index in np.resize(rng.permutation(len(members)), count)]

        for kind, weights in self.synthetic.items():
            for _ in range(round(fraction * weights.groups) if salient else 0):
                chosen, view_count = sample_class(GROUP_SIZE), GROUP_SIZE
                if kind == "collage":
                    view_count += COMPETITOR_COUNT
                    chosen += sample_class(COMPETITOR_COUNT)
                    chosen += [sample_class(1)[0] for _ in range(view_count)]
                scenes = [photos[index] for index in rng.integers(len(photos), size=2).tolist()]
                specs.append(
                    ViewSpec(kind, chosen + scenes, view_count, first_random_state + len(specs))
                )
        return specs


def load_recipe(path: Path) -> Recipe:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Recipe)
    except msgspec.DecodeError as error:
        raise CocutError(f"{path}: not a recipe ({error})") from error

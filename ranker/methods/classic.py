"""The classic method: colour, salience and SIFT, as in the two papers. It needs no download."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from cocut.coseg.classic.appearance import ClassicAppearanceModel, fit_appearance_model
from cocut.coseg.classic.array_api import WORKING_AREA
from cocut.coseg.classic.higher_order import (
    build_higher_order_energy,
    compute_initial_probabilities,
    compute_pooled_logits,
)
from cocut.coseg.classic.image_features import (
    GRID_CELL_COUNT,
    ClassicFeatures,
    compute_classic_features,
)
from cocut.coseg.classic.image_pair import compute_paired_logits
from cocut.coseg.classic.parameters import Parameters
from cocut.coseg.method import Cues, CutProblem, MethodInputs
from cocut.coseg.seed_masks import SeedMasks
from cocut.features.gist import compute_gist
from cocut.features.global_descriptor import GlobalDescriptor, compute_descriptor_arrays
from cocut.features.io.cache import ArrayCache, Arrays
from cocut.features.io.photo import Photo
from cocut.features.ops.colour import compute_colour_histogram
from cocut.features.ops.resize import downscale_to_area
from cocut.features.ops.vectors import l2_normalize
from cocut.models.model import Model
from cocut.ranker.cues.classic import compute_classic_cues
from cocut.ranker.options import Options

WORKING_AREAS = {"fast": 50_000, "default": WORKING_AREA, "best": 300_000}
FEATURE_SCHEMA_VERSION = 2  # increment when the names or values of `_compute_arrays` change

type ClassicInputs = MethodInputs[ClassicAppearanceModel]


@dataclass(frozen=True)
class ClassicMethod:
    """Implements `Method[ClassicFeatures, ClassicAppearanceModel]`."""

    model: Model
    cache: ArrayCache
    parameters: Parameters
    working_area: int

    appearance_type = ClassicAppearanceModel
    max_partner_count = 16
    max_zoom_count = 0

    @classmethod
    def from_options(cls, model: Model, options: Options) -> Self:
        parameters = options.parameters or Parameters()
        return cls(model, ArrayCache(), parameters, WORKING_AREAS[options.quality])

    @property
    def cache_key(self) -> tuple[object, ...]:
        return FEATURE_SCHEMA_VERSION, self.parameters

    def with_model(self, model: Model) -> Self:
        return replace(self, model=model)

    def with_preview_area(self, area: int) -> Self:
        return replace(self, working_area=area)

    def _load_arrays(
        self, photo: Photo, record: type[GlobalDescriptor | ClassicFeatures]
    ) -> Arrays:
        path = self.cache.get_entry_path("classic", photo.digest, FEATURE_SCHEMA_VERSION)
        names = [field.name for field in fields(record)]
        return self.cache.get_or_compute(path, lambda: _compute_arrays(photo), names)

    def load_descriptor(self, photo: Photo) -> GlobalDescriptor:
        return GlobalDescriptor.from_arrays(self._load_arrays(photo, GlobalDescriptor))

    def load_features(self, photo: Photo) -> ClassicFeatures:
        return ClassicFeatures(**self._load_arrays(photo, ClassicFeatures))

    def get_affinity_predictor(self, features: ClassicFeatures) -> None:
        return None

    def load_mask_predictor(self, photo: Photo, image: np.ndarray) -> None:
        return None

    def compute_prior_logits(self, features: ClassicFeatures) -> np.ndarray:
        return features.single_image_logits

    def compute_logits(self, features: ClassicFeatures, inputs: ClassicInputs) -> np.ndarray:
        if _uses_region_pools(inputs):
            pools = [partner.pool for partner in inputs.partners]
            return compute_pooled_logits(
                features, pools, inputs.seed_masks, inputs.is_seeded, self.parameters
            )
        if inputs.partners:
            return compute_paired_logits(features, inputs.partners[0].pair_image, self.parameters)
        return features.single_image_logits

    def shows_marked_class(self, features: ClassicFeatures, inputs: MethodInputs) -> bool:
        return False

    def fit_appearance(
        self, features: ClassicFeatures, logits: np.ndarray, seed_masks: SeedMasks | None
    ) -> ClassicAppearanceModel:
        return fit_appearance_model(features, logits, seed_masks, self.parameters)

    def compute_pair_cues(
        self, query: ClassicAppearanceModel, candidates: Sequence[ClassicAppearanceModel]
    ) -> Cues:
        return compute_classic_cues(query, candidates)

    def build_cut_problem(
        self, features: ClassicFeatures, image: np.ndarray, inputs: ClassicInputs
    ) -> CutProblem:
        logits = self.compute_logits(features, inputs)
        initial = None
        if _uses_region_pools(inputs):
            pools = [partner.pool for partner in inputs.partners]
            initial = compute_initial_probabilities(
                features, pools, inputs.seed_masks, self.parameters
            )
        return CutProblem(
            logits,
            build_higher_order_energy(image, logits, features.regions, initial, self.parameters),
        )


def _uses_region_pools(inputs: ClassicInputs) -> bool:
    """Without seeds, a single partner gives a paired cut instead."""
    return bool(inputs.seed_masks) or len(inputs.partners) > (0 if inputs.is_seeded else 1)


def _compute_arrays(photo: Photo) -> Arrays:
    image = photo.read()
    downscaled = downscale_to_area(image, 4 * GRID_CELL_COUNT)
    features = compute_classic_features(downscaled)
    embedding = _compute_embedding(features, downscaled)
    return {**compute_descriptor_arrays(image, downscaled, embedding), **vars(features)}


def _compute_embedding(features: ClassicFeatures, image: np.ndarray) -> np.ndarray:
    """Concatenate the foreground and background colour histograms and the GIST."""
    colours, is_foreground = features.lab.reshape(-1, 3), features.single_image_logits.ravel() > 0
    histograms = [
        compute_colour_histogram(colours, mask) for mask in (is_foreground, ~is_foreground)
    ]
    gist = compute_gist(image)
    return l2_normalize(np.concatenate([*np.sqrt(histograms), l2_normalize(gist - gist.mean())]))

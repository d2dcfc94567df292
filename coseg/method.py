"""The interface between the pipeline and a segmentation method."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from cocut.coseg.deep.proposals import MaskPredictor
from cocut.coseg.energy import Energy
from cocut.coseg.instance_affinity import AffinityPredictor
from cocut.coseg.seed_masks import SeedMasks
from cocut.features.global_descriptor import GlobalDescriptor
from cocut.features.io.cache import ArrayCache
from cocut.features.io.photo import Photo
from cocut.models.model import Model

Cues = dict[str, np.ndarray]  # cue name -> (candidate_count,) values


@dataclass(frozen=True, eq=False)
class MethodInputs[Appearance]:
    """What is known about one object in one photo, apart from the photo's features."""

    partners: Sequence[Appearance] = ()
    seed_masks: SeedMasks | None = None  # at the working size
    is_seeded: bool = False  # the object has a seed, on this photo or on another


@dataclass(frozen=True)
class CutProblem:
    logits: np.ndarray  # on the method's grid
    energy: Energy  # without hard constraints
    quality_cues: tuple[float, ...] = ()  # the method's own inputs of the confidence regressor
    # Without seeds, the fraction of the object that is one thing: the IoU if the user means that.
    purity: float = 1


class Method[Features, Appearance](Protocol):
    """All that a method supplies. It must be picklable, since it is sent to worker processes.

    `Features` describe a photo. An `Appearance` models one object in it for its partners; it is a
    dataclass of arrays and scalars, which the pool index stores by field name. Logits are
    (rows, columns) arrays on a grid of the method's choice, positive on the object.
    """

    @property
    def model(self) -> Model: ...

    @property
    def cache(self) -> ArrayCache: ...

    @property
    def cache_key(self) -> tuple[object, ...]:
        """Everything that an appearance depends on, apart from the photo and `model`."""

    @property
    def appearance_type(self) -> type[Appearance]: ...

    @property
    def working_area(self) -> int:
        """The pixel count of the image that is cut."""

    @property
    def max_partner_count(self) -> int:
        """The most partners that the ranker selects by itself."""

    @property
    def max_zoom_count(self) -> int:
        """How many times the cut may crop to a small object and describe the crop anew."""

    def with_model(self, model: Model) -> Self: ...

    def with_preview_area(self, area: int) -> Self:
        """Return a copy that cuts `area` pixels and omits optional slow steps."""

    def load_descriptor(self, photo: Photo) -> GlobalDescriptor:
        """Read the descriptor from the cache. On a miss, compute it and the photo's features."""

    def load_features(self, photo: Photo) -> Features: ...

    def load_mask_predictor(self, photo: Photo, image: np.ndarray) -> MaskPredictor | None:
        """Return the source of object proposals on the working `image`, if the method has one."""

    def get_affinity_predictor(self, features: Features) -> AffinityPredictor | None:
        """Return what tells a mask's instances apart, if the method has it."""

    def compute_prior_logits(self, features: Features) -> np.ndarray:
        """Return the logits of any salient object, for a photo without partners or seeds."""

    def compute_logits(
        self, features: Features, inputs: MethodInputs[Appearance]
    ) -> np.ndarray: ...

    def shows_marked_class(self, features: Features, inputs: MethodInputs[Appearance]) -> bool:
        """Return whether the partners' seeds mark a class that the model knows and sees here."""

    def fit_appearance(
        self, features: Features, logits: np.ndarray, seed_masks: SeedMasks | None
    ) -> Appearance: ...

    def compute_pair_cues(self, query: Appearance, candidates: Sequence[Appearance]) -> Cues: ...

    def build_cut_problem(
        self, features: Features, image: np.ndarray, inputs: MethodInputs[Appearance]
    ) -> CutProblem:
        """Return the problem over the RGB `image` of the working size."""

"""The deep method of format-1 models: graph networks over DINOv2's patches. Inference only."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Self

import cv2
import numpy as np
from scipy.special import expit

from cocut.coseg.format1.appearance import (
    Format1Appearance,
    build_trial_inputs,
    fit_appearance_model,
    stack_appearance_models,
)
from cocut.coseg.format1.energy import build_pixel_energy, compute_pixel_logits
from cocut.coseg.format1.patch_features import PatchFeatures, compute_patch_features
from cocut.coseg.format1.patch_graph import PatchGraph, build_patch_graph
from cocut.coseg.format1.patch_logits import compute_patch_logits
from cocut.coseg.format1.pixel_features import extract_uncertain_region
from cocut.coseg.format1.sam_refinement import refine_with_sam
from cocut.coseg.format1.weights import CutWeights, GnnWeights, ObjectnessWeights, WhiteningWeights
from cocut.coseg.method import Cues, CutProblem, MethodInputs
from cocut.coseg.seed_masks import SeedMasks
from cocut.features.global_descriptor import GlobalDescriptor, compute_descriptor_arrays
from cocut.features.io.cache import ArrayCache, Arrays
from cocut.features.io.photo import Photo
from cocut.features.networks.dino import PATCH_SIZE, run_dino
from cocut.features.networks.sam import Sam
from cocut.features.networks.sessions import open_session, prepare_network
from cocut.features.ops.resize import downscale_to_area, scale_shape_to_area
from cocut.models.errors import CocutError
from cocut.models.mlp import run_mlp
from cocut.models.model import Model
from cocut.models.weights import MlpWeights
from cocut.ranker.cues.deep import compute_cluster_cues
from cocut.ranker.options import Options

# For each quality: the patch count and the working area.
SIZES = {"fast": (500, 90_000), "default": (1024, 187_500), "best": (1024, 300_000)}
FEATURE_SCHEMA_VERSION = 2  # increment when the names or values of `_compute_arrays` change
PRIOR_LOGIT_SCALE = 2
SAM_SIDE = 672

type Format1Inputs = MethodInputs[Format1Appearance]


@dataclass(frozen=True)
class Format1Method:
    """Implements `Method[PatchGraph, Format1Appearance]`."""

    model: Model
    cache: ArrayCache
    network: Path
    patch_count: int
    working_area: int
    sam: Sam | None = None

    appearance_type = Format1Appearance
    max_partner_count = 16
    max_zoom_count = 0

    @classmethod
    def from_options(cls, model: Model, options: Options) -> Self:
        if options.parameters:
            raise CocutError("parameters belong to the classic method")
        sam = Sam.prepare(options.network, SAM_SIDE) if options.quality == "best" else None
        network = prepare_network(options.network)
        return cls(model, ArrayCache(), network, *SIZES[options.quality], sam)

    @property
    def cache_key(self) -> tuple[object, ...]:
        return FEATURE_SCHEMA_VERSION, self.network.stem, self.patch_count

    def with_model(self, model: Model) -> Self:
        return replace(self, model=model)

    def with_preview_area(self, area: int) -> Self:
        return replace(self, working_area=area, sam=None)

    def _compute_arrays(self, photo: Photo) -> Arrays:
        image = photo.read()
        output = run_dino(
            open_session(self.network), image, scale_shape_to_area(image.shape, self.patch_count)
        )
        downscaled = downscale_to_area(image, self.patch_count * PATCH_SIZE**2)
        descriptor = compute_descriptor_arrays(image, downscaled, output.cls_token)
        return {**descriptor, **vars(compute_patch_features(output, downscaled))}

    def _load_arrays(self, photo: Photo, record: type[GlobalDescriptor | PatchFeatures]) -> Arrays:
        path = self.cache.get_entry_path("deep", photo.digest, *self.cache_key)
        names = [field.name for field in fields(record)]
        return self.cache.get_or_compute(path, lambda: self._compute_arrays(photo), names)

    def load_descriptor(self, photo: Photo) -> GlobalDescriptor:
        return GlobalDescriptor.from_arrays(self._load_arrays(photo, GlobalDescriptor))

    def load_patch_features(self, photo: Photo) -> PatchFeatures:
        return PatchFeatures(**self._load_arrays(photo, PatchFeatures))

    def load_features(self, photo: Photo) -> PatchGraph:
        whitening = self.model.get_weights("whitening", WhiteningWeights)
        objectness = self.model.get_weights("objectness", ObjectnessWeights)
        return build_patch_graph(self.load_patch_features(photo), whitening, objectness)

    def get_affinity_predictor(self, features: PatchGraph) -> None:
        return None

    def load_mask_predictor(self, photo: Photo, image: np.ndarray) -> None:
        return None

    def compute_prior_logits(self, features: PatchGraph) -> np.ndarray:
        return PRIOR_LOGIT_SCALE * features.objectness.reshape(features.shape)

    def compute_logits(self, features: PatchGraph, inputs: Format1Inputs) -> np.ndarray:
        return compute_patch_logits(
            self.model, features, inputs.partners, inputs.seed_masks, inputs.is_seeded
        )

    def shows_marked_class(self, features: PatchGraph, inputs: MethodInputs) -> bool:
        return False

    def fit_appearance(
        self, features: PatchGraph, logits: np.ndarray, seed_masks: SeedMasks | None
    ) -> Format1Appearance:
        return fit_appearance_model(features, logits, seed_masks)

    def compute_pair_cues(
        self, query: Format1Appearance, candidates: Sequence[Format1Appearance]
    ) -> Cues:
        head = self.model.get_weights("trial", MlpWeights)
        stacked = stack_appearance_models(candidates)
        trials = expit(run_mlp(head, build_trial_inputs(query, stacked))[..., 0])
        return compute_cluster_cues(trials, query, query.cluster_map, stacked)

    def build_cut_problem(
        self, features: PatchGraph, image: np.ndarray, inputs: Format1Inputs
    ) -> CutProblem:
        logits = self.compute_logits(features, inputs)
        lab = cv2.cvtColor(image, cv2.COLOR_RGB2LAB)
        region = extract_uncertain_region(lab, logits, inputs.seed_masks)
        pixel_logits = compute_pixel_logits(self.model.get_weights("pixels", GnnWeights), region)
        if self.sam:
            pixel_logits = refine_with_sam(
                pixel_logits, partial(self.sam.predict_masks, self.sam.compute_embedding(image))
            )
        return CutProblem(
            logits, build_pixel_energy(lab, pixel_logits, self.model.get_weights("cut", CutWeights))
        )

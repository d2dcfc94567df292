"""The deep method: a group network on DINOv2's patches, and SAM's proposals as cliques."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple, Self
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from cocut.coseg.deep.appearance import DeepAppearance, fit_appearance
from cocut.coseg.deep.cliques import build_cliques, compute_clique_features
from cocut.coseg.deep.inputs import cluster_patches, compute_patch_colours
from cocut.coseg.deep.known_classes import (
    build_class_strokes,
    combine_marked_classes,
    fit_marked_class,
    predict_classes,
    score_class,
)
from cocut.coseg.deep.networks import (
    EncodedPhoto,
    Graphs,
    PatchFeatures,
    Prediction,
    encode_photo,
    predict_affinities,
    predict_object,
    predict_pixels,
    run_graph,
)
from cocut.coseg.deep.proposals import (
    MaskPredictor,
    Proposals,
    choose_box_prompts,
    choose_point_prompts,
    propose_objects,
)
from cocut.coseg.deep.regions import Region, compute_purity, propose_regions
from cocut.coseg.deep.trials import load_trials
from cocut.coseg.energy import Energy, build_contrast_edges
from cocut.coseg.instance_affinity import AffinityPredictor
from cocut.coseg.method import Cues, CutProblem, MethodInputs
from cocut.coseg.seed_masks import SeedMasks
from cocut.features.global_descriptor import GlobalDescriptor, compute_descriptor_arrays
from cocut.features.io.cache import ArrayCache, Arrays
from cocut.features.io.photo import Photo
from cocut.features.networks.dino import PATCH_SIZE, run_dino
from cocut.features.networks.sam import Sam
from cocut.features.networks.sessions import open_session, prepare_network
from cocut.features.ops.resize import downscale_to_area, resize_image
from cocut.models.errors import CocutError
from cocut.models.model import Model
from cocut.ranker.cues.deep import compute_deep_cues
from cocut.ranker.options import Options


class QualitySettings(NamedTuple):
    grid_side: int  # DINOv2 patches along each side; the photo is resized to a square
    working_area: int
    sam_side: int | None  # SAM's input size; None leaves out the proposals
    max_zoom_count: int


QUALITY_SETTINGS = {
    "fast": QualitySettings(18, 90_000, None, 0),
    "default": QualitySettings(24, 160_000, 384, 2),
    "best": QualitySettings(32, 300_000, 672, 3),
}
FEATURE_SCHEMA_VERSION = 3  # increment when the names or values of cached arrays change
SMOOTHNESS = 1.0  # the weight of an edge without contrast, in logits
SEED_LOGIT = 4.0  # of a marked cell, before the pixel network; the cut then fixes its label
# A prediction agrees with the marked class if it covers its core and hardly any of its background.
MIN_CLASS_RECALL, MAX_FALSE_POSITIVE_FRACTION = 0.9, 0.02
# The predicted IoU at which proposals help. Below, a seeded object is thin or unfamiliar, and
# SAM replaces it by its surroundings; above, they change nothing and are not worth SAM's pass.
MIN_PROPOSAL_IOU_LOGIT, MAX_PROPOSAL_IOU_LOGIT = 0.2, 2.7

type DeepInputs = MethodInputs[DeepAppearance]


@dataclass(frozen=True)
class DeepFeatures:
    photo: Photo
    encoded: EncodedPhoto  # without seeds
    graphs: Graphs
    # The zoom and the cut need the same prediction.
    predictions: WeakKeyDictionary[DeepInputs, Prediction] = field(
        default_factory=WeakKeyDictionary
    )

    @cached_property
    def class_probabilities(self) -> np.ndarray:
        return predict_classes(self.graphs, self.encoded)


class PixelPrediction(NamedTuple):
    """Everything about one object in one photo, up to the weights of its cliques."""

    prediction: Prediction
    pixel_logits: np.ndarray
    proposals: Proposals | None
    clique_inputs: dict[str, np.ndarray]


@dataclass(frozen=True)
class DeepMethod:
    """Implements `Method[DeepFeatures, DeepAppearance]`."""

    model: Model
    cache: ArrayCache
    network: Path
    grid_side: int
    working_area: int
    sam: Sam | None
    max_zoom_count: int

    appearance_type = DeepAppearance
    max_partner_count = 7

    @classmethod
    def from_options(cls, model: Model, options: Options) -> Self:
        if options.parameters:
            raise CocutError("parameters belong to the classic method")
        grid_side, working_area, sam_side, max_zoom_count = QUALITY_SETTINGS[options.quality]
        network = prepare_network(options.network)
        sam = (
            Sam.prepare(options.network, sam_side) if sam_side and options.needs_proposals else None
        )
        return cls(model, ArrayCache(), network, grid_side, working_area, sam, max_zoom_count)

    @property
    def cache_key(self) -> tuple[object, ...]:
        return FEATURE_SCHEMA_VERSION, self.network.stem, self.grid_side

    def with_model(self, model: Model) -> Self:
        return replace(self, model=model)

    def with_preview_area(self, area: int) -> Self:
        return replace(self, working_area=area, sam=None, max_zoom_count=0)

    def compute_patch_features(self, image: np.ndarray) -> PatchFeatures:
        grid_shape = self.grid_side, self.grid_side
        session = open_session(self.network, self.grid_side * PATCH_SIZE)
        output = run_dino(session, image, grid_shape)
        colours = compute_patch_colours(image, grid_shape)
        return PatchFeatures(
            output.vectors, output.cls_token, colours, cluster_patches(output.vectors)
        )

    def _load_arrays(self, photo: Photo, record: type[GlobalDescriptor | PatchFeatures]) -> Arrays:
        def compute_arrays() -> Arrays:
            image = photo.read()
            downscaled = downscale_to_area(image, 4 * (self.grid_side * PATCH_SIZE) ** 2)
            patches = self.compute_patch_features(downscaled)
            return {
                **compute_descriptor_arrays(image, downscaled, patches.cls_token),
                **vars(patches),
            }

        path = self.cache.get_entry_path("deep", photo.digest, *self.cache_key)
        return self.cache.get_or_compute(
            path, compute_arrays, [entry.name for entry in fields(record)]
        )

    def load_descriptor(self, photo: Photo) -> GlobalDescriptor:
        return GlobalDescriptor.from_arrays(self._load_arrays(photo, GlobalDescriptor))

    def load_features(self, photo: Photo) -> DeepFeatures:
        patches = PatchFeatures(**self._load_arrays(photo, PatchFeatures))
        return DeepFeatures(
            photo, encode_photo(self.model.graphs, patches, None), self.model.graphs
        )

    def load_mask_predictor(self, photo: Photo, image: np.ndarray) -> MaskPredictor | None:
        """Return SAM for `photo`, whose working `image` is embedded once and then cached."""
        if self.sam is None:
            return None
        path = self.cache.get_entry_path(
            "deep", photo.digest, FEATURE_SCHEMA_VERSION, self.sam.encoder.stem, image.shape
        )
        embedding = self.cache.get_or_compute(
            path, partial(self.sam.compute_quantized_embedding, image)
        )
        return partial(self.sam.predict_masks, Sam.dequantize_embedding(embedding))

    def get_affinity_predictor(self, features: DeepFeatures) -> AffinityPredictor:
        return partial(predict_affinities, self.model.graphs, features.encoded.patches)

    def _encode_with_seeds(
        self, features: DeepFeatures, seed_masks: SeedMasks | None
    ) -> EncodedPhoto:
        if seed_masks is None:
            return features.encoded
        return encode_photo(self.model.graphs, features.encoded.patches, seed_masks)

    def _build_class_strokes(self, features: DeepFeatures, inputs: DeepInputs) -> SeedMasks | None:
        """Return strokes on the known class that the partners' seeds mark, if the photo has it."""
        if inputs.seed_masks or not inputs.is_seeded:
            return None
        marks = [partner.marked_class for partner in inputs.partners if partner.marked_class]
        if (vector := combine_marked_classes(marks)) is None:
            return None
        scores = score_class(features.class_probabilities, vector)
        return build_class_strokes(scores.reshape(features.encoded.vectors.shape[:2]))

    def shows_marked_class(self, features: DeepFeatures, inputs: DeepInputs) -> bool:
        return self._build_class_strokes(features, inputs) is not None

    def _predict_object(self, features: DeepFeatures, inputs: DeepInputs) -> Prediction:
        if inputs in features.predictions:
            return features.predictions[inputs]
        query = self._encode_with_seeds(features, inputs.seed_masks)
        partners = [partner.encoded for partner in inputs.partners]
        prediction = predict_object(self.model.graphs, query, partners)
        if strokes := self._build_class_strokes(features, inputs):
            is_found = resize_image(prediction.logits, strokes.foreground.shape) > 0
            recall = is_found[strokes.foreground].mean()
            false_fraction = is_found[strokes.background].sum() / max(is_found.sum(), 1)
            if recall < MIN_CLASS_RECALL or false_fraction > MAX_FALSE_POSITIVE_FRACTION:
                # The presence and IoU logits stay, so that the confidence shows the disagreement.
                query = self._encode_with_seeds(features, strokes)
                logits = predict_object(self.model.graphs, query, partners).logits
                prediction = prediction._replace(logits=logits)
        if inputs.seed_masks is not None:
            seed_masks = inputs.seed_masks.resize(prediction.logits.shape)
            logits = seed_masks.clamp_logits(prediction.logits, SEED_LOGIT)
            prediction = prediction._replace(logits=logits)
        features.predictions[inputs] = prediction
        return prediction

    def compute_prior_logits(self, features: DeepFeatures) -> np.ndarray:
        return self.compute_logits(features, MethodInputs())

    def compute_logits(self, features: DeepFeatures, inputs: DeepInputs) -> np.ndarray:
        return self._predict_object(features, inputs).logits

    def fit_appearance(
        self, features: DeepFeatures, logits: np.ndarray, seed_masks: SeedMasks | None
    ) -> DeepAppearance:
        marked_class = None
        if seed_masks:
            patch_masks = seed_masks.resize(features.encoded.vectors.shape[:2])
            marked_class = fit_marked_class(features.class_probabilities, patch_masks, logits)
        return fit_appearance(self._encode_with_seeds(features, seed_masks), logits, marked_class)

    def compute_pair_cues(
        self, query: DeepAppearance, candidates: Sequence[DeepAppearance]
    ) -> Cues:
        encoded = [candidate.encoded for candidate in candidates]
        trials = load_trials(self.model, self.cache, query.encoded, encoded)
        return compute_deep_cues(trials, query, candidates)

    def propose_regions(self, features: DeepFeatures, shared: np.ndarray) -> list[Region]:
        return propose_regions(features.encoded, features.class_probabilities, shared)

    def predict_pixels(
        self,
        features: DeepFeatures,
        image: np.ndarray,
        inputs: DeepInputs,
        is_selective: bool = False,
    ) -> PixelPrediction:
        """If `is_selective`, a photo without a seed gets proposals only where they are useful."""
        prediction = self._predict_object(features, inputs)
        pixel_logits = predict_pixels(self.model.graphs, image, prediction.logits)
        prompts = [*choose_box_prompts(pixel_logits), *choose_point_prompts(prediction.logits)]
        min_logit = MIN_PROPOSAL_IOU_LOGIT if inputs.is_seeded else -np.inf
        is_useful = min_logit < prediction.iou_logit < MAX_PROPOSAL_IOU_LOGIT
        is_needed = prompts and (is_useful or inputs.seed_masks or not is_selective)
        predict_masks = self.load_mask_predictor(features.photo, image) if is_needed else None
        proposals = propose_objects(predict_masks, prompts) if predict_masks else None
        clique_inputs = {}
        if proposals:
            clique_inputs = compute_clique_features(
                proposals, pixel_logits, prediction, features.encoded, inputs.partners
            )
        return PixelPrediction(prediction, pixel_logits, proposals, clique_inputs)

    def build_cut_problem(
        self, features: DeepFeatures, image: np.ndarray, inputs: DeepInputs
    ) -> CutProblem:
        prediction, pixel_logits, proposals, clique_inputs = self.predict_pixels(
            features, image, inputs, is_selective=True
        )
        edges = build_contrast_edges(cv2.cvtColor(image, cv2.COLOR_RGB2LAB), SMOOTHNESS)
        energy = Energy(pixel_logits.ravel(), edges)
        if proposals:
            (pixel_weights,) = run_graph(self.model.graphs["cliques"], **clique_inputs)
            energy = replace(energy, cliques=build_cliques(proposals, pixel_weights, image.shape))
        purity = 1.0
        if not inputs.is_seeded:
            is_object = resize_image(prediction.logits, features.encoded.vectors.shape) > 0
            purity = compute_purity(features.class_probabilities, is_object.ravel())
        quality_cues = prediction.iou_logit, prediction.presence_logit
        return CutProblem(prediction.logits, energy, quality_cues, purity)

"""The clique network's training data: the proposals of real predictions, with ground truth."""

from collections.abc import Sequence

import numpy as np

from cocut.coseg.deep.cliques import INTERIOR, RING, rasterize_cliques
from cocut.coseg.method import MethodInputs
from cocut.coseg.seed_masks import build_seed_masks
from cocut.coseg.seeds import DEFAULT_OBJECT_NAME
from cocut.features.ops.resize import resize_image, scale_shape_to_area
from cocut.ranker.methods.deep import DeepMethod, PixelPrediction
from cocut.training.data.examples import Example
from cocut.training.data.synthetic_seeds import SEED_PIXEL_COUNT, make_mask_seed, sample_seed

PIXEL_COUNT = 4000  # sampled from each photo
SEEDED_PHOTO_COUNT = 2  # of a seeded group

type CliqueArrays = tuple[np.ndarray, ...]  # the fields of `CliqueSample`


def sample_group_cliques(
    method: DeepMethod, group: Sequence[Example], is_seeded: bool, random_state: int
) -> list[CliqueArrays]:
    """Segment each photo of `group` with the others as its partners, and return its proposals."""
    rng = np.random.default_rng(random_state)
    features = [method.load_features(example.photo) for example in group]
    images = [example.photo.read() for example in group]
    images = [
        resize_image(image, scale_shape_to_area(image.shape, method.working_area))
        for image in images
    ]
    seeds = []
    for index, (example, image) in enumerate(zip(group, images, strict=True)):
        mask = example.compute_foreground_fraction(
            scale_shape_to_area(image.shape, SEED_PIXEL_COUNT)
        )
        seed = make_mask_seed(mask) if rng.random() < 0.3 else sample_seed(mask, rng)
        has_seed = is_seeded and index < SEEDED_PHOTO_COUNT
        seeds.append(
            build_seed_masks(seed, DEFAULT_OBJECT_NAME, image.shape[:2]) if has_seed else None
        )
    appearances = [
        method.fit_appearance(photo, np.zeros((1, 1), np.float32), seed)
        for photo, seed in zip(features, seeds, strict=True)
    ]

    def build_inputs(index: int) -> MethodInputs:
        partners = appearances[:index] + appearances[index + 1 :]
        return MethodInputs(partners[: method.max_partner_count], seeds[index], is_seeded)

    for index, photo in enumerate(features):
        logits = method.compute_logits(photo, build_inputs(index))
        appearances[index] = method.fit_appearance(photo, logits, seeds[index])
    predictions = (
        method.predict_pixels(photo, images[index], build_inputs(index))
        for index, photo in enumerate(features)
    )
    return [
        _sample_pixels(prediction, example, rng)
        for prediction, example, seed in zip(predictions, group, seeds, strict=True)
        if prediction.proposals and not (seed and seed.is_complete)
    ]


def _sample_pixels(
    prediction: PixelPrediction, example: Example, rng: np.random.Generator
) -> CliqueArrays:
    """Sample mostly where the mask, the ground truth and the proposals disagree."""
    assert prediction.proposals is not None
    logits, shape = prediction.pixel_logits.ravel(), prediction.pixel_logits.shape
    maps = np.stack(
        [rasterize_cliques(mask, shape).ravel() for mask in prediction.proposals.logits]
    )
    foreground = example.compute_foreground_fraction(shape).ravel()
    votes = np.vstack([maps == INTERIOR, logits > 0, foreground > 0.5]).mean(axis=0)
    is_scored = example.compute_valid_mask(shape).ravel()
    density = is_scored * (0.02 + np.sqrt(votes * (1 - votes)) + (np.abs(logits) < 2))
    pixels = rng.choice(len(logits), PIXEL_COUNT, p=density / density.sum())
    weights = density.sum() / density[pixels] / PIXEL_COUNT / is_scored.sum()
    membership = (maps[:, pixels].T[..., None] == [INTERIOR, RING]).reshape(PIXEL_COUNT, -1)
    inputs = prediction.clique_inputs
    return (
        inputs["features"],
        inputs["overlaps"],
        membership,
        logits[pixels],
        foreground[pixels],
        weights,
    )

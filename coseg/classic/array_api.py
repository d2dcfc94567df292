"""Both papers' methods on arrays, with no ranker, model or cache."""

from collections.abc import Sequence

import numpy as np

from cocut.coseg.classic.higher_order import (
    build_higher_order_energy,
    compute_initial_probabilities,
    compute_pooled_logits,
)
from cocut.coseg.classic.image_features import ClassicFeatures, compute_classic_features
from cocut.coseg.classic.image_pair import PairImage, compute_paired_logits
from cocut.coseg.classic.parameters import Parameters
from cocut.coseg.classic.region_labels import build_region_pool
from cocut.coseg.cut import cut_mask
from cocut.coseg.seed_masks import SeedMasks
from cocut.coseg.upsample import upsample_mask
from cocut.features.io.photo import Photo
from cocut.features.ops.resize import downscale_to_area
from cocut.models.errors import CocutError

WORKING_AREA = 120_000  # in pixels; a larger photo's mask is upsampled


def cosegment_pair(
    first: np.ndarray, second: np.ndarray, parameters: Parameters | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the masks of the object that two photos share (Jain and Grauman).

    Each photo is the query in turn, with the other as its source.

    Parameters
    ----------
    first, second : (height, width, 3) RGB, or (height, width) grey; their sizes may differ

    Returns
    -------
    A (height, width) boolean mask of each.
    """
    parameters = parameters or Parameters()
    images = Photo.from_image("first", first).read(), Photo.from_image("second", second).read()
    features = [compute_classic_features(image) for image in images]
    masks = []
    for image, query, source in zip(images, features, features[::-1], strict=True):
        source_image = PairImage.from_features(source, source.single_image_logits)
        logits = compute_paired_logits(query, source_image, parameters)
        masks.append(_cut_image(image, query, logits, parameters))
    return masks[0], masks[1]


def higher_order_cut(
    photos: Sequence[np.ndarray],
    strokes: Sequence[np.ndarray | None],
    parameters: Parameters | None = None,
) -> list[np.ndarray]:
    """Return the masks of the object that strokes mark on some of the photos (Wang and Shen).

    Parameters
    ----------
    photos : each (height, width, 3) RGB, or (height, width) grey
    strokes : for each photo None, or (height, width) with 0 unmarked, 1 object and 2 background

    Returns
    -------
    A (height, width) boolean mask of each photo.
    """
    parameters = parameters or Parameters()
    if len(strokes) != len(photos):
        raise CocutError(f"{len(photos)} photos need as many strokes; use None for unmarked ones")
    images = [Photo.from_image(f"photo {i}", photo).read() for i, photo in enumerate(photos)]
    seeds = [_parse_strokes(strokes[i], image.shape[:2], i) for i, image in enumerate(images)]
    if not any(seed and seed.has_foreground for seed in seeds):
        raise CocutError("no stroke marks the object")
    all_features = [compute_classic_features(image) for image in images]
    pools, masks = [], []
    for features, seed in zip(all_features, seeds, strict=True):
        if seed and seed.has_foreground:
            logits = compute_pooled_logits(features, [], seed, True, parameters)
            pools.append(build_region_pool(features, logits, seed, parameters))
    for image, features, seed in zip(images, all_features, seeds, strict=True):
        logits = compute_pooled_logits(features, pools, seed, True, parameters)
        probabilities = compute_initial_probabilities(features, pools, seed, parameters)
        masks.append(_cut_image(image, features, logits, parameters, probabilities, seed))
    return masks


def _parse_strokes(
    strokes: np.ndarray | None, shape: tuple[int, ...], index: int
) -> SeedMasks | None:
    if strokes is None:
        return None
    strokes = np.asarray(strokes)
    if strokes.shape != shape or not np.isin(strokes, (0, 1, 2)).all():
        raise CocutError(
            f"strokes {index}: expected shape {shape}, with 0 unmarked, 1 object, 2 background"
        )
    return SeedMasks(strokes == 1, strokes == 2, np.zeros(shape, bool)) if strokes.any() else None


def _cut_image(
    image: np.ndarray,
    features: ClassicFeatures,
    logits: np.ndarray,
    parameters: Parameters,
    probabilities: np.ndarray | None = None,
    seed_masks: SeedMasks | None = None,
) -> np.ndarray:
    working = downscale_to_area(image, WORKING_AREA)
    energy = build_higher_order_energy(working, logits, features.regions, probabilities, parameters)
    mask, _ = cut_mask(energy, working.shape, seed_masks and seed_masks.resize(working.shape[:2]))
    mask = upsample_mask(mask, working, image)
    return (mask | seed_masks.foreground) & ~seed_masks.background if seed_masks else mask

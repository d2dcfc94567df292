import numpy as np
from helpers import FORMAT_1_MODEL_PATH

from cocut.coseg.format1.energy import compute_pixel_logits
from cocut.coseg.format1.pixel_features import apply_guided_filter, extract_uncertain_region
from cocut.coseg.format1.weights import GnnWeights
from cocut.coseg.seed_masks import SeedMasks
from cocut.features.ops.resize import resize_image
from cocut.models.model import load_model

MASK = np.pad(np.ones((47, 61), bool), ((35, 30), (33, 46)))  # not aligned with the patch grid
LAB = np.where(MASK[..., None], [120, 190, 160], [150, 100, 150]).astype(np.uint8)
PATCH_LOGITS = np.where(resize_image(MASK, (8, 10)) > 0.5, 4, -4).astype(np.float32)


def test_pixel_logits_move_coarse_contour_to_colour_edge():
    region = extract_uncertain_region(LAB, PATCH_LOGITS, None)
    weights = load_model(FORMAT_1_MODEL_PATH).get_weights("pixels", GnnWeights)
    errors = (compute_pixel_logits(weights, region) > 0) != MASK
    assert errors.sum() < 0.2 * np.sum((region.coarse_logits > 0) != MASK)


def test_uncertain_region_excludes_marked_pixels():
    empty = np.zeros_like(MASK)
    region = extract_uncertain_region(LAB, PATCH_LOGITS, SeedMasks(empty, MASK, empty))
    assert np.array_equal(region.indices, np.flatnonzero(~MASK))


def test_guided_filter_preserves_edges_of_guidance():
    filtered = apply_guided_filter(LAB.astype(np.float32), MASK.astype(np.float32))
    assert np.abs(filtered - MASK).max() < 0.1

"""The patch graph, the appearance model and the patch logits, on synthetic DINOv2 output."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import FORMAT_1_MODEL_PATH

from cocut.coseg.format1 import patch_logits
from cocut.coseg.format1.appearance import fit_appearance_model
from cocut.coseg.format1.patch_features import compute_patch_features
from cocut.coseg.format1.patch_graph import build_patch_graph
from cocut.coseg.format1.patch_logits import compute_fisher_direction, compute_patch_logits
from cocut.coseg.format1.weights import ObjectnessWeights, WhiteningWeights
from cocut.coseg.seed_masks import SeedMasks
from cocut.features.networks.dino import DinoOutput
from cocut.features.ops.vectors import l2_normalize
from cocut.models.model import load_model

MODEL = load_model(FORMAT_1_MODEL_PATH)
LABELS = np.zeros((16, 20), int)  # background, and two objects
LABELS[4:12, 2:8], LABELS[4:12, 12:18] = 1, 2
EMPTY = np.zeros(LABELS.shape, bool)


def make_patch_graph(random_state):
    prototypes = np.random.default_rng(99).normal(size=(3, 384))
    rng = np.random.default_rng(random_state)
    vectors = l2_normalize(prototypes[LABELS] + 0.5 * rng.normal(size=(*LABELS.shape, 384)))
    output = DinoOutput(vectors, l2_normalize(rng.normal(size=384)), rng.random((*LABELS.shape, 6)))
    image = np.uint8([[90, 140, 70], [200, 40, 40], [40, 60, 200]])[LABELS]
    return build_patch_graph(
        compute_patch_features(output, image.repeat(3, 0).repeat(3, 1)),
        MODEL.get_weights("whitening", WhiteningWeights),
        MODEL.get_weights("objectness", ObjectnessWeights),
    )


def make_partner(label):
    mask = np.equal(LABELS, label)
    seed_masks = SeedMasks(mask, ~mask, EMPTY, is_complete=True)
    return fit_appearance_model(make_patch_graph(1), np.where(mask, 20.0, -20.0), seed_masks)


def test_patch_graph_adjacencies_link_similar_and_adjacent_patches():
    similarity, spatial = (matrix.toarray() for matrix in make_patch_graph(0).graph.adjacencies)
    positions, labels = np.argwhere(~EMPTY), LABELS.ravel()
    assert np.array_equal(spatial > 0, np.abs(positions[:, None] - positions).max(axis=2) == 1)
    assert not similarity[labels[:, None] != labels].any()
    assert np.allclose([similarity.sum(axis=1), spatial.sum(axis=1)], 1, atol=1e-5)


def test_appearance_model_summarizes_foreground():
    appearance, patches = make_partner(1), make_patch_graph(1)
    is_foreground = LABELS.ravel() == 1
    expected = l2_normalize(patches.vectors[is_foreground].mean(axis=0))
    assert appearance.mean_vectors[0] == pytest.approx(expected, abs=1e-4)
    assert appearance.cluster_areas @ appearance.foreground_fractions == pytest.approx(
        0.15, abs=1e-4
    )
    assert appearance.histograms[0, patches.colour_bins[is_foreground][0, 0]] == pytest.approx(1)


@pytest.mark.parametrize("label", [1, 2])
def test_patch_logits_select_object_of_seeded_partner(label):
    logits = compute_patch_logits(MODEL, make_patch_graph(0), [make_partner(label)], None, True)
    assert np.mean((logits > 0) == np.equal(LABELS, label)) > 0.97


def test_patch_logits_obey_seed_that_contradicts_partner():
    seed_masks = SeedMasks(LABELS == 2, LABELS == 1, EMPTY)
    logits = compute_patch_logits(MODEL, make_patch_graph(0), [make_partner(1)], seed_masks, True)
    assert logits[LABELS == 2].min() >= patch_logits.STROKE_SEED_LOGIT
    assert logits[LABELS == 1].max() <= -patch_logits.STROKE_SEED_LOGIT


def test_patch_logits_average_with_single_image_estimate_for_video_frames(monkeypatch):
    patches = make_patch_graph(0)
    frames = [replace(make_partner(1), cls_token=patches.cls_token)]
    actual = compute_patch_logits(MODEL, patches, frames, None, False)
    monkeypatch.setattr(patch_logits, "SAME_SCENE_COSINE", 2)
    shared = compute_patch_logits(MODEL, patches, frames, None, False)
    alone = compute_patch_logits(MODEL, patches, [], None, False)
    assert not np.allclose(shared, alone)
    assert actual == pytest.approx((shared + alone) / 2)


def test_fisher_direction_matches_direct_solve():
    rng = np.random.default_rng(0)
    difference, centroids, fractions = rng.normal(size=9), rng.normal(size=(4, 9)), rng.random(4)
    shrinkage = patch_logits.FISHER_SHRINKAGE
    scatter = (centroids.T * fractions) @ centroids + shrinkage * np.eye(9)
    expected = shrinkage * np.linalg.solve(scatter, difference)
    assert compute_fisher_direction(difference, centroids, fractions) == pytest.approx(
        expected, abs=1e-5
    )

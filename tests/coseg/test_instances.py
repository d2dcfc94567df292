"""Partitioning masks, with a stand-in for SAM that knows the true instances."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from cocut.coseg.instance_map import fill_ids
from cocut.coseg.instance_proposals import find_proposed_instances
from cocut.coseg.instance_splitting import InstanceNetworks
from cocut.coseg.instances import partition_labels
from cocut.coseg.seeds import Box
from cocut.features.ops.resize import resize_image
from cocut.training.metrics import count_instance_matches


def draw_discs(centres, radius, shape=(96, 96)):
    ids, (rows, columns) = np.zeros(shape, np.uint8), np.indices(shape)
    for index, (row, column) in enumerate(centres, 1):
        ids[np.hypot(rows - row, columns - column) < radius] = index
    return ids


def count_matches(ids, true_ids):
    return count_instance_matches(ids, true_ids, true_ids > 0)


def make_networks(true_ids, prompts):
    """A point gives its instance, and a box the instance whose pixels fill most of it."""

    def predict_masks(batch):
        (prompt,) = batch
        prompts.append(prompt)
        (left, top), (right, bottom) = (prompt[[0, -1]] * true_ids.shape[::-1]).astype(int)
        areas = np.bincount(true_ids[top : bottom + 1, left : right + 1].ravel(), minlength=2)
        logits = np.where(true_ids == 1 + areas[1:].argmax(), np.float32(9), np.float32(-9))
        return np.tile(logits, (1, 4, 1, 1)), np.full((1, 4), 0.9)

    return InstanceNetworks(lambda: predict_masks)


def test_find_proposed_instances_covers_touching_instances():
    true_ids = draw_discs([(12 + 17 * (i // 5), 12 + 17 * (i % 5)) for i in range(25)], 9.5)
    ids, scores = find_proposed_instances(
        true_ids > 0, make_networks(true_ids, []).load_predictor()
    )
    assert count_matches(ids, true_ids) == (25, 25, 25)
    assert len(scores) == 25


def test_partition_labels_rejects_proposal_of_many_separate_objects():
    true_ids = draw_discs([(20 + 28 * (i // 3), 20 + 28 * (i % 3)) for i in range(9)], 11)
    labels = (true_ids > 0).view(np.uint8)
    ids, _ = partition_labels(labels, networks=make_networks(labels, []))
    assert count_matches(ids, true_ids) == (9, 9, 9)


def test_partition_labels_joins_pieces_of_occluded_instance():
    labels = draw_discs([(48, 48)], 30)
    labels[:, 42:50] = 0
    ids, _ = partition_labels(labels, networks=make_networks(labels, []))
    assert np.array_equal(ids, labels)
    assert partition_labels(labels)[0].max() == 2


def make_affinity_networks(true_ids):
    """The affinities are the truth on a grid of 24 × 24 patches."""
    ids = fill_ids(true_ids)[2::4, 2::4].ravel()
    affinities = np.where(ids[:, None] == ids, 0.95, 0.05)
    return InstanceNetworks(
        predict_affinities=lambda mask: (resize_image(mask, (24, 24)), affinities)
    )


def test_affinities_split_touching_instances_and_join_occluded_pieces():
    true_ids = np.zeros((96, 96), np.uint8)
    true_ids[8:88, 8:48], true_ids[8:88, 48:88] = 1, 2
    true_ids[40:56] = 0
    labels = (true_ids > 0).view(np.uint8)
    ids, scores = partition_labels(labels, networks=make_affinity_networks(true_ids))
    assert count_matches(ids, true_ids) == (2, 2, 2)
    assert scores == pytest.approx([0.95, 0.95], abs=0.05)


def test_affinities_keep_small_distant_instance_apart():
    true_ids = np.maximum(draw_discs([(36, 36)], 24), 2 * draw_discs([(86, 86)], 3.5))
    ids, _ = partition_labels(
        (true_ids > 0).view(np.uint8), networks=make_affinity_networks(true_ids)
    )
    assert np.array_equal(ids, true_ids)


def test_partition_labels_prompts_once_for_single_object():
    labels, prompts = draw_discs([(48, 48)], 30), []
    partition_labels(labels, networks=make_networks(labels, prompts))
    assert len(prompts) == 1


@pytest.mark.parametrize("scale", [1, 8])
def test_partition_labels_splits_touching_discs_without_proposals(scale):
    centres = scale * np.array([(30, 25), (30, 53), (54, 39), (80, 80)])
    true_ids = draw_discs(centres, 15 * scale, (96 * scale,) * 2)
    ids, _ = partition_labels((true_ids > 0).view(np.uint8))
    assert count_matches(ids, true_ids) == (4, 4, 4)


def test_partition_labels_keeps_silhouette_whole_without_proposals():
    from skimage.data import horse

    assert partition_labels((~horse()).view(np.uint8))[0].max() == 1


def test_partition_labels_gives_each_overlapping_box_its_instance():
    true_ids = draw_discs([(40, 35), (50, 55)], 20)
    boxes, labels = [Box(1, 15, 20, 55, 60), Box(1, 35, 30, 75, 70)], (true_ids > 0).view(np.uint8)
    assert count_matches(partition_labels(labels, None, boxes)[0], true_ids) == (2, 2, 2)
    ids, _ = partition_labels(labels, None, boxes, make_networks(true_ids, []))
    assert np.array_equal(ids, true_ids)


def test_partition_labels_extends_stated_instances_over_margin():
    true_ids = draw_discs([(48, 28), (48, 67)], 20)
    stated_ids = 5 * draw_discs([(48, 28), (48, 67)], 18)
    ids, _ = partition_labels((true_ids > 0).view(np.uint8), stated_ids)
    assert np.array_equal(ids, true_ids)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(1, 400), st.integers(1, 400), st.booleans())
def test_partition_labels_covers_each_object_exactly(seed, height, width, has_predictor):
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=(height, width)), 9)
    labels = np.digitize(noise / np.abs(noise).max(), [0.1, 0.5]).astype(np.uint8)
    networks = (
        make_networks(draw_discs([(48, 48)], 30), []) if has_predictor else InstanceNetworks()
    )
    boxes = [Box(1, 0, 0, width // 2, height // 2)]
    ids, scores = partition_labels(labels, None, boxes, networks)
    assert np.array_equal(ids > 0, labels > 0)
    assert np.unique(ids[ids > 0]).tolist() == list(range(1, len(scores) + 1))
    assert len(np.unique((3 * ids.astype(int) + labels)[ids > 0])) == len(scores)

import numpy as np
import pytest

from cocut.coseg.deep.cliques import build_cliques
from cocut.coseg.deep.proposals import Proposals, choose_box_prompts, propose_objects
from cocut.coseg.energy import Energy, build_contrast_edges
from cocut.coseg.graph_cut import minimize_energy

SHAPE = (60, 60)


def make_logits(rows, columns):
    logits = np.full(SHAPE, -1, np.float32)
    logits[rows, columns] = 1
    return logits


SQUARE = make_logits(slice(10, 40), slice(10, 40))


def cut_with_proposal(logits, interior_weight, ring_weight):
    proposals = Proposals(SQUARE[None], np.ones(1), np.ones(1, bool))
    cliques = build_cliques(proposals, np.array([[interior_weight, ring_weight]]), SHAPE)
    energy = Energy(logits.ravel(), build_contrast_edges(np.zeros((*SHAPE, 3)), 0), cliques)
    return minimize_energy(energy).reshape(SHAPE)


def test_cliques_complete_object_and_trim_its_ring():
    assert np.array_equal(
        cut_with_proposal(make_logits(slice(8, 34), slice(10, 40)), 1.5, -1.5), SQUARE > 0
    )


def test_clique_yields_if_most_of_its_pixels_disagree():
    logits = make_logits(slice(10, 14), slice(10, 40))
    assert np.array_equal(cut_with_proposal(logits, 1.2, 0), logits > 0)


def test_choose_box_prompts_orders_components_and_skips_specks():
    logits = np.maximum(SQUARE, make_logits(slice(45, 54), slice(48, 60)))
    logits[0, 0] = 1
    expected = [[[10, 10], [40, 40]], [[48, 45], [60, 54]]]
    assert 60 * np.array(choose_box_prompts(logits)) == pytest.approx(np.array(expected))


def test_propose_objects_drops_duplicates_and_empty_masks():
    half = make_logits(slice(10, 25), slice(10, 40))
    masks = np.array([[2 * SQUARE, SQUARE, half, -np.ones(SHAPE)]])
    proposals = propose_objects(
        lambda _: (masks, np.array([[0.8, 0.9, 0.5, 1]])), [np.zeros((2, 2))]
    )
    assert np.array_equal(proposals.logits, [SQUARE, half])

import numpy as np
from helpers import FORMAT_1_MODEL_PATH

from cocut.coseg.energy import Energy, build_contrast_edges
from cocut.coseg.format1.energy import build_cliques, build_pixel_energy
from cocut.coseg.format1.weights import CutWeights
from cocut.coseg.graph_cut import minimize_energy
from cocut.models.model import load_model

SHAPE = (100, 100)
ONE_REGION = np.zeros(100 * 100, int)


def cut_with_cliques(logit, weight):
    edges = build_contrast_edges(np.zeros((*SHAPE, 3)), 0)
    terms = (build_cliques(ONE_REGION, logit.ravel(), weight),)
    return minimize_energy(Energy(logit.ravel(), edges, terms)).reshape(SHAPE)


def test_cliques_keep_small_confident_object():
    logit = np.full(SHAPE, -1.5)
    logit[10:30, 10:35] = np.log(0.95 / 0.05)
    assert (cut_with_cliques(logit, weight=100) == (logit > 0)).all()


def test_cliques_relabel_uncertain_pixels():
    logit = np.full(SHAPE, 2.0)
    logit[10:30, 10:35] = -0.5
    assert not cut_with_cliques(logit, weight=0).all()
    assert cut_with_cliques(logit, weight=1).all()


def test_pixel_energy_keeps_instances_of_all_sizes():
    expected = np.zeros(SHAPE, bool)
    expected[5:45, 5:45] = expected[60:70, 60:70] = expected[90:94, 10:14] = True
    lab = np.where(expected[..., None], 200, 60).repeat(3, axis=2).astype(np.uint8)
    energy = build_pixel_energy(
        lab,
        np.where(expected, 3.0, -3.0),
        load_model(FORMAT_1_MODEL_PATH).get_weights("cut", CutWeights),
    )
    assert (minimize_energy(energy).reshape(SHAPE) == expected).all()

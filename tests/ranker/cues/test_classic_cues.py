import numpy as np
import pytest

from cocut import Parameters
from cocut.coseg.classic.appearance import fit_appearance_model
from cocut.coseg.classic.image_features import compute_classic_features
from cocut.ranker.cues.classic import compute_classic_cues

RED, GREEN = (200, 40, 40), (90, 140, 70)


def make_appearance(foreground, background):
    mask = np.pad(np.ones((60, 80), bool), ((30, 30), (40, 40)))
    features = compute_classic_features(np.uint8(np.where(mask[..., None], foreground, background)))
    return fit_appearance_model(features, np.where(mask, 8, -8).astype("f4"), None, Parameters())


def test_classic_cues_separate_identical_from_colour_swapped_candidate():
    query = make_appearance(RED, GREEN)
    cues = compute_classic_cues(query, [query, make_appearance(GREEN, RED)])
    for name in ("colour_similarity", "background_similarity", "pool_agreement"):
        assert cues[name] == pytest.approx([1, 0], abs=0.25), name
    for name in ("confusion", "camouflage"):
        assert cues[name] == pytest.approx([0, 1], abs=0.25), name
    assert cues["place_similarity"] == pytest.approx([1, 1])
    assert cues["object_distance"][0] < cues["object_distance"][1]
    assert cues["trial_own_agreement"][0] > cues["trial_own_agreement"][1]

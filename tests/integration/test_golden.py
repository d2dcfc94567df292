"""Format-1 models must keep giving the outputs that commit 5c11764 gave with them.

`golden/*.npz` hold `compute_outputs` of that commit, and are never regenerated. The photos are
those of `cocut demo`, whose credits are in the README.
"""

from pathlib import Path

import numpy as np
import pytest

import cocut
from cocut.coseg import graph_cut

GOLDEN_DIRECTORY = Path(__file__).with_name("golden")
LOGIT_STRIDE = 97
# The int8 network's rounding depends on the CPU's vector instructions.
TOLERANCES = {"classic": 1e-3, "deep": 0.03}
MIN_MASK_IOU = {"classic": 0.9999, "deep": 0.995}


def make_scribbles():
    strokes = np.zeros((240, 320), np.uint8)
    strokes[90:160, 110:116] = 1
    strokes[20:220, 280:286] = 2
    return {"cup_2.jpg": strokes}


def compute_outputs(method, is_seeded, monkeypatch):
    """Return the cues, scores, unary logits, presence, confidence and masks of one run."""
    unary_logits = []
    compute_influence = graph_cut._compute_influence

    def record_logits(energy):
        if len(energy.logit) > 100_000:  # the final cut of a photo
            unary_logits.append(np.tanh(energy.logit[::LOGIT_STRIDE] / 4))
        return compute_influence(energy)

    monkeypatch.setattr(graph_cut, "_compute_influence", record_logits)
    result = cocut.segment(
        GOLDEN_DIRECTORY / "photos",
        model=GOLDEN_DIRECTORY / f"{method}_format_1.json",
        scribbles=make_scribbles() if is_seeded else None,
        jobs=1,
        min_area=0,
    )
    outputs = {f"logits/{index}": logits for index, logits in enumerate(unary_logits)}
    for segmentation in result:
        name = segmentation.photo.name
        outputs[f"mask/{name}"] = segmentation.mask
        outputs[f"present/{name}"] = np.array(segmentation.present)
        outputs[f"confidence/{name}"] = np.array(segmentation.confidence)
        for partner in segmentation.partners:
            pair = f"{name}/{partner.photo.name}"
            outputs[f"score/{pair}"] = np.array(partner.score)
            outputs[f"cue_names/{pair}"] = np.array(list(partner.cues))
            outputs[f"cues/{pair}"] = np.array(list(partner.cues.values()))
    return outputs


@pytest.mark.parametrize("is_seeded", [False, True], ids=["unseeded", "seeded"])
@pytest.mark.parametrize("method", ["classic", "deep"])
def test_format_1_model_reproduces_golden_outputs(method, is_seeded, monkeypatch):
    outputs = compute_outputs(method, is_seeded, monkeypatch)
    suffix = "seeded" if is_seeded else "unseeded"
    with np.load(GOLDEN_DIRECTORY / f"{method}_{suffix}.npz") as golden:
        assert sorted(outputs) == sorted(golden)
        for key, actual in outputs.items():
            expected = golden[key]
            match key.split("/")[0]:
                case "mask":
                    union = np.count_nonzero(actual | expected)
                    intersection = np.count_nonzero(actual & expected)
                    assert intersection >= MIN_MASK_IOU[method] * union, key
                case "present" | "cue_names":
                    assert actual.tolist() == expected.tolist(), key
                case "logits":
                    assert np.abs(actual - expected).mean() < TOLERANCES[method] / 10, key
                case _:
                    assert actual == pytest.approx(expected, abs=TOLERANCES[method]), key

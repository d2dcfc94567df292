from dataclasses import replace

import numpy as np
import pytest
from helpers import FORMAT_1_MODEL_PATH

import cocut
from cocut.models.model import load_model, load_pretrained_model
from cocut.models.validation import validate_model
from cocut.ranker.cues.names import CUE_NAMES


@pytest.mark.parametrize("method", ["classic", "deep", None])
def test_validate_model_checks_every_array(method):
    model = load_pretrained_model(method) if method else load_model(FORMAT_1_MODEL_PATH)
    validate_model(model, CUE_NAMES[model.implementation])
    for name, arrays in model.parts.items():
        for index, array in enumerate(arrays):
            truncated = model.with_parts(
                **{name: (*arrays[:index], array[1:], *arrays[index + 1 :])}
            )
            with pytest.raises(cocut.CocutError, match=f"part {name} has shapes"):
                validate_model(truncated, CUE_NAMES[model.implementation])


@pytest.mark.parametrize(
    ("edit_cues", "message"),
    [
        (lambda cues: [cues[1], cues[0], *cues[2:]], "their order"),
        (lambda cues: cues[1:], "separability"),
        (lambda cues: None, "does not list its cues"),
    ],
)
def test_segment_rejects_model_with_other_cues(tmp_path, edit_cues, message):
    model = load_pretrained_model("classic")
    metadata = {"cues": edit_cues(model.about["ranker_seeded"]["cues"])}
    replace(model, about={**model.about, "ranker_seeded": metadata}).save(tmp_path / "m.json")
    with pytest.raises(cocut.CocutError, match=f"m.json: .*{message}"):
        cocut.segment([np.zeros((8, 8, 3), np.uint8)], model=tmp_path / "m.json")


def test_validate_model_rejects_non_finite_weights():
    model = load_model(FORMAT_1_MODEL_PATH).with_parts(cut=(np.float32([np.nan, 1]),))
    with pytest.raises(cocut.CocutError, match="cut has non-finite"):
        validate_model(model, CUE_NAMES[model.implementation])


def test_validate_model_rejects_missing_graph():
    model = load_pretrained_model("deep")
    graphs = {name: graph for name, graph in model.graphs.items() if name != "mixer"}
    with pytest.raises(cocut.CocutError, match="mixer"):
        validate_model(replace(model, graphs=graphs), CUE_NAMES["deep"])

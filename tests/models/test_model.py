import errno
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cocut import CocutError
from cocut.models.model import Model, check_model_path, load_model

FORMAT_1 = Path(__file__).with_name("format_1.json")


def test_load_model_reads_format_1():
    model = load_model(FORMAT_1)
    assert (model.method, model.about) == ("deep", {"photos": 3})
    weights, bias = model.parts["head"]
    assert weights.tolist() == [[0.5, -2.0]]
    assert bias.tolist() == [np.float32(0.1)]


def test_save_round_trips_float32_exactly(tmp_path):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(50, 40)) * 10.0 ** rng.integers(-30, 30, (50, 40))
    Model("deep", {}).with_parts(head=(values,)).save(tmp_path / "model.json")
    assert (load_model(tmp_path / "model.json").parts["head"][0] == values.astype("f4")).all()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text[:40], "corrupt"),
        (lambda text: text.replace("0.5", "0.6"), "checksum"),
        (lambda text: text.replace('"format":1', '"format":3'), "newer cocut"),
        (lambda text: "[" * 100_000, "not a cocut model"),
        (lambda text: text.replace("[0.1]", '["x"]'), r"\$\.parts"),
        (lambda text: text.replace("[0.1]", "[[1], [1, 2]]"), "corrupt"),
        (lambda text: '{"images": []}', "not a cocut model"),
    ],
)
def test_load_model_reports_cause_of_corruption(tmp_path, change, cause):
    (tmp_path / "m.json").write_text(change(FORMAT_1.read_text()))
    with pytest.raises(CocutError, match=f"m.json: .*{cause}"):
        load_model(tmp_path / "m.json")


def test_load_model_accepts_bom_and_crlf(tmp_path):
    text = json.dumps(json.loads(FORMAT_1.read_text()), indent=2, sort_keys=True)
    (tmp_path / "m.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert load_model(tmp_path / "m.json").digest == load_model(FORMAT_1).digest


VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=6,
)


@given(st.sampled_from(["format", "method", "about", "sha256", "parts"]), VALUES)
def test_load_model_rejects_or_ignores_any_field_value(tmp_path_factory, field, value):
    path = tmp_path_factory.getbasetemp() / "fuzzed.json"
    path.write_text(json.dumps({**json.loads(FORMAT_1.read_text()), field: value}))
    try:
        assert load_model(path).digest == load_model(FORMAT_1).digest
    except CocutError as error:
        assert "fuzzed.json" in str(error)


def test_save_reports_full_disk_with_model_path(tmp_path, monkeypatch):
    def fail_write(path, *_, **__):
        path.write_bytes(b"{")
        raise OSError(errno.ENOSPC, "No space left")

    monkeypatch.setattr(Path, "write_text", fail_write)
    with pytest.raises(OSError, match=r"No space left: .*model\.json"):
        load_model(FORMAT_1).save(tmp_path / "model.json")
    assert not list(tmp_path.iterdir())


def test_check_model_path_rejects_other_files_and_unwritable_paths(tmp_path):
    (tmp_path / "annotations.json").write_text('{"images": []}')
    with pytest.raises(CocutError, match="not replaced"):
        check_model_path(tmp_path / "annotations.json")
    with pytest.raises(CocutError, match=r"annotations\.json/model\.json: cannot write it"):
        check_model_path(tmp_path / "annotations.json" / "model.json")
    check_model_path(tmp_path / "new" / "model.json")
    assert not list((tmp_path / "new").iterdir())

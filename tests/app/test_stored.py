"""Files as the first release wrote them. Later releases must open them, so they never change."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cocut import CocutError, Skipped
from cocut.editor.edit_store import EditStore
from cocut.inputs.editor_edits import build_seed
from cocut.inputs.run_inputs import load_run_inputs

STORED = Path(__file__).with_name("stored")


@pytest.fixture
def photos(write_image):
    for name in "abc":
        write_image(f"in/{name}.jpg")
    shutil.copytree(STORED / "strokes", "out/strokes")
    return load_run_inputs("in").photos


def test_edit_store_opens_format_1(photos, labels):
    marks, (a, b, c) = EditStore(Path("out"), photos).marks, photos
    edits = marks.edits
    assert list(marks.names.values()) == ["cat", "dog", "unused"]
    kinds = [(mark.label, mark.shape_type) for mark in edits[a].marks]
    assert kinds == [("001", "rectangle"), ("_background_", "linestrip"), ("002", "point")]
    assert (edits[a].accepted, edits[a].pinned, edits[a].rejected) == (None, ("b.jpg",), ("c.jpg",))
    assert np.array_equal(build_seed(b, edits[b].accepted).labels.decompress(), labels)
    assert [mark.points for mark in edits[b].marks] == [[(6, 6), (6, 20)]]
    assert edits[c].accepted == ()


def test_run_inputs_read_format_1_marks(photos, labels):
    a, b, c = load_run_inputs("in", annotations="out/strokes").seeds.values()
    expected = np.zeros((40, 60), np.uint8)
    expected[5:31, 10:41] = 255
    expected[18:23] = 0
    assert np.array_equal(a.labels.decompress(), expected) and a.absent_names == ("dog",)
    assert np.array_equal(b.labels.decompress(), labels) and b.names == ("cat", "dog")
    assert c.is_complete and not c.labels.decompress().any()


def test_format_1_coco_export_is_read(photos, labels):
    a, b = load_run_inputs("in", annotations=STORED / "coco.json").seeds.values()
    assert np.array_equal(a.labels.decompress(), labels) and a.names == ("cat", "dog")
    assert b.is_complete and not b.labels.decompress().any()


def test_result_json_matches_format_1(photos, labels, make_result):
    shutil.rmtree("out/strokes")
    make_result("in", labels, labels * 0, skipped=[Skipped("in/c.jpg", "empty")]).save("out")
    written, stored = (json.loads(Path(d, "result.json").read_text()) for d in ("out", STORED))
    for photo in written["photos"]:
        del photo["instances"]
    assert written == stored


@pytest.mark.parametrize("name", [".objects.json", "a.jpg.json"])
def test_edit_store_rejects_later_format(photos, name):
    path = Path("out/strokes", name)
    path.write_text(path.read_text().replace('"format": 1', '"format": 2'))
    with pytest.raises(CocutError, match=f"{name}: format 2 needs a newer cocut"):
        EditStore(Path("out"), photos)


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(name=st.sampled_from([".objects.json", "a.jpg.json", "b.jpg.json"]), drawn=st.data())
def test_edit_store_opens_or_names_mutated_file(photos, mutate_json, name, drawn):
    path = Path("out/strokes", name)
    content = path.read_bytes()
    path.write_text(json.dumps(mutate_json(json.loads(content), drawn)))
    try:
        for photo, edits in EditStore(Path("out"), photos).marks.edits.items():
            assert build_seed(photo, edits.seed_shapes or ()).labels.shape == (40, 60)
    except CocutError as error:
        assert name.removesuffix(".json") in str(error)
    finally:
        path.write_bytes(content)

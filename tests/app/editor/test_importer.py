"""Opening annotations, masks, scribbles and a pool in the editor."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import run_cli
from PIL import Image

import cocut
from cocut.editor.edit_store import EditStore
from cocut.inputs.editor_edits import build_seed
from cocut.inputs.editor_regions import convert_seed_to_marks
from cocut.inputs.run_inputs import load_run_inputs

LEFT, RIGHT = [[20, 20], [99, 20], [99, 99], [20, 99]], [[100, 20], [150, 20], [150, 99]]
TOUCHING_CATS = [{"label": "cat", "points": LEFT}, {"label": "cat", "points": RIGHT}]
DOG_BOX = {"label": "dog", "shape_type": "rectangle", "points": [[200, 150], [400, 300]]}
DOG_LINE = {"label": "dog", "shape_type": "line", "points": [[250, 200], [300, 250]]}
BACKGROUND_LINE = {"label": "_background_", "shape_type": "line", "points": [[0, 160], [479, 160]]}
IGNORED_AREA = {"label": "__ignore__", "points": [[300, 0], [350, 0], [350, 50]]}


def write_labelme(stem, shapes):
    Path("labels").mkdir(exist_ok=True)
    document = {"shapes": shapes, "flags": {"absent": not shapes}}
    Path(f"labels/{stem}.json").write_text(json.dumps(document))


@pytest.mark.parametrize(
    "shapes",
    [
        TOUCHING_CATS,
        [*TOUCHING_CATS, IGNORED_AREA],
        [*TOUCHING_CATS, DOG_BOX, DOG_LINE, BACKGROUND_LINE],
        [*TOUCHING_CATS, DOG_LINE],
        [DOG_LINE, BACKGROUND_LINE],
    ],
)
def test_convert_seed_to_marks_preserves_labels_and_boxes(photo_directory, shapes):
    write_labelme("cup_2", shapes)
    ((photo, expected),) = load_run_inputs("in", annotations="labels").seeds.items()
    seed = build_seed(photo, convert_seed_to_marks(photo, expected, expected.names))
    assert np.array_equal(seed.labels.decompress(), expected.labels.decompress())
    assert (seed.names, seed.boxes) == (expected.names, expected.boxes)
    assert seed.is_complete == expected.is_complete


def test_imported_annotations_are_exported_unchanged_and_await_review(create_editor):
    write_labelme("cup_2", TOUCHING_CATS)
    write_labelme("cup_3", TOUCHING_CATS)
    write_labelme("flower_2", [])
    expected = next(iter(load_run_inputs("in", annotations="labels").seeds.values()))
    editor = create_editor(sources={"annotations": "labels"})
    assert editor.get_object_names() == ["cat"]
    assert not any(row["accepted"] for row in editor.get_state()["photos"])
    editor.accept_mask("cup_3")
    assert len(editor.open_photo("cup_3")["mask"]["instances"]) == 2
    assert not editor.export_masks()["flower_2"].any()
    for stem in ("cup_2", "cup_3"):
        ids = np.array(Image.open(f"out/instances/{stem}.png"))
        assert np.array_equal(ids, expected.instances.decompress())


def test_second_import_keeps_corrections_and_names(create_editor):
    write_labelme("cup_2", TOUCHING_CATS)
    editor = create_editor(sources={"annotations": "labels"})
    editor.name_object("001", "kitten")
    expected = editor.edit_photo("cup_2", accepted=[]).json["edits"]
    reopened = create_editor(sources={"annotations": ["labels", "out/strokes"]})
    assert reopened.get_object_names() == ["kitten"]
    assert reopened.open_photo("cup_2")["edits"] == expected


def test_other_editor_directory_is_copied(create_editor):
    editor = create_editor()
    editor.name_object("001", "cup")
    editor.edit_photo("cup_2", marks=[DOG_BOX | {"label": "001"}], pinned=["cup_3.jpg"])
    expected = editor.accept_mask("cup_2").json["edits"]
    Path("out").rename("earlier")
    reopened = create_editor(sources={"annotations": "earlier/strokes"})
    assert reopened.get_object_names() == ["cup"]
    assert reopened.open_photo("cup_2")["edits"] == expected


def test_pool_with_scribbles_gives_masks_of_segment(create_editor, write_image):
    Path("pool").mkdir()
    shutil.move("in/flower_4.jpg", "pool")
    shutil.move("in/flower_3.jpg", "pool/cup_2.jpg")  # has the name of another photo
    scribbles = np.zeros((360, 480, 4), np.uint8)
    scribbles[150:200, 260:265] = 255, 0, 0, 255
    write_image("scribbles/flower_4.png", scribbles)
    editor = create_editor(sources={"pool": "pool", "scribbles": "scribbles"}, k=2)
    masks = editor.export_masks()
    partners = {partner["name"] for partner in editor.open_photo("flower_2")["partners"]}
    assert partners == {"(pool)/cup_2.jpg", "(pool)/flower_4.jpg"}
    assert editor.open_photo("flower_4") == {
        "error": "A photo that is only in the pool cannot be edited"
    }
    results = cocut.segment("in", pool="pool", scribbles="scribbles", k=2, quality="fast", jobs=1)
    np.testing.assert_equal(masks, {Path(r.photo.name).stem: r.mask for r in results})

    editor.edit_photo("flower_2", rejected=["(pool)/cup_2.jpg"])
    assert run_cli("segment in -o out --pool pool -k 2 --quality fast --jobs 1").exit_code == 0
    photos = json.loads(Path("out/result.json").read_text())["photos"]
    assert photos[-1]["partners"] == ["pool/flower_4.jpg"]


def test_edit_command_imports_masks(photo_directory, write_image, monkeypatch):
    write_image("masks/cup_2.png", np.tri(360, 480, dtype=np.uint8) * 255)
    monkeypatch.setattr("cocut.editor.server.run_server", lambda *_: None)
    assert run_cli("edit in -o out --masks masks --no-browser").exit_code == 0
    ((photo, edits),) = EditStore(Path("out"), load_run_inputs("in").photos).marks.edits.items()
    assert np.array_equal(build_seed(photo, edits.marks).labels.decompress(), np.tri(360, 480))

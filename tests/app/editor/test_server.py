"""The editor's HTTP API, with the real pipeline and no browser."""

import errno
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import compute_iou, run_cli, wait_until, write_video
from PIL import Image

import cocut
from cocut.editor import edit_store
from cocut.editor.access import Credentials
from cocut.editor.edit_store import EditStore
from cocut.editor.worker import compute_subset_sizes
from cocut.inputs.run_inputs import load_run_inputs
from cocut.models.model import load_pretrained_model


def make_stroke(label, *points, radius=4):
    return {"label": label, "shape_type": "linestrip", "radius": radius, "points": points}


def make_absence_flag(label):
    return {"label": label, "shape_type": "point", "points": [[0, 0]], "flags": {"absent": True}}


def read_results():
    paths = [*Path("out/masks").iterdir(), *Path("out").glob("labels/*")]
    documents = [
        json.loads(
            Path("out", name).read_text(),
            parse_float=lambda text: pytest.approx(float(text), abs=1e-3),
        )
        for name in ("coco.json", "result.json")
    ]
    return {path: path.read_bytes() for path in paths}, documents


def read_labels(stem):
    shapes = json.loads(Path(f"out/strokes/{stem}.jpg.json").read_text())["shapes"]
    return [shape["label"] for shape in shapes]


OBJECT_STROKE = make_stroke("001", (150, 150), (190, 220))
BACKGROUND_STROKE = make_stroke("_background_", (420, 30), (430, 330))


@pytest.mark.parametrize("arguments", ["", "--annotations out/strokes"])
def test_segment_into_editor_output_reproduces_export(editor, arguments):
    editor.name_object("001", "flower")
    editor.name_object("002", "cup")
    box = {"label": "002", "shape_type": "rectangle", "points": [[20, 60], [330, 320]]}
    editor.edit_photo("flower_2", marks=[OBJECT_STROKE, BACKGROUND_STROKE], pinned=["cup_2.jpg"])
    editor.edit_photo("cup_2", marks=[box])
    editor.accept_mask("flower_3")
    editor.edit_photo("flower_4", rejected=["flower_2.jpg"])
    editor.edit_photo("cup_3", marks=[OBJECT_STROKE, *map(make_absence_flag, ("001", "002"))])
    masks = editor.export_masks("coco")
    assert [stem for stem, mask in masks.items() if not mask.any()] == ["cup_3"]
    expected = read_results()
    assert [category["name"] for category in expected[1][0]["categories"]] == ["flower", "cup"]

    outcome = run_cli(f"segment in -o out --quality fast --jobs 1 {arguments}")
    assert "editor's marks" in outcome.stderr
    assert read_results() == expected


@pytest.mark.parametrize("arguments", ["", "--annotations out/strokes"])
def test_segment_accepts_deleted_photo_and_rejection_only(editor, arguments):
    editor.edit_photo("cup_3", marks=[OBJECT_STROKE])
    editor.edit_photo("flower_2", rejected=["flower_3.jpg"], pinned=["cup_3.jpg"])
    Path("in/cup_3.jpg").unlink()
    assert run_cli(f"segment in -o out --quality fast --jobs 1 {arguments}").exit_code == 0
    photos = json.loads(Path("out/result.json").read_text())["photos"]
    partners = {photo["path"]: photo["partners"] for photo in photos}
    assert partners["in/flower_2.jpg"] == ["in/flower_4.jpg"]


def test_result_save_requires_editor_marks(editor):
    editor.edit_photo("flower_2", accepted=[])
    with pytest.raises(cocut.CocutError, match="annotations='out/strokes'"):
        cocut.segment("in", quality="fast", jobs=1).save("out")
    assert not Path("out/masks").exists()
    cocut.segment("in", annotations="out/strokes", quality="fast", jobs=1).save("out")
    assert not np.array(Image.open("out/masks/flower_2.png")).any()


def test_editor_marks_combine_with_unnamed_seeds(editor, write_image):
    editor.name_object("001", "flower")
    editor.edit_photo("flower_2", marks=[OBJECT_STROKE])
    write_image("seeds/flower_3.png", np.tri(360, 480, dtype=np.uint8) * 255)
    inputs = load_run_inputs("in", masks="seeds", editor_directory=Path("out/strokes"))
    assert [seed.names for seed in inputs.seeds.values()] == [("flower",), ("flower",)]


def test_marking_second_object_keeps_unmarked_first(editor):
    expected = editor.export_masks()["flower_3"]
    editor.name_object("002", "backdrop")
    editor.edit_photo("cup_2", marks=[BACKGROUND_STROKE | {"label": "002"}])
    editor.request("PUT", "api/objects", {"keys": ["002", "001"]})
    editor.export_masks("coco")
    assert compute_iou(np.array(Image.open("out/labels/flower_3.png")) == 2, expected) > 0.9
    exported = read_results()
    run_cli("segment in -o out --quality fast --jobs 1")
    assert read_results() == exported


def test_undoing_all_marks_restores_unseeded_masks(editor):
    expected = editor.export_masks()
    editor.edit_photo("flower_2", marks=[OBJECT_STROKE])
    editor.wait_until_idle()
    assert editor.get_state()["export"]["status"] == "outdated"
    editor.edit_photo("flower_2", marks=[])
    np.testing.assert_equal(editor.export_masks(), expected)
    assert editor.get_state()["export"]["status"] == "current"


def test_accept_stores_displayed_mask_although_newer_exists(editor):
    expected = editor.export_masks()["flower_3"]
    label_map = editor.open_photo("flower_3")["mask"]["labelMap"]
    editor.edit_photo("cup_2", marks=[OBJECT_STROKE, BACKGROUND_STROKE])
    assert not np.array_equal(editor.export_masks()["flower_3"], expected)
    editor.edit_photo("flower_3", accepted=label_map)
    assert np.array_equal(editor.export_masks()["flower_3"], expected)


def test_accept_keeps_stroke_finer_than_preview(editor):
    editor.edit_photo("flower_2", marks=[make_stroke("_background_", (175, 190), radius=1)])
    editor.accept_mask("flower_2")
    assert not editor.get_current_mask()[190, 174:177].any()


def test_pin_and_rejection_change_partners(create_editor):
    def get_partners():
        editor.wait_until_idle()
        return {partner["name"] for partner in editor.open_photo("flower_2")["partners"]}

    editor = create_editor(k=1)
    (best,) = get_partners()
    editor.edit_photo("flower_2", rejected=[best])
    assert len(get_partners() - {best}) == 1
    editor.edit_photo("flower_2", pinned=["cup_2.jpg"], rejected=[])
    assert get_partners() == {best, "cup_2.jpg"}


def test_rejecting_every_partner_keeps_mask(editor):
    editor.edit_photo("flower_2", marks=[OBJECT_STROKE])
    editor.edit_photo("flower_3", rejected=[f"{stem}.jpg" for stem in editor.ids])
    assert editor.export_masks()["flower_3"].any()
    detail = editor.open_photo("flower_3")
    assert detail["partners"] == []
    assert detail["row"]["confidence"] < 1


def test_restart_restores_edits_and_revisions(editor, create_editor):
    editor.name_object("abc", "second")
    marks = [OBJECT_STROKE | {"label": "abc"}, OBJECT_STROKE, make_absence_flag("abc")]
    editor.edit_photo("flower_2", marks=marks, pinned=["cup_2.jpg"])
    editor.accept_mask("flower_2")
    editor.edit_photo("flower_3", marks=marks)
    editor.edit_photo("cup_3", accepted=[], rejected=["cup_2.jpg"])
    editor.name_object("001", "گل\N{ZERO WIDTH NON-JOINER}برگ")
    reopened = create_editor()
    assert reopened.get_object_names() == ["گل\N{ZERO WIDTH NON-JOINER}برگ", "second"]
    for stem in ("flower_2", "flower_3", "cup_3"):
        for field in ("edits", "revision"):
            assert reopened.open_photo(stem)[field] == editor.open_photo(stem)[field]
    assert len(reopened.edit_photo("flower_2", accepted=None).json["edits"]["marks"]) == 3


def test_rename_reaches_missing_photo(editor, create_editor):
    editor.edit_photo("flower_2", marks=[OBJECT_STROKE])
    shutil.move("in/flower_2.jpg", ".")
    create_editor().name_object("001", "flower")
    shutil.move("flower_2.jpg", "in")
    assert create_editor().get_object_names() == ["flower"]
    assert read_labels("flower_2") == ["flower"]


def test_interrupted_rename_does_not_split_object(editor, create_editor, monkeypatch):
    def write_json(path, document, original=edit_store._write_json):
        if path.name == "flower_3.jpg.json":
            raise OSError(errno.ENOSPC, "No space left on device")
        original(path, document)

    for stem in ("flower_2", "flower_3"):
        editor.edit_photo(stem, marks=[OBJECT_STROKE])
    with monkeypatch.context() as patch:
        patch.setattr(edit_store, "_write_json", write_json)
        assert editor.name_object("001", "flower").status_code == 507
    reopened = create_editor()
    assert reopened.get_object_names() == ["flower"]
    reopened.edit_photo("cup_2", accepted=[])
    assert read_labels("flower_3") == ["flower"]


@pytest.mark.parametrize(("into", "expected"), [(None, ["cup"]), ("002", ["cup", "cup"])])
def test_remove_object_deletes_or_merges_marks(editor, create_editor, into, expected):
    editor.name_object("002", "cup")
    editor.edit_photo("cup_2", marks=[OBJECT_STROKE, make_stroke("002", (170, 140), (200, 200))])
    for _ in range(2):  # as after a lost response
        assert editor.request("DELETE", "api/objects/001", {"into": into}).status_code == 200
    assert read_labels("cup_2") == expected
    assert create_editor().open_photo("cup_2")["edits"] == editor.open_photo("cup_2")["edits"]
    assert editor.request("DELETE", "api/objects/002", {"into": None}).status_code == 400


@pytest.mark.parametrize(
    "changes",
    [
        {"marks": None},
        {"marks": [make_stroke("002", (1, 1))]},
        {"marks": [make_stroke("001")]},
        {"marks": [make_stroke("001", (1, "x"))]},
        {"marks": [make_stroke("001", (1, 1e9))]},
        {"marks": [OBJECT_STROKE | {"radius": 1e9}]},
        {"marks": [OBJECT_STROKE | {"shape_type": "polygon"}]},
        {"accepted": "text"},
        {"accepted": {"png": "AAAA", "keys": ["001"]}},
        {"accepted": [OBJECT_STROKE | {"shape_type": "unknown"}]},
        {"pinned": [1]},
    ],
)
def test_invalid_edit_is_not_saved(editor, changes):
    assert editor.edit_photo("flower_2", **changes).status_code == 400
    assert not Path("out").exists()


def test_invalid_name_is_not_saved(editor):
    for name in ("", " ", "object", "_background_", "a\nb", None):
        assert editor.name_object("002", name).status_code == 400
    assert editor.get_object_names() == ["object"]


def test_stale_revision_conflicts_unless_edits_are_stored(editor):
    path, request = f"api/photos/{editor.ids['flower_2']}", editor.open_photo("flower_2")
    editor.edit_photo("flower_2", marks=[OBJECT_STROKE])
    assert editor.request("PUT", path, request).status_code == 409
    request["edits"]["marks"] = [OBJECT_STROKE]
    assert editor.request("PUT", path, request).status_code == 200


def test_every_route_requires_token(editor):
    client, expired_token = editor.app.test_client(), Credentials.create(Path("out"), 0).token
    paths = ["/", "/static/main.js", "/api/state", f"/api/photos/{editor.ids['cup_2']}/full"]
    for prefix in ("", "/é", f"/{expired_token}"):
        for path in paths:
            response = client.get(prefix + path)
            assert response.status_code == 403
            assert editor.credentials.token not in response.text
        assert client.put(f"{prefix}/api/objects/001", json={"name": "cat"}).status_code == 403
    assert not Path("out").exists()


def test_renewal_key_is_private_to_user_port_and_output(photo_directory):
    scopes = [("out", 1), ("out", 1), ("out", 2), ("other", 1)]
    keys = [Credentials.create(Path(name), port).renewal_key for name, port in scopes]
    assert list(map(keys.index, keys)) == [0, 0, 2, 3]
    assert Path("state/cocut/editor-secret").stat().st_mode & 0o077 == 0


def test_browser_arguments_lack_token(photo_directory, monkeypatch):
    def run_server(session, port, on_ready):
        on_ready("http://127.0.0.1:1/TOKEN/")
        wait_until(lambda: urls)
        path = Path.from_uri(urls[0])
        assert "/TOKEN/" in path.read_text()
        assert path.parent.stat().st_mode & 0o077 == 0

    urls = []
    monkeypatch.setattr("webbrowser.open", urls.append)
    monkeypatch.setattr("cocut.editor.server.run_server", run_server)
    assert run_cli("edit in -o out --browser").exit_code == 0
    assert "TOKEN" not in urls[0]


def test_requests_from_other_sites_are_rejected(editor):
    for headers, status in [
        ({"Origin": "http://localhost", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "elsewhere.invalid"}, 400),
        ({"Origin": "http://elsewhere.invalid"}, 403),
        ({"Origin": "http://localhost:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
    ]:
        for path in ("static/main.js", f"api/photos/{editor.ids['cup_2']}/thumbnail"):
            assert editor.request("GET", path, headers=headers).status_code == status
        response = editor.request("PUT", "api/objects/001", {"name": "cat"}, headers=headers)
        assert response.status_code == status


def test_other_files_are_not_served(editor, write_image):
    write_image("private.jpg")
    for path in ("static/../server.py", "private.jpg", "api/photos/..%2Fprivate.jpg/full"):
        assert editor.request("GET", path).status_code == 404


def test_invalid_stored_file_is_named(editor, create_editor, write_image):
    editor.edit_photo("flower_2", marks=[OBJECT_STROKE])
    write_image("in/flower_2.jpg")
    with pytest.raises(cocut.CocutError, match=r"flower_2\.jpg\.json: its size is 480x360"):
        create_editor()
    Path("out/strokes/flower_2.jpg.json").write_text("{")
    with pytest.raises(cocut.CocutError, match=r"flower_2\.jpg\.json: not valid JSON"):
        create_editor()


def test_marks_match_copied_photo_but_not_namesake(editor):
    editor.edit_photo("flower_2", marks=[OBJECT_STROKE])
    shutil.copytree("in", "other")
    assert len(EditStore(Path("out"), load_run_inputs("other").photos).marks.edits) == 1
    shutil.copy("in/cup_2.jpg", "other/flower_2.jpg")
    with pytest.raises(cocut.CocutError, match=r"marks are for .*in/flower_2\.jpg"):
        EditStore(Path("out"), load_run_inputs("other").photos)


def test_worker_cuts_marked_photo_before_ranking(editor, monkeypatch):
    def fail_ranking(*_):
        raise cocut.CocutError("ranking failed")

    editor.edit_photo("flower_2", marks=[OBJECT_STROKE])
    monkeypatch.setattr("cocut.editor.worker.prepare_tasks", fail_ranking)
    editor.request("POST", "api/export", {"formats": []})
    editor.worker.start()
    wait_until(lambda: not editor.get_state()["busy"])
    assert editor.get_current_mask().shape == (360, 480)
    assert editor.get_state()["export"] == {
        "status": "failed",
        "error": "ranking failed",
        "paths": [],
    }


def test_preview_excludes_transparent_pixels(create_editor, write_image):
    image = np.array(Image.open("in/flower_2.jpg").convert("RGBA"))
    image[:, 200:, 3] = 0
    write_image("in/transparent.png", image)
    editor = create_editor()
    edge_stroke = make_stroke("001", (197, 0), (197, 359), radius=1)
    editor.edit_photo("transparent", marks=[OBJECT_STROKE, edge_stroke])
    mask = editor.get_current_mask()
    assert mask.any()
    assert not mask[:, mask.shape[1] * 204 // 480 :].any()


def test_export_skips_deleted_marked_and_pinned_photo(editor):
    editor.edit_photo("flower_2", marks=[OBJECT_STROKE])
    editor.edit_photo("cup_2", pinned=["flower_2.jpg"])
    editor.wait_until_idle()
    Path("in/flower_2.jpg").unlink()
    editor.edit_photo("cup_3", marks=[OBJECT_STROKE])
    editor.wait_until_idle()
    editor.edit_photo("cup_3", marks=[])
    expected = {
        Path(result.photo.name).stem: result.mask
        for result in cocut.segment("in", quality="fast", jobs=1)
    }
    np.testing.assert_equal(editor.export_masks(), expected)
    assert (
        json.loads(Path("out/result.json").read_text())["skipped"][0]["path"] == "in/flower_2.jpg"
    )


def test_export_of_clip_matches_segment(create_editor, photo_directory):
    image = np.array(Image.open("in/cup_2.jpg"))[::4, ::4]
    for path in photo_directory.iterdir():
        path.unlink()
    write_video(Path("in/clip.mp4"), [image[:, left : left + 100] for left in (0, 2, 4)])
    editor = create_editor(method="classic")
    editor.edit_photo("000001", marks=[make_stroke("001", [36, 46], [46, 46], radius=1)])
    editor.request("POST", "api/export", {"formats": []})
    editor.wait_until_idle()
    results = cocut.segment("in", annotations="out/strokes", method="classic", quality="fast")
    assert [result.present for result in results] == [True] * 3
    for result in results:
        saved_mask = np.array(Image.open(f"out/masks/{result.photo.name}.png")) > 0
        assert np.array_equal(saved_mask, result.mask)


def test_subsets_end_with_masks_of_segment(editor, monkeypatch):
    monkeypatch.setattr("cocut.editor.worker.STARTUP_SUBSET_SIZE", 2)
    masks = editor.export_masks()
    for result in cocut.segment("in", quality="fast", jobs=1):
        assert np.array_equal(masks[Path(result.photo.name).stem], result.mask)


def test_subset_sizes_grow_to_photo_count():
    assert compute_subset_sizes(2000, 8) == [8, 40, 200, 1000, 2000]
    assert compute_subset_sizes(60, 48) == [60]


def test_export_without_readable_photo_fails(editor, photo_directory):
    for path in photo_directory.iterdir():
        path.write_bytes(b"")
    editor.request("POST", "api/export", {"formats": []})
    editor.worker.start()
    wait_until(lambda: not editor.get_state()["busy"])
    assert "no photo could be read" in editor.get_state()["export"]["error"]


def test_editor_finds_remembered_object_as_segment_does(create_editor, monkeypatch, write_image):
    monkeypatch.setattr("cocut.training.train.fit_model", lambda *_: load_pretrained_model("deep"))
    for result in cocut.segment(sorted(Path("in").glob("cup*")), quality="fast", jobs=1):
        stem = Path(result.photo.name).stem
        write_image(f"set/images/cup/{stem}.png", result.photo.read()[:, ::-1])
        write_image(f"set/masks/cup/{stem}.png", result.mask[:, ::-1])
    cocut.train("set", compare=False, jobs=1).save("model.json")
    editor = create_editor(model=Path("model.json"))
    assert editor.get_object_names() == ["cup"]
    editor.open_photo("cup_2")
    masks = editor.export_masks("coco")
    assert sorted(stem for stem, mask in masks.items() if mask.any()) == ["cup_2", "cup_3"]
    expected = read_results()
    run_cli("segment in -o out --quality fast --jobs 1 --model model.json")
    assert read_results() == expected


@pytest.mark.parametrize("method", ["deep", "classic"])
def test_click_guides_other_photos_as_in_segment(create_editor, method):
    editor = create_editor(method=method)
    path = f"api/photos/{editor.ids['flower_2']}/proposals"
    assert editor.request("GET", f"{path}/480/0").status_code == 400
    points = editor.request("GET", f"{path}/173/150").json[0]["core"]
    click = {"label": "001", "shape_type": "polygon", "flags": {"partial": True}, "points": points}
    detail = editor.edit_photo("flower_2", marks=[click]).json
    assert create_editor(method=method).open_photo("flower_2")["edits"] == detail["edits"]
    if method == "deep":
        masks = editor.export_masks("coco")
        assert masks["flower_3"].any() and not masks["cup_3"].any()
        expected = read_results()
        run_cli("segment in -o out --quality fast --jobs 1")
        assert read_results() == expected
    assert editor.get_current_mask().any()


def test_background_strokes_alone_change_other_photos(create_editor, photo_directory, write_image):
    flower, cup = (np.array(Image.open(f"in/{stem}_2.jpg")) for stem in ("flower", "cup"))
    for path in photo_directory.iterdir():
        path.unlink()
    for offset in range(3):
        write_image(f"in/{offset}.png", np.hstack([flower, cup])[10 * offset :])
    editor = create_editor()
    assert editor.export_masks()["2"][167, [173, 653]].all()
    stroke = make_stroke("_background_", (600, 150), (700, 150), (600, 210), (700, 210), radius=9)
    for stem in "01":
        editor.edit_photo(stem, marks=[stroke])
    assert editor.export_masks()["2"][167, [173, 653]].tolist() == [True, False]

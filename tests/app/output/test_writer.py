import errno
import json
import os
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from cocut import CocutError, Skipped
from cocut.inputs.run_inputs import load_run_inputs
from cocut.output.exports import EXPORT_FORMATS
from cocut.output.options import SaveOptions
from cocut.output.writer import check_output, list_saved_formats


def read_json(path):
    return json.loads(Path(path).read_text())


def list_coco_annotations(path="out/coco.json"):
    """Return the distinct (file name, category name) pairs."""
    document = read_json(path)
    file_names = {image["id"]: image["file_name"] for image in document["images"]}
    names = {category["id"]: category["name"] for category in document["categories"]}
    return {(file_names[a["image_id"]], names[a["category_id"]]) for a in document["annotations"]}


def read_files(directory="out"):
    return {str(p): p.read_bytes() for p in Path(directory).rglob("*") if p.is_file()}


def test_save_writes_masks_labels_and_summary(write_image, labels, make_result):
    write_image("in/a.jpg")
    write_image("in/sub/b.jpg")
    make_result("in", labels, labels * 0, skipped=[Skipped("in/c.jpg", "empty")]).save("out")
    mask = Image.open("out/masks/a.png")
    assert mask.mode == "L"
    assert np.array_equal(mask, 255 * (labels > 0))
    assert np.array_equal(Image.open("out/labels/a.png"), labels)
    summary = read_json("out/result.json")
    assert summary.pop("photos")[1] == {
        "path": "in/sub/b.jpg",
        "mask": "masks/sub/b.png",
        "present": False,
        "confidence": 0.9,
        "partners": ["in/a.jpg"],
        "objects": [{"name": n, "present": False, "confidence": 0.9} for n in ("cat", "dog")],
        "instances": [],
    }
    skipped = [{"path": "in/c.jpg", "reason": "empty"}]
    assert summary == {"format": 1, "skipped": skipped, "mark_next": ["in/sub/b.jpg"]}


def test_save_keeps_extension_of_colliding_stems(write_image, labels, make_result):
    undecodable_name = os.fsdecode(b"caf\xe9")
    for name in ("a.jpg", "A.png", "a.jpg.png", "b.jpg", f"{undecodable_name}.jpg"):
        write_image(f"in/{name}")
    make_result("in", *[labels] * 5).save("out", EXPORT_FORMATS)
    expected = {"a.jpg.png", "A.png.png", "a.jpg.png.png", "b.png", f"{undecodable_name}.png"}
    assert {path.name for path in Path("out/masks").iterdir()} == expected


def test_save_clean_removes_only_files_that_cocut_wrote(write_image, labels, make_result):
    write_image("in/a.jpg")
    write_image("in/sub/b.jpg")
    make_result("in", labels, labels).save("out", EXPORT_FORMATS)
    user_files = ["out/strokes/a.png", "out/masks/user_files.png", "out/cutouts/a.png"]
    for name in user_files:
        write_image(name)
    result = make_result("in/a.jpg", labels.clip(0, 1), names=["cat"])
    result.save("out", clean=True)
    result.save("fresh")
    assert set(read_files()) == {
        name.replace("fresh", "out") for name in read_files("fresh")
    } | set(user_files)
    assert not Path("out/voc").exists()


@pytest.mark.parametrize("out", ["in/out", "in", "."])
def test_load_run_inputs_ignores_saved_results(write_image, labels, make_result, out):
    write_image("in/a.jpg")
    make_result("in", labels).save(out, EXPORT_FORMATS)
    write_image(f"{out}/strokes/a.png")
    assert [photo.name for photo in load_run_inputs(".").photos] == ["in/a.jpg"]


@pytest.mark.parametrize("cause", ["did not write", "been changed", "an input"])
def test_save_never_overwrites_user_file(write_image, labels, make_result, cause):
    write_image("in/a.jpg")
    if cause != "did not write":
        make_result("in", labels).save("out")
    if cause != "an input":
        write_image("out/masks/a.png")
    inputs, before = (
        load_run_inputs("in", masks="out/masks" if cause == "an input" else None),
        read_files(),
    )
    with pytest.raises(CocutError, match=f"out/masks/a.png: .*{cause}"):
        check_output(inputs, Path("out"), SaveOptions())
    with pytest.raises(CocutError, match=cause):
        make_result(inputs, labels).save("out")
    assert read_files() == before


@pytest.mark.parametrize("out", ["in/a.jpg", "in/a.jpg/out", "x" * 300 + "/out"], ids=range(3))
def test_check_output_rejects_unusable_directory(write_image, out):
    write_image("in/a.jpg")
    with pytest.raises(CocutError, match=r"not a directory|cannot write"):
        check_output(load_run_inputs("in"), Path(out), SaveOptions())


@pytest.mark.parametrize(
    ("error", "expected_type"),
    [(OSError(errno.ENOSPC, "Disk full"), CocutError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_save_keeps_earlier_result_if_any_write_fails(
    write_image, labels, make_result, monkeypatch, error, expected_type
):
    def fail_after_countdown(descriptor):
        if not next(countdown, 1):
            raise error

    write_image("in/a.jpg")
    make_result("in", labels).save("out", "coco")
    before = read_files()
    monkeypatch.setattr(os, "fsync", fail_after_countdown)
    for write_count in range(len(before)):
        countdown = iter(range(write_count, -1, -1))
        with pytest.raises(expected_type):
            make_result("in", labels * 0).save("out")
        assert read_files() == before


def test_save_refreshes_formats_of_format_1_manifest(write_image, labels, make_result):
    write_image("in/a.jpg")
    Path("out").mkdir()
    Path("out/coco.json").write_bytes(b"abc")
    digest = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
    manifest = {"format": 1, "folders": ["masks"], "files": {"coco.json": [digest]}}
    Path("out/.cocut-output.json").write_text(json.dumps(manifest))
    make_result("in", labels).save("out")
    assert list_coco_annotations() == {("a.jpg", "cat"), ("a.jpg", "dog")}


def test_save_refreshes_saved_formats_except_deleted_ones(write_image, labels, make_result):
    write_image("in/a.jpg")
    make_result("in", labels).save("out", EXPORT_FORMATS)
    shutil.rmtree("out/yolo")
    result = make_result("in", labels.clip(0, 1)[::-1], names=["cat"])
    result.save("out", "coco")
    expected = [name for name in EXPORT_FORMATS if name != "yolo"]
    result.save("new", expected)
    assert list_saved_formats(Path("out")) == expected
    for directory in ("out", "new"):
        Path(directory, ".cocut-output.json").unlink()
    assert read_files() == {
        "out" + name[3:]: content for name, content in read_files("new").items()
    }


def test_save_refresh_keeps_export_that_is_an_input(write_image, labels, make_result):
    write_image("in/a.jpg")
    make_result("in", labels).save("out", "coco")
    make_result(load_run_inputs("in", annotations="out/coco.json"), labels * 0).save("out")
    assert len(list_coco_annotations()) == 2
    assert not np.array(Image.open("out/masks/a.png")).any()


def test_save_without_readable_photo_changes_nothing(write_image, labels, make_result):
    write_image("in/a.jpg")
    make_result("in", labels).save("out")
    before = read_files()
    with pytest.raises(CocutError, match="no photo could be read"):
        make_result("in", skipped=[Skipped("in/a.jpg", "empty")]).save("out", clean=True)
    assert read_files() == before


@pytest.mark.parametrize("is_deleted", [True, False])
def test_save_retains_results_of_other_photos(write_image, labels, make_result, is_deleted):
    write_image("in/a.jpg")
    write_image("in/sub/b.jpg")
    make_result("in", labels, labels[::-1]).save("out", EXPORT_FORMATS)
    before, summary = read_files(), read_json("out/result.json")
    Path("in/sub/b.jpg").unlink() if is_deleted else Path("in/sub/b.jpg").write_bytes(b"")
    for _ in range(2):
        result = make_result("in", labels)
        replace(result, photos=(replace(result[0], partners=()),), mark_next=()).save("out")
    after = read_files()
    for name in before:
        if "/sub/b" in name or name == "out/coco.json":
            assert after[name] == before[name], name
    assert read_json("out/result.json")["retained"] == summary["photos"][1:]


@pytest.mark.parametrize("is_retained", [True, False])
def test_save_keeps_class_ids(write_image, labels, make_result, is_retained):
    write_image("in/a.jpg")
    make_result("in", labels).save("out", "coco,voc,yolo")
    write_image("in/b.jpg")
    label_maps = [labels] * (2 - is_retained)
    make_result("in/b.jpg" if is_retained else "in", *label_maps, names=["dog", "cat"]).save("out")
    assert Path("out/voc/class_names.txt").read_text().split()[1:] == ["cat", "dog"]
    swapped = np.take([0, 2, 1], labels)
    assert np.array_equal(Image.open("out/voc/SegmentationClass/b.png"), swapped)
    voc_labels = Image.open("out/voc/SegmentationClass/a.png")
    assert np.array_equal(voc_labels, labels if is_retained else swapped)
    lines = Path("out/yolo/labels/b.txt").read_text().splitlines()
    assert sorted(line[0] for line in lines) == ["0", "1", "1", "1"]


def test_save_keeps_coco_ids_as_photos_join(write_image, labels, make_result):
    write_image("in/b.jpg")
    write_image("in/d.jpg")
    make_result("in", np.ones_like(labels), labels).save("out", "coco")
    before = read_json("out/coco.json")
    write_image("in/a.jpg")
    write_image("in/d.png")  # changes the stem of d.jpg
    make_result("in", *[labels] * 4).save("out")
    after = read_json("out/coco.json")
    assert after["images"][:2] == before["images"]
    annotations = {annotation["id"]: annotation for annotation in after["annotations"]}
    assert len(annotations) == 16
    assert annotations[1]["image_id"] == 1
    assert [annotations[a["id"]] for a in before["annotations"][1:]] == before["annotations"][1:]


def test_save_accepted_only_exports_finished_masks(write_image, labels, make_result):
    write_image("in/a.jpg")
    write_image("in/b.jpg")
    write_image("masks/b.png", labels > 0)
    with pytest.raises(CocutError, match="only accepted photos"):
        check_output(load_run_inputs("in"), Path("out"), SaveOptions(accepted_only=True))
    result = make_result(load_run_inputs("in", masks="masks"), labels, labels)
    result.save("out", EXPORT_FORMATS)
    before = read_files()
    result.save("out", accepted_only=True)
    replace(result, photos=result.photos[:1]).save("out")  # remembered, also for the retained b
    assert {name for name, _ in list_coco_annotations()} == {"b.jpg"}
    assert Path("out/yolo/train.txt").read_text() == "./images/b.jpg\n"
    directories = {path.parent.name for path in Path("out").rglob("a.*")}
    assert directories == {"masks", "labels", "instances"}
    replace(result, photos=result.photos[1:]).save("out", accepted_only=False)
    exports = [name for name in before if not re.search("report|result|cocut-output", name)]
    assert [read_files()[name] for name in exports] == [before[name] for name in exports]


def test_save_rejects_different_photo_with_saved_stem(write_image, labels, make_result):
    write_image("second/a.jpg", write_image("first/a.jpg")[::-1])
    shutil.copytree("first", "copy")
    make_result("first", labels).save("out")
    make_result("copy", labels).save("out")
    with pytest.raises(CocutError, match=r"mask of another photo, .*copy/a\.jpg"):
        make_result("second", labels * 0).save("out")
    make_result("second", labels * 0).save("out", clean=True)
    assert not np.array(Image.open("out/masks/a.png")).any()


@pytest.mark.parametrize(("shared_count", "annotated"), [(4, "abcd"), (2, "abcde"), (0, "abcde")])
def test_save_annotates_outliers_only_without_majority(
    write_image, labels, make_result, shared_count, annotated
):
    for name in "abcde":
        write_image(f"in/{name}.jpg")
    result = make_result("in", *[labels.clip(0, 1)] * 5, names=["object"])
    alone = [replace(s, objects=(replace(s.objects[0], present=False),)) for s in result]
    result = replace(result, photos=(*result.photos[:shared_count], *alone[shared_count:]))
    result.save("out", EXPORT_FORMATS)
    replace(result, photos=result.photos[:1]).save("out")  # the others are now retained
    assert list_coco_annotations() == {(f"{name}.jpg", "object") for name in annotated}
    for name in "abcde":
        assert bool(read_json(f"out/labelme/{name}.json")["shapes"]) == (name in annotated)
        assert bool(Path(f"out/yolo/labels/{name}.txt").read_text()) == (name in annotated)
        voc_labels = np.array(Image.open(f"out/voc/SegmentationClass/{name}.png"))
        assert voc_labels.any() == (name in annotated)
        assert np.array_equal(Image.open(f"out/masks/{name}.png"), 255 * (labels > 0))
        assert Image.open(f"out/cutouts/{name}.png").getbbox()


def test_save_applies_and_remembers_object_name(write_image, labels, make_result):
    write_image("in/a.jpg")
    result = make_result("in", labels.clip(0, 1), names=["object"])
    result.save("out", name="cup")
    result.save("out", "coco")
    assert list_coco_annotations() == {("a.jpg", "cup")}
    with pytest.raises(CocutError, match="unnamed object"):
        make_result("in", labels).save("out", name="cup")

import json
import ntpath
import shutil
from pathlib import Path

import numpy as np
import pytest

from cocut import CocutError
from cocut.features.io.photo import Photo
from cocut.formats import labelme, matching
from cocut.inputs.run_inputs import load_run_inputs

OTHER_PIXELS = np.full((40, 60, 3), 200, np.uint8)


def write_coco(path, annotated, *unannotated):
    images = [{"id": n, "file_name": name} for n, name in enumerate([annotated, *unannotated])]
    annotations = [{"image_id": 0, "category_id": 1, "bbox": [1, 2, 3, 4]}]
    categories = [{"id": 1, "name": "cat"}]
    write_json(path, {"images": images, "annotations": annotations, "categories": categories})


def write_labelme(path, image_path):
    shape = {"label": "cat", "shape_type": "point", "points": [[5, 5]]}
    write_json(path, {"shapes": [shape], "imagePath": image_path})


def write_json(path, document):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps(document))


def list_seeded_paths(photos, annotations):
    return [photo.path for photo in load_run_inputs(photos, annotations=annotations).seeds]


@pytest.mark.parametrize("write", [write_coco, write_labelme])
@pytest.mark.parametrize(
    ("path", "stated_path"),
    [
        ("monday/0001.json", "0001.jpg"),
        ("0001.json", "monday/0001.jpg"),
        ("seeds/0001.json", "..\\monday\\0001.jpg"),
        ("far/away/0001.json", "D:\\data\\monday\\0001.jpg"),
    ],
)
def test_stated_path_matches_copy_but_not_other_image(write_image, write, path, stated_path):
    pixels = write_image("monday/0001.jpg", quality=95)
    write_image("tuesday/0001.jpg", OTHER_PIXELS)
    write(path, stated_path)
    with pytest.raises(CocutError, match="no photo"):
        list_seeded_paths("tuesday", path)
    shutil.copytree("monday", "copy")
    write_image("converted/0001.png", pixels)
    assert list_seeded_paths("copy", path) == ["copy/0001.jpg"]
    assert list_seeded_paths("converted", path) == ["converted/0001.png"]


@pytest.mark.parametrize("write", [write_coco, write_labelme])
@pytest.mark.parametrize(
    ("path", "stated_path"),
    [
        ("0001.json", "train/0001.jpg"),
        ("seeds/train/0001.json", "0001.jpg"),
        ("instances_train2017.json", "0001.jpg"),
    ],
)
def test_missing_photo_of_other_split_does_not_match(write_image, write, path, stated_path):
    write_image("data/val/0001.jpg")
    write(path, stated_path)
    with pytest.raises(CocutError, match="no photo"):
        list_seeded_paths("data/val", path)
    write_image("data/train/0001.jpg")
    assert list_seeded_paths("data", path) == ["data/train/0001.jpg"]


@pytest.mark.parametrize("unannotated", ["tuesday/0001.jpg", "tuesday/0002.jpg"])
def test_unannotated_image_claims_its_directory(write_image, unannotated):
    write_image("moved/tuesday/0001.jpg")
    write_coco("coco.json", "monday/0001.jpg", unannotated)
    with pytest.raises(CocutError, match="no photo"):
        list_seeded_paths("moved/tuesday", "coco.json")


@pytest.mark.parametrize(
    "file_name",
    [
        "images\\0a1b2c3d-my_cup_2.jpg",
        "/data/upload/1/0a1b2c3d-my_cup_2.jpg",
        "my-cup-2-_jpg.rf.0123456789abcdef0123456789abcdef.jpg",
    ],
)
def test_name_changed_by_upload_matches(write_image, file_name):
    write_image("in/my cup (2).jpg")
    write_image("in/my cup (3).jpg")
    write_coco("coco.json", file_name)
    assert list_seeded_paths("in", "coco.json") == ["in/my cup (2).jpg"]


def test_date_prefix_is_not_an_upload_prefix():
    assert not matching.PhotoIndex([Photo("a.jpg", b"")]).find_by_name("20240131-a.jpg", True)


def test_find_by_name_scores_one_of_many_equal_file_names(monkeypatch):
    photos = [Photo(f"{number}/0001.jpg", b"") for number in range(300)]
    index, scored = matching.PhotoIndex(photos), []
    monkeypatch.setattr(matching, "_score_match", lambda photo, *_: scored.append(photo) or ())
    assert list(index.find_by_name("set/7/0001.jpg", is_stated=True)) == [photos[7]]
    assert scored == [photos[7]]


def test_labelme_path_is_absolute_across_drives(write_image, monkeypatch, tmp_path):
    write_image("a.jpg")
    monkeypatch.setattr(labelme.os.path, "relpath", lambda *_: ntpath.relpath("C:/a", "D:/b"))
    document = labelme.build_shapes_document(Photo("a.jpg", Path("a.jpg")), [], True, Path("out"))
    assert document["imagePath"] == (tmp_path.resolve() / "a.jpg").as_posix()

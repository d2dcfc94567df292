import numpy as np
import pytest

from cocut import CocutError
from cocut.inputs.datasets import read_dataset


def test_read_dataset_groups_by_directory(write_image, labels, tmp_path):
    mask = np.array([0, 255, 128], np.uint8)[labels]
    for name in ("grouped/{}/cats/1", "grouped/{}/dogs/1", "flat/{}/1", "flat/{}/2"):
        write_image(f"{name.format('images')}.jpg")
        write_image(f"{name.format('masks')}.png", mask)
    write_image("flat/images/no mask.jpg")
    examples = read_dataset(tmp_path / "grouped") + read_dataset(tmp_path / "flat")
    assert [(photo.name, group) for photo, _, group in examples] == [
        *[("cats/1.jpg", "cats"), ("dogs/1.jpg", "dogs"), ("1.jpg", "flat"), ("2.jpg", "flat")]
    ]
    for _, seed, _ in examples:
        assert seed.is_complete
        assert np.array_equal(seed.labels.decompress(), np.array([0, 1, 255])[labels])


@pytest.mark.parametrize("export_format", ["coco", "labelme"])
def test_read_dataset_gives_one_example_per_category(
    write_image, labels, make_result, tmp_path, export_format
):
    write_image("set/a.jpg")
    write_image("set/b.jpg")
    make_result("set", labels, labels * 0).save("out", export_format)
    for file in (tmp_path / "out").glob("coco.json" if export_format == "coco" else "labelme/*"):
        file.rename(tmp_path / "set" / file.name)
    examples = read_dataset(tmp_path / "set")
    assert [(photo.name, group) for photo, _, group in examples] == [
        *[("a.jpg", "cat"), ("a.jpg", "dog")]
    ]
    for label, (_, seed, _) in enumerate(examples, 1):
        assert np.array_equal(seed.labels.decompress(), labels == label)


def test_read_dataset_rejects_unlabelled_photos(write_image, tmp_path):
    write_image("a.jpg")
    with pytest.raises(CocutError, match="a set needs"):
        read_dataset(tmp_path)


@pytest.mark.parametrize(
    ("export_format", "images"), [("voc", "JPEGImages"), ("yolo", "images")], ids=["voc", "yolo"]
)
def test_read_dataset_reads_exported_layout(
    write_image, make_result, tmp_path, export_format, images
):
    labels = np.zeros((40, 60), np.uint8)
    labels[5:20, 7:30], labels[25:, 40:] = 1, 2
    write_image("in/a.jpg")
    make_result("in", labels).save("out", export_format)
    (tmp_path / "out" / export_format).rename("set")
    write_image(f"set/{images}/a.jpg")
    examples = read_dataset(tmp_path / "set")
    assert [group for *_, group in examples] == ["cat", "dog"]
    for label, (_, seed, _) in enumerate(examples, 1):
        assert np.array_equal(seed.labels.decompress(), labels == label)


def test_read_dataset_rejects_mask_without_background(write_image, labels, tmp_path):
    write_image("images/a.jpg")
    write_image("masks/a.png", labels + 1)
    with pytest.raises(CocutError, match="no background value"):
        read_dataset(tmp_path)
    (tmp_path / "class_names.txt").write_text("_background_\n_background_\ncat\ndog\n")
    ((_, seed, _),) = read_dataset(tmp_path)
    assert np.array_equal(seed.labels.decompress(), labels > 0)

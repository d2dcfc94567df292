"""The images and lists of a YOLO export."""

import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml
from PIL import Image
from scipy.ndimage import gaussian_filter

from cocut.features.io.frame import Frame
from cocut.features.io.photo import Photo
from cocut.inputs.run_inputs import RunInputs, load_run_inputs


def create_pixels(seed):
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=(40, 60, 3)), (3, 3, 0))
    return (128 + 500 * noise).clip(0, 255).astype(np.uint8)


def read_subsets(directory="out"):
    """Return the subset of each listed image, by its path under `images`."""
    pairs = [
        (line.removeprefix("./images/"), subset)
        for subset in ("train", "val")
        for line in Path(directory, f"yolo/{subset}.txt").read_text().splitlines()
    ]
    assert len(dict(pairs)) == len(pairs)
    return dict(pairs)


def test_yolo_images_decode_to_labelled_pixels(write_image, labels, make_result):
    pixels, exif = create_pixels(0), Image.Exif()
    exif[0x0112] = 6
    for name in ("a.jpg", "a.png", "b.JPEG", "c.tif", "images/d.png"):
        write_image(f"in/{name}", pixels)
    write_image("in/rotated.jpg", np.rot90(pixels), exif=exif)
    write_image("in/cmyk.jpg", Image.fromarray(pixels).convert("CMYK"))
    write_image("in/misnamed.jpg", pixels, format="PNG")
    cv2.imwrite("in/deep.png", pixels[..., ::-1].astype(np.uint16) * 16)
    result = make_result("in", *[labels] * 9)
    result.save("out", "yolo")
    names = read_subsets()
    assert len(names) == 9
    for name in names:
        image_path = f"out/yolo/images/{name}"
        # Ultralytics' img2label_paths
        label_path = "/labels/".join(image_path.rsplit("/images/", 1)).rsplit(".", 1)[0] + ".txt"
        assert Path(label_path).read_text()
        expected = result["deep.png"].photo.read() if name == "deep.png" else pixels
        for flags in (cv2.IMREAD_COLOR, cv2.IMREAD_IGNORE_ORIENTATION | cv2.IMREAD_COLOR):
            image = cv2.imread(image_path, flags)[..., ::-1]
            assert np.abs(image - expected.astype(int)).mean() < 10
    assert Path("out/yolo/images/b.jpg").read_bytes() == Path("in/b.JPEG").read_bytes()


def test_yolo_labels_round_trip_with_holes(write_image, labels, make_result):
    write_image("in/a.jpg")
    make_result("in", labels).save("out", "yolo")
    (seed,) = load_run_inputs("in", annotations="out/yolo/labels").seeds.values()
    assert seed.names == ("cat", "dog")
    assert np.array_equal(seed.labels.decompress(), labels)


def test_yolo_split_is_repeatable_and_survives_new_photos(write_image, labels, make_result):
    for index in range(10):
        write_image(f"in/{index}.jpg", create_pixels(index))
    for directory in ("out", "again"):
        make_result("in", *[labels] * 10).save(directory, "yolo", val_fraction=0.3)
    before = read_subsets()
    assert before == read_subsets("again")
    assert list(before.values()).count("val") == 3
    for index in range(10):
        write_image(f"next/copy{index}.png", create_pixels(index)[:, ::-1])
        write_image(f"next/new{index}.jpg", create_pixels(10 + index))
    make_result("next", *[labels] * 20).save("out")
    after = read_subsets()
    assert before.items() <= after.items()
    assert all(after[f"copy{index}.png"] == before[f"{index}.jpg"] for index in range(10))
    assert list(after.values()).count("val") == 9
    make_result("next", *[labels] * 20).save("out", val_fraction=0.6)
    assert list(read_subsets().values()).count("val") in (17, 18)


@pytest.mark.parametrize("clip_count", [1, 2])
def test_yolo_split_keeps_clips_together(write_image, labels, make_result, clip_count):
    photos = tuple(
        Photo(f"clip{index % clip_count}/{index:06}", create_pixels(index), Frame(index))
        for index in range(8)
    )
    make_result(RunInputs(photos), *[labels] * 8).save("out", "yolo,colmap")
    subsets = read_subsets()
    assert len({(name[:5], subset) for name, subset in subsets.items()}) == clip_count
    assert len(set(subsets.values())) == clip_count
    assert all(Path(f"out/colmap/{name}.png").is_file() for name in subsets)
    config = yaml.safe_load(Path("out/yolo/data.yaml").read_text())
    assert Path("out/yolo", config["val"]).read_text()


def test_yolo_export_adds_retained_photos_unless_changed(write_image, labels, make_result, caplog):
    for name in "abc":
        write_image(f"first/{name}.jpg")
    make_result("first", *[labels] * 3).save("out")
    write_image("first/b.jpg", create_pixels(0))
    Path("first/c.jpg").unlink()
    write_image("second/d.jpg")
    make_result("second", labels).save("out", "yolo")
    assert read_subsets().keys() == {"a.jpg", "d.jpg"}
    assert "2 photos of earlier runs" in caplog.text


@pytest.mark.parametrize("is_linked_directory", [True, False])
def test_save_never_damages_photos_behind_links(
    write_image, labels, make_result, is_linked_directory
):
    write_image("in/a.jpg")
    write_image("other/b.jpg")
    expected = Path("in/a.jpg").read_bytes()
    make_result("in", labels).save("out", "yolo")
    if is_linked_directory:
        shutil.rmtree("out/yolo/images")
        Path("out/yolo/images").symlink_to("../../in")
    else:
        Path("out/yolo/images/a.jpg").write_bytes(b"rewritten by a trainer")
    make_result("in", labels).save("out", "yolo")
    for _ in range(2):
        make_result("other", labels).save("out", clean=True)
    assert Path("in/a.jpg").read_bytes() == expected

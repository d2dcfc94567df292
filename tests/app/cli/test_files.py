"""Real-world image files, through the whole pipeline."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import compute_iou, run_cli
from PIL import Image

from cocut.demo import write_photos
from cocut.ranker.pipeline import run as pipeline

STORED_TRANSPOSES = {2: "FLIP_LEFT_RIGHT", 3: "ROTATE_180", 4: "FLIP_TOP_BOTTOM", 5: "TRANSPOSE"}
STORED_TRANSPOSES |= {6: "ROTATE_90", 7: "TRANSVERSE", 8: "ROTATE_270"}


def run_segment(arguments):
    return run_cli(f"segment {arguments} --quality fast")


def read_masks(out="out"):
    photos = json.loads(Path(out, "result.json").read_text())["photos"]
    return {
        Path(photo["path"]).name: np.array(Image.open(Path(out, photo["mask"]))) for photo in photos
    }


@pytest.fixture(scope="module")
def flower(tmp_path_factory):
    (path,) = (
        file for file in write_photos(tmp_path_factory.mktemp("demo")) if file.stem == "flower_2"
    )
    return Image.open(path).resize((240, 180))


def test_segment_mask_is_independent_of_file_encoding(write_image, flower):
    pixels = write_image("in/a.png", flower)
    write_image("in/a.BMP", flower)
    write_image("in/wrong [1] é.jpg", flower, format="WEBP", lossless=True)
    write_image("in/cmyk.tif", flower.convert("CMYK"))
    write_image("in/a.tiff", flower, compression="tiff_lzw")
    cv2.imwrite("in/deep.png", pixels[..., ::-1].astype(np.uint16) * 257)
    for orientation, transpose in STORED_TRANSPOSES.items():
        exif = Image.Exif()
        exif[274] = orientation
        write_image(
            f"in/{orientation}.png", flower.transpose(Image.Transpose[transpose]), exif=exif
        )
    lossless_names = [path.name for path in Path("in").iterdir()]
    cv2.imwrite("in/narrow.tif", pixels[..., ::-1].astype(np.uint16) * 2 + 300)
    write_image("in/lossy.jpeg", flower, quality=90)
    write_image("in/lossy.avif", flower)
    write_image("in/palette.gif", flower)

    assert run_segment("in -o out --partners none").exit_code == 0
    masks = read_masks()
    assert len(masks) == len(lossless_names) + 4
    expected, ground_truth = masks["a.png"] > 0, pixels[..., 0] > pixels[..., 2]
    assert compute_iou(expected, ground_truth) > 0.85
    for name, mask in masks.items():
        iou = compute_iou(expected, mask > 0)
        assert iou == 1 if name in lossless_names else iou > 0.95, name


def test_segment_skips_truncated_photo_unless_only_seed(write_image, flower):
    for name in "ab":
        write_image(f"in/{name}.jpg", flower.rotate(0 if name == "a" else 180))
    Path("in/a.jpg").write_bytes(Path("in/a.jpg").read_bytes()[:3000])
    write_image("seeds/a.png", np.eye(180, 240, dtype=np.uint8))
    result = run_segment("in -o out --scribbles seeds")
    assert result.stderr.startswith("Error: in/a.jpg: damaged")
    assert not Path("out").exists()
    shutil.copy("seeds/a.png", "seeds/b.png")
    assert "Skipped in/a.jpg" in run_segment("in -o out --scribbles seeds").stderr
    assert list(read_masks()) == ["b.jpg"]


@pytest.mark.parametrize("cause", ["No such file", "changed while cocut was running"])
@pytest.mark.parametrize("stage", ["cut_photos", "suggest_photos_to_annotate"])
def test_segment_names_photo_deleted_or_changed_during_run(write_image, monkeypatch, stage, cause):
    def modify_photo_then_run(*arguments):
        Path("in/a.png").unlink(missing_ok=True)
        if "changed" in cause:
            write_image("in/a.png", np.rot90(pixels))
        return run_stage(*arguments)

    pixels, run_stage = write_image("in/a.png"), getattr(pipeline, stage)
    monkeypatch.setattr(pipeline, stage, modify_photo_then_run)
    result = run_segment("in -o out --format cutout")
    assert result.exit_code == 1
    assert result.stderr.startswith(f"Error: in/a.png: {cause}")
    assert not list(Path().glob("out/*"))

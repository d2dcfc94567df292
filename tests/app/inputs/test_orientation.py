import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from cocut import CocutError
from cocut.inputs.run_inputs import load_run_inputs

STORED_MASK = np.zeros((64, 64), np.uint8)
STORED_MASK[6:20, 10:40] = 1


@pytest.fixture(params=range(2, 9))
def upright_mask(request, write_image):
    """Write a square photo in each orientation, and return its object as Pillow displays it."""
    noise = np.random.default_rng(0).integers(60, size=(64, 64, 3), dtype=np.uint8)
    exif = Image.Exif()
    exif[274] = request.param
    write_image("in/a.png", noise + 150 * STORED_MASK[..., None], exif=exif)
    with Image.open("in/a.png") as image:
        return (np.asarray(ImageOps.exif_transpose(image))[..., 0] > 100).view(np.uint8)


def load_labels(**seeds):
    (seed,) = load_run_inputs("in", **seeds).seeds.values()
    return seed.labels.decompress()


def test_mask_frame_is_inferred_from_edges(write_image, upright_mask):
    for mask in (upright_mask, STORED_MASK):
        write_image("masks/a.png", mask * 255)
        assert np.array_equal(load_labels(masks="masks"), upright_mask)


def test_polygon_frame_is_inferred_from_edges(upright_mask):
    polygon = [10, 6, 40, 6, 40, 20, 10, 20]
    document = {
        "images": [{"id": 1, "file_name": "a.png"}],
        "categories": [{"id": 1, "name": "cat"}],
        "annotations": [{"image_id": 1, "category_id": 1, "segmentation": [polygon]}],
    }
    Path("coco.json").write_text(json.dumps(document))
    assert np.array_equal(load_labels(annotations="coco.json"), upright_mask)


def test_painted_copy_frame_is_inferred_from_pixels(write_image, upright_mask):
    with Image.open("in/a.png") as image:
        pixels = np.array(image)
    pixels[STORED_MASK > 0] = (255, 0, 0)
    write_image("strokes/a.png", pixels)
    assert np.array_equal(load_labels(scribbles="strokes") == 1, upright_mask)


def test_stroke_layer_needs_declared_frame(write_image, upright_mask):
    write_image("strokes/a.png", STORED_MASK)
    with pytest.raises(CocutError, match=r"EXIF orientation.*orientation\.txt"):
        load_labels(scribbles="strokes")
    for frame, expected in (("stored", upright_mask), ("upright", STORED_MASK)):
        Path("strokes/orientation.txt").write_text(f"{frame}\n")
        assert np.array_equal(load_labels(scribbles="strokes") == 1, expected)


@pytest.mark.parametrize("upright_mask", [3], indirect=True)
def test_exports_round_trip_against_edge_evidence(upright_mask, make_result):
    make_result("in", STORED_MASK, names=["cat"]).save("out", ["coco", "labelme", "voc", "yolo"])
    shutil.copytree("out/masks", "copied_masks")
    for path in ("copied_masks", "out/voc/SegmentationClass"):
        assert np.array_equal(load_labels(masks=path), STORED_MASK)
    for path in ("out/coco.json", "out/labelme", "out/yolo/labels"):
        assert np.array_equal(load_labels(annotations=path), STORED_MASK)

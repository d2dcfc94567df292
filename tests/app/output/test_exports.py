"""Each export against its own ecosystem's reader."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from scipy.ndimage import binary_erosion, gaussian_filter
from skimage.measure import label

from cocut.coseg.instance_map import InstanceMap
from cocut.coseg.label_map import CompressedLabelMap
from cocut.inputs.run_inputs import load_run_inputs
from cocut.output.exports import EXPORT_FORMATS

NAMES = ("cat: 猫", 'the "dog" 🐕')
CONFIDENCES = (0.5, 0.6, 0.7)


def build_instance_labels(labels):
    """Instance 1 has several pieces, and instances 2 and 3 touch."""
    return labels + ((labels == 2) & (np.c_[:40] >= 20)).astype(np.uint16)


def build_instance_masks(labels):
    return [build_instance_labels(labels) == number for number in (1, 2, 3)]


@pytest.fixture(params=["drawn", "blobs"])
def exported(request, write_image, labels, make_result):
    if request.param == "blobs":
        noise = gaussian_filter(np.random.default_rng(0).normal(size=labels.shape), 1.2)
        labels = (noise > 0.05) + np.uint8(2) * (noise < -0.2)
    write_image("in/a.jpg")
    write_image("in/none.jpg")
    result = make_result("in", labels, labels * 0, names=NAMES)
    packed = CompressedLabelMap.compress(build_instance_labels(labels), np.uint16)
    first = replace(result[0], instance_map=InstanceMap(packed, CONFIDENCES))
    replace(result, photos=(first, result[1])).save("out", EXPORT_FORMATS)
    return labels


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("name", ["coco", "coco_polygon"])
def test_coco_export_matches_pycocotools(exported, name):
    peer = COCO(f"out/{name}.json")
    assert [image["file_name"] for image in peer.imgs.values()] == ["a.jpg", "none.jpg"]
    assert tuple(category["name"] for category in peer.cats.values()) == NAMES
    annotations = list(peer.anns.values())
    assert [(a["image_id"], a["category_id"], a["score"]) for a in annotations] == [
        *zip((1, 1, 1), (1, 2, 2), CONFIDENCES, strict=True)
    ]
    for annotation, expected in zip(annotations, build_instance_masks(exported), strict=True):
        assert np.array_equal(peer.annToMask(annotation), expected)
        assert annotation["area"] == expected.sum()
        assert annotation["bbox"] == coco_mask.toBbox(peer.annToRLE(annotation)).tolist()
        assert isinstance(annotation["segmentation"], dict if name == "coco" else list)


def test_labelme_export_matches_labelme(exported):
    reader = pytest.importorskip("labelme._label_file", exc_type=ImportError)  # none is public
    shapes = reader.read_label_file(filename="out/labelme/a.json").shapes
    read, instance_labels = reader._utils.shapes_to_label(
        img_shape=(40, 60), shapes=shapes, label_name_to_value={NAMES[0]: 1, NAMES[1]: 2}
    )
    assert np.array_equal(read, exported)
    assert np.array_equal(instance_labels, build_instance_labels(exported))


def test_labelme_export_matches_supervision(exported):
    supervision = pytest.importorskip("supervision")
    peer = supervision.DetectionDataset.from_labelme("in", "out/labelme")
    detections = peer.annotations["in/a.jpg"]
    assert [peer.classes[index] for index in detections.class_id] == [*NAMES, NAMES[1]]
    assert np.array_equal(detections.mask, build_instance_masks(exported))


def test_voc_export_has_standard_palette_and_label_map(exported):
    image = Image.open("out/voc/SegmentationClass/a.png")
    assert image.mode == "P"
    assert np.array_equal(image, exported)
    palette = np.reshape(image.getpalette(), (-1, 3))
    assert palette[[1, 15, 255]].tolist() == [[128, 0, 0], [192, 128, 128], [224, 224, 192]]
    objects = Image.open("out/voc/SegmentationObject/a.png")
    assert np.array_equal(objects, build_instance_labels(exported))
    assert Path("out/voc/labelmap.txt").read_text().splitlines()[1:] == [
        "background:0,0,0::",
        "cat_ 猫:128,0,0::",
        'the "dog" 🐕:0,128,0::',
    ]
    assert Path("out/voc/ImageSets/Segmentation/train.txt").read_text() == "a\nnone\n"


def test_voc_export_omits_object_mask_beyond_palette(write_image, labels, make_result, caplog):
    write_image("in/a.jpg")
    make_result("in", labels).save("out", "voc")
    dots = np.zeros_like(labels)
    dots[::2, ::2] = 1
    make_result("in", dots).save("out")
    assert not Path("out/voc/SegmentationObject").exists()
    assert "at most 254 instances" in caplog.text


def test_yolo_export_in_supervision_adds_only_bridges(exported):
    supervision = pytest.importorskip("supervision")
    peer = supervision.DetectionDataset.from_yolo(
        "out/yolo/images", "out/yolo/labels", "out/yolo/data.yaml", force_masks=True
    )
    assert tuple(peer.classes) == NAMES
    detections, empty = (detections for _, detections in sorted(peer.annotations.items()))
    assert (detections.class_id.tolist(), len(empty)) == ([0, 1, 1], 0)
    for mask, expected in zip(detections.mask, build_instance_masks(exported), strict=True):
        assert mask[expected].all()
        assert label(mask).max() == 1
        assert not binary_erosion(mask & ~expected, np.ones((2, 2))).any()


@pytest.mark.parametrize("orientation", range(1, 9))
def test_colmap_export_is_in_stored_frame(write_image, labels, make_result, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = write_image("in/sub/a.png", (labels > 0) * np.uint8(255), exif=exif)
    upright = np.array(ImageOps.exif_transpose(Image.open("in/sub/a.png"))) // 255
    make_result("in", upright).save("out", "colmap")
    assert np.array_equal(Image.open("out/colmap/sub/a.png.png"), stored)
    if orientation < 5:
        (seed,) = load_run_inputs("in", masks="out/colmap").seeds.values()
        assert np.array_equal(seed.labels.decompress(), upright)


@pytest.mark.parametrize(
    "seeds",
    [
        {"annotations": "out/coco.json"},
        {"annotations": "out/coco_polygon.json"},
        {"annotations": "out/labelme"},
        {"masks": "out/voc/SegmentationClass"},
    ],
)
def test_annotation_exports_round_trip_as_seeds(exported, seeds):
    seed, empty = load_run_inputs("in", **seeds).seeds.values()
    assert seed.names == NAMES
    assert np.array_equal(seed.labels.decompress(), exported)
    assert seed.is_complete
    assert empty.is_complete
    assert not empty.labels.decompress().any()


@pytest.mark.parametrize("directory", ["out/masks", "out/cutouts"])
def test_masks_and_cutouts_round_trip_as_seeds(exported, directory):
    seed, _ = load_run_inputs("in", masks=directory).seeds.values()
    assert np.array_equal(seed.labels.decompress(), exported > 0)


def test_labelme_export_embeds_array_photo(write_image, labels, make_result):
    pixels = write_image("other/b.png")
    make_result({"a": pixels}, labels).save("out", "labelme")
    (photo,) = load_run_inputs("other", annotations="out/labelme").seeds
    assert np.abs(photo.read().astype(int) - pixels).mean() < 5

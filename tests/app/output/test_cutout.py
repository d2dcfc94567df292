from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image
from skimage.data import chelsea

from cocut import CocutError
from cocut.output.cutout import create_cutout

TAGS = ExifTags.Base


def test_create_cutout_recovers_soft_edge_without_fringe():
    distance = np.hypot(*np.ogrid[-150:150, -160:160])
    alpha = np.clip((31 - distance) / 3, 0, 1)[..., None]
    red, green = np.array([220, 30, 30]), np.array([20, 230, 40])
    pixels = (alpha * red + (1 - alpha) * green).round().astype(np.uint8)
    cutout = create_cutout(pixels, None, alpha[..., 0] >= 0.5)
    assert np.abs(cutout[..., 3:] / 255 - alpha).max() < 0.05
    assert np.abs(cutout[cutout[..., 3] > 0, :3] - red).max() < 12
    assert np.array_equal(cutout[distance < 25, :3], pixels[distance < 25])


def test_create_cutout_ignores_noisy_background():
    distance = np.hypot(*np.ogrid[-150:150, -160:160])
    pixels = np.random.default_rng(0).integers(0, 256, (300, 320, 3), np.uint8)
    pixels[distance < 30] = (220, 30, 30)
    assert create_cutout(pixels, None, distance < 30)[distance > 31.5, 3].max() < 32


def test_create_cutout_recovers_whiskers_and_gaps_of_coarse_mask():
    canvas = np.zeros((1600, 2000), np.uint8)
    canvas[500:1100, 600:1400] = 255
    for column in range(620, 1400, 24):
        cv2.line(canvas, (column, 500), (column + 10, 472), 255, 3)
    alpha = cv2.resize(canvas, (1000, 800), interpolation=cv2.INTER_AREA) / np.float32(255)
    foreground = cv2.resize(chelsea(), (1000, 800))
    image = cv2.blendLinear(foreground, np.full_like(foreground, (60, 140, 230)), alpha, 1 - alpha)
    mask = np.zeros(alpha.shape, bool)
    mask[246:550, 300:700] = True
    cutout = create_cutout(image, None, mask)
    assert np.abs(cutout[..., 3] / 255 - alpha).sum() < 0.25 * np.abs(mask - alpha).sum()
    on_black = cutout[..., 3:] / 255 * cutout[..., :3]
    assert np.abs(on_black - alpha[..., None] * foreground)[236:250, 300:700].mean() < 5


@pytest.mark.parametrize("box", [np.s_[:, :], np.s_[400:404, :], np.s_[400:406, 500:507]])
def test_create_cutout_keeps_mask_without_colour_evidence(box):
    mask = np.zeros((800, 1000), bool)
    mask[box] = True
    cutout = create_cutout(np.full((800, 1000, 3), 90, np.uint8), None, mask)
    assert np.array_equal(cutout[..., 3] > 127, mask)


@pytest.fixture
def result(write_image, make_result):
    """A red 40x20 rectangle on blue, in a photo that the camera stored sideways."""
    labels = np.zeros((60, 100), np.uint8)
    labels[10:30, 50:90] = 1
    exif = Image.Exif()
    exif.update({TAGS.Orientation: 6, TAGS.Make: "Maker"})
    exif[ExifTags.IFD.Exif] = {TAGS.FocalLength: 50.0, TAGS.MakerNote: b"location"}
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitudeRef: "N"}
    image = np.where(labels[..., None], [255, 0, 0], [0, 0, 255]).astype(np.uint8)
    write_image("in/a.png", np.rot90(image), exif=exif, dpi=(300, 150))
    return make_result("in", labels, names=["object"])


@pytest.mark.parametrize(
    ("options", "expected_size", "expected_box"),
    [
        ({"crop": False}, (100, 60), (50, 10, 90, 30)),
        ({"crop": True}, (40, 20), (0, 0, 40, 20)),
        ({"margin": 0.5}, (80, 60), (20, 20, 60, 40)),
        ({"margin": 0.5, "size": "40x40"}, (40, 40), (10, 15, 30, 25)),
        ({"crop": True, "size": (80, 80)}, (80, 80), (0, 20, 80, 60)),
    ],
)
def test_save_frames_cutout(result, options, expected_size, expected_box):
    result.save("out", **options)
    cutout = Image.open("out/cutouts/a.png")
    assert (cutout.size, cutout.getbbox()) == (expected_size, expected_box)


def test_save_remembers_cutout_options(result):
    result.save("out", margin=0.5, size="80x80", background="white")
    result.save("out")
    colours = Image.open("out/cutouts/a.png").getcolors()
    assert sorted(colours) == [(800, (255, 0, 0)), (5600, (255, 255, 255))]


def test_cutout_keeps_dpi_and_camera_tags_only(result):
    result.save("out", "cutout")
    cutout = Image.open("out/cutouts/a.png")
    exif = cutout.getexif()
    assert cutout.info["dpi"] == pytest.approx((150, 300), abs=0.1)
    assert exif.keys() == {TAGS.Make, ExifTags.IFD.Exif}
    assert exif.get_ifd(ExifTags.IFD.Exif) == {TAGS.FocalLength: 50.0}


def test_cutout_omits_exif_tag_of_wrong_type(write_image, make_result, labels):
    exif = Image.Exif()
    exif.update({TAGS.Make: "Maker", TAGS.Model: "Model"})
    make_entry, flash_entry = b"\x01\x0f\x00\x02", b"\x92\x09\x00\x02"
    write_image("in/a.jpg", exif=exif.tobytes().replace(make_entry, flash_entry))
    make_result("in", labels).save("out", "cutout")
    assert Image.open("out/cutouts/a.png").getexif()[TAGS.Model] == "Model"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("margin", -1),
        ("size", "big"),
        ("size", (0, 9)),
        ("background", "#fff8"),
        ("background", "x"),
    ],
)
def test_save_rejects_invalid_cutout_option(result, name, value):
    with pytest.raises(CocutError, match=f"{name} must be"):
        result.save("out", **{name: value})
    assert not Path("out").exists()

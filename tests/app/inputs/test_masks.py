"""The meaning of mask values: trimaps, instance ids and class lists."""

from pathlib import Path

import numpy as np
import pytest

from cocut import CocutError
from cocut.inputs.run_inputs import load_run_inputs

TWO_REGIONS = np.zeros((40, 60), np.uint8)
TWO_REGIONS[5:20, 5:20], TWO_REGIONS[22:35, 30:50] = 1, 2
ONE_REGION = TWO_REGIONS % 2


@pytest.fixture
def load_mask(write_image):
    write_image("in/a.jpg")

    def load_mask(mask, directory="masks", **sidecars):
        write_image(f"{directory}/a.png", mask)
        for stem, text in sidecars.items():
            Path(f"{stem}.txt").write_text(text)
        (seed,) = load_run_inputs("in", masks=directory).seeds.values()
        return seed.names, seed.labels.decompress().tolist()

    return load_mask


def test_trimap_band_is_ignored(load_mask):
    trimap = np.full((40, 60), 2, np.uint8)
    trimap[8:32, 8:42] = 3
    trimap[10:30, 10:40] = 1
    assert load_mask(trimap) == (("object",), np.array([0, 1, 0, 255])[trimap].tolist())


@pytest.mark.parametrize("values", [(1, 2, 2), (1, 2, 3), (128, 255, 255), (50, 255, 255)])
def test_mask_without_zero_needs_class_list(load_mask, values):
    mask = np.array(values, np.uint8)[TWO_REGIONS]
    with pytest.raises(CocutError, match=r"no background.*class_names\.txt"):
        load_mask(mask)


def test_class_list_assigns_background_and_ignored_values(load_mask):
    class_names = "_background_\n_background_\ncat\n__ignore__"
    expected = np.array([0, 1, 255])[TWO_REGIONS].tolist()
    assert load_mask(TWO_REGIONS + 1, class_names=class_names) == (("cat",), expected)


def test_consecutive_values_need_class_list(load_mask):
    with pytest.raises(CocutError, match="classes or instances"):
        load_mask(TWO_REGIONS)
    merged = (TWO_REGIONS > 0).tolist()
    assert load_mask(TWO_REGIONS, "instances") == (("object",), merged)
    assert load_mask(TWO_REGIONS, class_names="_background_\ncup") == (("cup",), merged)
    assert load_mask(TWO_REGIONS, class_names="_background_\ncup\ncat")[0] == ("cup", "cat")


def test_gap_in_any_mask_shows_that_values_are_classes(load_mask, write_image):
    write_image("in/b.jpg")
    write_image("masks/a.png", TWO_REGIONS)
    write_image("masks/b.png", ONE_REGION * 2)
    seeds = load_run_inputs("in", masks="masks").seeds.values()
    assert [seed.names for seed in seeds] == [("class 1", "class 2"), ("class 2",)]


@pytest.mark.parametrize(
    ("count", "step", "dtype"),
    [(40, 1, np.uint8), (150, 1, np.uint8), (255, 1, np.uint8), (300, 1, "u2"), (2, 1000, "u2")],
)
def test_instance_ids_are_one_object(load_mask, count, step, dtype):
    mask = np.zeros((40, 60), dtype)
    mask[::2, ::2].flat[:count] = np.arange(1, count + 1) * step
    assert load_mask(mask) == (("object",), (mask > 0).tolist())


@pytest.mark.parametrize("values", [(0, 110, 180), ((0, 0, 0), (9, 90, 200), (200, 90, 9))])
def test_single_listed_class_makes_any_values_its_instances(load_mask, values):
    mask = np.array(values, np.uint8)[TWO_REGIONS]
    expected = (("cup",), (TWO_REGIONS > 0).tolist())
    assert load_mask(mask, class_names="_background_\ncup") == expected


def test_low_value_beside_high_value_does_not_vanish(load_mask):
    with pytest.raises(CocutError, match="both 3 and 250"):
        load_mask(np.array([0, 3, 250], np.uint8)[TWO_REGIONS])


@pytest.mark.parametrize(
    "colours",
    [
        [(0, 0, 0), (240, 60, 90), (50, 220, 250)],
        [(0, 128, 0), (128, 0, 0), (0, 0, 0)],
        [(0, 0, 0), (255, 255, 255), (128, 128, 128)],
    ],
)
def test_label_map_names_colours(load_mask, colours):
    lines = map(
        "{0}:{1[0]},{1[1]},{1[2]}::".format, ["background", "cup", "cat"], colours, strict=True
    )
    label_map = "\n".join(["# label:color_rgb:parts:actions", *lines])
    names, labels = load_mask(np.array(colours, np.uint8)[TWO_REGIONS], labelmap=label_map)
    expected = np.array(["", "cup", "cat"])[TWO_REGIONS]
    assert np.array_equal(np.array(["", *names])[np.array(labels)], expected)
    assert load_mask(TWO_REGIONS) == (("cup", "cat"), TWO_REGIONS.tolist())


def test_colour_missing_from_label_map_is_named(load_mask):
    mask = np.array([(0, 0, 0), (240, 60, 90)], np.uint8)[ONE_REGION]
    with pytest.raises(CocutError, match=r"\(240, 60, 90\) is not in labelmap"):
        load_mask(mask, labelmap="cup:1,2,3::")


def test_class_list_without_background(load_mask):
    assert load_mask(TWO_REGIONS, class_names="cup\ncat\n")[0] == ("cup", "cat")
    with pytest.raises(CocutError, match="'cup' may be value 0 or 1"):
        load_mask(ONE_REGION)
    assert load_mask(ONE_REGION, class_names="_background_\ncup\ncat")[0] == ("cup",)
    assert load_mask(ONE_REGION, class_names="cup\ncat\n_background_") == (
        ("cup", "cat"),
        (ONE_REGION + 1).tolist(),
    )


def test_suffixed_masks_may_lie_among_photos(write_image):
    write_image("in/a.jpg")
    write_image("in/b.jpg")
    write_image("in/a_mask.png", ONE_REGION)
    inputs = load_run_inputs("in", masks="in")
    assert [photo.name for photo in inputs.photos] == ["a.jpg", "b.jpg"]
    assert list(inputs.seeds) == [inputs.photos[0]]

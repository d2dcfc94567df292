"""Strokes and masks."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageFilter

from cocut import CocutError
from cocut.formats.voc import VOC_PALETTE
from cocut.inputs.run_inputs import load_run_inputs

STROKES = np.zeros((40, 60), np.uint8)
STROKES[8:16, 8:32], STROKES[24:32, 16:56] = 1, 2
STROKE_LABELS = np.array([255, 1, 0])[STROKES]
MASK = np.zeros((40, 60), bool)
MASK[5:30, 11:37] = True
WHITE = MASK.astype(np.uint8) * 255


def load_seed(**seeds):
    (seed,) = load_run_inputs("in", **seeds).seeds.values()
    return seed


def apply_colours(indices, *colours):
    return np.array(colours, np.uint8)[indices.astype(int)]


def build_palette_image(indices, colours):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(np.array(colours, np.uint8).tobytes())
    return image


LAYER = apply_colours(STROKES, (0, 0, 0, 0), (255, 0, 0, 255), (0, 255, 0, 255))
STROKE_FORMS = {
    "numbers": STROKES,
    "layer": LAYER,
    "soft brush": apply_colours(STROKES, (255, 0, 0, 0), (237, 28, 36, 128), (34, 177, 76, 128)),
    "optimised layer": Image.fromarray(LAYER).quantize(3),
    "white canvas": apply_colours(STROKES, (255, 255, 255), (255, 0, 0), (0, 255, 0)),
}


@pytest.mark.parametrize("form", STROKE_FORMS)
def test_scribble_encodings_give_same_seed(write_image, form):
    write_image("in/a.jpg")
    write_image("seeds/a.png", STROKE_FORMS[form])
    for scribbles in ("seeds", {"a.jpg": STROKE_FORMS[form]}, {"in/a.jpg": "seeds/a.png"}):
        seed = load_seed(scribbles=scribbles)
        assert np.array_equal(seed.labels.decompress(), STROKE_LABELS)
        assert (seed.names, seed.is_complete) == (("object",), False)


def test_pure_red_in_photo_is_not_a_stroke(write_image):
    photo = write_image("in/a.png")
    photo[36:] = (255, 0, 0)
    write_image("in/a.png", photo)
    painted = np.where(LAYER[..., 3:] > 0, LAYER[..., :3], photo)
    write_image("exact/a.bmp", painted)
    write_image("lossy/a.jpg", painted, quality=90)
    assert np.array_equal(load_seed(scribbles="exact").labels.decompress(), STROKE_LABELS)
    lossy = load_seed(scribbles="lossy").labels.decompress()
    assert np.array_equal(lossy[lossy != 255], STROKE_LABELS[lossy != 255])
    assert (lossy != 255).sum() > 0.6 * (STROKE_LABELS != 255).sum()


def test_icoseg_painted_copies_give_expected_pixel_counts(data):
    inputs = load_run_inputs(
        data / "icoseg/images/helicopter", scribbles=data / "icoseg/painted/helicopter"
    )
    maps = [seed.labels.decompress() for seed in inputs.seeds.values()]
    assert [((m == 1).sum(), (m == 0).sum()) for m in maps] == [(136, 422), (62, 88)]


MASK_FORMS = {
    "a.png": WHITE,
    "a.bmp": Image.fromarray(MASK),
    "ones.png": MASK.astype(np.uint8),
    "rgb.png": np.dstack([WHITE] * 3),
    "deep.png": MASK.astype(np.uint16) * 65535,
    "float.tif": MASK.astype(np.float32),
    "a.jpg": WHITE,
    "rgb.jpg": np.dstack([WHITE] * 3),
    "white first.png": build_palette_image(~MASK, [(255, 255, 255), (0, 0, 0)]),
    "red.png": apply_colours(MASK, (0, 0, 0), (250, 10, 10)),
    "resized.png": np.dstack(
        [WHITE] * 3 + [np.pad(WHITE[1:] | 255, ((1, 0), (0, 0)), "constant", constant_values=191)]
    ),
    "cutout.png": apply_colours(MASK, (9, 9, 9, 0), (0, 0, 0, 200)),
}


@pytest.mark.parametrize("name", MASK_FORMS)
def test_binary_mask_encodings_give_same_seed(write_image, name):
    write_image(f"in/{Path(name).stem}.jpg")
    write_image(f"seeds/{name}", MASK_FORMS[name])
    seed = load_seed(masks="seeds")
    assert np.array_equal(seed.labels.decompress(), MASK)
    assert (seed.names, seed.is_complete) == (("object",), True)


@pytest.mark.parametrize("mask", [MASK, MASK * 1, MASK * 255.0, MASK * 0.9 + 0.05])
def test_mask_arrays_give_same_seed(write_image, mask):
    (seed,) = load_run_inputs([write_image("a.png")], masks={0: mask}).seeds.values()
    assert np.array_equal(seed.labels.decompress(), MASK)


def test_soft_edges_are_thresholded_at_half(write_image):
    write_image("in/a.jpg")
    soft = write_image("seeds/a.png", Image.fromarray(WHITE).filter(ImageFilter.GaussianBlur(1.5)))
    assert np.array_equal(load_seed(masks="seeds").labels.decompress(), soft >= 128)


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_mid_grey_is_ignored(write_image, name):
    write_image("in/a.jpg")
    write_image(f"seeds/{name}", np.where(np.arange(60) >= 45, np.uint8(128), WHITE))
    assert np.array_equal(
        load_seed(masks="seeds").labels.decompress(), np.where(np.arange(60) >= 45, 255, MASK)
    )


CLASSES = np.array([0, 7, 15], np.uint8)[STROKES]
CLASSES[-1] = 255


@pytest.mark.parametrize(
    "image",
    [
        CLASSES,
        build_palette_image(CLASSES, VOC_PALETTE),
        VOC_PALETTE[CLASSES],
        build_palette_image(CLASSES, 255 - VOC_PALETTE),
    ],
    ids=["grey", "VOC palette", "VOC colours", "other palette"],
)
def test_class_index_encodings_give_same_seed(write_image, image):
    write_image("in/a.jpg")
    write_image("seeds/a.png", image)
    seed = load_seed(masks="seeds")
    assert seed.names == ("class 7", "class 15")
    assert np.array_equal(seed.labels.decompress(), np.where(CLASSES == 255, 255, STROKES))


def test_voc_mask_takes_names_from_class_list(data):
    voc = data / "formats/voc"
    (seed,) = load_run_inputs(voc / "JPEGImages", masks=voc / "SegmentationClass").seeds.values()
    assert seed.names == ("bottle", "person")
    assert np.bincount(seed.labels.decompress().ravel())[[0, 1, 2, 255]].tolist() == [
        *(125787, 873, 32880, 9460)
    ]


@pytest.mark.parametrize(
    ("kind", "name", "image", "cause"),
    [
        ("masks", "a.png", WHITE[:, :50], "size is 50x40, but that of in/a.jpg is 60x40"),
        ("masks", "a.png", WHITE.T, "upright"),
        ("masks", "b.png", WHITE, "no photo"),
        ("masks", "other/a.png", WHITE, "no photo"),
        ("masks", "a.png", WHITE * 0, "empty"),
        ("masks", "a.png", STROKES * 100, "ambiguous"),
        ("masks", "a.png", apply_colours(STROKES, 0, 180, 255), "ambiguous"),
        ("masks", "a.png", MASK.astype(np.uint8) * 128, "ambiguous"),
        ("masks", "a.jpg", STROKES * 3, "ambiguous"),
        ("masks", "a.png", None, "ambiguous"),
        ("masks", "a.tif", MASK * np.float32(2) - 1, "negative"),
        ("masks", "a.png", LAYER, "scribbles"),
        ("scribbles", "a.png", LAYER * 0, "empty"),
        ("scribbles", "a.png", None, "empty"),
        ("scribbles", "a.png", WHITE, "finished mask"),
        ("scribbles", "a.png", LAYER[..., [2, 1, 0, 3]], "colours other than"),
    ],
)
def test_invalid_seed_error_names_file_and_cause(write_image, kind, name, image, cause):
    write_image("in/a.jpg")
    write_image(f"seeds/{name}", image)
    with pytest.raises(CocutError, match=f"^seeds/{name}: .*{cause}"):
        load_seed(**{kind: "seeds"})


def test_black_mask_marks_object_absent(write_image):
    inputs = load_run_inputs(
        [write_image("a.png"), write_image("b.png")], masks={0: MASK, 1: MASK * 0}
    )
    seed = inputs.seeds[inputs.photos[1]]
    assert seed.is_complete
    assert not seed.labels.decompress().any()


def test_mask_aligns_with_sideways_photo(write_image):
    exif = Image.Exif()
    exif[274] = 6
    write_image("in/a.jpg", np.rot90(write_image("upright.png")), exif=exif)
    write_image("upright/a.png", WHITE)
    write_image("tagged/a.png", np.rot90(WHITE), exif=exif)
    write_image("stored/a.png", np.rot90(WHITE))
    for masks in ("upright", "tagged", "stored"):
        assert np.array_equal(load_seed(masks=masks).labels.decompress(), MASK)


def test_scribbles_override_mask(write_image):
    write_image("in/a.jpg")
    seed = load_seed(masks={"a": MASK}, scribbles={"a": STROKES})
    assert seed.is_complete
    assert np.array_equal(seed.labels.decompress(), np.where(STROKES, STROKE_LABELS, MASK))


@pytest.mark.parametrize(
    ("seed", "photo"),
    [
        ("a.png", "in/a.jpg"),
        ("sub/a.png", "in/sub/a.jpg"),
        ("b.jpg.png", "in/b.jpg"),
        ("b.png.png", "in/b.png"),
        ("e\u0301te\u0301.PNG", "in/\u00c9t\u00e9.jpg"),
        ("v1.2.png", "in/v1.2.jpg"),
        ("only.png", "pool/only.jpg"),
        ("pool/c.png", "pool/c.jpg"),
        ("a_mask.png", "in/a.jpg"),
        ("sub/a-GT.png", "in/sub/a.jpg"),
        ("sub/mask_a.png", "in/sub/a.jpg"),
        ("only_jpg.rf.0123456789abcdef_mask.png", "pool/only.jpg"),
        ("b.png", None),
        ("c.png", None),
    ],
)
def test_seed_name_selects_photo(write_image, seed, photo):
    for name in ("a.jpg", "sub/a.jpg", "b.jpg", "b.png", "c.jpg", "\u00c9t\u00e9.jpg", "v1.2.jpg"):
        write_image(f"in/{name}")
    write_image("pool/only.jpg")
    write_image("pool/c.jpg")
    write_image(f"seeds/{seed}", WHITE)
    if photo:
        assert [p.path for p in load_run_inputs("in", "pool", masks="seeds").seeds] == [photo]
    else:
        with pytest.raises(CocutError, match="fits both"):
            load_run_inputs("in", "pool", masks="seeds")


@given(
    st.sampled_from(["masks", "scribbles"]),
    arrays(
        st.sampled_from([bool, np.uint8, np.int16, np.float32]),
        st.sampled_from([(3, 4), (3, 4, 1), (3, 4, 2), (3, 4, 3), (3, 4, 4), (4,)]),
    ),
)
@pytest.mark.filterwarnings("error")
def test_arbitrary_array_gives_seed_or_one_line_error(kind, array):
    try:
        (seed,) = load_run_inputs(np.zeros((3, 4)), **{kind: {0: array}}).seeds.values()
    except CocutError as error:
        assert str(error).startswith(f"{kind}[0]: ")
        assert "\n" not in str(error)
    else:
        assert set(seed.labels.decompress().flat) <= {0, 255, *range(1, len(seed.names) + 1)}

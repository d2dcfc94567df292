import struct
import subprocess
import sys
import zlib
from io import BytesIO

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, PngImagePlugin
from skimage.data import chelsea

from cocut.features.io.photo import Photo
from cocut.models.errors import CocutError

CAT = chelsea()[::3, ::3]
STORED_BY_ORIENTATION = {  # how a camera stores the image
    1: CAT,
    2: CAT[:, ::-1],
    3: CAT[::-1, ::-1],
    4: CAT[::-1],
    5: CAT.swapaxes(0, 1),
    6: np.rot90(CAT),
    7: CAT.swapaxes(0, 1)[::-1, ::-1],
    8: np.rot90(CAT, -1),
}


def encode_image(pixels, file_format, **settings):
    file = BytesIO()
    Image.fromarray(pixels).save(file, file_format, **settings)
    return file.getvalue()


def compute_mean_error(first, second):
    return np.abs(np.asarray(first, int) - second).mean()


@pytest.fixture
def load_sample(data):
    return lambda name: Photo(name, data / "formats" / name)


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize("orientation", STORED_BY_ORIENTATION)
def test_read_applies_orientation_once(file_format, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    photo = Photo("cat", encode_image(STORED_BY_ORIENTATION[orientation], file_format, exif=exif))
    assert photo.shape == CAT.shape[:2]
    assert photo.orientation == orientation
    assert compute_mean_error(photo.read(), CAT) < 6
    assert compute_mean_error(photo.read_preview(10**6), CAT) < 6


@pytest.mark.parametrize(
    "image",
    [
        CAT / 255,
        CAT.astype(np.float32),
        CAT.astype(np.int64),
        CAT.astype(np.uint16) * 257,
        np.dstack([CAT, np.full(CAT.shape[:2], 255, np.uint8)]),
        Image.fromarray(CAT),
        Image.fromarray(CAT).convert("CMYK"),
    ],
    ids=["unit", "float", "int", "16-bit", "opaque", "PIL", "CMYK"],
)
def test_from_image_is_independent_of_dtype(image):
    photo = Photo.from_image("cat", image)
    assert photo.digest == Photo("cat", CAT).digest
    assert photo.read_with_alpha()[1] is None


def test_from_image_accepts_grey_and_boolean_arrays():
    grey = CAT[..., 1]
    assert (Photo.from_image("a", grey).read() == grey[..., None]).all()
    assert (Photo.from_image("a", grey > 99).read() == 255 * (grey > 99)[..., None]).all()
    assert (
        Photo("a", encode_image(grey.astype(np.uint16) * 257, "PNG")).read() == grey[..., None]
    ).all()


@pytest.mark.parametrize("array", [np.zeros(5), np.zeros((3, 9, 9)), np.zeros((0, 4)), [["a"]]])
def test_from_image_rejects_non_image_arrays(array):
    with pytest.raises(CocutError, match="a: expected numbers"):
        Photo.from_image("a", np.array(array))


@pytest.mark.parametrize(("step", "offset"), [(1, 0), (4, 0), (16, 0), (2, 30_000), (257, 0)])
@pytest.mark.parametrize("file_format", [".png", ".png with alpha", ".tif", ".tif raw", ".ppm"])
def test_read_keeps_all_levels_of_narrow_16_bit_colour(file_format, step, offset):
    cat = CAT.copy()
    cat[0, :2] = [[0], [255]]
    values = cat[..., ::-1].astype(np.uint16) * step + offset
    if "alpha" in file_format:
        values = np.dstack([values, np.full(cat.shape[:2], 65535, np.uint16)])
    settings = [cv2.IMWRITE_TIFF_COMPRESSION, 1] if "raw" in file_format else []
    content = cv2.imencode(file_format[:4], values, settings)[1].tobytes()
    assert np.array_equal(Photo("a", content).read(), cat)


@pytest.mark.parametrize("layout", [{}, {"byteorder": ">"}, {"compression": "zlib"}])
def test_read_orients_16_bit_tiff_once(tmp_path, layout):
    tags = [(274, "H", 1, 6)]
    tifffile.imwrite(
        tmp_path / "a.tif", STORED_BY_ORIENTATION[6].astype(np.uint16), extratags=tags, **layout
    )
    assert np.array_equal(Photo("a", tmp_path / "a.tif").read(), CAT)


def test_read_scales_16_bit_grey_with_alpha():
    values = np.dstack([CAT[..., 1], np.full(CAT.shape[:2], 65535)]).astype(">u2")
    rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in values))
    content = encode_png(*CAT.shape[1::-1], depth=16, colour_type=4, rows=rows)
    assert (Photo("a", content).read() == CAT[..., 1:2]).all()


def test_photo_rejects_changed_file(tmp_path):
    (path := tmp_path / "a.png").write_bytes(encode_image(CAT, "PNG"))
    photo = Photo("a.png", path)
    path.write_bytes(encode_image(np.rot90(CAT), "PNG"))
    for use in (
        photo.read,
        lambda: photo.shape,
        lambda: photo.digest,
        lambda: photo.read_preview(9),
    ):
        with pytest.raises(CocutError, match=r"a\.png: changed while"):
            use()


def test_read_rejects_truncated_heic(data):
    content = (data / "formats/heic/arrow.heic").read_bytes()
    assert Photo("a", content + b"a maker's trailer").shape == (4032, 3024)
    with pytest.raises(CocutError, match="truncated"):
        Photo("a", content[:-5000]).read()


def test_read_ignores_colours_of_transparent_pixels():
    alpha = np.where(CAT[..., :1] > 140, 255, 0).astype(np.uint8)
    original, zeroed = (
        Photo("a", encode_image(np.dstack([p, alpha]), "PNG")) for p in (CAT, CAT & alpha)
    )
    assert np.array_equal(original.read(), zeroed.read())
    assert np.array_equal(original.read_with_alpha()[1], alpha[..., 0])


@pytest.mark.parametrize(
    "profile", [ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(), b"damaged"]
)
def test_read_ignores_srgb_and_corrupt_profiles(profile):
    assert np.array_equal(Photo("a", encode_image(CAT, "PNG", icc_profile=profile)).read(), CAT)


def encode_png(width, height, depth=8, colour_type=2, rows=b""):
    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0)
    chunks = [b"IHDR" + header, b"IDAT" + rows, b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks
    )


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"a shopping list", "not a picture"),
        (encode_image(CAT, "JPEG")[:2000], "truncated"),
        (encode_image(CAT, "PNG")[:2000], "truncated"),
        (encode_png(20_000, 20_000), "limit of 250 megapixels"),
        (encode_png(90_000, 90_000), "limit of 250 megapixels"),
    ],
    ids=range(6),
)
def test_read_error_names_file_and_cause(tmp_path, content, cause):
    (tmp_path / "a.jpg").write_bytes(content)
    with pytest.raises(CocutError, match=rf"a\.jpg: .*{cause}"):
        Photo("a.jpg", tmp_path / "a.jpg").read()


@pytest.mark.filterwarnings("error")
def test_shape_accepts_200_megapixels():
    exif = Image.Exif()
    exif[274] = 1
    content = bytearray(encode_image(CAT, "JPEG", exif=exif))
    start = content.index(b"\xff\xc0") + 5
    content[start : start + 4] = struct.pack(">HH", 12240, 16320)
    assert Photo("a", bytes(content)).shape == (12240, 16320)


@pytest.mark.filterwarnings("ignore")
@given(st.sampled_from(["JPEG", "PNG", "GIF", "WEBP"]), st.integers(0), st.integers(0, 255))
def test_read_of_corrupt_file_succeeds_or_raises_one_line(file_format, offset, value):
    content = bytearray(encode_image(CAT[:8, :8], file_format))
    content[offset % len(content)] = value
    try:
        assert Photo("a", bytes(content)).read().shape[2] == 3
    except CocutError as error:
        assert str(error).startswith("a: ")
        assert "\n" not in str(error)


def test_read_heic_names_missing_extra():
    script = (
        "import sys; sys.modules['pillow_heif'] = None; import cocut;"
        "cocut.Photo('a.heic', b'....ftypheic').read()"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "Error: a.heic: reading HEIC needs the heic extra" in run.stderr


@pytest.mark.parametrize(
    ("name", "max_error"),
    [
        ("jpeg/hopper.jpg", 1),
        ("webp/hopper.webp", 5),
        ("webp/hopper_orientation_6.webp", 5),
        ("webp/hopper_lossless.webp", 0),
        ("avif/hopper.avif", 5),
        ("tiff/hopper_lzw.tif", 0),
        ("gif/hopper.gif", 5),
    ],
)
def test_sample_formats_decode_to_same_image(load_sample, name, max_error):
    assert (
        compute_mean_error(load_sample(name).read(), load_sample("bmp/hopper.bmp").read())
        <= max_error
    )


@pytest.mark.parametrize(
    ("name", "transparent_count"),
    {
        "png/basn4a08.png": 32,
        "png/basi6a16.png": 124,
        "png/tbbn0g04.png": 464,
        "png/tbwn0g16.png": 453,
        "png/tbrn2c08.png": 453,
        "png/tbbn2c16.png": 453,
        "png/tbbn3p08.png": 454,
        "png/tm3n3p02.png": 256,
        "webp/transparent.webp": 20101,
        "avif/transparency.avif": 876,
        "gif/transparent.gif": 20114,
    }.items(),
)
def test_sample_files_keep_transparent_pixels(load_sample, name, transparent_count):
    assert (load_sample(name).read_with_alpha()[1] == 0).sum() == transparent_count


@pytest.mark.parametrize(
    ("name", "shape"),
    {
        "mpo/frame_size.mpo": (70, 56),
        "avif/rot1mir0.avif": (427, 640),
        "tiff/multipage.tiff": (10, 10),
        "webp/iss634.webp": (245, 245),
        "exif/Landscape_7.jpg": (1200, 1800),
        "heic/arrow.heic": (4032, 3024),
        "heic/zPug_3.heic": (64, 64),
    }.items(),
)
def test_sample_files_give_primary_image_upright(load_sample, name, shape):
    assert load_sample(name).shape == load_sample(name).read().shape[:2] == shape


def test_sample_files_convert_colours_and_depths(load_sample):
    assert (
        compute_mean_error(load_sample("jpeg/pil_sample_cmyk.jpg").read()[0, 0], (255, 13, 25)) < 3
    )
    beach = load_sample("jpeg/icc_profile_big.jpg")
    with Image.open(beach.source) as unmanaged:
        assert compute_mean_error(beach.read(), unmanaged) == pytest.approx(9, abs=1)
    narrow = load_sample("tiff/16bit.cropped.tif").read()
    assert (narrow.min(), narrow.max()) == (0, 255)
    assert np.array_equal(narrow, load_sample("tiff/16bit.MM.cropped.tif").read())
    assert (load_sample("png/basn0g16.png").read() == 255).mean() < 0.05
    assert load_sample("tiff/tiff_16bit_RGB.tiff").read().max() == 154


def test_interlaced_samples_equal_non_interlaced(load_sample, data):
    names = [f"png/{path.name}" for path in (data / "formats/png").glob("basi*")]
    assert len(names) == 15
    for name in names:
        assert np.array_equal(
            load_sample(name).read(), load_sample(name.replace("basi", "basn")).read()
        )


def encode_tiff(values, **options):
    file = BytesIO()
    tifffile.imwrite(file, values, **options)
    return file.getvalue()


PLANES = np.moveaxis(CAT, 2, 0)


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (PLANES, {"photometric": "minisblack"}),
        (PLANES.astype(np.uint16) * 257, {"photometric": "minisblack", "compression": "lzw"}),
        (PLANES, {"imagej": True, "metadata": {"axes": "CYX"}}),
        (np.stack([PLANES, 0 * PLANES], 1), {"ome": True, "metadata": {"axes": "CZYX"}}),
        (PLANES, {"photometric": "minisblack", "planarconfig": "separate"}),
        (PLANES.astype(np.uint16) * 257, {"photometric": "rgb", "planarconfig": "separate"}),
        (CAT, {"photometric": "minisblack", "planarconfig": "contig"}),
        (CAT / 255, {"photometric": "rgb", "bigtiff": True}),
        (np.float32(CAT / 255), {"photometric": "rgb", "compression": "lzw", "predictor": True}),
        (np.float16(CAT), {"photometric": "rgb", "tile": (32, 32)}),
        (np.dstack([CAT / 255, np.ones(CAT.shape[:2])]), {"photometric": "rgb"}),
        (CAT.astype(np.int32), {"photometric": "rgb"}),
    ],
    ids=range(12),
)
def test_read_tiff_is_independent_of_layout(values, options):
    photo = Photo("a", encode_tiff(values, **options))
    assert photo.shape == CAT.shape[:2]
    assert np.array_equal(photo.read(), CAT)


@pytest.mark.parametrize(("dtype", "black"), [("u1", 255), ("u2", 65535), ("f4", 1)])
def test_read_inverts_min_is_white_tiff(dtype, black):
    values = ((255.0 - CAT[..., 1]) * black / 255).astype(dtype)
    assert (Photo("a", encode_tiff(values, photometric="miniswhite")).read() == CAT[..., 1:2]).all()


def test_read_takes_first_frame_of_time_series_tiff():
    content = encode_tiff(PLANES, imagej=True, metadata={"axes": "TYX"})
    assert (Photo("a", content).read() == CAT[..., :1]).all()


@pytest.mark.parametrize(("page_count", "metadata"), [(3, None), (5, {"axes": "CYX"})])
def test_read_rejects_ambiguous_tiff(page_count, metadata):
    values = np.stack(page_count * [CAT[..., 0]])
    content = encode_tiff(values, photometric="minisblack", metadata=metadata)
    with pytest.raises(CocutError, match="save it as one RGB or greyscale image"):
        Photo("a", content).read()


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("channels", [1, slice(3)], ids=["grey", "colour"])
@pytest.mark.parametrize("step", [1, 4, 16, 64])
def test_read_ignores_hot_pixels(suffix, channels, step):
    values = CAT[..., channels].astype(np.uint16) * step
    expected = Photo("a", cv2.imencode(suffix, values)[1].tobytes()).read()
    values[0, :2] = 65535
    pixels = Photo("a", cv2.imencode(suffix, values)[1].tobytes()).read()
    assert np.array_equal(pixels[1:], expected[1:])


@pytest.mark.parametrize(
    "entries",
    [
        [(274, 3, 1, b"\6"), (282, 2, 3, b"72")],
        [(274, 3, 1, b"\6"), (305, 11, 1, b"\0\0\x80?"), (296, 2, 2, b"2")],
        [(274, 2, 2, b"6")],
        [(274, 1, 1, b"\6")],
    ],
    ids=["text resolution", "float software", "text orientation", "byte orientation"],
)
def test_read_orients_jpeg_with_mistyped_exif_tag(entries):
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(entries))
    exif += b"".join(struct.pack("<HHI4s", *entry) for entry in sorted(entries)) + bytes(4)
    photo = Photo("a", encode_image(STORED_BY_ORIENTATION[6], "JPEG", exif=exif))
    assert photo.shape == CAT.shape[:2]
    assert compute_mean_error(photo.read(), CAT) < 6


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "WEBP"])
def test_read_ignores_corrupt_exif(file_format):
    content = encode_image(CAT, file_format, exif=b"Exif\0\0not a TIFF header")
    assert compute_mean_error(Photo("a", content).read(), CAT) < 6


def test_read_accepts_png_with_large_compressed_metadata():
    metadata = PngImagePlugin.PngInfo()
    metadata.add_itxt("XML:com.adobe.xmp", 1_200_000 * "x", zip=True)
    assert np.array_equal(Photo("a", encode_image(CAT, "PNG", pnginfo=metadata)).read(), CAT)


def test_concurrent_reads_leave_pillow_limits_unchanged():
    script = """if True:
        from concurrent.futures import ThreadPoolExecutor
        import sys
        from PIL import Image, PngImagePlugin
        expected = Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK
        import cocut
        photo = cocut.Photo("a", sys.stdin.buffer.read())
        list(ThreadPoolExecutor(4).map(cocut.Photo.read, 50 * [photo]))
        assert (Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK) == expected
    """
    subprocess.run([sys.executable, "-c", script], input=encode_image(CAT, "PNG"), check=True)

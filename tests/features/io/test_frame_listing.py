import hashlib
import pickle
from concurrent.futures import ThreadPoolExecutor

import av
import cv2
import numpy as np
import pytest
import tifffile
from helpers import write_video
from PIL import Image
from skimage.data import chelsea

from cocut.features.io import video
from cocut.features.io.frame_listing import create_photo, expand_clips
from cocut.features.io.photo import Photo
from cocut.models.errors import PhotoReadError

FRAMES = np.stack([chelsea()[100:148, 150 + 3 * index :][:, :64] for index in range(17)])
GREY = FRAMES[..., 1]
OPEN_GOP = {"x264-params": "open-gop=1:bframes=3:b-adapt=0"}


def list_frames(path):
    return expand_clips([Photo(path.name, path)])


def compute_error(first, second):
    return np.abs(first.astype(int) - second).mean()


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mp4", "libx264", {}),
        ("a.mov", "libx264", OPEN_GOP),
        ("a.mkv", "libx264", {}),
        ("a.avi", "libx264", {}),
        ("a.avi", "mpeg4", {"bf": "2"}),
        ("a.mts", "libx264", {}),
        ("a.mpg", "mpeg2video", {"bf": "2"}),
        ("a.webm", "libvpx", {}),
    ],
)
def test_frames_in_any_order_match_sequential_decoding(tmp_path, name, codec, options):
    path = write_video(tmp_path / name, FRAMES, codec, **options)
    with av.open(path) as container:
        expected = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    frames = list_frames(path)
    assert [frame.name for frame in frames] == [f"a/{index:06}" for index in range(17)]
    assert [frame.timestamp for frame in frames] == pytest.approx(np.arange(17) * 0.04)
    order = [*range(17), *np.random.default_rng(0).permutation(17)]
    with ThreadPoolExecutor(2) as pool:
        for index, pixels in zip(order, pool.map(lambda i: frames[i].read(), order), strict=True):
            assert np.array_equal(pixels, expected[index])


def test_reading_in_order_decodes_and_hashes_once(tmp_path, monkeypatch):
    frames = list_frames(write_video(tmp_path / "a.mp4", FRAMES, g="100", sc_threshold="0"))
    calls = []
    for module, name in ((video, "_decode_from"), (hashlib, "file_digest")):
        function = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a, f=function: calls.append(f) or f(*a))
    digests = set()
    for frame in pickle.loads(pickle.dumps(frames)):
        assert frame.read().shape[:2] == frame.read_preview(10**6).shape[:2] == (48, 64)
        digests.add(frame.digest)
    assert (len(calls), len(digests)) == (2, 17)


def test_frame_digest_depends_on_content_only(tmp_path):
    paths = [tmp_path / name for name in ("a.mp4", "b.mp4", "c.mp4")]
    write_video(paths[0], FRAMES).copy(paths[1])
    write_video(paths[2], FRAMES[::-1])
    original, copy, other = (list_frames(path)[3].digest for path in paths)
    assert original == copy != other


def test_frames_that_an_edit_list_hides_are_left_out(tmp_path):
    times_ms = [40 * (index - 7) for index in range(17)]
    frames = list_frames(write_video(tmp_path / "a.mp4", FRAMES, times_ms=times_ms, crf="5"))
    assert (len(frames), frames[0].timestamp) == (10, 0)
    assert compute_error(frames[0].read(), FRAMES[7]) < 4


def test_timestamps_follow_variable_frame_rate(tmp_path):
    times_ms = [500, 540, 700, 710, 2000, 2100]
    frames = list_frames(write_video(tmp_path / "a.mkv", FRAMES[:6], times_ms=times_ms))
    assert [frame.timestamp for frame in frames] == pytest.approx([0, 0.04, 0.2, 0.21, 1.5, 1.6])


@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_frames_are_upright(tmp_path, degrees, is_mirrored):
    path = write_video(tmp_path / "a.mp4", FRAMES[:2], rotation=(degrees, is_mirrored), crf="5")
    expected = np.rot90(FRAMES[1], degrees // 90)[:, :: -1 if is_mirrored else 1]
    frame = list_frames(path)[1]
    assert frame.shape == expected.shape[:2]
    assert compute_error(frame.read(), expected) < 4


def test_full_range_video_keeps_its_levels(tmp_path):
    path = tmp_path / "a.avi"
    writer = cv2.VideoWriter(
        path, cv2.CAP_OPENCV_MJPEG, cv2.VideoWriter.fourcc(*"MJPG"), 5, (16, 16)
    )
    for level in (20, 230):
        writer.write(np.full((16, 16, 3), level, np.uint8))
    writer.release()
    assert [frame.read().mean() for frame in list_frames(path)] == pytest.approx([20, 230], abs=2)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {}),
        ("a.mp4", {"movflags": "faststart"}),
        ("a.mkv", {}),
        ("a.avi", {}),
    ],
)
def test_truncated_video_is_one_unreadable_photo(tmp_path, name, options):
    path = write_video(tmp_path / name, FRAMES, **options)
    path.write_bytes(path.read_bytes()[:-1000])
    (photo,) = list_frames(path)
    with pytest.raises(PhotoReadError, match=f"{name}: damaged"):
        photo.read()


def test_playlist_named_as_video_is_not_followed(tmp_path):
    write_video(tmp_path / "other.mp4", FRAMES)
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    (photo,) = list_frames(tmp_path / "a.mp4")
    with pytest.raises(PhotoReadError, match="not in a format"):
        photo.read()


def test_clips_with_one_stem_keep_their_extensions(tmp_path):
    paths = [write_video(tmp_path / name, FRAMES[:1]) for name in ("a.mp4", "a.mov", "b.mp4")]
    frames = expand_clips([Photo(path.name, path) for path in paths])
    assert [frame.clip for frame in frames] == ["a.mp4", "a.mov", "b"]


def test_create_photo_opens_frame_path(tmp_path):
    expected = list_frames(write_video(tmp_path / "a.mp4", FRAMES))[12]
    photo = create_photo("000012", tmp_path / "a.mp4" / "000012")
    assert (photo.name, photo.timestamp, photo.digest) == ("a/000012", 0.48, expected.digest)
    with pytest.raises(PhotoReadError, match="000099: the clip has only 17 frames"):
        create_photo("000099", tmp_path / "a.mp4" / "000099").read()


CHANNELS = np.moveaxis(FRAMES, 3, 1)


@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        (FRAMES, {"compression": "lzw"}, FRAMES),
        (FRAMES / 255, {"photometric": "rgb", "metadata": None}, FRAMES),
        (GREY, {"imagej": True, "metadata": {"axes": "ZYX"}}, GREY[..., None]),
        (CHANNELS, {"imagej": True, "metadata": {"axes": "TCYX"}}, FRAMES),
        (CHANNELS.swapaxes(0, 1), {"ome": True, "metadata": {"axes": "CZYX"}}, FRAMES),
    ],
    ids=range(5),
)
def test_stack_frames_are_independent_of_layout(tmp_path, values, options, expected):
    tifffile.imwrite(tmp_path / "a.tif", values, **options)
    frames = list_frames(tmp_path / "a.tif")
    assert (np.stack([frame.read() for frame in frames[::-1]]) == expected[::-1]).all()
    assert (frames[1].name, frames[1].shape, frames[1].timestamp) == ("a/000001", (48, 64), None)


def test_stack_from_pillow_may_have_palette_and_orientation(tmp_path):
    images = [Image.fromarray(frame).quantize() for frame in FRAMES[:4]]
    images[0].save(tmp_path / "a.tif", save_all=True, append_images=images[1:], tiffinfo={274: 6})
    for frame, image in zip(list_frames(tmp_path / "a.tif"), images, strict=True):
        expected = np.rot90(image.convert("RGB"), -1)
        assert frame.shape == expected.shape[:2]
        assert np.array_equal(frame.read(), expected)
        assert np.array_equal(frame.read(), expected)


def test_stack_omits_thumbnails_between_pages(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        for frame in FRAMES[:2]:
            tiff.write(frame)
            tiff.write(frame[::4, ::4], subfiletype=1)
    assert np.array_equal([frame.read() for frame in list_frames(tmp_path / "a.tif")], FRAMES[:2])


def test_channels_pyramids_and_misnamed_files_are_single_photos(tmp_path):
    Image.fromarray(FRAMES[0]).save(tmp_path / "c.tif", "PNG")
    tifffile.imwrite(tmp_path / "a.tif", CHANNELS[0], imagej=True, metadata={"axes": "CYX"})
    with tifffile.TiffWriter(tmp_path / "b.tif") as tiff:
        for step in (1, 2, 4):
            tiff.write(FRAMES[0, ::step, ::step], metadata=None)
    for name in ("a.tif", "b.tif", "c.tif"):
        (photo,) = list_frames(tmp_path / name)
        assert photo.name == name
        assert np.array_equal(photo.read(), FRAMES[0])


def test_imagej_time_series_has_timestamps(tmp_path):
    metadata = {"axes": "TYX", "finterval": 1.5, "tunit": "min"}
    tifffile.imwrite(tmp_path / "a.tif", GREY[:3], imagej=True, metadata=metadata)
    assert [frame.timestamp for frame in list_frames(tmp_path / "a.tif")] == [0, 90, 180]


@pytest.mark.parametrize("options", [{"imagej": True}, {"compression": "lzw", "metadata": None}])
def test_truncated_stack_is_one_unreadable_photo(tmp_path, options):
    tifffile.imwrite(path := tmp_path / "a.tif", FRAMES, **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    (photo,) = list_frames(path)
    with pytest.raises(PhotoReadError, match="truncated"):
        photo.read()

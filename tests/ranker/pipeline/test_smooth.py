from dataclasses import replace

import numpy as np
import pytest
from helpers import compute_iou
from skimage.data import astronaut, chelsea, coffee

from cocut.coseg.instance_map import InstanceMap
from cocut.coseg.label_map import CompressedLabelMap
from cocut.features.io.frame import Frame
from cocut.features.io.photo import Photo
from cocut.ranker.options import Options
from cocut.ranker.parallel.local import ThreadExecutor
from cocut.ranker.pipeline import smooth
from cocut.ranker.results import Finding, Segmentation


@pytest.fixture(autouse=True)
def reduce_sizes(monkeypatch):
    monkeypatch.setattr(smooth, "FLOW_AREA_PIXELS", 96 * 128)
    monkeypatch.setattr(smooth, "CHUNK_FRAME_COUNT", 2)


def create_frame(index, left, scene=None, side=40):
    """Return the true result of a frame with a square at column `left`, or with none."""
    image = (chelsea() if scene is None else scene)[60:156, 100:228].copy()
    mask = np.zeros(image.shape[:2], bool)
    if left is not None:
        mask[30 : 30 + side, left : left + side] = True
        image[mask] = (coffee()[100 : 100 + side, 380 : 380 + side] * [0.2, 1, 1]).reshape(-1, 3)
    finding = Finding("object", left is not None, 0.9)
    photo = Photo(f"clip/{index:06}", image, Frame(index))
    return Segmentation(photo, CompressedLabelMap.compress(mask), (finding,), ())


def clear_mask(frame):
    packed = CompressedLabelMap.compress(np.zeros(frame.packed.shape))
    return replace(frame, packed=packed, objects=(Finding("object", False, 0.6),))


def smooth_frames(frames, marked=()):
    return smooth.smooth_clips(frames, marked, Options(), ThreadExecutor(1))


def test_smooth_clips_restores_dropped_mask_of_moving_object():
    expected = [create_frame(index, 20 + 4 * index) for index in range(5)]
    results = smooth_frames([*expected[:2], clear_mask(expected[2]), *expected[3:]])
    for result, truth in zip(results, expected, strict=True):
        assert compute_iou(result.mask, truth.mask) > 0.85
        assert result.objects == truth.objects


def test_smooth_clips_removes_false_detection():
    frames = [create_frame(index, None) for index in range(3)]
    frames[1] = replace(create_frame(1, 20), photo=frames[1].photo)
    result = smooth_frames(frames)[1]
    assert not result.mask.any()
    assert not result.present


def test_smooth_clips_keeps_marked_frames_and_photos():
    frames = [create_frame(index, 20) for index in range(4)]
    frames[1] = clear_mask(frames[1])
    assert not smooth_frames(frames, {frames[1].photo})[1].mask.any()
    photos = [replace(frame, photo=replace(frame.photo, frame=None)) for frame in frames]
    assert not smooth_frames(photos)[1].mask.any()


@pytest.mark.parametrize(
    "frames",
    [
        [create_frame(0, None), create_frame(1, 20, astronaut()), create_frame(2, None)],
        [create_frame(0, None), create_frame(1, 20), create_frame(2, None)],
        [create_frame(index, 2 + 50 * index, side=12) for index in range(3)],
    ],
    ids=["scene cuts", "brief appearance", "fast motion"],
)
def test_smooth_clips_keeps_true_changes(frames):
    result = smooth_frames(frames)[1]
    assert compute_iou(result.mask, frames[1].mask) > 0.9
    assert result.present


def test_smooth_clips_extends_touching_instances():
    frames = [create_frame(index, 20) for index in range(3)]
    expected = frames[1].mask * np.where(np.arange(128) < 40, 1, 2)
    cropped = expected * (np.arange(96) < 60)[:, None]
    frames[1] = replace(
        frames[1],
        packed=CompressedLabelMap.compress(cropped > 0),
        instance_map=InstanceMap(CompressedLabelMap.compress(cropped, np.uint16), (0.7, 0.8)),
    )
    result = smooth_frames(frames)[1]
    assert np.array_equal(result.instance_labels, expected)
    assert [instance.confidence for instance in result.instances] == [0.7, 0.8]

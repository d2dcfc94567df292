import json
import os
from pathlib import Path

import numpy as np
import pytest
import tifffile
from helpers import compute_iou, read_recipe_commands, run_cli, write_video
from PIL import Image
from skimage.data import chelsea, grass

import cocut
from cocut.editor.edit_store import EditStore
from cocut.formats.labelme import LabelmeShape
from cocut.inputs.editor_edits import Edits
from cocut.inputs.run_inputs import load_editor_inputs, load_run_inputs
from cocut.output.exports import EXPORT_FORMATS

FRAMES = np.stack([chelsea()[100:148, 150 + 3 * index :][:, :64] for index in range(5)])
MASK = np.pad(np.ones((20, 30), bool), [(14, 14), (17, 17)])
STROKE = Edits((LabelmeShape("001", [(20, 20), (40, 20)], "linestrip"),))


@pytest.fixture(autouse=True)
def clip(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    os.utime(write_video(Path("in/clip.mp4"), FRAMES), (0, 0))


def get_names(photos):
    return [photo.name for photo in photos]


def test_directory_yields_frames_but_no_live_photo_video():
    Image.fromarray(FRAMES[0]).save("in/IMG_1.JPG")
    write_video(Path("in/IMG_1.MOV"), FRAMES)
    expected = ["IMG_1.JPG", "clip/000000", "clip/000003"]
    assert get_names(load_run_inputs("in", frame_step=3).photos) == expected
    assert len(load_run_inputs("in/IMG_1.MOV").photos) == len(FRAMES)


@pytest.mark.parametrize(
    ("stem", "index"),
    [("clip/000001", 1), ("000001", 1), ("clip_000001", 1), ("frame_000003", 3), ("clip", 0)],
)
def test_mask_matches_frame_that_step_may_pass_over(write_image, stem, index):
    write_image(f"masks/{stem}.png", MASK)
    inputs = load_run_inputs("in", masks="masks", frame_step=2)
    assert get_names(inputs.photos) == ["clip/000000", "clip/000002", "clip/000004"]
    (marked,) = inputs.seeds
    assert marked.name == f"clip/{index:06}"
    assert marked in (inputs.pool or inputs.photos)


def test_pool_shares_frames_with_photos():
    inputs = load_run_inputs("in/clip.mp4", pool="in")
    assert inputs.pool == inputs.photos


def test_editor_marks_survive_other_frame_step_and_reject_other_clip():
    photos = load_run_inputs("in").photos
    EditStore(Path("out"), photos).save_edits(photos[1], STROKE)
    directory = Path("out/strokes")
    edited = load_editor_inputs("in", directory, 4).photos
    assert get_names(edited) == ["clip/000000", "clip/000001", "clip/000004"]
    inputs = load_run_inputs("in", editor_directory=directory, frame_step=4)
    assert get_names(inputs.seeds) == ["clip/000001"]
    write_video(Path("clip.mp4"), FRAMES[::-1])
    with pytest.raises(cocut.CocutError, match="these marks are for"):
        load_run_inputs("clip.mp4", editor_directory=directory)


def test_editor_marks_of_whole_stack_move_to_first_frame():
    tifffile.imwrite("a.tif", FRAMES)
    whole_stack = cocut.Photo("a.tif", Path("a.tif"))
    EditStore(Path("out"), [whole_stack]).save_edits(whole_stack, STROKE)
    frames = load_run_inputs("a.tif").photos
    store = EditStore(Path("out"), frames)
    assert list(store.marks.edits) == [frames[0]]
    store.save_edits(frames[0], Edits())
    assert not EditStore(Path("out"), frames).marks.edits


def test_index_of_clips_gives_same_ranking_and_reports_damaged_file():
    Path("in/broken.mov").write_bytes(b"no video")
    command = "rank-partners in/clip.mp4/000001 in --json --method classic --frame-step 2"
    expected = run_cli(command)
    partners = json.loads(expected.stdout)["partners"]
    assert {Path(p["path"]) for p in partners} == {Path(f"in/clip.mp4/00000{i}") for i in (0, 2, 4)}
    for _ in range(2):
        indexed = run_cli("index in --method classic --frame-step 2")
        assert indexed.stdout.startswith("3 photos")
        assert "broken.mov: damaged" in indexed.stderr
    assert run_cli(command).stdout == expected.stdout


def test_clip_recipe_gives_masks_and_timestamps(write_image):
    truths = [np.roll(MASK, 2 * index - 4, axis=1) for index in range(5)]
    background = np.dstack([grass()[:48, :64] // 2] * 2 + [np.full(MASK.shape, 200, np.uint8)])
    frames = [np.where(mask[..., None], np.uint8([220, 60, 30]), background) for mask in truths]
    write_video(Path("clip.mp4"), frames)
    strokes = np.zeros((*MASK.shape, 4), np.uint8)
    strokes[23:26, 24:44], strokes[3:6, 4:60] = (255, 0, 0, 255), (0, 255, 0, 255)
    write_image("strokes/clip/000003.png", strokes)
    command = " ".join(read_recipe_commands("A clip to masks")[0][1:])
    assert run_cli(f"{command} --method classic --quality fast --format coco").exit_code == 0
    photos = json.loads(Path("out/result.json").read_text())["photos"]
    assert [photo["timestamp"] for photo in photos] == [0, 0.08, 0.16]
    for index in (0, 2, 4):
        mask = np.array(Image.open(f"out/masks/clip/{index:06}.png")) > 0
        assert compute_iou(mask, truths[index]) > 0.85


def test_saving_frames_writes_every_format_and_retains_other_frames():
    masks = {f"clip/{index:06}": MASK for index in range(5)}
    options = {"masks": masks, "method": "classic", "quality": "fast"}
    cocut.segment("in", frame_step=3, **options).save("out", list(EXPORT_FORMATS))
    cocut.segment("in", frame_step=4, **options).save("out")
    (retained,) = json.loads(Path("out/result.json").read_text())["retained"]
    assert (retained["mask"], retained["timestamp"]) == ("masks/clip/000003.png", 0.12)
    for annotations in ("out/coco.json", "out/labelme", "out/yolo/labels"):
        seeds = load_run_inputs("in", annotations=annotations).seeds
        assert sorted(get_names(seeds)) == ["clip/000000", "clip/000003", "clip/000004"]
    write_video(Path("clip.mp4"), FRAMES[::-1])
    assert "is the mask of another photo" in run_cli("segment clip.mp4 -o out").stderr

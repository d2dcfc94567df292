"""The commands from end to end, with the real pipeline."""

import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import compute_iou, run_cli
from PIL import Image

from cocut.demo import write_photos

DOCS = Path(__file__).parents[3] / "docs"
TOY_MODEL = Path(__file__).parents[2] / "models" / "format_1.json"


@pytest.fixture(scope="module")
def demo_directory(tmp_path_factory):
    return write_photos(tmp_path_factory.mktemp("demo_directory"))[0].parent


@pytest.fixture
def photos(demo_directory, write_image):
    shutil.copytree(demo_directory, "in")


def read_summary(out="out"):
    photos = json.loads(Path(out, "result.json").read_text())["photos"]
    return {Path(photo["path"]).stem: photo for photo in photos}


def test_usage_examples_run(write_image):
    text = (DOCS / "usage.md").read_text()
    for line in re.findall(r"```sh\n(?:cocut )?((?:demo|segment|rank-partners|index) .*)\n", text):
        assert run_cli(shlex.split(line)).exit_code == 0
    exec(re.findall(r"```python\n(.*?)```", text, re.DOTALL)[0], {})

    assert Path("partners.png").is_file()
    assert Path("out/coco.json").is_file()
    assert [name for name, photo in read_summary("demo").items() if not photo["present"]] == ["cat"]
    present = [name for name, photo in read_summary("cups").items() if photo["present"]]
    assert present == ["cup_1", "cup_2", "cup_3", "cup_4"]
    red, _, blue = np.array(Image.open("demo/photos/flower_2.jpg"), int).transpose(2, 0, 1)
    flower, mask = red > blue, np.array(Image.open("demo/masks/flower_2.png")) > 0
    assert compute_iou(mask, flower) > 0.9


def test_papers_example_segments_flower(photos):
    names = {}
    example = re.findall(r"```python\n(.*?)```", (DOCS / "papers.md").read_text(), re.DOTALL)[0]
    exec(example.replace("demo/photos/", "in/"), names)
    for photo, mask in zip((names["first"], names["second"]), names["masks"], strict=True):
        flower = photo[..., 0] > photo[..., 2] + 50.0
        assert compute_iou(mask, flower) > 0.8


def test_rank_partners_prints_a_table_or_json(photos):
    ranking = json.loads(run_cli("rank-partners in/cup_2.jpg in -k 3 --json").stdout)
    assert ranking["query"] == "in/cup_2.jpg"
    assert {p["path"] for p in ranking["partners"]} == {f"in/cup_{n}.jpg" for n in (1, 3, 4)}
    best, rows = (
        ranking["partners"][0],
        run_cli("rank-partners in/cup_2.jpg in").stdout.splitlines(),
    )
    assert len(rows) == 1 + 5
    assert rows[1].split()[:4] == [
        "1",
        f"{best['score']:.2f}",
        f"{best['expected_gain']:+.2f}",
        best["path"],
    ]
    assert rows[1].endswith("; ".join(best["reasons"]))
    assert ranking["has_good_partner"]


def test_rank_partners_reports_that_no_partner_is_good(photos):
    run = run_cli("rank-partners in/cat.jpg in/cup_1.jpg in/cup_2.jpg --json")
    assert not json.loads(run.stdout)["has_good_partner"]
    assert "No photo of the pool is a good partner" in run.stderr


def test_segment_skips_unreadable_photo(photos):
    Path("in/broken.jpg").touch()
    run = run_cli("segment in -o in/out --drop-absent")
    assert run.exit_code == 1
    assert run.stdout.startswith("9 masks in in/out/masks")
    assert "Skipped in/broken.jpg: the file is empty\n" in run.stderr
    assert run.stderr.count("broken.jpg") == 1
    assert json.loads(Path("in/out/result.json").read_text())["device"] == "cpu"
    assert "1 of 9 photos" in run.stderr
    assert "mark this photo next: in/" in run.stderr
    assert not np.array(Image.open("in/out/masks/cat.png")).any()


def test_segment_reproduces_masks_from_coco_export(photos):
    run_cli("segment in -o first --drop-absent --format coco")
    assert run_cli("segment in -o second --annotations first/coco.json").exit_code == 0
    for name in read_summary("first"):
        first, second = (Path(out, "masks", f"{name}.png") for out in ("first", "second"))
        assert first.read_bytes() == second.read_bytes()


def test_segment_handles_degenerate_photos(write_image):
    cat = write_image("in/cat.png")
    images = {
        "copy": cat,
        "dot": cat[:1, :1],
        "blank": cat * 0,
        "panorama": np.tile(cat, (1, 14, 1)),
    }
    images["strip"] = np.tile(cat[:1], (1, 1100, 1))  # wider than a JPEG can be
    images["clear"] = np.dstack([cat, cat[..., 0] * 0])
    for name, pixels in images.items():
        write_image(f"in/{name}.png", pixels)
    assert run_cli("segment in -o out --format coco,labelme,voc,yolo,cutout").exit_code == 0
    for name, pixels in images.items():
        assert np.array(Image.open(f"out/masks/{name}.png")).shape == pixels.shape[:2]
    assert not np.array(Image.open("out/masks/clear.png")).any()
    assert not read_summary()["clear"]["present"]


def test_segment_treats_duplicates_as_single_photo(photos):
    Path("same").mkdir()
    for name in "abc":
        shutil.copy("in/flower_2.jpg", f"same/{name}.jpg")
    assert run_cli("segment same -o out").exit_code == 0
    run_cli("segment in/flower_2.jpg -o alone")
    masks = {path.read_bytes() for path in Path("out/masks").iterdir()}
    assert masks == {Path("alone/masks/flower_2.png").read_bytes()}
    assert [photo["partners"] for photo in read_summary().values()] == [[]] * 3


def test_rank_partners_excludes_earlier_sheet(photos):
    Path("few").mkdir()
    Path("in/cup_1.jpg").copy_into("few")
    first, second = (
        run_cli("rank-partners in/cat.jpg few -k 20 --sheet few/s.png") for _ in range(2)
    )
    assert len(first.stdout.splitlines()) == 1 + 1
    assert second.stdout == first.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("segment gone -o out", "gone: No such file"),
        ("segment empty -o out", "empty: no photos"),
        ("segment in -o in/cat.jpg", "in/cat.jpg: not a directory"),
        ("segment in -o out --masks empty", "empty: empty"),
        ("segment in -o out --model in/cat.jpg", "in/cat.jpg"),
        (f"segment in -o out --model {shlex.quote(str(TOY_MODEL))}", f"{TOY_MODEL}: lacks parts"),
        ("rank-partners gone.jpg in", "gone.jpg: No such file"),
        ("rank-partners in/cat.jpg empty", "empty: no photos"),
    ],
)
def test_user_error_exits_1_without_output(photos, arguments, cause):
    Path("empty").mkdir()
    run = run_cli(arguments)
    assert run.exit_code == 1
    assert run.stderr.startswith(f"Error: {cause}")
    assert run.stderr.count("\n") == 1
    assert not Path("out").exists()


def test_segment_keeps_earlier_masks_if_no_photo_is_readable(write_image, labels, make_result):
    write_image("in/a.jpg")
    make_result("in", labels).save("out")
    Path("in/a.jpg").write_bytes(b"")
    run = run_cli("segment in -o out --method classic")
    assert run.exit_code == 1
    assert "in/a.jpg: the file is empty" in run.stderr
    assert np.array_equal(Image.open("out/masks/a.png"), 255 * (labels > 0))


def test_segment_does_not_annotate_cat_among_cups(photos):
    paths = [*Path("in").glob("cup_*"), "in/cat.jpg"]
    run = run_cli(
        ["segment", *paths, "-o", "out", "--format", "yolo", "--name=cup", "--size=64x48"]
    )
    assert "no annotation" in run.stderr
    labels = {path.stem: path.read_text() for path in Path("out/yolo/labels").iterdir()}
    assert [stem for stem, text in labels.items() if not text] == ["cat"]
    assert Image.open("out/cutouts/cat.png").size == (64, 48)
    assert '"cup"' in Path("out/yolo/data.yaml").read_text()

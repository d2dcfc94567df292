"""Instances from seeds to exports, measurements and evaluation, with the cheapest method."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from helpers import read_recipe_commands, run_cli
from PIL import Image

import cocut
from cocut.editor.masks import LabelMap, build_accepted_shapes
from cocut.formats.csv_tables import format_table
from cocut.formats.encode import encode_png
from cocut.inputs.editor_edits import build_seed
from cocut.inputs.run_inputs import load_run_inputs

CHEAP = {"method": "classic", "quality": "fast", "jobs": 1}
CHEAP_FLAGS = [word for name, value in CHEAP.items() for word in (f"--{name}", value)]
IDS = np.zeros((40, 60), np.uint8)  # 1 and 2 touch, and 3 has two pieces
IDS[5:15, 5:15], IDS[5:15, 15:25], IDS[25:35, 5:15], IDS[25:35, 40:50] = 1, 2, 3, 3


def assert_same_partition(ids, expected):
    assert np.array_equal(ids > 0, expected > 0)
    pairs = set(zip(ids.flat, expected.flat, strict=True))
    assert len(pairs) == len(np.unique(ids)) == len(np.unique(expected))


def write_labelme(shapes):
    Path("in/a.json").write_text(json.dumps({"imagePath": "a.png", "shapes": shapes}))


def read_table(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def draw_specimens(centres):
    rows, columns = np.ogrid[:60, :80]
    mask = np.any([np.hypot(rows - row, columns - column) < 9 for row, column in centres], axis=0)
    noise = np.random.default_rng(len(centres)).integers(0, 8, (60, 80, 3))
    return (np.where(mask[..., None], (200, 40, 30), (30, 120, 60)) + noise).astype(np.uint8), mask


def test_stated_instances_survive_every_format(write_image):
    write_image("in/a.png")
    squares = [("cat", 5, 5, None), ("cat", 15, 5, None), ("dog", 5, 25, 7), ("dog", 40, 25, 7)]
    write_labelme(
        [
            {
                "label": label,
                "group_id": group,
                "points": [[x, y], [x + 9, y], [x + 9, y + 9], [x, y + 9]],
            }
            for label, x, y, group in squares
        ]
    )
    result = cocut.segment("in", annotations="in", **CHEAP)
    assert [(i.object, i.area, i.bbox, i.confidence) for i in result[0].instances] == [
        *[("cat", 100, (5, 5, 10, 10), 1), ("cat", 100, (15, 5, 10, 10), 1)],
        ("dog", 200, (5, 25, 45, 10), 1),
    ]
    assert np.array_equal(result[0].probability, IDS > 0)
    result.save("out", "coco,coco-polygon,labelme,voc,yolo")
    assert np.array_equal(Image.open("out/instances/a.png"), IDS)
    sources = [("masks", name) for name in ("instances", "labels", "voc/SegmentationClass")]
    names = "coco.json", "coco_polygon.json", "labelme", "yolo/labels"
    for parameter, name in sources + [("annotations", name) for name in names]:
        (seed,) = load_run_inputs("in", **{parameter: f"out/{name}"}).seeds.values()
        ids = seed.instances.decompress()
        assert_same_partition(ids * (IDS > 0) if "yolo" in name else ids, IDS)
        assert name == "labels" or seed.names == ("cat", "dog")


@pytest.mark.parametrize(
    ("directory", "values"),
    [
        ("instances", np.array([0, 1, 2, 3], np.uint8)),
        ("masks", np.array([0, 1000, 2000, 26001], np.uint16)),
        ("instances", np.array([(0, 0, 0), (9, 90, 200), (200, 90, 9), (1, 2, 3)], np.uint8)),
    ],
)
def test_instance_mask_states_its_instances(write_image, directory, values):
    write_image("in/a.png")
    write_image(f"{directory}/a.png", values[IDS])
    (seed,) = load_run_inputs("in", masks=directory).seeds.values()
    assert_same_partition(seed.instances.decompress(), IDS)


def test_accepted_mask_keeps_displayed_instances(write_image):
    photo = cocut.Photo("a", write_image("a.png"))
    label_map = LabelMap(encode_png(IDS.clip(0, 1)), ["001"], encode_png(IDS.astype(np.uint16)))
    seed = build_seed(photo, build_accepted_shapes(photo, label_map, (), has_alpha=False))
    assert_same_partition(seed.instances.decompress(), IDS)


def test_each_box_gives_one_instance_and_probability_follows_marks(write_image):
    write_image("in/a.png", draw_specimens([(30, 20), (30, 34)])[0])
    boxes = [[[11, 21], [29, 39]], [[25, 21], [43, 39]], [[60, 5], [70, 15]]]
    write_labelme([{"label": "seed", "shape_type": "rectangle", "points": box} for box in boxes])
    (segmentation,) = cocut.segment("in", annotations="in", **CHEAP)
    first, second, third = segmentation.instances
    assert first.mask[30, 20] and second.mask[30, 34] and third.mask[5:16, 60:71].any()
    assert third.confidence < first.confidence
    probability = segmentation.probability
    assert probability.dtype == np.float32
    assert np.array_equal(probability > 0.5, segmentation.mask)
    assert not probability[45:].any()


def test_specimen_recipe_gives_areas_and_counts(write_image):
    (command,) = read_recipe_commands("Specimens to a table of areas and counts")
    layouts = {"a": [(30, 25), (30, 55)], "b": [(20, 30), (20, 47), (44, 40)]}
    for stem, centres in layouts.items():
        write_image(f"specimens/{stem}.png", draw_specimens(centres)[0])
    write_image("marked/a.png", draw_specimens(layouts["a"])[1])
    assert run_cli([*command[1:], *CHEAP_FLAGS]).exit_code == 0
    counts = [(row["photo"], row["object"], row["count"]) for row in read_table("out/counts.csv")]
    assert counts == [("a.png", "seed", "2"), ("b.png", "seed", "3")]
    rows = read_table("out/measurements.csv")
    assert [float(row["area"]) for row in rows] == pytest.approx([np.pi * 4.5**2] * 5, rel=0.12)
    expected = {"centroid_x": 12.5, "centroid_y": 15, "major_axis": 9, "mean_red": 203.5}
    assert {name: float(rows[0][name]) for name in expected} == pytest.approx(expected, rel=0.02)
    assert "(5 in all)" in Path("out/report.html").read_text()


def test_counts_include_zeros_and_retained_photos(write_image, make_result):
    write_image("first/a.png")
    write_image("second/b.png")
    make_result("first", IDS.clip(0, 1)).save("out", pixel_size="2µm")
    make_result("second", IDS * 0).save("out")
    assert [list(row.values())[:5] for row in read_table("out/counts.csv")] == [
        *[["a.png", "cat", "3", "1600", "µm"], ["a.png", "dog", "0", "0", "µm"]],
        *[["b.png", "cat", "0", "0", "µm"], ["b.png", "dog", "0", "0", "µm"]],
    ]
    assert all(row["mean_red"] for row in read_table("out/measurements.csv"))


@pytest.mark.parametrize("length", ["0.5", "0mm", "-1mm", "mm"])
def test_segment_rejects_invalid_pixel_size(tmp_path, length):
    result = run_cli(["segment", tmp_path, "-o", tmp_path / "out", f"--pixel-size={length}"])
    assert "such as 0.5mm" in result.output


def test_format_table_prefixes_only_text_that_spreadsheets_convert():
    converted = ["=1+1", " @a", "-a.png", "001", "1e5", "2024-03-01", "SEPT2", "1/2", "TRUE"]
    plain = ["001.jpg", "clip/000012", "Bär, braun", "may", "class 2"]
    text = format_table(["name"], [{"name": name} for name in converted + plain])
    cells = [cell for (cell,) in csv.reader(text.splitlines()[1:])]
    assert cells == [f"'{name}" for name in converted] + plain


def test_evaluate_scores_instances_beside_components(write_image):
    image, mask = draw_specimens([(30, 32), (30, 49)])
    for stem, flip in (("a", np.s_[:]), ("b", np.s_[::-1]), ("c", np.s_[:, ::-1])):
        write_image(f"set/images/{stem}.png", image[flip].copy())
        write_image(f"set/masks/{stem}.png", mask[flip].copy())
        ids = mask * (1 + (np.arange(80) > 40))
        write_image(f"set/instances/{stem}.png", ids[flip].astype(np.uint8))
    model = Path(cocut.models.__file__).with_name("classic.json")
    summary = cocut.evaluate("set", model=model, tables=["default"], **CHEAP)["sets"]["set"]
    assert summary["instances"]["cocut"] == {"F1": 100, "count_error": 0}
    assert summary["instances"]["components"]["count_error"] == 1

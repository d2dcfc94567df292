"""Clicks, instances, discovery, the grid and the partners panel, in a browser."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from editor_helpers import (
    click_point,
    convert_to_screen,
    drag_pointer,
    expect_mask,
    open_photo,
    read_shapes,
    wait_until_saved,
)
from playwright.sync_api import expect
from pycocotools.coco import COCO
from skimage.data import chelsea

from cocut.inputs.run_inputs import load_run_inputs

FLOWER_POINT, WALL_POINT = (173, 187), (400, 60)
IS_IN_PROPOSAL = '([x, y]) => document.querySelector("#proposal").isPointInFill(new DOMPoint(x, y))'


def hover_point(page, point):
    page.mouse.move(*convert_to_screen(page, point))
    wait_for_proposal(page, point, True)


def wait_for_proposal(page, point, is_inside):
    predicate = f"(point) => ({IS_IN_PROPOSAL})(point) === {json.dumps(is_inside)}"
    page.wait_for_function(predicate, arg=list(point))


def expect_instance_count(page, count):
    wait_until_saved(page)
    expect(page.locator("#title span")).to_contain_text(f"{count} instance")


def list_marked_stems(page):
    wait_until_saved(page)
    return sorted(path.name.partition(".")[0] for path in Path("out/strokes").glob("[!.]*"))


def test_click_adds_and_right_click_removes_hovered_proposal(page, server):
    page.goto(server.start(quality="default"))
    open_photo(page, "flower_2")
    petal_point = (110, 187)
    hover_point(page, FLOWER_POINT)
    assert page.evaluate(IS_IN_PROPOSAL, list(petal_point))
    assert not page.evaluate(IS_IN_PROPOSAL, list(WALL_POINT))
    click_point(page, FLOWER_POINT, "right")
    expect_mask(page, petal_point, False)
    page.keyboard.press("Control+z")
    expect_mask(page, petal_point, True)
    assert read_shapes(page, "flower_2") == []

    hover_point(page, WALL_POINT)
    largest_path = page.locator("#proposal").get_attribute("d")
    page.keyboard.press("v")
    expect(page.locator("#proposal")).not_to_have_attribute("d", largest_path)
    click_point(page, WALL_POINT)
    expect_mask(page, WALL_POINT, True)
    (shape,) = read_shapes(page, "flower_2")
    assert (shape["label"], shape["flags"]) == ("object", {"partial": True})
    page.keyboard.press("o")
    wait_for_proposal(page, WALL_POINT, False)


def test_click_tool_paints_when_dragged_and_saves_after_restart(page, server):
    page.goto(server.start())
    open_photo(page, "flower_2")
    drag_pointer(page, "c", (150, 150), (150, 220))
    wait_until_saved(page)
    server.stop()
    click_point(page, WALL_POINT, "right")
    expect(page.locator("#status")).to_have_text("Not saved")
    server.start()
    shapes = [(shape["label"], shape["shape_type"]) for shape in read_shapes(page, "flower_2")]
    assert shapes == [("object", "linestrip"), ("_background_", "polygon")]
    drag_pointer(page, "e", WALL_POINT, (400, -5))
    drag_pointer(page, "e", WALL_POINT, (485, 60))
    assert len(read_shapes(page, "flower_2")) == 1


def test_instances_are_split_joined_deleted_and_exported(page, server):
    page.goto(server.start())
    open_photo(page, "flower_2")
    expect_instance_count(page, 1)
    drag_pointer(page, "s", (173, 50), (173, 330))
    expect_instance_count(page, 2)
    drag_pointer(page, "s", (180, 187), (310, 187))
    expect_instance_count(page, 3)
    drag_pointer(page, "j", (210, 150), (210, 230))
    expect_instance_count(page, 2)
    drag_pointer(page, "j", WALL_POINT, (420, 60))
    expect(page.get_by_role("alert")).to_contain_text("touches several instances")
    page.keyboard.press("d")
    click_point(page, (130, 187))
    page.keyboard.press("o")  # removes the tint of the instances
    expect_mask(page, (130, 187), False)
    expect_mask(page, (210, 187), True)
    page.keyboard.press("Control+z")
    expect_instance_count(page, 2)

    server.editor.export_masks("coco")
    coco = COCO("out/coco.json")
    (image_id,) = (key for key, image in coco.imgs.items() if "flower_2" in image["file_name"])
    left, right = sorted(annotation["bbox"] for annotation in coco.imgToAnns[image_id])
    # Each of the three operations may round the border to a pixel of the preview.
    assert [left[0] + left[2], right[0]] == pytest.approx([173, 173], abs=7)


def test_grid_accepts_selection_as_one_undo_step(page, server):
    address = server.start()
    expected = server.editor.export_masks()
    page.goto(address)
    expect(page.locator("#accept")).to_be_enabled()
    page.keyboard.press("g")
    tiles = page.locator(".grid-tile")
    tiles.nth(1).click()
    tiles.nth(3).click(modifiers=["Shift"])
    stems = sorted(Path(name).stem for name in tiles.locator(".name").all_text_contents()[1:4])
    page.get_by_role("button", name="Accept 3 selected").click()
    expect(page.locator("#tally")).to_have_text("3 of 5 accepted")
    assert list_marked_stems(page) == stems
    for photo, seed in load_run_inputs("in", annotations="out/strokes").seeds.items():
        assert np.array_equal(seed.labels.decompress() == 1, expected[Path(photo.name).stem])
    page.keyboard.press("Control+z")
    expect(page.locator("#tally")).to_have_text("0 of 5 accepted")
    assert list_marked_stems(page) == []


def test_grid_deselects_mask_that_changed(page, server):
    page.goto(server.start())
    open_photo(page, "flower_2")
    page.keyboard.press("g")
    page.locator(".grid-tile", has_text="flower_2").click()
    expect(page.locator("#grid-accept")).to_be_enabled()
    stroke = {"label": "_background_", "shape_type": "linestrip", "points": [FLOWER_POINT]}
    server.editor.edit_photo("flower_2", marks=[stroke | {"radius": 20}])
    expect(page.locator("#grid-accept")).to_be_disabled()


def test_imported_mask_is_corrected_and_recomputed(page, server, write_image):
    mask = np.zeros((360, 480), np.uint8)
    mask[20:100, 350:450] = mask[250:340, 350:450] = 255
    write_image("masks/flower_2.png", mask)
    page.goto(server.start(sources={"masks": "masks"}))
    open_photo(page, "flower_2")
    expect(page.locator(".tile", has_text="flower_2")).to_contain_text("imported")
    expect(page.locator("#undo")).to_be_disabled()
    expect_mask(page, WALL_POINT, True)
    page.keyboard.press("d")
    click_point(page, (400, 300))
    expect_instance_count(page, 1)
    page.get_by_role("button", name="Recompute").click()
    page.keyboard.press("c")
    expect_mask(page, FLOWER_POINT, True)
    assert {shape["label"] for shape in read_shapes(page, "flower_2")} == {"_background_"}


def test_discovered_object_becomes_marks(page, server):
    page.goto(server.start())
    server.editor.worker.start()
    choice = page.locator(".choice", has_text="In 3 photos")
    expect(choice.locator("img").first).not_to_have_js_property("naturalWidth", 0)
    choice.click()
    expect(page.locator(".tile", has_text="marked")).to_have_count(3)
    expect(page.locator("#discovery")).to_be_hidden()
    assert list_marked_stems(page) == ["flower_2", "flower_3", "flower_4"]
    expect(page.locator(".tile", has_text="cup_2")).to_contain_text("absent")
    open_photo(page, "flower_2")
    expect_mask(page, WALL_POINT, False)

    page.keyboard.press("Control+z")
    assert list_marked_stems(page) == []
    page.get_by_role("button", name="Dismiss").click()
    page.reload()
    expect(page.locator("#accept")).to_be_enabled()
    expect(page.locator("#discovery")).to_be_hidden()


def test_partners_have_reasons_and_warning(page, server, write_image):
    for stem in ("cup_2", "cup_3", "flower_4"):
        Path(f"in/{stem}.jpg").unlink()
    write_image("in/cat.jpg", chelsea())
    address = server.start()
    server.editor.wait_until_idle()
    page.goto(address)
    open_photo(page, "flower_2")
    expect(page.locator(".partner").first).to_contain_text("its object matches well")
    expect(page.locator(".partner .score").first).to_contain_text("IoU")
    expect(page.locator("#partner-warning")).to_be_hidden()
    server.editor.edit_photo("flower_2", rejected=["flower_3.jpg"], pinned=["cat.jpg"])
    expect(page.locator("#partner-warning")).to_contain_text("No photo of the pool is a good")


def test_long_path_is_truncated_at_its_start(photo_directory, page, server):
    directory = photo_directory / ("a long directory name " * 3).strip()
    directory.mkdir()
    shutil.move("in/cup_2.jpg", directory)
    page.goto(server.start())
    name = page.locator(".tile .name", has_text="cup_2")
    first, last = name.evaluate(
        """(node) => [0, node.textContent.length - 1].map((index) => {
          const range = new Range();
          range.setStart(node.firstChild, index);
          range.setEnd(node.firstChild, index + 1);
          return range.getBoundingClientRect().left;
        })"""
    )
    box = name.bounding_box()
    assert first < box["x"] < last < box["x"] + box["width"]

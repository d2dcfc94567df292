"""The editor's page and report.html in Chromium."""

import shutil
import subprocess
import sys
import unicodedata
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from editor_helpers import (
    READ_ALPHA,
    UNSAVED_STATUS,
    add_object,
    convert_to_screen,
    drag_pointer,
    expect_mask,
    expect_open_photo,
    open_photo,
    read_shapes,
    wait_until_saved,
)
from helpers import compute_iou, wait_until
from PIL import Image
from playwright.sync_api import expect
from pycocotools.coco import COCO

from cocut.inputs.run_inputs import load_run_inputs

HTML_NAME = "<img src=x> & co"


@pytest.fixture
def start_process(photo_directory):
    """Start `cocut edit`, and return its process and address."""
    processes = []

    def start_process(port):
        command = f"-m cocut edit in -o out --quality fast --jobs 1 --port {port}".split()
        processes.append(subprocess.Popen([sys.executable, *command], stdout=subprocess.PIPE))
        with processes[-1].stdout as lines:
            return processes[-1], lines.readline().decode().strip()

    yield start_process
    for process in processes:
        process.kill()
        process.wait()


def test_command_draws_restarts_and_exports(page, start_process):
    process, address = start_process(0)
    assert urlsplit(address).hostname == "127.0.0.1"
    page.goto(address)
    open_photo(page, "flower_2")
    page.get_by_label("Name of the object").fill("flower")
    page.keyboard.press("Enter")
    left, right = (160, 187), (225, 187)
    expect_mask(page, right, True)
    drag_pointer(page, "r", (40, 60), (175, 320))
    expect_mask(page, right, False)
    page.keyboard.press("Control+z")
    expect_mask(page, right, True)
    assert read_shapes(page, "flower_2") == []
    page.keyboard.press("Control+Shift+z")
    expect_mask(page, right, False)

    process.kill()
    process.wait()
    drag_pointer(page, "o", (150, 150), (150, 220))
    expect(page.get_by_role("alert")).to_contain_text("Not saved yet")
    _, new_address = start_process(urlsplit(address).port)
    shapes = [(shape["label"], shape["shape_type"]) for shape in read_shapes(page, "flower_2")]
    assert shapes == [("flower", "rectangle"), ("flower", "linestrip")]
    assert new_address != address
    assert page.url.startswith(new_address)

    page.keyboard.press("a")
    expect(page.locator("#tally")).to_have_text("1 of 5 accepted")
    page.locator("#export").click()
    expect(page.locator("dialog output")).to_contain_text("as they are: 4 of 5 photos")
    page.get_by_role("button", name="Export", exact=True).click()
    expect(page.locator("dialog output")).to_contain_text("coco.json")
    coco = COCO("out/coco.json")
    masks = {image["file_name"]: np.zeros((360, 480), bool) for image in coco.imgs.values()}
    for annotation in coco.anns.values():
        masks[coco.imgs[annotation["image_id"]]["file_name"]] |= coco.annToMask(annotation) > 0
    assert [category["name"] for category in coco.cats.values()] == ["flower"]
    assert masks["flower_2.jpg"][left[::-1]]
    assert not masks["flower_2.jpg"][:, 177:].any()
    assert masks["flower_3.jpg"].any()


def test_tools_store_expected_marks(page, server):
    page.goto(server.start())
    open_photo(page, "flower_2")
    expect_mask(page, (173, 175), True)
    for key, y in zip("orer", (160, 170, 182, 192), strict=True):
        drag_pointer(page, key, (100, y), (250, y), button="right")
    assert [shape["label"] for shape in read_shapes(page, "flower_2")] == ["_background_"] * 4
    expect_mask(page, (173, 175), False)
    drag_pointer(page, "e", (173, 140), (173, 210))
    assert len(read_shapes(page, "flower_2")) == 8

    add_object(page, HTML_NAME)
    position = convert_to_screen(page, (300, 200))
    page.keyboard.down("Space")
    drag_pointer(page, "o", (300, 200), (280, 190))
    page.keyboard.up("Space")
    assert convert_to_screen(page, (300, 200)) != position
    drag_pointer(page, "2", (300.5, 200.5), (340.5, 220.5))
    *others, last = shapes = read_shapes(page, "flower_2")
    assert (len(others), last["label"]) == (8, HTML_NAME)
    assert [last["points"][0], last["points"][-1]] == [[300, 200], [340, 220]]

    page.get_by_role("button", name="Not here").nth(1).click()
    assert [shape["flags"] for shape in read_shapes(page, "flower_2")[8:]] == [{"absent": True}]
    page.reload()
    page.get_by_role("button", name="Not here").nth(1).click()
    assert read_shapes(page, "flower_2") == shapes

    for _ in range(7):
        page.keyboard.press("+")
    page.keyboard.press("o")
    page.locator("#stage").click()
    diameter = 2 * read_shapes(page, "flower_2")[-1]["radius"] + 1
    scale = page.locator("#stage img").bounding_box()["width"] / 480
    assert page.locator("#cursor").bounding_box()["width"] == pytest.approx(diameter * scale, abs=1)


def test_undo_after_accept_reverts_accept(page, server):
    page.goto(server.start())
    stroke = {"label": "001", "shape_type": "linestrip", "points": [[170, 180]], "radius": 4}
    server.editor.edit_photo("cup_3", marks=[stroke])
    page.get_by_label("Order").select_option("name")
    open_photo(page, "cup_2")
    page.keyboard.press("a")
    expect_open_photo(page, "cup_3")
    page.keyboard.press("Control+z")
    expect_open_photo(page, "cup_2")
    assert read_shapes(page, "cup_2") == []
    assert len(read_shapes(page, "cup_3")) == 1


@pytest.mark.parametrize("selector", ["#accept", "#absent"])
def test_double_click_accepts_one_photo(page, server, selector):
    page.goto(server.start())
    page.get_by_label("Order").select_option("name")
    open_photo(page, "cup_2")
    page.locator(selector).click()
    expect_open_photo(page, "cup_3")
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    wait_until_saved(page)
    assert [path.name for path in Path("out/strokes").iterdir()] == ["cup_2.jpg.json"]


def test_accept_does_not_return_to_passed_photo(page, server):
    page.goto(server.start())
    server.editor.wait_until_idle()
    page.reload()
    expect(page.locator("#status")).to_have_text("Saved and up to date")
    names = []
    for key in ("m", "a", "a"):
        expect(page.locator("#accept")).to_be_enabled()
        names.append(page.locator("#title b").text_content())
        page.keyboard.press(key)
        expect(page.locator("#title b")).not_to_have_text(names[-1])
        assert page.locator("#title b").text_content() not in names


def test_accept_stores_displayed_preview(page, server):
    page.goto(server.start())
    open_photo(page, "cup_2")
    drag_pointer(page, "b", (100, 175), (250, 175))
    wait_until_saved(page)
    rows, columns = np.mgrid[:360:2, :480:2]
    points = convert_to_screen(page, np.column_stack([columns.ravel(), rows.ravel()]) + 0.5)
    alpha = np.reshape(page.evaluate(READ_ALPHA, points), rows.shape)
    page.keyboard.press("a")
    wait_until_saved(page)
    (seed,) = load_run_inputs("in", annotations="out/strokes").seeds.values()
    stored = seed.labels.decompress()[::2, ::2] == 1
    is_unobscured = np.isin(alpha, (0, 0x99))  # by an outline or a stroke
    assert compute_iou(alpha == 0, stored & is_unobscured) > 0.995


def test_changes_while_server_is_down_are_saved(page, server):
    page.goto(server.start())
    open_photo(page, "flower_2")
    add_object(page, "second")
    wait_until_saved(page)
    server.stop()
    page.get_by_label("Name of the object").first.fill("flower")
    page.locator("#accept").click()
    expect(page.locator("#status")).to_have_text("Not saved")
    server.start()
    assert {shape["label"] for shape in read_shapes(page, "flower_2")} == {"flower"}
    expect(page.locator("#title b")).not_to_contain_text("flower_2")
    open_photo(page, "cup_2")
    drag_pointer(page, "o", (150, 150), (150, 220))
    assert [shape["label"] for shape in read_shapes(page, "cup_2")] == ["second"]


def test_name_is_saved_while_input_has_focus(page, server):
    page.goto(server.start())
    page.get_by_label("Name of the object").fill("")
    expect(page.locator("#status")).to_have_text(UNSAVED_STATUS)
    page.keyboard.type("flower")
    wait_until_saved(page)
    assert server.editor.get_object_names() == ["flower"]


def test_lost_response_drops_no_stroke(page, server):
    def drop_response(route):
        if route.request.method != "PUT" or dropped:
            return route.continue_()
        dropped.append(route.fetch())
        return route.abort()

    dropped = []
    page.goto(server.start())
    open_photo(page, "flower_2")
    page.route("**/api/photos/*", drop_response)
    for x in (150, 170):
        drag_pointer(page, "o", (x, 150), (x, 220))
    assert len(read_shapes(page, "flower_2")) == 2
    assert len(dropped) == 1


def test_objects_are_reordered_and_merged(page, server):
    page.goto(server.start())
    open_photo(page, "flower_2")
    add_object(page, "second")
    drag_pointer(page, "o", (150, 150), (150, 220))
    page.get_by_label("Move up").click()
    wait_until_saved(page)
    assert server.editor.get_object_names() == ["second", "object"]
    page.get_by_label("Remove or merge").click()
    page.locator("#remove-dialog select").select_option(label="Merge them into object")
    page.get_by_role("button", name="Remove", exact=True).click()
    expect(page.get_by_label("Name of the object")).to_have_count(1)
    expect_open_photo(page, "flower_2")
    drag_pointer(page, "o", (170, 150), (170, 220))
    assert [shape["label"] for shape in read_shapes(page, "flower_2")] == ["object", "object"]


def test_pin_and_rejection_show_before_response(photo_directory, page, server):
    (photo_directory / "flower_3.jpg").rename(photo_directory / f"{HTML_NAME}.jpg")
    page.goto(server.start())
    open_photo(page, "flower_2")
    page.route("**/api/photos/*", lambda route: route.abort())
    tile = page.locator(".tile", has_text=HTML_NAME)
    tile.hover()
    tile.locator(".pin").click()
    page.locator("#title").hover()
    expect(tile.get_by_role("button", name="Pin", pressed=True)).to_be_visible()
    page.locator(".partner", has_text=HTML_NAME).get_by_role("button", name="Reject").click()
    expect(page.locator(".partner.rejected")).to_have_count(1)
    expect(tile.locator(".pin")).to_be_hidden()


def test_header_shows_export_status(page, server):
    page.goto(server.start())
    open_photo(page, "flower_2")
    status, export_button = page.locator("#export-status"), page.locator("#export-dialog .primary")
    page.locator("#export").click()
    export_button.click()
    page.wait_for_event("requestfinished", lambda request: "api/state" in request.url)
    wait_until(lambda: server.editor.get_state()["export"]["status"] == "running")
    expect(status).to_have_text("Exporting…")
    server.stop()
    expect(status).to_have_text("Export failed")
    server.start()
    expect(page.get_by_role("alert")).to_be_hidden()
    export_button.click()
    page.keyboard.press("Escape")
    server.editor.wait_until_idle()
    expect(status).to_have_text("Exported")
    page.keyboard.press("n")
    expect(status).to_have_text("Export out of date")
    page.locator("#export").click()
    expect(page.get_by_label("COCO", exact=True)).to_be_disabled()


def test_export_dialog_sends_formats_and_options(page, server):
    page.goto(server.start())
    open_photo(page, "flower_2")
    page.keyboard.press("a")
    expect(page.locator("#tally")).to_have_text("1 of 5 accepted")
    page.locator("#export").click()
    page.get_by_label("Only accepted photos").check()
    expect(page.locator("dialog output")).to_contain_text("left out: 4 of 5 photos")
    expect(page.get_by_label("Validation fraction")).to_be_hidden()
    for title in ("YOLO segmentation", "Cut-outs"):
        page.get_by_label(title).check()
    page.get_by_label("Validation fraction").fill("0")
    page.get_by_label("Size, such as").fill("64x48")
    page.get_by_role("button", name="Export", exact=True).click()
    wait_until(lambda: server.editor.get_state()["export"]["status"] == "running")
    server.editor.wait_until_idle()
    expect(page.locator("dialog output")).to_contain_text("cutouts")
    assert Path("out/yolo/train.txt").read_text() == "./images/flower_2.jpg\n"
    assert [Image.open(path).size for path in Path("out/cutouts").iterdir()] == [(64, 48)]
    page.reload()
    page.locator("#export").click()
    expect(page.get_by_label("Validation fraction")).to_have_value("0")


def test_focused_controls_keep_their_keys(page, server):
    page.goto(server.start())
    open_photo(page, "flower_2")
    page.locator("#size").press("ArrowRight")
    expect(page.locator("#size")).to_have_value("5")
    page.locator("[data-tool=box]").press("Space")
    expect(page.locator("[data-tool=box]")).to_have_attribute("aria-pressed", "true")
    expect_open_photo(page, "flower_2")


def test_controls_do_not_overlap_in_narrow_window(page, server):
    page.goto(server.start())
    open_photo(page, "flower_2")
    add_object(page, "second")
    for width in (900, 700, 400):
        page.set_viewport_size({"width": width, "height": 900})
        controls = page.locator(
            ":is(header, main, aside, #filter) :is(button, input, select):visible"
        )
        boxes = controls.evaluate_all(
            "all => all.map((node) => node.getBoundingClientRect().toJSON())"
        )
        assert max(box["right"] for box in boxes) <= width
        for first, second in combinations(boxes, 2):
            overlap_x = min(first["right"], second["right"]) - max(first["left"], second["left"])
            overlap_y = min(first["bottom"], second["bottom"]) - max(first["top"], second["top"])
            assert min(overlap_x, overlap_y) < 1


def test_list_is_virtualised_and_searchable(write_image, page, server):
    write_image(unicodedata.normalize("NFD", "in/café.png"))
    write_image("in/0.png")
    for number in range(1, 1994):
        shutil.copy("in/0.png", f"in/{number}.png")
    page.goto(server.start())
    page.get_by_label("Order").select_option("name")
    expect(page.locator("#tally")).to_have_text("0 of 2000 accepted")
    page.locator("#list").evaluate("list => list.scrollTop = list.scrollHeight")
    open_photo(page, "1993.png")
    assert page.locator(".tile").count() < 50
    for query, expected_count in (("123", 12), ("CAFÉ", 1)):
        page.get_by_label("Find by name").fill(query)
        expect(page.locator(".tile")).to_have_count(expected_count)


def test_report_sorts_and_filters(write_image, labels, make_result, page):
    def get_stems():
        return [name.removesuffix(".jpg") for name in page.locator("h2").all_text_contents()]

    for name in ("a10", "a9", "b"):
        write_image(f"in/{name}.jpg")
    result = make_result("in", labels, labels, labels * 0)
    photos = [
        replace(photo, objects=[replace(entry, confidence=confidence) for entry in photo.objects])
        for photo, confidence in zip(result, (0.5, 0.9, 0.2), strict=True)
    ]
    replace(result, photos=photos).save("out")
    page.goto(Path("out/report.html").absolute().as_uri())
    assert get_stems() == ["b", "a10", "a9"]
    page.get_by_label("Sort").select_option("confident")
    assert get_stems() == ["a9", "a10", "b"]
    page.get_by_label("Sort").select_option("name")
    page.get_by_label("Show").select_option("present")
    assert get_stems() == ["a9", "a10"]
    page.get_by_label("Find").fill("A1")
    assert get_stems() == ["a10"]
    page.get_by_alt_text("Partner b.jpg").click()
    assert get_stems() == ["a9", "a10", "b"]

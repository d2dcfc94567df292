"""Functions that the tests of the editor's page share."""

import json
import re
from pathlib import Path

import numpy as np
from playwright.sync_api import expect

TIMEOUT_MS = 60_000
UNSAVED_STATUS = re.compile("Saving|Not saved|Disconnected")
# The page leaves the canvas transparent over the objects, and dims the background.
READ_ALPHA = """(points) => {
  const canvas = document.querySelector("canvas"), { left, top } = canvas.getBoundingClientRect();
  const { data, width } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  return points.map(([x, y]) => data[4 * (Math.floor(y - top) * width + Math.floor(x - left)) + 3]);
}"""


def open_photo(page, name):
    page.locator(".tile", has_text=name).locator(".open").click()
    expect_open_photo(page, name)


def expect_open_photo(page, name):
    expect(page.locator("#title b")).to_contain_text(name)
    expect(page.locator("#accept")).to_be_enabled()


def convert_to_screen(page, points):
    page.evaluate("new Promise(requestAnimationFrame)")
    box = page.locator("#stage img").bounding_box()
    return (np.multiply(points, box["width"] / 480) + np.array([box["x"], box["y"]])).tolist()


def drag_pointer(page, key, start, end, button="left"):
    page.keyboard.press(key)
    page.mouse.move(*convert_to_screen(page, start))
    page.mouse.down(button=button)
    page.mouse.move(*convert_to_screen(page, end), steps=4)
    page.mouse.up(button=button)


def expect_mask(page, point, is_inside):
    predicate = f"(points) => (({READ_ALPHA})(points)[0] === 0) === {json.dumps(is_inside)}"
    page.wait_for_function(predicate, arg=convert_to_screen(page, [point]))


def wait_until_saved(page):
    expect(page.locator("#status")).not_to_have_text(UNSAVED_STATUS)


def read_shapes(page, stem):
    wait_until_saved(page)
    path = Path(f"out/strokes/{stem}.jpg.json")
    return json.loads(path.read_text())["shapes"] if path.exists() else []


def add_object(page, name):
    page.get_by_text("Another object").click()
    expect(page.get_by_label("Name of the object").last).to_be_focused()
    page.keyboard.type(f"{name}\n")


def click_point(page, point, button="left"):
    page.mouse.click(*convert_to_screen(page, point), button=button)

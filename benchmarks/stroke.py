"""How long the editor takes to start, and to respond on a 12-megapixel photo, in Chromium.

The start has an empty feature cache. A response is timed from the pointer's event until the frame
with the new mask or proposal has been drawn.
Needs the `test` extra, and `chromium` on PATH.
"""

import os
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
from PIL import Image
from playwright.sync_api import Page, sync_playwright

from cocut.demo import write_photos

PHOTO_SIZE = (4000, 3000)
TIMEOUT_MS = 300_000
START_MILESTONES = {
    "the list": ".tile",
    "the first mask": "#accept:enabled",
    "the discovered objects": ".choice",
    "all masks": "text=Saved and up to date",
}
MASK_RESPONSE = ["pointerup", "#stage", "data-revision"]
PROPOSAL_RESPONSE = ["pointermove", "#proposal", "d"]
LATENCY_SCRIPT = """([eventType, selector, attribute]) => {
  const element = document.querySelector(selector);
  const before = element.getAttribute(attribute);
  let start;
  addEventListener(eventType, (event) => (start = event.timeStamp), { once: true });
  window.latency = new Promise((resolve) => {
    const observer = new MutationObserver(() => {
      if (element.getAttribute(attribute) === before) return;
      observer.disconnect();
      const stop = () => setTimeout(() => resolve(performance.now() - start));  // after the frame
      if (attribute === "d") requestAnimationFrame(stop);
      else stop();  // the mask is drawn within an animation frame
    });
    observer.observe(element, { attributeFilter: [attribute] });
  });
}"""


@contextmanager
def open_editor(directory: Path) -> Iterator[Page]:
    """Start the editor on the demo photos, and open one of PHOTO_SIZE."""
    write_photos(directory / "photos")
    large = directory / "photos" / "flower_1.jpg"
    Image.open(large).resize(PHOTO_SIZE, Image.Resampling.LANCZOS).save(large, quality=92)
    command = [sys.executable, "-m", "cocut", "edit", "photos", "-o", "out"]
    environment = os.environ | {"COCUT_CACHE": str(directory / "store")}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.set_default_timeout(TIMEOUT_MS)
        start_time = time.perf_counter()
        server = subprocess.Popen(
            command, cwd=directory, env=environment, stdout=subprocess.PIPE, text=True
        )
        try:
            page.goto(server.stdout.readline() if server.stdout else "")
            for name, selector in START_MILESTONES.items():
                page.locator(selector).first.wait_for()
                click.echo(f"start to {name}: {time.perf_counter() - start_time:.1f} s")
            page.locator(".tile", has_text=large.name).click()
            page.wait_for_timeout(2000)
            yield page
        finally:
            server.terminate()
            server.wait()


def sample_points(page: Page, rng: np.random.Generator, on_object: bool) -> list[list[float]]:
    """Return two nearby screen points on the flower (centre) or on the leaves (left)."""
    box = page.locator("#stage img").bounding_box()
    assert box
    start = rng.uniform((0.42, 0.4), (0.52, 0.6)) if on_object else rng.uniform(0.03, (0.15, 0.9))
    size, origin = np.array([[box["width"], box["height"]], [box["x"], box["y"]]])
    return (np.array([start, start + 0.05]) * size + origin).tolist()


def time_stroke(page: Page, rng: np.random.Generator, on_object: bool) -> dict[str, float]:
    start, end = sample_points(page, rng, on_object)
    page.keyboard.press("o" if on_object else "b")
    page.evaluate(LATENCY_SCRIPT, MASK_RESPONSE)
    page.mouse.move(start[0], start[1])
    page.mouse.down()
    page.mouse.move(end[0], end[1], steps=15)
    page.mouse.up()
    return {"stroke": page.evaluate("latency")}


def time_click(page: Page, rng: np.random.Generator, on_object: bool) -> dict[str, float]:
    (x, y), _ = sample_points(page, rng, on_object)
    page.mouse.move(0, 0)  # hides the previous proposal
    page.keyboard.press("c")
    page.evaluate(LATENCY_SCRIPT, PROPOSAL_RESPONSE)
    page.mouse.move(x, y)
    hover_ms = page.evaluate("latency")
    page.evaluate(LATENCY_SCRIPT, MASK_RESPONSE)
    page.mouse.click(x, y, button="left" if on_object else "right")
    return {"hover": hover_ms, "click": page.evaluate("latency")}


@click.command(help=__doc__)
@click.option("--strokes", "count", default=30, show_default=True, help="And as many clicks.")
def main(count: int) -> None:
    rng, latencies = np.random.default_rng(0), defaultdict[str, list[float]](list)
    with TemporaryDirectory() as directory, open_editor(Path(directory)) as page:
        for time_gesture, index in product((time_stroke, time_click), range(count)):
            for name, milliseconds in time_gesture(page, rng, index % 2 == 0).items():
                latencies[name].append(milliseconds)
            page.wait_for_timeout(rng.uniform(200, 2000))  # so some fall into the background pass
    for name, values in latencies.items():
        median, p95 = np.percentile(values, [50, 95])
        click.echo(
            f"{name} on {PHOTO_SIZE[0]}x{PHOTO_SIZE[1]}, {count} times: first {values[0]:.0f} ms, "
            f"median {median:.0f} ms, 95th percentile {p95:.0f} ms, slowest {max(values):.0f} ms"
        )


if __name__ == "__main__":
    main()

"""Writes docs/overview.jpg: a photo, its cut-out and the editor. Needs `chromium` on PATH."""

import shutil
import subprocess
import sys
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image, ImageOps
from playwright.sync_api import sync_playwright
from skimage.data import stereo_motorcycle

import cocut

OVERVIEW_PATH = Path(__file__).parents[1] / "docs" / "overview.jpg"
EDITOR_SIZE, TILE_SIZE, GAP_PIXELS = (1100, 640), (468, 316), 8
TIMEOUT_MS = 300_000


def capture_editor(directory: Path) -> Image.Image:
    command = [sys.executable, "-m", "cocut", "edit", "photos", "-o", "edits", "--jobs", "1"]
    with (
        subprocess.Popen(command, cwd=directory, stdout=subprocess.PIPE, text=True) as server,
        sync_playwright() as playwright,
    ):
        try:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": EDITOR_SIZE[0], "height": EDITOR_SIZE[1]})
            page.goto(server.stdout.readline())
            page.get_by_text("Saved and up to date").wait_for(timeout=TIMEOUT_MS)
            page.wait_for_timeout(3000)  # for the thumbnails
            return Image.open(BytesIO(page.screenshot()))
        finally:
            server.terminate()


def draw_overview(directory: Path) -> Image.Image:
    (photos := directory / "photos").mkdir()
    for name, pixels in zip(("left", "right"), stereo_motorcycle()[:2], strict=True):
        Image.fromarray(pixels).save(photos / f"{name}.png")
    cocut.segment(photos, jobs=1).save(directory / "out", background="white")
    left = TILE_SIZE[0] + GAP_PIXELS
    overview = Image.new("RGB", (left + EDITOR_SIZE[0], EDITOR_SIZE[1]), "white")
    for row, path in enumerate([photos / "left.png", directory / "out/cutouts/left.png"]):
        tile = ImageOps.fit(Image.open(path), TILE_SIZE, Image.Resampling.LANCZOS)
        overview.paste(tile, (0, row * (TILE_SIZE[1] + GAP_PIXELS)))
    overview.paste(capture_editor(directory), (left, 0))
    return overview


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        draw_overview(Path(scratch)).save(OVERVIEW_PATH, quality=88)

import shutil
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from cocut import CocutError, Partners, Skipped
from cocut.inputs.run_inputs import load_run_inputs
from cocut.output.contact_sheet import TILE_SIZE
from cocut.output.overlay import compute_label_colour
from cocut.ranker.options import Options

MARKUP_NAME = "<b id='x'>50% \"a\" & #1?"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text.strip())

    def list_values(self, attribute):
        return [values[attribute] for _, values in self.tags if attribute in values]


@pytest.fixture
def result(write_image, labels, make_result):
    for name in (f"in/{MARKUP_NAME}.jpg", "in/b.jpg", "pool/c.jpg"):
        write_image(name)
    inputs = load_run_inputs("in", pool=["in", "pool"])
    return make_result(
        inputs,
        labels,
        labels * 0,
        names=(MARKUP_NAME, "dog"),
        skipped=[Skipped(MARKUP_NAME, MARKUP_NAME)],
    )


@pytest.fixture
def partners(result):
    return Partners(result[0].photo, result[0].partners, (), options=Options("classic", jobs=1))


def test_report_is_relocatable_and_escapes_names(result):
    result.save("out")
    moved = Path("out").rename("moved")
    page = Page((moved / "report.html").read_text())
    assert {f"{MARKUP_NAME}.jpg", f"{MARKUP_NAME} 0.90"} <= set(page.texts)
    assert "x" not in page.list_values("id")
    assert len(set(page.list_values("src"))) == 3
    for link in page.list_values("src") + page.list_values("href"):
        assert (
            link[1:] in page.list_values("id")
            if link[0] == "#"
            else (moved / unquote(link)).is_file()
        )


def test_report_distinguishes_alone_from_absent(write_image, labels, make_result):
    for name in "abc":
        write_image(f"in/{name}.jpg")
    result = make_result("in", labels, labels, labels * 0)
    alone = replace(
        result[1], objects=[replace(finding, present=False) for finding in result[1].objects]
    )
    replace(result, photos=(result[0], alone, result[2])).save("out")
    page = Page(Path("out/report.html").read_text())
    assert page.list_values("data-state") == ["present", "alone", "absent"]


def test_report_lists_every_partner_with_reasons(write_image, labels, make_result):
    for index in range(8):
        write_image(f"pool/{index}.jpg")
    make_result(load_run_inputs("pool/0.jpg", pool="pool"), labels).save("out")
    page = Page(Path("out/report.html").read_text())
    assert page.texts.count(": it is an average candidate") == 7
    assert sum(Path("out", source).is_file() for source in page.list_values("src")) == 8


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_report_restores_sort_and_filter_after_back(write_image, labels, make_result):
    for name in ("b2", "b10", "a"):
        write_image(f"in/{name}.jpg")
    write_image("masks/a.png", (labels > 0).astype(np.uint8) * 255)
    make_result(load_run_inputs("in", masks="masks"), labels, labels, labels).save("out")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(Path("out/report.html").resolve().as_uri())
        names = page.locator("article h2")
        expect(page.locator("article:has(.accepted) h2")).to_have_text(["a.jpg"])
        page.get_by_label("Sort").select_option("name")
        page.get_by_label("Show").select_option("not accepted")
        for link in ("The mask of b2.jpg", "Partner a.jpg"):  # another page, then a hidden card
            with page.expect_navigation():
                page.get_by_alt_text(link).first.click()
            page.go_back()
            expect(names).to_have_text(["b2.jpg", "b10.jpg"], timeout=60_000)
            expect(page.get_by_label("Show")).to_have_value("not accepted")


def test_repr_html_embeds_thumbnails(result, partners):
    for displayed, count in ((result, 2), (partners, 3)):
        page = Page(displayed._repr_html_())
        assert [src[:27] for src in page.list_values("src")] == [
            "data:image/jpeg;base64,/9j/"
        ] * count
        assert f"{MARKUP_NAME}.jpg" in page.texts


def test_save_sheet_replaces_sheet_but_not_photo(partners, write_image):
    partners.save_sheet("sheet.png")
    replace(partners, partners=partners.partners * 2).save_sheet("sheet.png")
    sheet = np.array(Image.open("sheet.png"))
    assert len(sheet) > 2 * TILE_SIZE[1]
    assert (np.abs(sheet - np.array(compute_label_colour(1))).max(axis=2) < 20).any()
    write_image("photo.png")
    with pytest.raises(CocutError, match="not a contact sheet"):
        partners.save_sheet("photo.png")

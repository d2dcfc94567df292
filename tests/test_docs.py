import re
import runpy
from pathlib import Path

import pytest

from cocut.ranker.cues.names import CUE_NAMES

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def list_anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text("utf-8"))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_api_reference_is_current():
    generator = runpy.run_path(ROOT / "tools" / "generate_api_reference.py")
    is_current = generator["REFERENCE_PATH"].read_text("utf-8") == generator["render_reference"]()
    assert is_current, "run: python tools/generate_api_reference.py"


def test_manual_defines_every_cue():
    rows = re.findall(r"(?m)^\| `(\w+)`", (ROOT / "docs" / "partners.md").read_text("utf-8"))
    assert {"same_object"}.union(*CUE_NAMES.values()) <= set(rows)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    for path, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]+))?\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in list_anchors(target)

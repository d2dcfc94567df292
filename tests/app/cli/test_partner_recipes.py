"""The manual's recipes for discovery and ranking, on four of the demo's photos."""

import json
from pathlib import Path

import pytest
from helpers import read_recipe_commands, run_cli

from cocut.demo import write_photos


@pytest.fixture
def photos(write_image):
    write_photos(Path("demo"))
    Path("photos").mkdir()
    for stem in ("cup_2", "cup_3", "cup_4", "cat"):
        Path(f"demo/{stem}.jpg").copy_into("photos")


def run_recipe(title):
    results = [run_cli(words[1:]) for words in read_recipe_commands(title)]
    assert [result.exit_code for result in results] == [0, 0]
    return results[-1]


def test_discovery_recipe_annotates_the_shared_object(photos):
    run_recipe("One of several shared objects to a COCO file")
    coco = json.loads(Path("out/coco.json").read_text())
    names = {image["id"]: image["file_name"] for image in coco["images"]}
    assert [category["name"] for category in coco["categories"]] == ["horse"]
    annotated = {names[annotation["image_id"]] for annotation in coco["annotations"]}
    assert annotated >= {"cup_2.jpg", "cup_3.jpg", "cup_4.jpg"}


def test_ranking_recipe_lists_photos_of_the_same_object(photos):
    Path("photos/cup_4.jpg").rename("query.jpg")
    rows = run_recipe("The best partners of a photo in a large collection").stdout.splitlines()
    assert {Path(row.split()[3]).stem for row in rows[1:]} == {"cup_2", "cup_3"}
    assert Path("partners.png").is_file()

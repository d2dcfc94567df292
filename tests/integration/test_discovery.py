"""Discovery through the API and the command, on real photographs."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from helpers import FORMAT_1_MODEL_PATH, compute_iou, run_cli
from PIL import Image

import cocut
from cocut.coseg.label_map import CompressedLabelMap
from cocut.coseg.seeds import Seed
from cocut.demo import write_photos
from cocut.inputs.run_inputs import load_run_inputs
from cocut.ranker.options import Options
from cocut.ranker.pipeline.run import segment_photos


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return write_photos(tmp_path_factory.mktemp("photos"))[0].parent


@pytest.fixture(scope="module")
def discovery(directory):
    return cocut.discover(directory, 2)


def list_names(discovered):
    return sorted(photo.name for photo in discovered.photos)


def test_mixed_directory_yields_each_object_with_its_photos(discovery):
    expected = [[f"{kind}_{number}.jpg" for number in (1, 2, 3, 4)] for kind in ("cup", "flower")]
    assert sorted(map(list_names, discovery)) == expected
    assert discovery[0].score >= discovery[1].score


def test_saved_seeds_equal_those_in_memory(discovery, directory, tmp_path):
    seeds = load_run_inputs(directory, annotations=discovery.save(tmp_path)[0]).seeds
    saved = {photo.name: seed.labels.decompress() for photo, seed in seeds.items()}
    assert saved.keys() == {photo.name for photo in discovery[0].seeds}
    for photo, seed in discovery[0].seeds.items():
        for label in (0, 1):
            assert compute_iou(saved[photo.name] == label, seed.labels.decompress() == label) > 0.8


def test_seeds_select_one_of_two_objects_in_each_photo(directory, tmp_path):
    pairs = {
        f"pair_{cup}": np.hstack(
            [Image.open(directory / name) for name in (f"cup_{cup}.jpg", f"flower_{flower}.jpg")]
        )
        for cup, flower in ((2, 3), (3, 2), (4, 4))
    }
    left_fractions = []
    for seeds in cocut.discover(pairs, 2, quality="fast").save(tmp_path):
        masks = np.array([r.mask for r in cocut.segment(pairs, annotations=seeds, quality="fast")])
        left_fractions.append(masks[..., :480].sum() / masks.sum())
    assert sorted(left_fractions) == pytest.approx([0, 1], abs=0.03)


def test_result_does_not_depend_on_names_or_order(discovery, directory):
    paths = sorted(directory.glob("*.jpg"), reverse=True)
    renamed = cocut.discover({str(index): path for index, path in enumerate(paths)}, 2)
    assert [found.score for found in renamed] == [found.score for found in discovery]


@pytest.mark.parametrize("names", [["cat.jpg"], ["cat.jpg", "cup_2.jpg"]])
def test_photos_that_share_nothing_yield_no_object(directory, tmp_path, names):
    result = run_cli(["discover", *(directory / name for name in names), "-o", tmp_path, "--json"])
    assert json.loads(result.stdout)["objects"] == []
    assert "No object is shared" in result.stderr


def test_rerun_replaces_its_own_files_and_never_a_corrected_seed(directory, tmp_path):
    photos = shutil.copytree(directory, tmp_path / "photos")
    arguments = ["discover", photos, "-o", photos / "out", "--json", "-k"]
    first = json.loads(run_cli([*arguments, 2]).stdout)["objects"]
    assert [entry["photo_count"] for entry in first] == [4, 4]
    assert len(load_run_inputs(photos).photos) == 9
    assert json.loads(run_cli([*arguments, 1]).stdout)["objects"] == first[:1]
    paths = list((photos / "out/objects").rglob("*.json"))
    assert {path.parent.name for path in paths} == {"1"}
    paths[0].write_text("corrected")
    assert "changed since cocut wrote it" in run_cli([*arguments, 1]).stderr
    assert paths[0].read_text() == "corrected"


def test_clean_run_keeps_the_discovered_objects(discovery, directory, tmp_path):
    seed_directory = discovery.save(tmp_path)[0]
    paths = {tmp_path / "objects.png", *tmp_path.glob("objects/*/*")}
    result = cocut.segment(directory, annotations=seed_directory, quality="fast")
    result.save(tmp_path, clean=True)
    assert all(path.exists() for path in paths)
    replace(discovery, objects=discovery.objects[:1]).save(tmp_path)
    assert not list(tmp_path.glob("objects/2/*"))


@pytest.mark.parametrize("name", [".", "objects"])
def test_parent_of_seed_directories_is_refused(discovery, directory, tmp_path, name):
    discovery.save(tmp_path)
    with pytest.raises(cocut.CocutError, match=r"pass one of them, such as .*objects.1$"):
        load_run_inputs(directory, annotations=tmp_path / name)


@pytest.mark.parametrize(("pattern", "expected"), [("*.jpg", True), ("flower*", False)])
def test_segment_mentions_discovery_for_a_second_object(directory, tmp_path, pattern, expected):
    result = run_cli(["segment", *directory.glob(pattern), "-o", tmp_path, "--quality", "fast"])
    assert ("cocut discover" in result.stderr) == expected


def test_seeds_of_two_objects_are_not_merged(discovery, directory, tmp_path):
    with pytest.raises(cocut.CocutError, match="different discovered objects"):
        load_run_inputs(directory, annotations=discovery.save(tmp_path))


def test_format_1_model_is_refused(directory):
    with pytest.raises(cocut.CocutError, match="format 2"):
        cocut.discover(directory, model=FORMAT_1_MODEL_PATH)


@pytest.fixture(scope="module")
def riders(data):
    numbers = (1034, 1023, 1006, 1030, 1036)
    return [data / f"pascal/images/horse/img_{number}.jpg" for number in numbers]


def compute_horse_ious(data, results):
    ious = []
    for result in results:
        path = data / "pascal/masks/horse" / result.photo.name.replace(".jpg", ".png")
        ground_truth = np.array(Image.open(path).convert("L"))
        ious.append(compute_iou(result.mask & (ground_truth != 128), ground_truth == 255))
    return np.array(ious)


def test_horse_and_rider_are_separate_choices(data, riders, tmp_path):
    horse_ious, rider_ious = (
        compute_horse_ious(data, cocut.segment(riders, annotations=seeds, quality="fast"))
        for seeds in cocut.discover(riders, 2, quality="fast").save(tmp_path)
    )
    assert horse_ious.min() > 0.5
    assert rider_ious.max() < 0.25


def test_background_strokes_on_two_photos_improve_the_others(data, riders):
    horse, rider = cocut.discover(riders, 2, quality="fast")
    seeds = {
        photo: Seed(CompressedLabelMap.compress(np.where(seed.labels.decompress() == 1, 0, 255)))
        for photo, seed in list(rider.seeds.items())[:2]
    }
    others = [photo for photo in horse.photos if photo not in seeds]
    before, after = (
        compute_horse_ious(
            data, segment_photos(others, horse.photos, marks, Options(quality="fast")).photos
        )
        for marks in ({}, seeds)
    )
    assert after.mean() > before.mean() + 0.05

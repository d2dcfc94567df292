"""The deep method through the whole pipeline, on real photographs."""

import shutil

import numpy as np
import pytest
from helpers import compute_iou
from PIL import Image
from scipy import ndimage
from skimage.data import camera, rocket
from sklearn.datasets import load_sample_image

import cocut
from cocut.demo import write_photos
from cocut.inputs.run_inputs import load_run_inputs
from cocut.models.model import load_pretrained_model
from cocut.ranker.methods import deep
from cocut.ranker.options import Options
from cocut.ranker.pipeline.run import segment_photos

CUPS = [f"cup_{n}.jpg" for n in (1, 2, 3, 4)]


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return write_photos(tmp_path_factory.mktemp("photos"))[0].parent


@pytest.fixture(scope="module")
def pairs(directory):
    """Photos with a cup on one side and a flower on the other."""
    photos = {}
    for index, (cup, flower) in enumerate([(2, 3), (3, 2), (4, 4), (2, 2)]):
        sides = [
            np.array(Image.open(directory / f)) for f in (f"cup_{cup}.jpg", f"flower_{flower}.jpg")
        ]
        photos[f"p{index}"] = np.hstack(sides[:: 1 - 2 * (index % 2)])
    return photos


def index_by_name(result):
    return {segmentation.photo.name: segmentation for segmentation in result}


def make_strokes(shape, foreground, background=None):
    strokes = np.zeros(shape[:2], np.uint8)
    strokes[foreground] = 1
    if background:
        strokes[background] = 2
    return strokes


def get_cup_window(index):
    return np.s_[:, 480:] if index % 2 else np.s_[:, :480]


def test_mixed_directory_selects_partners_of_same_object(directory):
    results = index_by_name(cocut.segment(directory))
    for name in CUPS:
        partners = {partner.photo.name for partner in results[name].partners}
        # A photo of another object in the same scene is still taken for a partner.
        assert partners - ({"flower_4.jpg"} if name == "cup_3.jpg" else set()) == set(CUPS) - {name}
        assert results[name].present
        assert results[name].partners
    cat = results["cat.jpg"]
    assert not cat.present
    assert not cat.partners
    assert cat.mask.mean() > 0.3
    assert not index_by_name(cocut.segment(directory, drop_absent=True))["cat.jpg"].mask.any()


def test_best_quality_segments_the_same_object(directory):
    image = load_sample_image("flower.jpg")
    components, _ = ndimage.label(image[..., 0] > 90)  # the leaves hold hardly any red
    ground_truth = ndimage.binary_fill_holes(
        np.isin(components, components[[200, 420], [310, 370]])
    )  # two blooms
    default, best = (
        cocut.segment(directory / "flower_1.jpg", pool=directory, quality=quality)[0].mask
        for quality in ("default", "best")
    )
    assert compute_iou(best, ground_truth) > 0.95
    assert (best != default).any()


@pytest.mark.parametrize(
    ("kind", "cup_fraction"),
    [
        ("cup", 1),
        pytest.param(
            "flower", 0, marks=pytest.mark.xfail(strict=True, reason="the model also takes the cup")
        ),
    ],
)
def test_pool_selects_one_of_two_objects(directory, pairs, kind, cup_fraction):
    (result,) = cocut.segment(pairs["p0"], pool=sorted(directory.glob(f"{kind}_*")))
    fraction = result.mask[get_cup_window(0)].sum() / result.mask.sum()
    assert fraction == pytest.approx(cup_fraction, abs=0.02)


def test_foreground_strokes_select_object_in_every_photo(pairs):
    strokes = make_strokes(pairs["p0"].shape, np.s_[120:270, 170:174])
    for index, result in enumerate(cocut.segment(pairs, scribbles={"p0": strokes})):
        assert result.present
        assert result.mask[get_cup_window(index)].sum() > 0.95 * result.mask.sum() > 15_000


def test_strokes_select_background_region():
    photo = camera()  # a man fills the frame; the sky is above row 110, right of column 340
    photos = {"a": photo, "b": photo[10:, ::-1][:, :480]}
    strokes = make_strokes(photo.shape, np.s_[30:34, 20:480], np.s_[200:380, 90:94])
    mask = cocut.segment(photos, scribbles={"a": strokes})[1].mask
    assert mask[:80, :150].mean() > 0.95
    assert mask[200:350, 380:440].mean() < 0.02


def test_strokes_and_masks_are_preserved(directory):
    rng = np.random.default_rng(0)
    strokes = rng.choice([0, 1, 2], (360, 480), p=[0.998, 0.001, 0.001]).astype(np.uint8)
    mask = rng.random((360, 480)) < 0.3
    results = index_by_name(
        cocut.segment(directory, scribbles={"cup_2.jpg": strokes}, masks={"cup_3.jpg": mask})
    )
    assert (results["cup_2.jpg"].mask == (strokes == 1))[strokes > 0].all()
    assert (results["cup_3.jpg"].mask == mask).all()
    assert results["cup_3.jpg"].confidence == 1


def test_two_named_objects_are_cut_in_one_run(directory, pairs):
    alone = index_by_name(cocut.segment(directory))
    classes = np.hstack([alone["cup_2.jpg"].mask, 2 * alone["flower_3.jpg"].mask]).astype(np.uint8)
    palette = Image.fromarray(classes)
    palette.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    photos = {**pairs, "flower": directory / "flower_1.jpg", "cat": directory / "cat.jpg"}
    results = index_by_name(cocut.segment(photos, masks={"p0": palette}))
    expected = np.hstack([2 * alone["flower_2.jpg"].mask, alone["cup_3.jpg"].mask])
    assert (results["p1"].labels == expected).mean() > 0.97
    assert [finding.present for finding in results["flower"].objects] == [False, True]
    assert not results["cat"].present
    assert not results["cat"].mask.any()


def test_unseeded_object_survives_marking_a_second_object(directory):
    before = cocut.segment([directory / name for name in CUPS])
    strokes = make_strokes(before["cup_2.jpg"].mask.shape, np.s_[5:9, 20:460])
    photos = [directory / name for name in CUPS]
    inputs = load_run_inputs(photos, scribbles={"cup_2.jpg": strokes})
    (name,) = next(iter(inputs.seeds.values())).names
    after = segment_photos(inputs.photos, None, inputs.seeds, Options(), object_names=["cup", name])
    for expected, result in zip(before, after.photos, strict=True):
        assert (result.labels[expected.mask] == 1).mean() > 0.97
    assert (after.photos[1].labels[strokes == 1] == 2).all()


def test_confidence_decreases_with_mask_quality(directory):
    image = np.array(Image.open(directory / "cup_2.jpg"))
    pool = [directory / name for name in CUPS if name != "cup_2.jpg"]
    noisy = np.random.default_rng(0).normal(112 + image / 8, 50).clip(0, 255).astype(np.uint8)
    clean, degraded = cocut.segment([image, noisy], pool=pool)
    assert 0 < compute_iou(degraded.mask, clean.mask) < 0.6
    assert degraded.confidence < clean.confidence - 0.1


def test_default_masks_have_no_specks_or_pinholes(directory):
    for result in cocut.segment([directory / name for name in CUPS]):
        for mask, structure in (
            (result.mask, np.ones((3, 3))),
            (np.pad(~result.mask, 1, constant_values=True), None),
        ):
            components, _ = ndimage.label(mask, structure)
            assert np.bincount(components.ravel())[1:].min() >= 16


@pytest.mark.parametrize("strategy", ["ranker", "embedding", "gist", "random"])
def test_k_is_exact_and_copies_are_not_partners(directory, tmp_path, strategy):
    Image.open(directory / "cup_2.jpg").save(tmp_path / "copy.png")
    pool = [directory, tmp_path / "copy.png"]
    for k, count in ((5, 5), (50, 8)):
        (result,) = cocut.segment(directory / "cup_2.jpg", pool=pool, partners=strategy, k=k)
        names = {partner.photo.name for partner in result.partners}
        assert len(names) == count
        assert not names & {"cup_2.jpg", "copy.png"}


def test_results_do_not_depend_on_names_order_or_jobs(directory):
    files = sorted(directory.glob("*.jpg"))
    first = cocut.segment(files, jobs=1)
    second = cocut.segment({f"{n}": file for n, file in enumerate(files[::-1])}, jobs=2)
    for one, other in zip(first, list(second)[::-1], strict=True):
        assert (one.mask == other.mask).all()
        assert one.confidence == other.confidence


def test_renamed_file_or_larger_pool_repeats_no_network_pass(directory, tmp_path, monkeypatch):
    cocut.rank_partners(directory / "cup_1.jpg", directory)
    calls, run = [], deep.run_dino
    monkeypatch.setattr(deep, "run_dino", lambda *arguments: calls.append(1) or run(*arguments))
    shutil.copy(directory / "cat.jpg", tmp_path / "renamed.jpg")
    Image.fromarray(rocket()).save(tmp_path / "new.png")
    cocut.rank_partners(directory / "cup_1.jpg", [directory, tmp_path])
    assert len(calls) == 1


def test_partners_are_sorted_by_score(directory):
    ranking = cocut.rank_partners(directory / "flower_2.jpg", directory, k=8)
    scores = [partner.score for partner in ranking]
    assert scores == sorted(scores, reverse=True)


@pytest.mark.parametrize("shape", [(1, 1), (40, 800), (3000, 2), (300, 400)])
def test_blank_and_extreme_photos_get_masks_of_their_shape(shape):
    photos = [np.full((*shape, 3), level, np.uint8) for level in (0, 0, 255)]
    for result in cocut.segment(photos):
        assert result.mask.shape == shape
        assert np.isfinite(result.confidence)


def test_accuracy_on_class_unseen_in_training(data):
    files = sorted((data / "msrc/images/cat").iterdir())[:6]
    ious = []
    for file, result in zip(files, cocut.segment(files), strict=True):
        ground_truth = np.array(Image.open(data / "msrc/masks/cat" / f"{file.stem}.png")) == 255
        ious.append(compute_iou(result.mask, ground_truth))
    assert np.mean(ious) > 0.8


@pytest.mark.parametrize("name", ["bird/12_10_s", "chair/14_10_s", "face/6_10_s"])
def test_video_frames_do_not_reduce_accuracy(data, name):
    photo, ground_truth = (
        np.array(Image.open(data / f"msrc/{kind}/{name}.png")) for kind in ("images", "masks")
    )
    later, ground_truth = [photo[2:, 6:], photo[4:, 12:]], ground_truth == 255
    together, alone = (
        cocut.segment(photo, pool=later, partners=strategy)[0] for strategy in ("ranker", "none")
    )
    ious = [compute_iou(result.mask, ground_truth) for result in (together, alone)]
    assert together.partners
    assert ious[0] > ious[1] - 0.025


def test_small_directory_does_not_invent_absent_object(directory):
    strokes = make_strokes((360, 480), np.s_[120:270, 170:174])
    photos = [directory / f"{stem}.jpg" for stem in ("cup_2", "cup_3", "flower_2")]
    results = cocut.segment(photos, scribbles={"cup_2.jpg": strokes})
    assert [result.mask.any() for result in results] == [True, True, False]


def test_object_that_fills_the_frame_is_whole(directory):
    close_up = load_sample_image("flower.jpg")[150:290, 240:380]
    (result,) = cocut.segment(close_up, pool=sorted(directory.glob("flower_[234].jpg")))
    assert result.mask.mean() > 0.95


def test_unrelated_photos_do_not_flip_masks_of_copies(directory, data):
    """The photos differ in a digit, which is part of the mask."""
    copies = sorted((data / "formats/exif").iterdir())[::2]
    results = cocut.segment(copies, pool=[*copies, directory])
    assert min(compute_iou(results[0].mask, result.mask) for result in results) > 0.7


def test_trained_model_finds_its_objects_by_name_in_one_photo(
    directory, pairs, tmp_path, monkeypatch
):
    monkeypatch.setattr("cocut.training.train.fit_model", lambda *_: load_pretrained_model("deep"))
    results = index_by_name(cocut.segment(directory))
    for kind in ("cup", "flower"):
        for name in (f"{kind}_{number}" for number in (1, 2, 3)):
            result = results[f"{name}.jpg"]
            for part, array in (("images", result.photo.read()), ("masks", result.mask)):
                (tmp_path / part / kind).mkdir(parents=True, exist_ok=True)
                Image.fromarray(array).save(tmp_path / part / kind / f"{name}.png")
    cocut.train(tmp_path, compare=False).save(model := tmp_path / "model.json")
    (result,) = cocut.segment(pairs["p2"], model=model)
    assert [finding.name for finding in result.objects] == ["cup", "flower"]
    expected = np.hstack([results["cup_4.jpg"].mask, 2 * results["flower_4.jpg"].mask])
    for label in (1, 2):
        assert compute_iou(result.labels == label, expected == label) > 0.85
    assert not cocut.segment(directory / "cat.jpg", model=model)[0].mask.any()


def test_small_object_in_large_photo_is_cut_in_a_zoomed_window(directory):
    (source,) = cocut.segment(directory / "cup_2.jpg", pool=directory)
    photo = np.array(
        Image.open(directory / "cup_2.jpg").crop((400, 0, 480, 60)).resize((4000, 3000))
    )
    expected, window = np.zeros(photo.shape[:2], bool), np.s_[2000:2360, 900:1380]
    expected[window] = source.mask
    photo[expected] = source.photo.read()[source.mask]
    strokes = make_strokes((360, 480), np.s_[120:270, 170:174])
    pool = [directory / "cup_2.jpg"]
    (result,) = cocut.segment([photo], pool=pool, scribbles={pool[0]: strokes})
    assert compute_iou(result.mask, expected) > 0.93


def test_strokes_on_motorcyclists_find_other_people(data):
    seeds = sorted((data / "pascal/scribbles/person").iterdir())[:3]
    pool = [data / f"pascal/images/person/{path.stem}.jpg" for path in seeds]
    photos = sorted((data / "pascal/images/person").iterdir())[:40:10]
    results = cocut.segment(photos, pool=pool, scribbles=dict(zip(pool, seeds, strict=True)))
    ious = []
    for photo, result in zip(photos, results, strict=True):
        ground_truth = np.array(Image.open(data / f"pascal/masks/person/{photo.stem}.png"))
        ious.append(compute_iou(result.mask & (ground_truth != 128), ground_truth == 255))
    assert np.mean(ious) > 0.65


def test_cached_trials_give_the_same_ranking(directory, tmp_path, monkeypatch):
    monkeypatch.setattr("cocut.coseg.deep.trials.SCHEMA_VERSION", str(tmp_path))
    first = cocut.rank_partners(directory / "cup_2.jpg", directory, k=8)
    monkeypatch.delattr("cocut.coseg.deep.trials.mix_groups")
    second = cocut.rank_partners(directory / "cup_2.jpg", directory, k=8)
    assert [partner.cues for partner in second] == [partner.cues for partner in first]

"""`train` and `evaluate` from end to end, on a small set of one class."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import compute_iou, run_cli
from PIL import Image, ImageDraw
from skimage.data import astronaut, brick, grass, gravel

import cocut
from cocut.features.io.cache import ArrayCache
from cocut.models.model import load_pretrained_model
from cocut.training.evaluation import cross_validation as evaluation


def run_command(*arguments):
    return run_cli(arguments)


def evaluate_to_json(*arguments):
    return json.loads(run_command("evaluate", *arguments, "--jobs", 1, "--json").stdout)["sets"]


@pytest.fixture(scope="module", autouse=True)
def shorten_training():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("cocut.training.fitting.model.POOL_PHOTO_COUNT_RANGE", (40, 40))
        patch.setattr("cocut.training.fitting.ranking_heads.CONFIDENCE_SAMPLE_COUNT", 15)
        yield


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    """A face on three textures. The first photo also has strokes."""
    root, rng = tmp_path_factory.mktemp("faces"), np.random.default_rng(0)
    for kind in ("images", "masks", "scribbles"):
        (root / kind / "face").mkdir(parents=True)
    face = Image.fromarray(astronaut()[40:200, 145:305])
    for index in range(8):
        photo = Image.fromarray([grass, gravel, brick][index % 3]()[:150, :200]).convert("RGB")
        side, left, top = map(int, rng.integers([60, 5, 5], [90, 100, 55]))
        layer, mask = Image.new("RGB", photo.size), Image.new("L", photo.size)
        layer.paste(face.resize((side, side)), (left, top))
        ImageDraw.Draw(mask).ellipse((left, top, left + side - 1, top + side - 1), 255)
        Image.composite(layer, photo, mask).save(root / f"images/face/{index}.png")
        mask.save(root / f"masks/face/{index}.png")
        if not index:
            strokes = Image.new("RGBA", photo.size)
            line = (left + side // 2, top + 9, left + side // 2, top + side - 9)
            ImageDraw.Draw(strokes).line(line, "red", 2)
            strokes.save(root / "scribbles/face/0.png")
    return root


@pytest.fixture(scope="module")
def trained(labelled, tmp_path_factory):
    path = tmp_path_factory.mktemp("trained") / "model.json"
    return path, run_command("train", labelled, "-o", path, "--jobs", 2)


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("pretrained") / "model.json"
    load_pretrained_model("deep").save(path)
    return path


def test_train_reports_comparison_with_pretrained_model(trained):
    assert trained[1].exit_code == 0
    assert "On 2 held-back photos the new model" in trained[1].stdout
    parts, pretrained = evaluation.load_model(trained[0]).parts, load_pretrained_model("deep").parts
    for name in ("ranker_shared", "confidence_seeded"):
        assert not np.array_equal(parts[name][-1], pretrained[name][-1]), name


@pytest.mark.parametrize("method", ["classic", "deep"])
def test_model_trained_from_scratch_segments_its_set(labelled, method, monkeypatch):
    monkeypatch.setattr("cocut.training.train.MIN_CLASSES_FROM_SCRATCH", 1)
    model = cocut.train(labelled, method=method, compare=False, jobs=1)
    assert model.about["started_from"] is None
    for result in cocut.segment(labelled / "images/face", model=model, jobs=1):
        ground_truth = np.array(Image.open(labelled / "masks/face" / result.photo.name)) > 0
        assert result.present
        assert compute_iou(result.mask, ground_truth) > 0.7


def test_training_is_independent_of_job_count(labelled, trained):
    again = cocut.train(labelled, compare=False, jobs=1)
    assert again.digest == json.loads(trained[0].read_text())["sha256"]


def test_train_passes_same_examples_for_arrays_and_directory(labelled, monkeypatch):
    monkeypatch.setattr("cocut.training.train.train", lambda examples, *_: (examples, ()))
    images, masks = (
        np.stack([Image.open(path) for path in sorted(labelled.glob(f"{kind}/face/*"))])
        for kind in ("images", "masks")
    )
    examples = cocut.train(images, masks=masks > 0, groups=8 * ["face"])
    for example, expected in zip(examples, cocut.train(labelled), strict=True):
        assert np.array_equal(example.photo.read(), expected.photo.read())
        assert (example.ground_truth, example.group) == (expected.ground_truth, expected.group)
    with pytest.raises(cocut.CocutError, match="masks has 7 entries for 8 photos"):
        cocut.train(images, masks=masks[1:])
    with pytest.raises(cocut.CocutError, match="masks="):
        cocut.train(images)


def test_evaluate_takes_model_object_and_arrays(labelled):
    images, masks = (
        [np.array(Image.open(labelled / kind / f"face/{index}.png")) for index in range(2)]
        for kind in ("images", "masks")
    )
    options = {"model": load_pretrained_model("classic"), "quality": "fast", "jobs": 1}
    report = cocut.evaluate(images, masks=masks, tables=["default"], **options)
    results = cocut.segment(images, **options)
    ious = [compute_iou(result.mask, mask > 0) for result, mask in zip(results, masks, strict=True)]
    score = report["sets"]["photos"]["groups"]["object"]["default"]["J"]
    assert score == pytest.approx(100 * np.mean(ious), abs=0.01)


def test_evaluate_scores_and_saves_the_masks_of_segment(labelled, trained, tmp_path):
    model_path, _ = trained
    options = "--table", "default", "--save-masks", tmp_path, "--model", model_path, "--json"
    (figures,) = json.loads(run_command("evaluate", labelled, *options).stdout)["sets"].values()
    ious = []
    for result in cocut.segment(labelled / "images/face", model=model_path):
        ground_truth = np.array(Image.open(labelled / "masks/face" / result.photo.name)) > 0
        assert (
            result.mask == (np.array(Image.open(tmp_path / "face" / result.photo.name)) > 0)
        ).all()
        ious.append(100 * compute_iou(result.mask, ground_truth))
    assert figures["groups"]["face"]["default"]["J"] == pytest.approx(np.mean(ious), abs=0.01)
    assert np.mean(ious) > 90  # the pretrained model reaches 81


def test_evaluate_prints_and_plots_every_baseline(labelled, model_path, tmp_path):
    options = "--model", model_path, "--photos", 3, "--plot", tmp_path / "plot.png"
    lines = run_command("evaluate", labelled, *options).stdout.splitlines()
    header_index = next(i for i, line in enumerate(lines) if "upper_bound" in line)
    row = dict(
        zip(
            lines[header_index].split()[4:],
            map(float, lines[header_index + 1].split()[1::3]),
            strict=True,
        )
    )
    assert set(row) >= {"alone", "random", "gist", "embedding", "ranker"}
    assert min(row.values()) > 70
    assert any("strokes_pairwise" in line for line in lines)
    assert len(Image.open(tmp_path / "plot.png").getcolors(2**24)) > len(row)


def test_folds_exclude_their_photos_and_interrupted_run_resumes(labelled, model_path, monkeypatch):
    fitted = []

    def fit(method, dataset, examples, executor, random_state):
        if len(fitted) == 2:
            fitted.append(None)
            raise KeyboardInterrupt
        fitted.append({example.photo.name for example in examples})
        return evaluation.load_model(model_path)

    monkeypatch.setattr(evaluation, "fit_model", fit)
    command = "evaluate", labelled, "--table", "default", "--jobs", 1
    assert [run_command(*command).exit_code for _ in range(2)] == [1, 0]
    folds = [names for names in fitted if names]
    assert len(folds) == 4
    assert all(sum(f"face/{n}.png" not in fold for fold in folds) == 1 for n in range(8))


def test_clearing_cache_during_evaluate_loses_no_fold(labelled, model_path, monkeypatch):
    def fit(*_):
        ArrayCache().clear(["scores", "folds"])
        return evaluation.load_model(model_path)

    monkeypatch.setattr(evaluation, "fit_model", fit)
    command = "evaluate", labelled, "--table", "default", "--photos", 4, "--jobs", 1, "--json"
    cross_validated, direct = run_command(*command), run_command(*command, "--model", model_path)
    assert cross_validated.exit_code == 0, cross_validated.stderr
    assert json.loads(cross_validated.stdout)["sets"] == json.loads(direct.stdout)["sets"]


def test_ablation_removes_higher_order_term_and_partners(labelled, tmp_path):
    load_pretrained_model("classic").save(tmp_path / "model.json")
    options = "--model", tmp_path / "model.json", "--table", "ablation", "--quality", "fast"
    (figures,) = evaluate_to_json(labelled, *options, "--photos", 2).values()
    assert list(figures["mean"]) == ["default", "pairwise", "alone"]
    assert len({str(metrics) for metrics in figures["mean"].values()}) == 3
    assert set(figures["differences"]) == {"default - alone", "default - pairwise"}


def test_hold_out_is_scored_but_not_fitted_and_classes_share_a_fold(
    labelled, monkeypatch, tmp_path
):
    for index, group in enumerate(["polar", "grizzly", "cat", "dog", "fox"]):
        for kind in ("images", "masks"):
            directory = tmp_path / ("held" if group == "fox" else "fitted") / kind / group
            directory.mkdir(parents=True)
            shutil.copy(labelled / kind / f"face/{index}.png", directory)
    (tmp_path / "classes.json").write_text('{"bear": ["polar", "grizzly"]}')
    fitted_groups = []

    def fit(method, dataset, examples, executor, random_state):
        fitted_groups.append(sorted(example.group for example in examples if not example.originals))
        return load_pretrained_model("classic")

    monkeypatch.setattr(evaluation, "fit_model", fit)
    sets = evaluate_to_json(
        *(tmp_path / "fitted", "--hold-out", tmp_path / "held", "--only", "held"),
        *("--classes", tmp_path / "classes.json", "--table", "default"),
        *("--method", "classic", "--quality", "fast"),
    )
    assert {name: list(figures["groups"]) for name, figures in sets.items()} == {"held": ["fox"]}
    assert sorted(fitted_groups) == [
        ["cat", "dog"],
        ["cat", "grizzly", "polar"],
        ["dog", "grizzly", "polar"],
    ]


def test_save_masks_rejects_directory_inside_set(labelled):
    result = run_command("evaluate", labelled, "--save-masks", labelled / "masks")
    assert result.exit_code == 1
    assert "could replace" in result.stderr


@pytest.mark.parametrize("option", ["--save-masks .", "--plot face/0.png"])
def test_evaluate_does_not_overwrite_user_image(labelled, write_image, option):
    original = write_image("face/0.png")
    result = run_command("evaluate", labelled, *option.split())
    assert result.exit_code == 1
    assert result.stderr.startswith("Error: face/0.png: ")
    assert np.array_equal(Image.open("face/0.png"), original)


def test_save_masks_writes_one_file_per_photo_and_keeps_earlier_ones(
    labelled, model_path, write_image
):
    options = "--table", "default", "--save-masks", "out", "--model", model_path
    run_command("evaluate", labelled, *options)
    for name, number in (("a.png", 0), ("a.bmp", 1)):
        write_image(f"set/images/{name}", Image.open(labelled / f"images/face/{number}.png"))
        write_image(f"set/masks/{name}.png", Image.open(labelled / f"masks/face/{number}.png"))
    assert run_command("evaluate", "set", *options).exit_code == 0
    assert sorted(path.name for path in Path("out/set").iterdir()) == ["a.bmp.png", "a.png.png"]
    assert len(list(Path("out/face").iterdir())) == 8

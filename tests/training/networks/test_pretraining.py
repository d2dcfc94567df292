"""The networks' training, which needs the `pretrain` extra."""

import json
import logging

import numpy as np
import pytest
from helpers import compute_iou, run_cli
from PIL import Image
from skimage.draw import disk

import cocut

torch = pytest.importorskip("torch")

RECIPE = {
    "sets": {"discs": {"photos": 4, "crops": 0}},
    "synthetic": {"specimens": {"groups": 1, "unseeded": 0.1, "seeded": 0.1}},
    "validation_fraction": 1,
    "steps": 60,
    "batch_size": 2,
}


def test_solve_ridge_matches_direct_solution():
    from cocut.training.networks.matching import RIDGE, solve_ridge

    rng = np.random.default_rng(0)
    factor, target = rng.normal(size=(30, 5)), rng.normal(size=(30, 1))
    solution = solve_ridge(torch.tensor(factor @ factor.T), torch.tensor(target))
    expected = np.linalg.solve(factor @ factor.T + RIDGE * np.eye(30), target)
    assert solution.numpy() == pytest.approx(expected, abs=1e-3)


def test_pretrain_builds_working_model_from_scratch_and_resumes(tmp_path, monkeypatch):
    from cocut.training.networks import clique_network, trainer

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(trainer, "WARMUP_STEPS", 5)
    monkeypatch.setattr(trainer, "CHECKPOINT_STEPS", 20)
    monkeypatch.setattr(clique_network, "STEP_COUNT", 20)
    monkeypatch.setattr("cocut.training.fitting.model.POOL_PHOTO_COUNT_RANGE", (25, 25))
    monkeypatch.setattr("cocut.training.fitting.ranking_heads.CONFIDENCE_SAMPLE_COUNT", 6)
    rng, masks = np.random.default_rng(0), {}
    for kind in ("images", "masks"):
        (tmp_path / f"discs/{kind}/disc").mkdir(parents=True)
    for index in range(10):
        mask = masks[f"{index}.png"] = np.zeros((96, 96), bool)
        mask[disk(rng.integers(30, 66, 2), 22)] = True
        image = np.where(mask[..., None], (220, 40, 40), rng.integers(60, 120, (96, 96, 3)))
        Image.fromarray(image.astype(np.uint8)).save(f"discs/images/disc/{index}.png")
        Image.fromarray(mask).convert("L").save(f"discs/masks/disc/{index}.png")
    (tmp_path / "recipe.json").write_text(json.dumps(RECIPE))

    def interrupt_at_step_40(record):
        if record.getMessage().startswith("Step 40"):
            raise KeyboardInterrupt
        return True

    command, logger = (
        "pretrain . --recipe recipe.json --work work -o model.json",
        logging.getLogger("cocut"),
    )
    with monkeypatch.context() as patch:
        patch.setattr(logger, "filters", [interrupt_at_step_40])
        assert run_cli(command).exit_code == 1
    resumed = run_cli(command)
    assert resumed.exit_code == 0, resumed.stderr
    assert "Step 20" not in resumed.stderr
    assert "Step 60" in resumed.stderr
    assert str(tmp_path).encode() not in b"".join(
        cocut.models.model.load_model("model.json").graphs.values()
    )
    results = cocut.segment("discs/images/disc", model="model.json", quality="fast")
    assert np.mean([compute_iou(result.mask, masks[result.photo.name]) for result in results]) > 0.8

"""The classic method through the whole pipeline."""

import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import cocut
from cocut.demo import write_photos
from cocut.training.metrics import compute_iou, compute_pixel_accuracy


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return write_photos(tmp_path_factory.mktemp("photos"))[0].parent


def test_classic_method_needs_no_network_or_onnxruntime(directory, tmp_path):
    script = f"""
import sys
sys.modules.update(onnxruntime=None, onnx=None, huggingface_hub=None)
import cocut
results = cocut.segment({str(directory)!r}, method="classic", jobs=1)
assert all(result.mask.any() for result in results)
"""
    environment = {**os.environ, "XDG_DATA_HOME": str(tmp_path), "COCUT_CACHE": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)


def test_partners_show_the_same_object(directory):
    partners = cocut.rank_partners(directory / "flower_2.jpg", directory, k=2, method="classic")
    assert [partner.photo.name[:6] for partner in partners] == ["flower"] * 2


def test_parameters_affect_the_cut(directory):
    def measure_contour(**parameters):
        (segmentation,) = cocut.segment(
            directory / "cat.jpg", method="classic", parameters=cocut.Parameters(**parameters)
        )
        return np.diff(segmentation.mask).sum()

    assert measure_contour(pairwise=0, clique=0) > 2 * measure_contour()


def test_deep_method_rejects_parameters(directory):
    with pytest.raises(cocut.CocutError, match="classic"):
        cocut.segment(directory, parameters=cocut.Parameters())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("is_seeded", [False, True])
def test_blank_and_tiny_photos_get_masks_without_warnings(directory, is_seeded):
    photos = {
        "flower": np.array(Image.open(directory / "flower_2.jpg")),
        "blank": np.zeros((40, 50, 3), np.uint8),
        "dot": np.full((1, 1, 3), 200, np.uint8),
        "line": np.arange(200, dtype=np.uint8)[None],
    }
    masks = {"blank": np.ones((40, 50), bool)} if is_seeded else None
    result = cocut.segment(photos, masks=masks, method="classic", k=1)
    assert [entry.mask.shape for entry in result] == [image.shape[:2] for image in photos.values()]
    assert np.isfinite([entry.confidence for entry in result]).all()


@pytest.mark.parametrize(
    ("is_seeded", "metric", "minimum"),
    [(False, compute_iou, 0.62), (True, compute_pixel_accuracy, 0.9)],
)
def test_accuracy_on_research_photos(data, is_seeded, metric, minimum):
    scores = []
    for group in ("cheetah", "goose", "balloon"):
        images, masks, strokes = (
            data / "icoseg" / name / group for name in ("images", "masks", "scribbles")
        )
        photos = [
            path for path in sorted(images.iterdir()) if not (strokes / f"{path.stem}.png").exists()
        ][:4]
        result = cocut.segment(
            photos, pool=images, scribbles=strokes if is_seeded else None, method="classic", jobs=1
        )
        for photo, segmentation in zip(photos, result, strict=True):
            scores.append(
                metric(segmentation.mask, np.array(Image.open(masks / f"{photo.stem}.png")) == 255)
            )
    assert np.mean(scores) > minimum

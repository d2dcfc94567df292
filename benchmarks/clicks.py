"""How many simulated clicks or strokes the editor needs to bring a photo's mask to IoU 0.9.

Each photo is cut alone, in full, and starts without a mask. A click goes to the innermost point of
the thickest error region, and a stroke follows that region's centreline from end to end.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import click
import cv2
import numpy as np

from cocut.coseg.label_map import UNMARKED
from cocut.coseg.method import Method
from cocut.editor.proposals import Polygon, RegionProposer
from cocut.features.io.photo import Photo
from cocut.formats.labelme import PARTIAL_FLAG, LabelmeShape
from cocut.formats.shapes import BACKGROUND_NAME
from cocut.inputs.editor_edits import POLYGON, build_seed
from cocut.inputs.editor_regions import build_mask_marks
from cocut.learning import read_examples
from cocut.ranker.methods.registry import create_method, resolve_model
from cocut.ranker.options import Options
from cocut.ranker.parallel.local import ThreadExecutor
from cocut.ranker.pipeline.cut import segment_photo
from cocut.ranker.pipeline.run import prepare_tasks
from cocut.ranker.pool import PhotoRecord
from cocut.training.data.examples import sample_without_replacement
from cocut.training.data.synthetic_seeds import sample_centreline
from cocut.training.metrics import compute_iou

TARGET_IOU, MAX_ACTION_COUNT = 0.9, 10
OBJECT_NAME = "object"
BRUSH_KERNEL = np.ones((5, 5), np.uint8)  # the default brush, on a photo of 375 pixels


@dataclass(frozen=True)
class Correction:
    """The error that the simulated user corrects next."""

    label: str
    error: np.ndarray  # the pixels that should get `label`
    correct: np.ndarray  # the pixels that rightly have the other label
    point: tuple[int, int]  # x and y, innermost in `error`


type Tool = Callable[[Correction], list[LabelmeShape]]


def find_correction(mask: np.ndarray, ground_truth: np.ndarray) -> Correction:
    is_object, is_background = ground_truth == 1, (ground_truth != 1) & (ground_truth != UNMARKED)
    corrections = []
    for label, error, correct in (
        (OBJECT_NAME, is_object & ~mask, is_background & ~mask),
        (BACKGROUND_NAME, is_background & mask, is_object & mask),
    ):
        depths = cv2.distanceTransform(np.pad(error, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
        _, depth, _, (x, y) = cv2.minMaxLoc(depths)
        corrections.append((depth, Correction(label, error, correct, (x, y))))
    return max(corrections, key=lambda pair: pair[0])[1]


def simulate_stroke(correction: Correction) -> list[LabelmeShape]:
    """The stroke never leaves the correct side of the object's outline."""
    line = sample_centreline(correction.error, np.random.default_rng(0))
    mask = (cv2.dilate(line.view(np.uint8), BRUSH_KERNEL) > 0) & ~correction.correct
    return build_mask_marks(mask, correction.label, PARTIAL_FLAG, mask.shape)


def simulate_click(
    proposer: RegionProposer, may_choose: bool, correction: Correction
) -> list[LabelmeShape]:
    """Take the first proposal or, if `may_choose`, the one that removes the most error."""

    def compute_gain(outline: list[Polygon]) -> int:
        region = (
            cv2.fillPoly(np.zeros(proposer.photo_shape, np.uint8), list(map(np.array, outline)), 1)
            > 0
        )
        return int(correction.error[region].sum() - correction.correct[region].sum())

    proposals = proposer.find_proposals(correction.point)[: None if may_choose else 1]
    points = [(x, y) for x, y in max(proposals, key=lambda p: compute_gain(p.outline)).core]
    return [LabelmeShape(correction.label, points, POLYGON, {PARTIAL_FLAG: True})]


def measure_ious(
    photo: Photo, ground_truth: np.ndarray, tool: Tool, method: Method, options: Options
) -> list[float]:
    """Return the IoU after each action, until TARGET_IOU or MAX_ACTION_COUNT is reached."""
    mask, marks, ious = np.zeros(photo.shape, bool), list[LabelmeShape](), list[float]()
    while len(ious) < MAX_ACTION_COUNT and max(ious, default=0) < TARGET_IOU:
        marks += tool(find_correction(mask, ground_truth))
        record = PhotoRecord(photo, method.load_descriptor(photo), build_seed(photo, marks))
        (task,) = prepare_tasks(method, [record], options, ThreadExecutor(1), [OBJECT_NAME])
        mask = segment_photo(task, options, with_instances=False).labels.decompress() > 0
        ious.append(compute_iou(mask, ground_truth))
    return ious


@click.command(help=__doc__)
@click.argument("labelled_set", type=click.Path(exists=True, path_type=Path))
@click.option("--photos", "photo_count", default=20, show_default=True)
@click.option("--random-state", default=0, show_default=True)
def main(labelled_set: Path, photo_count: int, random_state: int) -> None:
    options = Options(jobs=1)
    method = create_method(resolve_model(options), options)
    rng, results = np.random.default_rng(random_state), dict[str, list[list[float]]]()
    for example in sample_without_replacement(
        read_examples([labelled_set], None), photo_count, rng
    ):
        proposer = RegionProposer.load(example.photo, method)
        tools: dict[str, Tool] = {
            "strokes": simulate_stroke,
            "clicks, first proposal": partial(simulate_click, proposer, False),
            "clicks, best proposal": partial(simulate_click, proposer, True),
        }
        for name, tool in tools.items():
            ious = measure_ious(
                example.photo, example.ground_truth.decompress(), tool, method, options
            )
            results.setdefault(name, []).append(ious)
    for name, runs in results.items():
        click.echo(
            f"{name}: mean count {np.mean([len(ious) for ious in runs]):.1f}, "
            f"IoU {TARGET_IOU} on {sum(ious[-1] >= TARGET_IOU for ious in runs)} of {len(runs)}, "
            f"mean IoU after one {np.mean([ious[0] for ious in runs]):.3f}, "
            f"after three {np.mean([ious[:3][-1] for ious in runs]):.3f}"
        )


if __name__ == "__main__":
    main()

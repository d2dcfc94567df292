"""What `cocut evaluate` does not measure: distractors, wrong seeds, video and suggestions.

Usage: python benchmarks/behaviour.py DATA [STUDY...]

DATA holds the labelled sets. Figures are percentages, averaged over the groups of a set.
"""

import sys
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from cocut.coseg.label_map import CompressedLabelMap
from cocut.coseg.method import Method
from cocut.features.io.photo import Photo
from cocut.learning import read_examples
from cocut.models.model import load_pretrained_model
from cocut.ranker.index.query import rank_partners
from cocut.ranker.methods.registry import create_method
from cocut.ranker.options import Options
from cocut.ranker.pipeline.run import prepare_tasks, segment_photos
from cocut.ranker.pipeline.selection import select_final_partners
from cocut.ranker.pool import PhotoRecord
from cocut.training.data.examples import Example, group_by, sample_without_replacement
from cocut.training.data.synthetic_seeds import make_mask_seed
from cocut.training.metrics import compute_iou

MAIN_SETS = ("icoseg", "pascal", "msrc")


@dataclass
class Trial:
    """One group, and the other classes of its set."""

    group: list[Example]
    others: list[list[Example]]

    def __post_init__(self) -> None:
        self.rng = np.random.default_rng(len(self.group))
        seeded = sorted(
            (example for example in self.group if example.scribbles),
            key=lambda example: example.photo.name,
        )
        self.seeded = seeded[: min(3, len(self.group) - 1)]
        self.strokes = {example.photo: example.scribbles for example in self.seeded}
        self.unseeded = sample_without_replacement(
            [example for example in self.group if example not in self.seeded], 999, self.rng
        )

    def build_options(self, **choices: object) -> Options:
        return Options(jobs=1, **choices)

    @property
    def method(self) -> Method:
        return create_method(load_pretrained_model("deep"), self.build_options())

    def sample_distractors(self, classes: int, count_per_class: int) -> list[Example]:
        class_groups = sample_without_replacement(self.others, classes, self.rng)
        return [
            example
            for group in class_groups
            for example in sample_without_replacement(group, count_per_class, self.rng)
        ]

    def segment(self, queries, pool, seeds, **choices):
        """Return the run's result, and each query's IoU."""
        photos = [[example.photo for example in examples] for examples in (queries, pool)]
        run = segment_photos(*photos, seeds, self.build_options(**choices))
        pairs = zip(queries, run.photos, strict=True)
        return run, np.array(
            [
                compute_iou(result.mask, example.ground_truth.decompress())
                for example, result in pairs
            ]
        )


def measure_presence(trial: Trial) -> dict:
    """Up to 20 members, and one distractor per four, each of another class."""
    members, method = [*trial.seeded, *trial.unseeded][:20], trial.method
    examples = members + trial.sample_distractors(max(round(len(members) / 4), 1), 1)
    results = {}
    for name, seeds in (("no seeds", {}), ("strokes", trial.strokes)):
        records = [
            PhotoRecord(
                example.photo, method.load_descriptor(example.photo), seeds.get(example.photo)
            )
            for example in examples
        ]
        tasks = prepare_tasks(
            method, records, trial.build_options(), trial.build_options().create_executor()
        )
        present = np.array(
            [
                select_final_partners(task.record, task.objects[0], Options()).is_present
                for task in tasks
            ]
        )
        results[f"{name}: members kept"] = present[len(seeds) : len(members)].mean()
        results[f"{name}: distractors absent"] = 1 - present[len(members) :].mean()
    return results


def measure_purity(trial: Trial) -> dict:
    """A pool of ten photos from each of twelve classes."""
    members = trial.group[:10]
    pool = [example.photo for example in members + trial.sample_distractors(11, 10)]
    ranked = [
        rank_partners(example.photo, pool, trial.build_options(k=5)).partners
        for example in members[:4]
    ]
    values = [partner.photo in pool[: len(members)] for partners in ranked for partner in partners]
    return {"top five of the class": np.mean(values)}


def measure_crowd(trial: Trial) -> dict:
    """Ten members, alone in their pool and among nine distractors each."""
    members = trial.unseeded[:10]
    distractors = trial.sample_distractors(9, len(members))
    pools = {"clean": members, "crowded": members + distractors}
    return {name: trial.segment(members[:6], pool, {})[1].mean() for name, pool in pools.items()}


def measure_suggestions(trial: Trial) -> dict:
    """One stroked photo and 15 others; then two more get their masks, and all 15 are scored."""
    queries, seeds = trial.unseeded[:15], dict(list(trial.strokes.items())[:1])
    pool = queries + trial.seeded[:1]
    run, before = trial.segment(queries, pool, seeds)
    masks = {
        example.photo: make_mask_seed(
            example.compute_foreground_fraction(example.ground_truth.shape)
        )
        for example in queries
    }

    def score_with_masks(photos):
        return trial.segment(queries, pool, seeds | {photo: masks[photo] for photo in photos})[
            1
        ].mean()

    random = [
        score_with_masks(sample_without_replacement(list(masks), 2, trial.rng)) for _ in range(2)
    ]
    return {
        "before": before.mean(),
        "suggested": score_with_masks(run.mark_next[:2]),
        "random": np.mean(random),
    }


def measure_wrong_references(trial: Trial) -> dict:
    """Fifty masks, of which three are inverted and three mark a distractor's object."""
    if len(trial.group) < 54:
        return {}
    members = trial.unseeded + trial.seeded
    queries, references = members[:10], members[10:57] + trial.sample_distractors(3, 1)
    values = [
        example.compute_foreground_fraction(example.ground_truth.shape) for example in references
    ]
    seeds = {
        example.photo: make_mask_seed(1 - mask if index < 3 else mask)
        for index, (example, mask) in enumerate(zip(references, values, strict=True))
    }
    return {
        strategy: trial.segment(queries, references, seeds, partners=strategy)[1].mean()
        for strategy in ("ranker", "all")
    }


def measure_own_strokes(trial: Trial) -> dict:
    """Each photo by itself, with the strokes that a person drew on it."""
    ious = [
        trial.segment([example], [example], {example.photo: example.scribbles})[1]
        for example in trial.group
    ]
    return {"J": np.mean(ious)}


def measure_video(trial: Trial) -> dict:
    """A clip from each of three photos."""
    clips = [_score_clip(trial, example) for example in trial.unseeded[-3:]]
    return {name: np.mean([clip[name] for clip in clips]) for name in clips[0]}


def _score_clip(trial: Trial, example: Example) -> dict:
    """Eight frames of a camera that pans and zooms over the photo. The last four are scored."""
    frames = []
    image, ground_truth = example.photo.read(), example.ground_truth.decompress()
    for step in range(8):
        top, left = (step * side // 100 for side in ground_truth.shape)
        window = np.s_[top : len(ground_truth) - top // 2, 2 * left :]
        photo = Photo(f"frame {step}", np.ascontiguousarray(image[window]))
        frames.append(
            replace(
                example, photo=photo, ground_truth=CompressedLabelMap.compress(ground_truth[window])
            )
        )
    first = {
        frames[0].photo: make_mask_seed(frames[0].compute_foreground_fraction(ground_truth.shape))
    }
    return {
        "alone": trial.segment(frames[4:], frames, {}, partners="none")[1].mean(),
        "no seeds": trial.segment(frames[4:], frames, {})[1].mean(),
        "first frame's mask": trial.segment(frames[4:], frames, first)[1].mean(),
    }


STUDIES = {
    measure_presence: MAIN_SETS,
    measure_purity: ("caltech101", "msrc"),
    measure_crowd: ("pascal", "msrc"),
    measure_suggestions: ("pascal",),
    measure_wrong_references: ("pascal", "caltech101"),
    measure_video: ("pascal", "msrc"),
    measure_own_strokes: ("hand_scribbles",),
}


def load_trials(data: Path, set_name: str) -> list[Trial]:
    examples = read_examples([data / set_name], Path(__file__).with_name("classes.json"), True)
    trials = []
    for group in group_by(examples, lambda example: example.key).values():
        digests = {example.photo.digest for example in group}
        others = (
            example
            for example in examples
            if example.class_name != group[0].class_name and example.photo.digest not in digests
        )
        class_groups = list(group_by(others, lambda example: example.class_name).values())
        trials.append(Trial(group, class_groups))
    return trials


def get_study_name(study) -> str:
    return study.__name__.removeprefix("measure_")


def report_study(study, data: Path) -> None:
    for set_name in STUDIES[study]:
        results = defaultdict(list)
        for row in Parallel(-1)(map(delayed(study), load_trials(data, set_name))):
            for name, value in row.items():
                results[name].append(value)
        for name, values in results.items():
            print(f"{get_study_name(study):17}{set_name:15}{name:28}{100 * np.mean(values):.1f}")


if __name__ == "__main__":
    for study in STUDIES:
        if get_study_name(study) in sys.argv[2:] or not sys.argv[2:]:
            report_study(study, Path(sys.argv[1]))

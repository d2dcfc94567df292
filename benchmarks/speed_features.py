"""Each feature of cocut as a command and as an API call, on one labelled set."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from speed_data import SEED_DIRECTORIES, LabelledSet
from speed_timing import Cost, time_call, time_command

import cocut.models

VIDEO_FILENAME = "clip.mp4"
# By name, the options of `segment`. A name that starts with "new" begins with an empty cache.
SEGMENT_OPTIONS = {
    "new": {},
    "stored": {},
    "seeds": {"scribbles": SEED_DIRECTORIES[0]},
    "instances": {"format": "coco"},
    "matting": {"format": "cutout"},
    "csv": {"format": "csv"},
    "new-fast": {"quality": "fast"},
    "new-best": {"quality": "best"},
    "new-classic": {"method": "classic"},
}
# In an order in which each one that is not new finds the features of "new" in the cache.
FEATURE_NAMES = (
    *(name for name in SEGMENT_OPTIONS if not name.startswith("new-")),
    *("discover", "rank", "index", "train", "evaluate", "new-video"),
    *(name for name in SEGMENT_OPTIONS if name.startswith("new-")),
)


@dataclass(frozen=True)
class Feature:
    arguments: tuple[object, ...]  # of the command
    call: Callable[[], object]

    def measure_cost(self, route: str) -> Cost:
        return time_call(self.call) if route == "api" else time_command(*self.arguments)


def create_feature(name: str, dataset: LabelledSet, output_directory: Path) -> Feature:
    images, root, query = dataset.images, dataset.root, dataset.photo(dataset.names[0])
    match name:
        case "new-video":
            return _create_segment_feature(root / VIDEO_FILENAME, output_directory, {})
        case "discover":
            return Feature(
                ("discover", images, "-o", output_directory),
                lambda: cocut.discover(images).save(output_directory),
            )
        case "rank":
            return create_ranking_feature(query, images)
        case "index":
            return Feature(("index", images), lambda: cocut.index(images))
        case "train":
            return Feature(
                ("train", root, "-o", root / "model.json", "--no-compare"),
                lambda: cocut.train(root, compare=False),
            )
        case "evaluate":
            model = Path(cocut.models.__file__).with_name("deep.json")
            return Feature(
                ("evaluate", root, "--model", model, "--table=default"),
                lambda: cocut.evaluate(root, model=model, tables=["default"]),
            )
    options = {k: root / v if k == "scribbles" else v for k, v in SEGMENT_OPTIONS[name].items()}
    return _create_segment_feature(images, output_directory, options)


def create_ranking_feature(query: Path, pool: Path) -> Feature:
    return Feature(("rank-partners", query, pool), lambda: cocut.rank_partners(query, pool))


def _create_segment_feature(photos: Path, output_directory: Path, options: dict) -> Feature:
    flags = [f"--{key}={value}" for key, value in options.items()]
    formats = options.pop("format", ())
    return Feature(
        ("segment", photos, "-o", output_directory, *flags),
        lambda: cocut.segment(photos, **options).save(output_directory, formats),
    )

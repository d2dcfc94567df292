"""result.json, and the results of earlier runs that it describes."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path, PurePosixPath

import msgspec
import numpy as np

from cocut.coseg.instance_map import InstanceMap
from cocut.coseg.label_map import MAX_OBJECTS, CompressedLabelMap
from cocut.features.io.formats import open_image
from cocut.features.io.frame import Frame
from cocut.features.io.frame_listing import create_photo
from cocut.features.io.photo import Photo
from cocut.formats.encode import encode_json
from cocut.models.errors import CocutError
from cocut.ranker.results import Finding, RunResult, Segmentation

SUMMARY_FILENAME = "result.json"
SUMMARY_FORMAT = 1
MASK_PATTERN = "masks/{}.png"
LABELS_PATTERN = "labels/{}.png"  # only with several objects
INSTANCES_PATTERN = "instances/{}.png"


@dataclass(frozen=True)
class InstanceSummary:
    object: str
    area: int
    bbox: tuple[int, int, int, int]
    confidence: float


@dataclass(frozen=True)
class PhotoSummary:
    path: str
    mask: str
    present: bool
    confidence: float
    partners: list[str]
    objects: list[Finding]
    instances: list[InstanceSummary] | None = None  # the first release stored none
    timestamp: float | None = None  # of a frame, in seconds

    @property
    def stem(self) -> str:
        return self.mask.partition("/")[2].removesuffix(".png")

    @property
    def photo_name(self) -> str:
        return str(PurePosixPath(self.stem).with_name(Path(self.path).name))


def encode_summary(
    run: RunResult, stems: Mapping[Photo, str], retained: Sequence[PhotoSummary]
) -> bytes:
    """Return result.json. `retained` are the photos of earlier runs whose results are kept."""
    photos = [
        PhotoSummary(
            segmentation.photo.path,
            MASK_PATTERN.format(stems[segmentation.photo]),
            segmentation.present,
            float(segmentation.confidence),
            [partner.photo.path for partner in segmentation.partners],
            [Finding(f.name, bool(f.present), float(f.confidence)) for f in segmentation.objects],
            [
                InstanceSummary(i.object, i.area, i.bbox, float(i.confidence))
                for i in segmentation.instances
            ],
            segmentation.photo.timestamp,
        )
        for segmentation in run.photos
    ]
    document = {
        "format": SUMMARY_FORMAT,
        "photos": list(map(_convert_to_dict, photos)),
        "skipped": list(map(asdict, run.skipped)),
        "mark_next": [photo.path for photo in run.mark_next],
    }
    if run.device:
        document["device"] = run.device
    if retained:
        document["retained"] = list(map(_convert_to_dict, retained))
    return encode_json(document, indent=1)


def _convert_to_dict(summary: PhotoSummary) -> dict[str, object]:
    return {key: value for key, value in asdict(summary).items() if value is not None}


def load_photo_summaries(directory: Path) -> list[PhotoSummary]:
    """Return the photos of `directory`'s result.json, retained ones included, that have a mask."""
    if not (path := directory / SUMMARY_FILENAME).is_file():
        return []
    document = json.loads(path.read_bytes())
    photos = msgspec.convert(document["photos"] + document.get("retained", []), list[PhotoSummary])
    return [photo for photo in photos if (directory / photo.mask).is_file()]


def load_segmentation(
    directory: Path, summary: PhotoSummary, object_names: Sequence[str]
) -> Segmentation:
    """Read a saved result back, with its labels renumbered to follow `object_names`."""
    if len(object_names) > MAX_OBJECTS:
        raise CocutError(f"{directory}: would hold over {MAX_OBJECTS} objects; pass --clean")
    is_binary = len(summary.objects) == 1
    path = directory / (summary.mask if is_binary else LABELS_PATTERN.format(summary.stem))
    with open_image(path, str(path)) as image:
        labels = np.asarray(image.convert("L")) // 128 if is_binary else np.asarray(image)
    label_table = np.zeros(256, np.uint8)
    findings = [Finding(name, False, 1.0) for name in object_names]
    for label, finding in enumerate(summary.objects, 1):
        if finding.name in object_names:
            index = object_names.index(finding.name)
            label_table[label], findings[index] = index + 1, finding
    labels = label_table[labels]
    packed = CompressedLabelMap.compress(labels)
    photo = create_photo(summary.photo_name, Path(summary.path))
    if photo.frame:  # its clip may be gone
        photo = replace(photo, name=summary.stem, frame=Frame(photo.frame.index, summary.timestamp))
    instance_map = _load_instance_map(directory, summary, labels > 0)
    return Segmentation(photo, packed, tuple(findings), (), instance_map)


def _load_instance_map(
    directory: Path, summary: PhotoSummary, mask: np.ndarray
) -> InstanceMap | None:
    """Return None unless the saved instances partition `mask`, which a user may have edited."""
    path = directory / INSTANCES_PATTERN.format(summary.stem)
    if summary.instances is None or not path.is_file():
        return None
    with open_image(path, str(path)) as image:
        instance_labels = np.asarray(image)
    areas = [instance.area for instance in summary.instances]
    if not np.array_equal(instance_labels > 0, mask) or (
        np.bincount(instance_labels[mask])[1:].tolist() != areas
    ):
        return None
    packed = CompressedLabelMap.compress(instance_labels, np.uint16)
    return InstanceMap(packed, tuple(instance.confidence for instance in summary.instances))

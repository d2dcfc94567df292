"""The labelled photos that the networks are trained on, and their fixed split."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

IGNORE_LABEL = 255
SPLITS = ("test", "validation", *["train"] * 6)


@dataclass(frozen=True)
class LabelledPhoto:
    """An image file and its class map. `classes` names each label that may be a target."""

    set_name: str
    image_path: Path
    labels_path: Path
    classes: Mapping[int, str]
    is_binary: bool = False  # `labels_path` holds 0 and 255, for the one class of label 1
    boxes_path: Path | None = None  # YOLO boxes, from which `label_boxes` makes `labels_path`

    @property
    def split(self) -> str:
        return SPLITS[hashlib.sha256(self.image_path.stem.encode()).digest()[0] % len(SPLITS)]

    @property
    def instances_path(self) -> Path:
        """The instance ids of a set with class maps. The file is optional."""
        return self.labels_path.parents[1] / "instances" / self.labels_path.name

    @property
    def has_instances(self) -> bool:
        return bool(self.boxes_path) or self.instances_path.is_file()

    def measure_class_areas(self) -> dict[str, float]:
        """Return the fraction of the photo that each class covers, or half that of its boxes."""
        if self.is_binary:
            return {self.classes[1]: 1}
        if self.boxes_path:
            boxes = read_boxes(self.boxes_path)
            areas = np.bincount(boxes[:, 0].astype(int) + 1, boxes[:, 3] * boxes[:, 4] / 2, 256)
        else:
            areas = np.array(Image.open(self.labels_path).histogram(), float)
            areas /= areas.sum()
        return {name: areas[label] for label, name in self.classes.items() if areas[label]}

    def read(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the (H, W, 3) RGB image and its (H, W) uint8 labels."""
        image = np.asarray(Image.open(self.image_path).convert("RGB"))
        labels = np.asarray(Image.open(self.labels_path))
        return image, (labels > 127).astype(np.uint8) if self.is_binary else labels


def read_boxes(path: Path) -> np.ndarray:
    """Return (boxes, 5): class index, centre x and y, width and height, as fractions."""
    return np.array(path.read_text().split(), float).reshape(-1, 5)


def list_labelled_photos(
    directory: Path, excluded_classes: Sequence[str], work_directory: Path
) -> Iterator[LabelledPhoto]:
    """List a set of `images/` beside `masks/GROUP/`, or beside `classes/` or YOLO `labels/`.

    The last two need `class_names.txt`. Class maps of boxes are expected in `work_directory`.
    """
    if (directory / "masks").is_dir():
        for path in sorted(directory.glob("images/*/*")):
            if (group := path.parent.name) not in excluded_classes:
                mask_path = directory / "masks" / group / f"{path.stem}.png"
                yield LabelledPhoto(directory.name, path, mask_path, {1: group}, is_binary=True)
        return
    has_boxes = (directory / "labels").is_dir()
    names = enumerate((directory / "class_names.txt").read_text().splitlines(), has_boxes)
    classes = {label: name for label, name in names if label and name not in excluded_classes}
    labels_directory = work_directory / directory.name if has_boxes else directory / "classes"
    for path in sorted(directory.glob("images/*")):
        boxes_path = directory / "labels" / f"{path.stem}.txt" if has_boxes else None
        yield LabelledPhoto(
            directory.name,
            path,
            labels_directory / f"{path.stem}.png",
            classes,
            boxes_path=boxes_path,
        )

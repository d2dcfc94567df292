"""The result types of the pipeline."""

from dataclasses import dataclass, field

import numpy as np

from cocut.coseg.instance_map import InstanceMap, iterate_regions, label_components
from cocut.coseg.label_map import CompressedLabelMap
from cocut.coseg.probability import ProbabilityMap
from cocut.features.io.photo import Photo


@dataclass(frozen=True)
class Skipped:
    path: str
    reason: str


@dataclass(frozen=True)
class Partner:
    """A ranked photo. The contributions in `cues` add up to `score`."""

    photo: Photo
    score: float
    cues: dict[str, float]
    same_object_probability: float = 1.0  # that the photo shows the query's object


@dataclass(frozen=True)
class Ranking:
    query: Photo
    partners: tuple[Partner, ...]  # best first
    skipped: tuple[Skipped, ...]
    device: str | None = None  # "cpu" or "cuda"


@dataclass(frozen=True)
class Finding:
    """One object in one photo. `confidence` is the predicted IoU of its mask."""

    name: str
    present: bool
    confidence: float


@dataclass(frozen=True, eq=False)
class Instance:
    """One occurrence of an object. It may touch others, and may consist of several pieces."""

    object: str
    label: int  # of the object in `Segmentation.labels`
    area: int  # in pixels
    bbox: tuple[int, int, int, int]  # left, top, width, height
    confidence: float
    cropped_mask: np.ndarray = field(repr=False)  # bool, of the size of `bbox`
    photo_shape: tuple[int, int] = field(repr=False)

    @property
    def window(self) -> tuple[slice, slice]:
        """The rows and columns of `bbox`."""
        left, top, width, height = self.bbox
        return slice(top, top + height), slice(left, left + width)

    @property
    def mask(self) -> np.ndarray:
        """(height, width) bool, of the photo's size."""
        mask = np.zeros(self.photo_shape, bool)
        mask[self.window] = self.cropped_mask
        return mask


@dataclass(frozen=True)
class Segmentation:
    """One photo's result. `objects` lists every object of the run, in the order of its labels."""

    photo: Photo
    packed: CompressedLabelMap
    objects: tuple[Finding, ...]
    partners: tuple[Partner, ...]
    instance_map: InstanceMap | None = None  # by default each connected component is an instance
    probability_map: ProbabilityMap | None = None  # by default the mask is certain

    @property
    def labels(self) -> np.ndarray:
        """(height, width) uint8: 0 for background, else 1 + the index into `objects`."""
        return self.packed.decompress()

    @property
    def mask(self) -> np.ndarray:
        """(height, width) bool: all objects together."""
        return self.labels > 0

    @property
    def probability(self) -> np.ndarray:
        """(height, width) float32, of any object: above 0.5 exactly on `mask`; 0 or 1 if marked."""
        if self.probability_map is None:
            return self.mask.astype(np.float32)
        return self.probability_map.decompress(self.mask)

    @property
    def instance_labels(self) -> np.ndarray:
        """(height, width) uint16: 0 for background, else 1 + the index into `instances`."""
        if self.instance_map is None:
            return label_components(self.labels)
        return self.instance_map.packed.decompress()

    @property
    def instances(self) -> tuple[Instance, ...]:
        """The instances, which partition `mask`. They are decoded on each access."""
        labels, instances = self.labels, []
        for index, ((rows, columns), mask) in enumerate(iterate_regions(self.instance_labels)):
            label = int(labels[rows.start, columns.start + mask[0].argmax()])
            finding = self.objects[label - 1]
            confidence = (
                self.instance_map.confidences[index] if self.instance_map else finding.confidence
            )
            bbox = columns.start, rows.start, mask.shape[1], mask.shape[0]
            area = int(mask.sum())
            instances.append(
                Instance(finding.name, label, area, bbox, confidence, mask, self.packed.shape)
            )
        return tuple(instances)

    @property
    def present(self) -> bool:
        return any(finding.present for finding in self.objects)

    @property
    def confidence(self) -> float:
        """The minimum over the present objects or, if there are none, over all objects."""
        return min(
            finding.confidence for finding in self.objects if finding.present == self.present
        )


@dataclass(frozen=True)
class RunResult:
    """The results of a run, in the order of its photos."""

    photos: tuple[Segmentation, ...]
    skipped: tuple[Skipped, ...]
    mark_next: tuple[Photo, ...]  # photos without a seed whose marking should help most, best first
    device: str | None = None  # "cpu" or "cuda"

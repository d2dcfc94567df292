"""A mask as the page displays it, and its conversion to an accepted mask."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import msgspec
import numpy as np

from cocut.coseg.energy import Window
from cocut.coseg.instance_map import InstanceMap, iterate_regions, resize_ids
from cocut.coseg.instances import partition_labels
from cocut.coseg.label_map import BACKGROUND, MAX_INSTANCES, UNMARKED, CompressedLabelMap
from cocut.features.io.formats import open_image
from cocut.features.io.photo import Photo
from cocut.features.ops.resize import Shape, resize_image
from cocut.formats.encode import encode_png
from cocut.formats.labelme import build_mask_shapes
from cocut.inputs.editor_edits import Shapes, build_seed
from cocut.output.messages import describe_presence
from cocut.ranker.results import Finding, Segmentation

MIN_OUTLINE_AREA = 800_000  # pixels; a smaller mask is upsampled, so that its outline is smooth


class LabelMap(msgspec.Struct):
    """The page returns this to accept a mask, so an Accept needs no state in the server."""

    png: bytes
    keys: list[str]  # the objects of the labels 1, 2, ...
    instances: bytes | None = None  # a 16-bit PNG

    def decode(self) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the object labels and the instance labels, which have the same shape."""
        with open_image(self.png, "the displayed mask") as image:
            labels = np.asarray(image.convert("L"))
        if not self.instances:
            return labels, None
        with open_image(self.instances, "the displayed instances") as image:
            ids = np.asarray(image.convert("I")).clip(0, MAX_INSTANCES)
        return labels, resize_ids(ids, labels.shape)


@dataclass(frozen=True)
class Mask:
    segmentation: Segmentation  # its objects are named by their keys
    is_preview: bool = False  # cut at a low resolution

    @property
    def keys(self) -> list[str]:
        return [finding.name for finding in self.segmentation.objects]

    @cached_property
    def content_hash(self) -> str:
        digest = hashlib.sha256(self.segmentation.packed.data)
        if instance_map := self.segmentation.instance_map:
            digest.update(instance_map.packed.data)
        return digest.hexdigest()[:16]

    @cached_property
    def presence(self) -> str:
        return describe_presence(self.segmentation)

    def serialize(self) -> dict[str, object]:
        """Return the label map, and an SVG path per instance on a `width` by `height` grid."""
        labels, ids = self.segmentation.labels, self.segmentation.instance_labels
        factor = max(1, int(np.sqrt(MIN_OUTLINE_AREA / labels.size)))
        height, width = (factor * side for side in labels.shape)
        instances = []
        for window, region in iterate_regions(ids):
            key = self.keys[labels[window][0, region[0].argmax()] - 1]
            instances.append(
                {"key": key, "path": _trace_svg_path(region, window, labels.shape, factor)}
            )
        label_map = msgspec.to_builtins(LabelMap(encode_png(labels), self.keys, encode_png(ids)))
        return {"width": width, "height": height, "instances": instances, "labelMap": label_map}


def build_accepted_mask(photo: Photo, shapes: Shapes, shared_key: str) -> Mask:
    """Return the mask of accepted `shapes`, without a cut."""
    seed = build_seed(photo, shapes)
    findings = [Finding(key, True, 1) for key in seed.names] or [Finding(shared_key, False, 1)]
    instance_map = InstanceMap(seed.instances, (1.0,) * len(shapes)) if seed.instances else None
    return Mask(Segmentation(photo, seed.labels, tuple(findings), (), instance_map))


def build_accepted_shapes(
    photo: Photo, label_map: LabelMap, marks: Shapes, has_alpha: bool
) -> Shapes:
    """Return what the page showed, at the photo's size: `label_map` with `marks` drawn over it."""
    displayed_labels, ids = label_map.decode()
    seed = build_seed(photo, marks) if marks else None
    keys = list(dict.fromkeys([*label_map.keys, *(seed.names if seed else ())]))
    labels = np.zeros(photo.shape, np.uint8)
    for label, key in enumerate(label_map.keys, 1):
        if not (seed and key in seed.absent_names):
            labels[_resize_mask(displayed_labels == label, photo.shape)] = keys.index(key) + 1
    if has_alpha:
        labels[photo.read_with_alpha()[1] == 0] = BACKGROUND
    if seed:
        seed_labels = seed.labels.decompress()
        np.copyto(
            labels, renumber_labels(seed_labels, seed.names, keys), where=seed_labels != UNMARKED
        )
    findings = tuple(Finding(key, True, 1) for key in keys)
    if ids is not None:
        ids = resize_ids(ids, photo.shape)
        shown_labels = renumber_labels(displayed_labels, label_map.keys, keys)
        ids[resize_ids(shown_labels, photo.shape) != labels] = 0
        if seed and seed.is_complete and seed.instances:  # an imported mask keeps its instances
            ids = seed.instances.decompress()
    instance_labels, scores = partition_labels(labels, ids)
    packed = CompressedLabelMap.compress(instance_labels, np.uint16)
    instance_map = InstanceMap(packed, (1.0,) * len(scores))
    packed = CompressedLabelMap.compress(labels)
    return tuple(build_mask_shapes(Segmentation(photo, packed, findings, (), instance_map)))


def draw_instance_borders(image: np.ndarray, ids: np.ndarray) -> None:
    """Whiten the pixels of `image` where two of the instances `ids`, of any size, touch."""
    ids = resize_ids(ids, image.shape[:2])
    image[(ids > 0) & (cv2.dilate(ids, np.ones((5, 5), np.uint8)) > ids)] = 255


def renumber_labels(
    labels: np.ndarray, old_keys: Sequence[str], new_keys: Sequence[str]
) -> np.ndarray:
    """Map 1-based indices into `old_keys` to those into `new_keys`, and all else to 0."""
    table = np.zeros(UNMARKED + 1, np.uint8)
    for label, key in enumerate(old_keys, 1):
        table[label] = new_keys.index(key) + 1 if key in new_keys else BACKGROUND
    return cv2.LUT(labels, table)


def _trace_svg_path(region: np.ndarray, window: Window, shape: Shape, factor: int) -> str:
    """Outline `region`, the `window` of a mask of `shape`, on a grid `factor` times as fine."""
    rows, columns = window
    padding = [
        (min(side.start, 1), min(size - side.stop, 1))
        for side, size in zip(window, shape, strict=True)
    ]
    padded = np.pad(region, padding)
    mask = _resize_mask(padded, (factor * padded.shape[0], factor * padded.shape[1]))
    offset = factor * (columns.start - padding[1][0]), factor * (rows.start - padding[0][0])
    contours, _ = cv2.findContours(
        mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=offset
    )
    return "".join(f"M{' '.join(map(str, points.ravel().tolist()))}Z" for points in contours)


def _resize_mask(mask: np.ndarray, shape: Shape) -> np.ndarray:
    return resize_image(mask.view(np.uint8) * np.uint8(255), shape) > 127

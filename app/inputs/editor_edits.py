"""The user's edits of one photo in the editor, as labelme shapes."""

import hashlib
import json
from collections.abc import Collection, Mapping, Sequence

import msgspec
import numpy as np
from msgspec.structs import replace

from cocut.coseg.seeds import Seed
from cocut.features.io.photo import Photo
from cocut.formats.errors import FormatError, prefix_errors
from cocut.formats.labelme import INSTANCE_FLAG, PARTIAL_FLAG, LabelmeShape, rasterize_shapes
from cocut.formats.raster import parse_points, parse_radius
from cocut.formats.shapes import ABSENT_FLAG, BACKGROUND_NAME, IGNORE_NAME, compose_seed
from cocut.inputs.annotations import MAX_SHAPES

BOX, STROKE, POINT, POLYGON = "rectangle", "linestrip", "point", "polygon"
MARK_TYPES = (BOX, STROKE, POINT, "line")
IMPORTED_FLAG = "imported"  # of a finished mask that the user has not accepted yet
REGION_FLAGS = (PARTIAL_FLAG, INSTANCE_FLAG, IMPORTED_FLAG)  # a polygon with one is a mark
RESERVED_LABELS = (BACKGROUND_NAME, IGNORE_NAME)

Shapes = tuple[LabelmeShape, ...]
LabelMapping = Mapping[str, str | None]  # old label -> new label, or None to delete its shapes


class Edits(msgspec.Struct, frozen=True):
    marks: Shapes = ()  # strokes, boxes, regions, and points that flag one object as absent
    accepted: Shapes | None = None  # the accepted mask, which may be empty
    pinned: tuple[str, ...] = ()  # photo names
    rejected: tuple[str, ...] = ()

    @property
    def hidden_marks(self) -> dict[int, LabelmeShape]:
        """The strokes and boxes of objects that are flagged as absent, by index into `marks`."""
        absent_labels = {mark.label for mark in self.marks if mark.is_absent}
        return {
            index: mark
            for index, mark in enumerate(self.marks)
            if mark.label in absent_labels and not mark.is_absent
        }

    @property
    def active_marks(self) -> Shapes:
        hidden_marks = self.hidden_marks
        return tuple(mark for index, mark in enumerate(self.marks) if index not in hidden_marks)

    @property
    def seed_shapes(self) -> Shapes | None:
        """The accepted mask or else the active marks; None if the photo has no seed."""
        return (self.active_marks or None) if self.accepted is None else self.accepted

    @property
    def labels(self) -> list[str]:
        """The distinct object labels of all shapes."""
        labels = dict.fromkeys(str(shape.label) for shape in (*(self.accepted or ()), *self.marks))
        return [label for label in labels if label not in RESERVED_LABELS]

    @property
    def marked_labels(self) -> set[str]:
        """The labels that the seed marks as present."""
        return {
            str(shape.label)
            for shape in self.seed_shapes or ()
            if not (shape.is_absent or shape.has_flag(INSTANCE_FLAG))
        }

    @property
    def has_imported_mask(self) -> bool:
        return any(mark.has_flag(IMPORTED_FLAG) for mark in self.marks)

    def compute_revision(self) -> str:
        """Return a content hash, which is the same after a restart."""
        return hashlib.sha256(json.dumps(msgspec.to_builtins(self)).encode()).hexdigest()[:16]

    def relabel(self, mapping: LabelMapping) -> Edits:
        def relabel_shapes(shapes: Shapes) -> Shapes:
            pairs = ((shape, mapping.get(str(shape.label), shape.label)) for shape in shapes)
            return tuple(replace(shape, label=label) for shape, label in pairs if label is not None)

        accepted = self.accepted and relabel_shapes(self.accepted)
        return replace(self, marks=relabel_shapes(self.marks), accepted=accepted)

    def merge_labels(self, source: str, target: str) -> Edits:
        """Merge `source` into `target`, which stays flagged as absent only if both were."""
        flagged = {source, target} & {mark.label for mark in self.marks if mark.is_absent}
        removed = flagged if len(flagged) == 1 else ()
        marks = tuple(mark for mark in self.marks if mark.label not in removed)
        return replace(self, marks=marks).relabel({source: target})


def get_region_flag(shape: LabelmeShape) -> str | None:
    flags = REGION_FLAGS if shape.shape_type == POLYGON else ()
    return next(filter(shape.has_flag, flags), None)


def is_mark(shape: LabelmeShape) -> bool:
    """Return False for a shape of an accepted mask."""
    return shape.shape_type in MARK_TYPES or get_region_flag(shape) is not None


def create_absence_mark(label: str | int) -> LabelmeShape:
    return LabelmeShape(label, [(0.0, 0.0)], POINT, {ABSENT_FLAG: True})


def normalize_edits(edits: Edits, photo: Photo, labels: Collection[str]) -> Edits:
    """Return `edits` in canonical form. Raises FormatError if they do not fit `photo`."""
    if len(edits.marks) + len(edits.accepted or ()) > MAX_SHAPES:
        raise FormatError(f"more than {MAX_SHAPES} shapes on one photo")
    if unknown_labels := set(edits.labels).difference(labels):
        raise FormatError(f"a shape has the label {min(unknown_labels)!r:.40} of no object")
    accepted = edits.accepted and tuple(
        replace(
            shape,
            points=_to_pairs(parse_points(shape.points, photo.shape)),
            flags=shape.flags or None,
        )
        for shape in edits.accepted
    )
    marks = tuple(_normalize_mark(mark, photo) for mark in edits.marks)
    return replace(edits, marks=marks, accepted=accepted)


def build_seed(photo: Photo, shapes: Sequence[LabelmeShape]) -> Seed:
    source = f"the marks of {photo.path}"
    with prefix_errors(source):
        return compose_seed(photo, rasterize_shapes(shapes, source, photo.shape))


def _normalize_mark(mark: LabelmeShape, photo: Photo) -> LabelmeShape:
    if not is_mark(mark):
        raise FormatError(f"a mark has the shape type {mark.shape_type!r:.40}")
    points = parse_points(mark.points, photo.shape, 2 if mark.shape_type == BOX else 1)
    pairs = _to_pairs(points.clip(0, np.subtract(photo.shape[::-1], 1)))
    if mark.is_absent:
        return replace(create_absence_mark(mark.label), points=pairs)
    if flag := get_region_flag(mark):
        return LabelmeShape(mark.label, pairs, POLYGON, {flag: True}, group_id=mark.group_id)
    if mark.shape_type == BOX:
        return LabelmeShape(mark.label, pairs, BOX)
    return LabelmeShape(mark.label, pairs, STROKE, radius=parse_radius(mark.radius, photo.shape))


def _to_pairs(points: np.ndarray) -> list[tuple[float, float]]:
    return [(x, y) for x, y in points.tolist()]

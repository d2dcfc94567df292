"""A user's annotation of one photo."""

from dataclasses import dataclass
from functools import cached_property

from cocut.coseg.label_map import BACKGROUND, CompressedLabelMap

DEFAULT_OBJECT_NAME = "object"


@dataclass(frozen=True)
class Box:
    """The bounding box of object `label`, in pixels; `right` and `bottom` are exclusive."""

    label: int
    left: int
    top: int
    right: int
    bottom: int
    instance: int = 0  # numbered like `Seed.instances`; 0 if no other shape is part of it

    @property
    def window(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)


@dataclass(frozen=True)
class Seed:
    """Labels at the size of the upright photo. Every marked pixel keeps its label in the result.

    A label is UNMARKED, BACKGROUND, or 1 + an index into `names`. A box leaves its interior
    unmarked, and marks its exterior as background where that is known.
    """

    labels: CompressedLabelMap
    names: tuple[str, ...] = (DEFAULT_OBJECT_NAME,)
    is_complete: bool = False  # a full mask, not strokes: an object without pixels is absent
    boxes: tuple[Box, ...] = ()
    absent_names: tuple[str, ...] = ()  # objects declared absent from the photo
    instances: CompressedLabelMap | None = None  # uint16, with gaps; 0 where none is stated

    @cached_property
    def marks_only_background(self) -> bool:
        """Whether it has strokes that say what the objects are not, and nothing else."""
        is_other = self.is_complete or self.absent_names or self.marked_names
        return not is_other and BACKGROUND in self.labels.decompress()

    @cached_property
    def marked_names(self) -> tuple[str, ...]:
        """The names of the objects that have a marked pixel or a box."""
        labels, box_labels = self.labels.decompress(), {box.label for box in self.boxes}
        return tuple(
            name
            for label, name in enumerate(self.names, 1)
            if label in box_labels or (labels == label).any()
        )

"""Every seed format is read as `SeedShape` objects, which compose into one `Seed` per photo."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from cocut.coseg.label_map import (
    BACKGROUND,
    MAX_INSTANCES,
    MAX_OBJECTS,
    UNMARKED,
    CompressedLabelMap,
)
from cocut.coseg.seeds import Box, Seed
from cocut.features.io.photo import Photo
from cocut.features.ops.resize import Shape
from cocut.formats.raster import EMPTY_REGION, CroppedMask
from cocut.models.errors import CocutError

BACKGROUND_NAME, IGNORE_NAME = "_background_", "__ignore__"  # as in labelme
ANONYMOUS = ""  # the object of red strokes and of binary masks
UNNAMED_CLASS = "class {}"  # an index that no class list names
ABSENT_FLAG = "absent"  # distinguishes a photo without the object from an unannotated one
MIN_INSIDE_FRACTION = 0.75  # of a stroke's pixels, for the stroke to count as inside a box


class ShapeKind(Enum):
    AREA = auto()  # the whole object
    STROKE = auto()  # a subset of the object
    BOX = auto()  # a superset of the object
    ABSENCE = auto()  # the object is not in the photo
    INSTANCE = auto()  # labels no pixel; the object pixels inside it are one instance


class Frame(Enum):
    """The pixel grid of a seed's coordinates, where EXIF rotates or mirrors the photo."""

    UPRIGHT = auto()
    STORED = auto()
    PROBABLY_UPRIGHT = auto()
    UNKNOWN = auto()


@dataclass(frozen=True)
class SeedShape:
    name: str
    kind: ShapeKind
    region: CroppedMask
    # Shapes with the same name and key are one instance. An area without a key may hold several.
    instance_key: Hashable = None


# Marks all uncovered pixels as background, as any object's area or box does.
DEFAULT_BACKGROUND = SeedShape(BACKGROUND_NAME, ShapeKind.AREA, EMPTY_REGION)


@dataclass(frozen=True)
class PhotoAnnotation:
    """One file's annotation of one photo. Nothing is rasterized until `read_shapes` is called."""

    source: str
    photo: Photo
    read_shapes: Callable[[], Iterable[SeedShape]]
    frame: Frame = Frame.UPRIGHT
    has_exact_labels: bool = True  # false for typed labels, whose spelling may vary


def check_size(source: str, shape: tuple[int, ...], photo: Photo) -> None:
    if shape != photo.shape:
        hint = "; annotate the upright photo, as EXIF rotates it" * (shape == photo.shape[::-1])
        raise CocutError(
            f"{source}: its size is {shape[1]}x{shape[0]}, "
            f"but that of {photo.path} is {photo.shape[1]}x{photo.shape[0]}{hint}"
        )


def is_background_name(name: str) -> bool:
    return name.strip("_ ").casefold() in ("background", "bg")


def compose_seed(
    photo: Photo, shapes: Iterable[SeedShape], aliases: Mapping[str, str] | None = None
) -> Seed:
    """Strokes override areas, areas override boxes, and later shapes earlier ones of their kind."""
    builder = _SeedBuilder(photo.shape)
    for shape in shapes:
        name = (aliases or {}).get(shape.name, shape.name)
        if name not in builder.labels and len(builder.names) == MAX_OBJECTS:
            raise CocutError(f"{photo.path}: more than {MAX_OBJECTS} objects are marked on it")
        builder.add_shape(name, shape)
    return builder.build_seed()


class _SeedBuilder:
    def __init__(self, image_shape: Shape) -> None:
        self.labels = {BACKGROUND_NAME: BACKGROUND, IGNORE_NAME: UNMARKED}
        self.names: list[str] = []
        self.areas = np.full(image_shape, UNMARKED, np.uint8)
        self.strokes = np.full(image_shape, UNMARKED, np.uint8)
        self.covered = np.zeros(image_shape, bool)  # by an area or a box
        self.instances = np.zeros(image_shape, np.uint16)
        self.instance_ids: dict[tuple[int, Hashable], int] = {}
        self.instance_shapes: list[SeedShape] = []
        self.boxes: list[Box] = []
        self.area_labels: set[int] = set()
        self.stroke_labels: set[int] = set()
        self.absent_names: list[str] = []
        self.has_default_background = False

    def add_shape(self, name: str, shape: SeedShape) -> None:
        if shape.kind is ShapeKind.ABSENCE:
            self.absent_names.append(name)
            return
        if shape.kind is ShapeKind.INSTANCE:
            self.instance_shapes.append(shape)
            return
        if name not in self.labels:
            self.names.append(name)
            self.labels[name] = len(self.names)
        label, (rows, columns), mask = self.labels[name], shape.region.window, shape.region.mask
        is_object = label not in (BACKGROUND, UNMARKED)
        if shape.kind is ShapeKind.STROKE:
            self.strokes[rows, columns][mask] = label
            self.stroke_labels |= {label} if is_object else set()
            return
        self.covered[rows, columns] |= mask
        self.has_default_background |= is_object or shape is DEFAULT_BACKGROUND
        instance = self._assign_instance_id(label, shape.instance_key) if is_object else 0
        if shape.kind is ShapeKind.BOX and is_object:
            edges = columns.start, rows.start, columns.stop, rows.stop
            self.boxes.append(Box(label, *edges, instance))
        else:
            self.areas[rows, columns][mask] = label
            self.instances[rows, columns][mask] = instance
            self.area_labels.add(label)

    def build_seed(self) -> Seed:
        """Uncovered pixels stay unmarked if an object has only strokes, outside all boxes."""
        stroke_only_labels = self.stroke_labels - self.area_labels
        labels = self.areas
        if self.has_default_background and all(map(self._is_enclosed, stroke_only_labels)):
            labels[~self.covered] = BACKGROUND
        self.instances[(self.strokes != UNMARKED) & (self.strokes != labels)] = 0
        np.copyto(labels, self.strokes, where=self.strokes != UNMARKED)
        for shape in self.instance_shapes:
            instance = self._assign_instance_id(UNMARKED, shape.instance_key)
            self.instances[shape.region.window][shape.region.mask] = instance
        is_finished = self.has_default_background and not stroke_only_labels and not self.boxes
        return Seed(
            CompressedLabelMap.compress(labels),
            tuple(self.names),
            is_finished,
            tuple(self.boxes),
            tuple(self.absent_names),
            CompressedLabelMap.compress(self.instances, np.uint16) if self.instance_ids else None,
        )

    def _assign_instance_id(self, label: int, key: Hashable) -> int:
        if key is None or len(self.instance_ids) == MAX_INSTANCES:
            return 0
        return self.instance_ids.setdefault((label, key), len(self.instance_ids) + 1)

    def _is_enclosed(self, label: int) -> bool:
        covered = self.covered[self.strokes == label]
        return bool(covered.sum() >= MIN_INSIDE_FRACTION * covered.size)

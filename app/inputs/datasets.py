"""Labelled data sets, for training and evaluation."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cocut.coseg.label_map import BACKGROUND, UNMARKED, CompressedLabelMap
from cocut.coseg.seeds import DEFAULT_OBJECT_NAME, Seed
from cocut.features.io.discovery import list_files, list_photos
from cocut.features.io.photo import Photo
from cocut.formats.matching import PhotoIndex
from cocut.formats.shapes import ShapeKind
from cocut.inputs.annotations import read_annotations
from cocut.inputs.image_seeds import SeedImageSources, match_seed_images
from cocut.inputs.masks import MaskReader
from cocut.inputs.photos import ImageSource, PhotoSources, convert_to_photos
from cocut.inputs.seeds import compose_seeds
from cocut.models.errors import CocutError

LabelledPhoto = tuple[Photo, Seed, str]  # the photo, its complete mask of one object, its group
MaskSources = SeedImageSources | Iterable[ImageSource]
Groups = Mapping[str, str | int] | Iterable[str | int]

logger = logging.getLogger("cocut")


def read_dataset(path: Path) -> list[LabelledPhoto]:
    """Read images/ and masks/, a VOC or YOLO layout, or photos with labelme or COCO files.

    All but the first give one example per class in a photo. `path` may also be one JSON file.
    """
    if (path / "images").is_dir() and (path / "masks").is_dir():
        seeds = _read_masks(path / "images", path / "masks", merges_classes=True)
        examples = list(_merge_classes(seeds, default_group=path.resolve().name))
    elif (path / "images").is_dir() and (path / "classes").is_dir():
        seeds = _read_masks(path / "images", path / "classes", merges_classes=False)
        examples = list(_split_classes(seeds))
    elif (path / "JPEGImages").is_dir() and (path / "SegmentationClass").is_dir():
        seeds = _read_masks(path / "JPEGImages", path / "SegmentationClass", merges_classes=False)
        examples = list(_split_classes(seeds))
    elif list_files(path, [".json"]) or any(path.glob("**/labels/**/*.txt")):
        index = PhotoIndex(list_photos([path if path.is_dir() else path.parent]))
        kinds = (ShapeKind.AREA, ShapeKind.BOX)  # the inside of a box is ignored
        examples = list(_split_classes(compose_seeds(read_annotations(path, index), kinds)))
    else:
        raise CocutError(
            f"{path}: a set needs images/ and masks/, JPEGImages/ and SegmentationClass/, "
            "or labelme, COCO or YOLO files"
        )
    if not examples:
        raise CocutError(f"{path}: no photo here has a finished mask")
    return examples


def pair_photos_with_masks(
    images: PhotoSources, masks: MaskSources, groups: Groups | None
) -> list[LabelledPhoto]:
    """Pair `images` with their masks and groups, which are given in order or by photo name."""
    if isinstance(images, np.ndarray) and isinstance(masks, np.ndarray):
        images = list(images)  # also if greyscale, with three axes
    photos = convert_to_photos(images)
    if not isinstance(masks, str | os.PathLike):
        masks = _index_by_name(masks, photos, "masks")
    seeds = _match_masks(photos, masks, "images", merges_classes=True)
    examples = list(_merge_classes(seeds, DEFAULT_OBJECT_NAME))
    if groups is None:
        return examples
    group_names = _index_by_name(groups, photos, "groups")
    if missing := [photo.name for photo in seeds if photo.name not in group_names]:
        raise CocutError(f"groups has no entry for the photo {missing[0]!r}")
    return [(photo, seed, str(group_names[photo.name])) for photo, seed, _ in examples]


def _index_by_name[Value](
    values: Mapping[Any, Value] | Iterable[Value], photos: Sequence[Photo], parameter: str
) -> dict[str, Value]:
    if isinstance(values, Mapping):
        return {str(key): value for key, value in values.items()}
    if len(ordered := list(values)) != len(photos):
        raise CocutError(f"{parameter} has {len(ordered)} entries for {len(photos)} photos")
    return {photo.name: value for photo, value in zip(photos, ordered, strict=True)}


def _read_masks(images: Path, masks: Path, merges_classes: bool) -> dict[Photo, Seed]:
    return _match_masks(list_photos([images]), masks, str(images.parent), merges_classes)


def _match_masks(
    photos: Sequence[Photo], masks: SeedImageSources, source: str, merges_classes: bool
) -> dict[Photo, Seed]:
    reader = MaskReader(None if isinstance(masks, Mapping) else Path(masks).absolute())
    annotations = match_seed_images(
        masks, "masks", lambda _: reader.read_shapes, PhotoIndex(photos)
    )
    seeds = compose_seeds(annotations)
    reader.check_numbering(merges_classes)
    if unlabelled := [photo.path for photo in photos if photo not in seeds]:
        message = "%s: no mask for %d of its photos, such as %s."
        logger.warning(message, source, len(unlabelled), unlabelled[0])
    return {photo: seeds[photo] for photo in photos if photo in seeds}


def _merge_classes(seeds: Mapping[Photo, Seed], default_group: str) -> Iterator[LabelledPhoto]:
    for photo, seed in seeds.items():
        labels = seed.labels.decompress()
        group = photo.name.split("/")[0] if "/" in photo.name else default_group
        yield photo, _build_binary_seed(seed, labels, labels != BACKGROUND), group


def _split_classes(seeds: Mapping[Photo, Seed]) -> Iterator[LabelledPhoto]:
    for photo, seed in seeds.items():
        labels = seed.labels.decompress()
        for label, name in enumerate(seed.names, 1):
            if (foreground := labels == label).any():
                yield photo, _build_binary_seed(seed, labels, foreground), name


def _build_binary_seed(seed: Seed, labels: np.ndarray, foreground: np.ndarray) -> Seed:
    binary_labels = np.where(labels == UNMARKED, np.uint8(UNMARKED), foreground)
    instances = None
    if seed.instances and (ids := seed.instances.decompress() * foreground).any():
        instances = CompressedLabelMap.compress(ids, np.uint16)
    return Seed(CompressedLabelMap.compress(binary_labels), is_complete=True, instances=instances)

"""Combining masks, annotations and scribbles into one `Seed` per photo."""

import logging
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from cocut.coseg.label_map import MAX_OBJECTS
from cocut.coseg.seeds import DEFAULT_OBJECT_NAME, Seed
from cocut.features.io.discovery import list_files, resolve_parent_path
from cocut.features.io.photo import Photo
from cocut.formats.matching import PhotoIndex
from cocut.formats.shapes import (
    ANONYMOUS,
    UNNAMED_CLASS,
    PhotoAnnotation,
    SeedShape,
    ShapeKind,
    compose_seed,
)
from cocut.inputs.annotations import (
    ANNOTATION_SUFFIXES,
    check_single_discovered_object,
    read_annotations,
)
from cocut.inputs.image_seeds import (
    SeedImageSources,
    ShapeReader,
    list_seed_images,
    match_seed_images,
)
from cocut.inputs.masks import MaskReader
from cocut.inputs.photos import AnyPath
from cocut.inputs.scribbles import read_scribbles
from cocut.models.errors import CocutError

Annotations = AnyPath | Sequence[AnyPath]

logger = logging.getLogger("cocut")


def load_seeds(
    photos: Collection[Photo],
    scribbles: SeedImageSources | None = None,
    masks: SeedImageSources | None = None,
    annotations: Annotations | None = None,
) -> dict[Photo, Seed]:
    """Return the seeds of `photos`, and of any other photo embedded in a labelme file."""
    if scribbles is None and masks is None and not annotations:
        return {}
    index = PhotoIndex(photos)
    mask_readers: dict[Path | None, MaskReader] = {}

    def get_mask_reader(directory: Path | None) -> ShapeReader:
        if directory not in mask_readers:
            mask_readers[directory] = MaskReader(directory)
        return mask_readers[directory].read_shapes

    entries = [] if masks is None else match_seed_images(masks, "masks", get_mask_reader, index)
    paths = list_annotation_paths(annotations)
    check_single_discovered_object(paths)
    for path in paths:
        entries += read_annotations(path, index)
    if scribbles is not None:
        entries += match_seed_images(scribbles, "scribbles", lambda _: read_scribbles, index)
    seeds = compose_seeds(entries)
    for reader in mask_readers.values():
        reader.check_numbering()
    has_objects = any(seed.names for seed in seeds.values())
    if entries and not seeds:
        raise CocutError(f"{entries[0].source}: empty, as no shape covers a pixel of the photo")
    if entries and not has_objects and (masks is not None or scribbles is not None):
        raise CocutError(
            f"{entries[0].source}: empty or all background, and no other seed marks an object"
        )
    for entry in entries if has_objects else ():
        if (seed := seeds.get(entry.photo)) and seed.is_complete and not seed.names:
            message = "%s is empty, so %s is taken to lack the object."
            logger.info(message, entry.source, entry.photo.path)
    return seeds


def list_seed_files(
    scribbles: SeedImageSources | None,
    masks: SeedImageSources | None,
    annotations: Annotations | None,
) -> frozenset[Path]:
    """Return the canonical path of each file that `load_seeds` reads."""
    files: list[Path] = []
    for path in list_annotation_paths(annotations):
        files += list_files(path, ANNOTATION_SUFFIXES).values()
    for sources in (scribbles, masks):
        for source in sources.values() if isinstance(sources, Mapping) else [sources]:
            if isinstance(source, str | os.PathLike):
                files += [file for _, file in list_seed_images(Path(source))]
    return frozenset(map(resolve_parent_path, files))


def compose_seeds(
    annotations: Iterable[PhotoAnnotation], kinds: Collection[ShapeKind] = tuple(ShapeKind)
) -> dict[Photo, Seed]:
    """Compose each photo's shapes of the given `kinds`, with object names unified across photos."""
    by_photo = defaultdict(list)
    for annotation in annotations:
        by_photo[annotation.photo].append(annotation)
    shape_counts: dict[Photo, int] = defaultdict(int)
    names: dict[str, bool] = {}  # whether the spelling is exact

    def iterate_shapes(photo: Photo) -> Iterator[SeedShape]:
        for annotation in by_photo[photo]:
            for shape in annotation.read_shapes():
                if shape.kind in kinds:
                    shape_counts[photo] += 1
                    names[shape.name] = names.get(shape.name) or annotation.has_exact_labels
                    yield shape

    seeds = {photo: compose_seed(photo, iterate_shapes(photo)) for photo in by_photo}
    object_names = {name for seed in seeds.values() for name in seed.names}
    aliases = _build_aliases({name: names[name] for name in names if name in object_names})
    if (count := len(set(aliases.values()))) > MAX_OBJECTS:
        raise CocutError(f"the seeds name {count} objects; the limit is {MAX_OBJECTS}")
    for photo, seed in seeds.items():
        renamed = tuple(aliases[name] for name in seed.names)
        if len(set(renamed)) == len(renamed) and not seed.absent_names:
            seeds[photo] = replace(seed, names=renamed)
        else:
            seeds[photo] = compose_seed(photo, iterate_shapes(photo), aliases)
    return {photo: seed for photo, seed in seeds.items() if shape_counts[photo]}


def list_annotation_paths(annotations: Annotations | None) -> list[Path]:
    if isinstance(annotations, str | os.PathLike):
        return [Path(annotations)]
    return [Path(path) for path in annotations or ()]


def _build_aliases(names: Mapping[str, bool]) -> dict[str, str]:
    """Map each name to its object's. The value in `names` says whether its spelling is exact.

    Typed labels that differ only in case are one object, except single letters. Scribbles and
    binary masks name no object: they refer to the run's named object, if there is only one.
    """
    anonymous = {ANONYMOUS}
    if not any(UNNAMED_CLASS.format(index) in names for index in (0, *range(2, MAX_OBJECTS + 1))):
        anonymous.add(UNNAMED_CLASS.format(1))  # masks of 0 and 1
    aliases: dict[str, str] = {}
    spellings: dict[str, str] = {}
    for name in sorted(names, key=lambda name: not names[name]):
        if name not in anonymous:
            spelling = spellings.setdefault(name.casefold(), name)
            aliases[name] = name if names[name] or len(name) == 1 else spelling
            if aliases[name] != name:
                logger.warning("The labels %r and %r are read as one object.", spelling, name)
    objects = set(aliases.values())
    if anonymous_names := anonymous & names.keys():
        if len(objects) > 1 and DEFAULT_OBJECT_NAME not in objects:
            message = "Seeds that name no object count as one more, called %r."
            logger.warning(message, DEFAULT_OBJECT_NAME)
        target = objects.pop() if len(objects) == 1 else DEFAULT_OBJECT_NAME
        aliases |= dict.fromkeys(anonymous_names, target)
    return aliases

"""The editor's saved marks as the inputs of a run. The editor loads them the same way."""

import logging
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from cocut.coseg.label_map import MAX_OBJECTS
from cocut.coseg.seeds import DEFAULT_OBJECT_NAME, Seed
from cocut.features.io.frame_listing import get_clip_alias, get_file_path
from cocut.features.io.photo import Photo
from cocut.formats.errors import prefix_errors
from cocut.formats.fields import check_stated_size
from cocut.inputs.editor_edits import Edits, build_seed, normalize_edits
from cocut.inputs.editor_files import (
    EditsFile,
    is_editor_directory,
    list_edits_files,
    read_edits_file,
    read_objects_file,
)
from cocut.models.errors import CocutError, PhotoReadError
from cocut.ranker.pipeline.retrieve import PartnerOverrides

POOL_PREFIX = "(pool)/"  # of the editor's name for a photo that is only in the pool

logger = logging.getLogger("cocut")


@dataclass(frozen=True)
class EditorMarks:
    """Shapes are labelled with object keys, which do not change when an object is renamed."""

    directory: Path
    names: Mapping[str, str]  # by key, in the order of the class ids
    shared_key: str  # while it has no marks, this object is the one that the photos share
    edits: Mapping[Photo, Edits] = field(default_factory=dict)
    unmatched_paths: tuple[Path, ...] = ()  # files whose photo is missing or unreadable

    def select_keys(self, marked_keys: Collection[str]) -> list[str]:
        """Return the objects that a run segments, in label order."""
        return [key for key in self.names if key in marked_keys or key == self.shared_key]

    def merge_seeds(self, other_seeds: Mapping[Photo, Seed]) -> tuple[dict[Photo, Seed], list[str]]:
        """Return all seeds of a run, and its ordered object names. An edited photo's seed wins."""
        names, other_names = self.names, collect_marked_names(other_seeds.values())
        aliases = {}
        both_names = {*names.values(), *other_names}
        if len(names) == len(other_names) == 1 and DEFAULT_OBJECT_NAME in both_names:
            name = min(both_names - {DEFAULT_OBJECT_NAME}, default=DEFAULT_OBJECT_NAME)
            names, aliases = {self.shared_key: name}, {DEFAULT_OBJECT_NAME: name}
        seeds = {photo: _rename_seed(seed, aliases) for photo, seed in other_seeds.items()}
        for photo, edits in self.edits.items():
            if edits.seed_shapes is not None:
                seeds[photo] = _rename_seed(build_seed(photo, edits.seed_shapes), names)
        marked_names = collect_marked_names(seeds.values())
        marked_keys = [key for key in names if names[key] in marked_names]
        # Other seeds replace the search for the shared object, as they do in any run.
        return seeds, [
            names[key] for key in (marked_keys if other_names else self.select_keys(marked_keys))
        ]

    def get_partner_overrides(self, photos: Sequence[Photo]) -> dict[Photo, PartnerOverrides]:
        """`photos` are the queries and then the pool, whose names may repeat theirs."""
        photos_by_name = {POOL_PREFIX + photo.name: photo for photo in photos}
        photos_by_name |= {photo.name: photo for photo in reversed(photos)}
        return {
            photo: resolve_overrides(edits, photos_by_name) for photo, edits in self.edits.items()
        }


def load_editor_marks(
    directory: Path, photos: Iterable[Photo], match_paths: bool = False
) -> EditorMarks:
    """Read the edits of `photos`, matched by name or, first if `match_paths`, by `imagePath`."""
    objects, files = read_objects_file(directory), list_edits_files(directory)
    photos = list(photos) if files else []
    photos_by_name = {alias: photo for photo in photos if (alias := get_clip_alias(photo))}
    photos_by_name |= {photo.name: photo for photo in reversed(photos)}
    photos_by_path = {os.path.realpath(photo.path): photo for photo in photos if match_paths}
    keys = dict(zip(objects.objects, dict.fromkeys(objects.keys), strict=False))
    assign_keys(keys, objects.objects)
    edits_by_photo, unmatched_paths = {}, []
    for photo_name, path in files.items():
        document, edits = read_edits_file(path)
        if objects.pending:
            edits = objects.pending.apply(edits)
        stated_path = _get_stated_path(path, document)
        stated_photo = photos_by_path.get(os.path.realpath(stated_path))
        if photo := stated_photo or photos_by_name.get(photo_name):
            with suppress(PhotoReadError), prefix_errors(str(path)):
                _check_same_photo(path, stated_path, photo)
                check_stated_size(str(path), document.image_height, document.image_width, photo)
                assign_keys(keys, edits.labels)
                edits_by_photo[photo] = normalize_edits(edits.relabel(keys), photo, keys.values())
                continue
        unmatched_paths.append(path)
    assign_keys(keys, () if keys else [DEFAULT_OBJECT_NAME])
    if len(keys) > MAX_OBJECTS:
        raise CocutError(f"{directory}: names {len(keys)} objects; the limit is {MAX_OBJECTS}")
    names = {key: name for name, key in keys.items()}
    shared_key = objects.shared_key if objects.shared_key in names else next(iter(names))
    return EditorMarks(directory, names, shared_key, edits_by_photo, tuple(unmatched_paths))


def find_editor_directory(
    preferred: Path | None, annotation_paths: Sequence[Path]
) -> tuple[Path | None, list[Path]]:
    """Return the first path that holds the editor's files, and the other `annotation_paths`."""
    directory = next(
        filter(is_editor_directory, filter(None, [preferred, *annotation_paths])), None
    )
    return directory, [
        path for path in annotation_paths if not directory or path.resolve() != directory.resolve()
    ]


def load_run_marks(directory: Path, photos: Iterable[Photo], is_requested: bool) -> EditorMarks:
    """Load and announce the marks. If `is_requested`, it is an error that no file matches."""
    marks = load_editor_marks(directory, photos, match_paths=True)
    if is_requested and marks.unmatched_paths and not marks.edits:
        # A deleted photo is no error, since nothing was mistyped.
        for path in marks.unmatched_paths:
            stated_path = _get_stated_path(path, read_edits_file(path)[0])
            if get_file_path(stated_path).is_file():
                raise CocutError(f"{path}: its photo, {stated_path.resolve()}, is not in this run")
    logger.info("Using the editor's marks in %s (edited photos: %d).", directory, len(marks.edits))
    if paths := marks.unmatched_paths:
        message = "Marks without a readable photo in this run are not used: %s (%d in all)."
        logger.warning(message, paths[0], len(paths))
    return marks


def check_marks_applied(
    directory: Path, photos: Iterable[Photo], applied: EditorMarks | None
) -> None:
    """Raise CocutError if `directory` has edits of `photos` that a result did not use."""
    applied_edits = applied.edits if applied else {}
    for photo, edits in load_editor_marks(directory, photos, match_paths=True).edits.items():
        if edits != applied_edits.get(photo, Edits()):
            raise CocutError(
                f"{directory}: holds corrections of {photo.path} that this result lacks; segment "
                f"again with annotations={str(directory)!r}, or choose another output directory"
            )


def resolve_overrides(edits: Edits, photos_by_name: Mapping[str, Photo]) -> PartnerOverrides:
    pinned, rejected = (
        [photos_by_name[name] for name in names if name in photos_by_name]
        for names in (edits.pinned, edits.rejected)
    )
    return PartnerOverrides(pinned, rejected)


def collect_marked_names(seeds: Iterable[Seed]) -> set[str]:
    return {name for seed in seeds for name in seed.marked_names}


def _get_stated_path(path: Path, document: EditsFile) -> Path:
    return path.parent / (document.image_path or "").replace("\0", "")


def assign_keys(keys: dict[str, str], names: Iterable[str]) -> None:
    """Add each new name to `keys`, with the lowest unused number as its key."""
    for name in names:
        if name not in keys:
            used_keys = set(keys.values())
            keys[name] = next(
                key for number in count(1) if (key := f"{number:03}") not in used_keys
            )


def _rename_seed(seed: Seed, mapping: Mapping[str, str]) -> Seed:
    names, absent_names = (
        tuple(mapping.get(name, name) for name in group)
        for group in (seed.names, seed.absent_names)
    )
    return replace(seed, names=names, absent_names=absent_names)


def _check_same_photo(path: Path, stated_path: Path, photo: Photo) -> None:
    """A directory may be moved or copied, but two directories may also each hold a `1.jpg`."""
    stated_file, file = get_file_path(stated_path), get_file_path(Path(photo.path))
    is_other_file = stated_file.is_file() and stated_file.resolve() != file.resolve()
    if is_other_file and Photo(photo.name, stated_file).digest != replace(photo, frame=None).digest:
        raise CocutError(
            f"{path}: these marks are for {stated_path.resolve()}, not for {photo.path}; "
            "choose another output directory"
        )

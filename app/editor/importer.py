"""Copying the seeds of the command line into the editor's directory."""

import logging
from dataclasses import replace
from pathlib import Path

from cocut.coseg.seeds import DEFAULT_OBJECT_NAME
from cocut.editor.edit_store import EditStore
from cocut.features.io.photo import Photo
from cocut.inputs.editor_edits import Edits, normalize_edits
from cocut.inputs.editor_files import normalize_object_name
from cocut.inputs.editor_marks import POOL_PREFIX, collect_marked_names
from cocut.inputs.editor_regions import convert_seed_to_marks
from cocut.inputs.run_inputs import RunInputs

logger = logging.getLogger("cocut")


def rename_pool_photos(inputs: RunInputs) -> RunInputs:
    """Prefix the names of the photos that are only in the pool, which may repeat other names."""
    if not inputs.pool:
        return inputs
    renamed = {photo: photo for photo in inputs.photos}
    for photo in inputs.pool:
        # A photo that is embedded in a seed file has the path of that file as its name.
        name = photo.name if isinstance(photo.source, Path) else Path(photo.name).name
        renamed.setdefault(photo, replace(photo, name=POOL_PREFIX + name))
    if marks := inputs.editor_marks:
        edits = {renamed[photo]: entry for photo, entry in marks.edits.items() if photo in renamed}
        marks = replace(marks, edits=edits)
    seeds = {renamed[photo]: seed for photo, seed in inputs.seeds.items()}
    pool = tuple(renamed[photo] for photo in inputs.pool)
    return replace(inputs, pool=pool, seeds=seeds, editor_marks=marks)


def import_seeds(inputs: RunInputs, store: EditStore) -> None:
    """Store the seeds of `inputs`, except those of photos that already have a file in `store`."""
    names = list(
        dict.fromkeys([*inputs.object_names, *sorted(collect_marked_names(inputs.seeds.values()))])
    )
    copied = _get_other_editor_edits(inputs)
    photos = dict.fromkeys([*inputs.seeds, *copied])
    if kept_count := sum(photo in store.marks.edits for photo in photos):
        message = "Photos that keep their marks in %s, and are not imported: %d."
        logger.info(message, store.directory, kept_count)
    imported = {
        photo: copied.get(photo)
        or Edits(convert_seed_to_marks(photo, inputs.seeds[photo], names or [DEFAULT_OBJECT_NAME]))
        for photo in photos
        if photo not in store.marks.edits
    }
    if not imported:
        return
    labels = dict.fromkeys(label for edits in imported.values() for label in edits.labels)
    keys = _register_objects(
        [name for name in dict.fromkeys([*names, *labels]) if name in labels], store
    )
    for photo, edits in imported.items():
        store.save_edits(photo, normalize_edits(edits.relabel(keys), photo, keys.values()))
    logger.info("Photos whose seeds were imported into %s: %d.", store.directory, len(imported))


def _get_other_editor_edits(inputs: RunInputs) -> dict[Photo, Edits]:
    """Return the edits in another output directory, labelled with the names of the run."""
    if not (marks := inputs.editor_marks):
        return {}
    names = dict(marks.names)
    if len(names) == len(inputs.object_names) == 1:  # other seeds may have named the only object
        names = {marks.shared_key: inputs.object_names[0]}
    return {photo: edits.relabel(names) for photo, edits in marks.edits.items()}


def _register_objects(names: list[str], store: EditStore) -> dict[str, str]:
    """Return the key of each of `names`. A sole unnamed object matches a named one."""
    (key, stored_name), *other_objects = store.marks.names.items()
    if not other_objects and names == [DEFAULT_OBJECT_NAME]:
        return {DEFAULT_OBJECT_NAME: key}
    is_unnamed = (
        not other_objects and stored_name == DEFAULT_OBJECT_NAME and stored_name not in names
    )
    is_marked = any(edits.labels for edits in store.marks.edits.values())
    if names and is_unnamed and (len(names) == 1 or not is_marked):
        store.set_object_name(key, names[0])
    normalized = {name: normalize_object_name(name) for name in names}
    keys = store.add_objects(list(normalized.values()))
    return {name: keys[normalized[name]] for name in names}

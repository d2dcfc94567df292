"""Writes the editor's directory. Every change is on disk before it is visible in `marks`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from cocut.coseg.label_map import MAX_OBJECTS
from cocut.features.io.frame_listing import get_clip_alias
from cocut.features.io.photo import Photo
from cocut.formats.encode import encode_json
from cocut.formats.labelme import build_shapes_document
from cocut.formats.shapes import ABSENT_FLAG
from cocut.inputs.editor_edits import Edits
from cocut.inputs.editor_files import (
    EDITS_SUFFIX,
    OBJECTS_FILENAME,
    EditorFields,
    ObjectsFile,
    Relabelling,
    list_edits_files,
    normalize_object_name,
    read_edits_file,
    read_objects_file,
)
from cocut.inputs.editor_marks import EditorMarks, assign_keys, load_editor_marks
from cocut.models.atomic_write import write_atomically
from cocut.models.errors import CocutError
from cocut.output.directory import STROKES_DIRECTORY, OutputDirectory


class EditStore:
    """The object operations are idempotent, since the page repeats one whose response was lost."""

    def __init__(self, output_directory: Path, photos: Sequence[Photo]) -> None:
        OutputDirectory(output_directory).check([f"{STROKES_DIRECTORY}/.writable"])
        self.directory = output_directory / STROKES_DIRECTORY
        self.marks = load_editor_marks(self.directory, photos)
        self._pending = read_objects_file(self.directory).pending

    def get_edits(self, photo: Photo) -> Edits:
        return self.marks.edits.get(photo, Edits())

    def save_edits(self, photo: Photo, edits: Edits) -> None:
        self._finish_relabelling()
        path = self.directory / (photo.name + EDITS_SUFFIX)
        if edits == Edits():
            path.unlink(missing_ok=True)
        else:
            named = edits.relabel(self.marks.names)
            is_absent = named.accepted == ()
            document = build_shapes_document(photo, named.seed_shapes or (), is_absent, path.parent)
            _write_json(path, document | {"cocut": EditorFields.from_edits(named)})
        if alias := get_clip_alias(photo):  # the first release read a stack as one photo
            (self.directory / (alias + EDITS_SUFFIX)).unlink(missing_ok=True)
        self.marks = replace(self.marks, edits={**self.marks.edits, photo: edits})

    def initialize_objects(self, names: Sequence[str]) -> None:
        """Replace the default object of a new directory by `names`, if there are any."""
        if names:
            by_key = {f"{number:03}": name for number, name in enumerate(names, 1)}
            self._commit(replace(self.marks, names=by_key))

    def add_objects(self, names: Sequence[str]) -> dict[str, str]:
        """Append those of `names` that are new, and return the keys of all objects by name."""
        keys = {name: key for key, name in self.marks.names.items()}
        assign_keys(keys, names)
        for name, key in keys.items():
            self.set_object_name(key, name)
        return keys

    def set_object_name(self, key: str, text: str) -> None:
        """Rename the object `key`, or append it if it is new."""
        names, name = self.marks.names, normalize_object_name(text)
        if names.get(key) == name:
            return
        if name in names.values():
            raise CocutError(f"an object named {name} exists already")
        if key not in names and len(names) == MAX_OBJECTS:
            raise CocutError(f"the limit is {MAX_OBJECTS} objects")
        relabelling = Relabelling(names[key], name) if key in names else None
        self._commit(replace(self.marks, names={**names, key: name}), relabelling)

    def reorder_objects(self, keys: Sequence[str]) -> None:
        """Objects that `keys` omits follow in their previous order."""
        names = self.marks.names
        ordered = {key: names[key] for key in (*keys, *names) if key in names}
        self._commit(replace(self.marks, names=ordered))

    def remove_object(self, key: str, target_key: str | None) -> None:
        """Merge the object `key` into `target_key` or, if that is None, delete its shapes."""
        marks = self.marks
        if key not in marks.names:
            return self._finish_relabelling()
        names = {other: name for other, name in marks.names.items() if other != key}
        if not names or target_key not in (None, *names):
            raise CocutError("the last object cannot be removed, and a merge needs another object")
        by_key = Relabelling(key, target_key, is_merge=True)
        edits = {photo: by_key.apply(photo_edits) for photo, photo_edits in marks.edits.items()}
        shared_key = marks.shared_key
        if shared_key == key:  # a marked successor keeps the shared object from reappearing
            marked_keys = {label for entry in edits.values() for label in entry.marked_labels}
            shared_key = target_key or min(names, key=lambda other: other not in marked_keys)
        by_name = Relabelling(marks.names[key], target_key and names[target_key], is_merge=True)
        return self._commit(
            replace(marks, names=names, shared_key=shared_key, edits=edits), by_name
        )

    def _commit(self, marks: EditorMarks, relabelling: Relabelling | None = None) -> None:
        """The object list is the commit point: readers apply its `pending` entry to every file."""
        self._finish_relabelling()
        self._write_objects(marks, relabelling)
        self._finish_relabelling()

    def _write_objects(self, marks: EditorMarks, pending: Relabelling | None) -> None:
        document = ObjectsFile(
            list(marks.names.values()),
            keys=list(marks.names),
            shared_key=marks.shared_key,
            pending=pending,
        )
        _write_json(self.directory / OBJECTS_FILENAME, document)
        self.marks, self._pending = marks, pending

    def _finish_relabelling(self) -> None:
        """Apply the pending entry to all files, including those of photos that are missing."""
        if not self._pending:
            return
        for path in list_edits_files(self.directory).values():
            document, old_edits = read_edits_file(path)
            if (edits := self._pending.apply(old_edits)) != old_edits:
                document.shapes = list(edits.seed_shapes or ())
                document.flags = {ABSENT_FLAG: True} if edits.accepted == () else {}
                document.cocut = EditorFields.from_edits(edits)
                _write_json(path, document)
        self._write_objects(self.marks, None)


def _write_json(path: Path, document: msgspec.Struct | Mapping[str, object]) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(encode_json(msgspec.to_builtins(document)))

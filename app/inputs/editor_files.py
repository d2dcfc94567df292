"""The format of the editor's directory: one labelme file per edited photo, and the object list."""

import unicodedata
from collections.abc import Mapping
from pathlib import Path

import msgspec

from cocut.features.io.discovery import list_files
from cocut.formats.errors import FormatError, prefix_errors
from cocut.formats.fields import normalize_label
from cocut.formats.json_files import read_json
from cocut.formats.labelme import LabelmeFile, LabelmeShape
from cocut.inputs.editor_edits import RESERVED_LABELS, Edits, Shapes, is_mark
from cocut.models.errors import CocutError

OBJECTS_FILENAME = ".objects.json"
EDITS_SUFFIX = ".json"
FORMAT_VERSION = 1
MAX_NAME_LENGTH = 100


class Relabelling(msgspec.Struct, frozen=True):
    """A change of an object's name in every file; `new_name` is None for a removal."""

    old_name: str
    new_name: str | None
    is_merge: bool = False

    def apply(self, edits: Edits) -> Edits:
        if self.is_merge and self.new_name:
            return edits.merge_labels(self.old_name, self.new_name)
        return edits.relabel({self.old_name: self.new_name})


class ObjectsFile(msgspec.Struct):
    objects: list[str]  # names, in the order of their class ids
    format: int = FORMAT_VERSION
    keys: list[str] = []  # identify the objects to an open page across renames and restarts
    shared_key: str | None = None  # by default the first
    pending: Relabelling | None = None  # a journal entry: some files may still have the old name


class EditorFields(msgspec.Struct):
    """The `cocut` field of a labelme file."""

    format: int = FORMAT_VERSION
    marks_under_mask: Shapes = ()
    hidden_marks: list[tuple[int, LabelmeShape]] = []  # with their indices among all marks
    pinned: tuple[str, ...] = ()
    rejected: tuple[str, ...] = ()

    @classmethod
    def from_edits(cls, edits: Edits) -> EditorFields:
        marks = () if edits.accepted is None else edits.active_marks
        hidden_marks = list(edits.hidden_marks.items())
        return cls(FORMAT_VERSION, marks, hidden_marks, edits.pinned, edits.rejected)


class EditsFile(LabelmeFile):
    cocut: EditorFields = msgspec.field(default_factory=EditorFields)


def list_edits_files(directory: Path) -> Mapping[str, Path]:
    """Return the labelme files in `directory`, by the name of their photo."""
    files = list_files(directory, [EDITS_SUFFIX]) if directory.is_dir() else {}
    return {name[: -len(EDITS_SUFFIX)]: path for name, path in files.items()}


def is_editor_directory(path: Path) -> bool:
    first_file = next(iter(list_edits_files(path).values()), None)
    return (path / OBJECTS_FILENAME).is_file() or (
        first_file is not None and b'"marks_under_mask"' in first_file.read_bytes()
    )


def read_objects_file(directory: Path) -> ObjectsFile:
    if not (path := directory / OBJECTS_FILENAME).exists():
        return ObjectsFile([])
    document = read_json(path, ObjectsFile)
    _check_format(document.format, path)
    with prefix_errors(str(path)):
        document.objects = list(dict.fromkeys(map(normalize_object_name, document.objects)))
    return document


def read_edits_file(path: Path) -> tuple[EditsFile, Edits]:
    """Return the document and its edits, whose labels are object names."""
    document = read_json(path, EditsFile)
    fields, shapes = document.cocut, tuple(document.shapes or ())
    _check_format(fields.format, path)
    has_areas = not all(map(is_mark, shapes))
    is_accepted = has_areas or (not shapes and document.is_absent)
    marks = list(fields.marks_under_mask if is_accepted else shapes)
    for index, mark in fields.hidden_marks:
        marks[index:index] = [mark]
    edits = Edits(tuple(marks), shapes if is_accepted else None, fields.pinned, fields.rejected)
    with prefix_errors(str(path)):
        names = {label: normalize_object_name(label) for label in edits.labels}
    return document, edits.relabel(names)


def normalize_object_name(text: str) -> str:
    name = normalize_label(text)
    has_controls = any(unicodedata.category(character) in ("Cc", "Cs") for character in name)
    if name in RESERVED_LABELS or len(name) > MAX_NAME_LENGTH or has_controls:
        raise FormatError(f"{name!r:.40} is not a valid object name")
    return name


def _check_format(version: int, path: Path) -> None:
    if version > FORMAT_VERSION:
        raise CocutError(f"{path}: format {version} needs a newer cocut")

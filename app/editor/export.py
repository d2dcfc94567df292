"""Saving the editor's results, as `cocut segment` would."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from pathlib import Path

from cocut.editor.session import Session
from cocut.features.io.photo import Photo
from cocut.inputs.run_inputs import RunInputs
from cocut.output.options import SaveOptions
from cocut.output.summary import SUMMARY_FILENAME
from cocut.output.writer import save_run
from cocut.ranker.device import get_device
from cocut.ranker.results import RunResult, Segmentation, Skipped


class ExportStatus(StrEnum):
    NONE = auto()
    RUNNING = auto()
    CURRENT = auto()
    OUTDATED = auto()
    FAILED = auto()


@dataclass(frozen=True)
class Export:
    """The latest export. `edit_version` is that of the edits which it includes."""

    status: ExportStatus
    options: SaveOptions | None = None
    edit_version: int = 0
    paths: Sequence[Path] = ()
    error: str | None = None

    def get_status(self, edit_version: int) -> ExportStatus:
        is_outdated = self.status is ExportStatus.CURRENT and edit_version != self.edit_version
        return ExportStatus.OUTDATED if is_outdated else self.status


def find_previous_export(session: Session) -> Export:
    """Compare the modification times of the saved result and of the editor's directory."""
    summary_path, directory = session.output_directory / SUMMARY_FILENAME, session.store.directory
    if not summary_path.exists():
        return Export(ExportStatus.NONE)
    paths = [directory, *directory.rglob("*")] if directory.exists() else []
    is_outdated = any(path.lstat().st_mtime_ns > summary_path.stat().st_mtime_ns for path in paths)
    return Export(ExportStatus.OUTDATED if is_outdated else ExportStatus.CURRENT)


def build_run_result(
    session: Session, segmentations: Mapping[Photo, Segmentation], mark_next: Sequence[Photo]
) -> RunResult:
    """Put `segmentations` in the order of the photos, and replace object keys by names."""
    names, results = session.store.marks.names, []
    for segmentation in filter(None, map(segmentations.get, session.inputs.photos)):
        findings = (replace(finding, name=names[finding.name]) for finding in segmentation.objects)
        results.append(replace(segmentation, objects=tuple(findings)))
    skipped = (Skipped(photo.path, reason) for photo, reason in session.skip_reasons.items())
    return RunResult(tuple(results), tuple(skipped), tuple(mark_next), get_device(session.method))


def get_current_inputs(session: Session) -> RunInputs:
    """Return the session's inputs with its present marks, which say what is accepted."""
    return replace(session.inputs, editor_marks=session.store.marks)


def save_export(
    session: Session, run: RunResult, inputs: RunInputs, options: SaveOptions
) -> list[Path]:
    paths = save_run(run, inputs, session.output_directory, options, session.options.jobs)
    return [path.absolute() for path in paths]

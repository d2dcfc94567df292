"""The results of earlier runs in an output directory: which stay, and which a run replaces."""

import filecmp
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from cocut.features.io.discovery import resolve_parent_path, resolve_photo_path
from cocut.features.io.frame_listing import create_photo, get_file_path
from cocut.features.io.photo import Photo
from cocut.models.errors import CocutError, PhotoReadError
from cocut.output.directory import OutputDirectory
from cocut.output.manifest import PhotoEntry
from cocut.output.summary import SUMMARY_FILENAME, PhotoSummary, load_photo_summaries
from cocut.ranker.results import Segmentation


@dataclass(frozen=True)
class EarlierResults:
    summaries: list[PhotoSummary] = field(default_factory=list)  # of all saved photos
    retained: list[PhotoSummary] = field(default_factory=list)  # of those outside the run
    entries: dict[str, PhotoEntry] = field(default_factory=dict)  # by the stem after the run


def load_earlier_results(directory: OutputDirectory, stems: Mapping[Photo, str]) -> EarlierResults:
    """Match the saved photos with those of `stems`, by source or else by stem.

    Raises CocutError if a photo would take the stem of a different one that still exists.
    """
    directory.check([SUMMARY_FILENAME])
    sources = {stem: _get_source(photo) for photo, stem in stems.items()}
    stems_by_source = {source: stem for stem, source in sources.items()}
    results = EarlierResults(load_photo_summaries(directory.root))
    for summary in results.summaries:
        # The first release stored no entries, only the paths in result.json.
        entry = directory.manifest.photos.get(summary.stem) or PhotoEntry(
            str(resolve_parent_path(Path(summary.path)))
        )
        stem = stems_by_source.get(entry.source)
        if stem is None and summary.stem not in sources:
            results.retained.append(summary)
        elif stem is None and _is_other_file(entry.source, sources[summary.stem]):
            raise CocutError(
                f"{directory.root / summary.mask}: is the mask of another photo, {entry.source}; "
                "choose another output directory, or pass --clean to discard its earlier results"
            )
        results.entries[stem or summary.stem] = entry
    return results


def update_entries(
    entries: Mapping[str, PhotoEntry],
    stems: Mapping[Photo, str],
    outlier_photos: Collection[Photo],
    accepted_photos: Collection[Photo],
) -> dict[str, PhotoEntry]:
    """Return `entries` with those of the photos of `stems`, which keep their ids and subsets."""
    updated = dict(entries)
    for photo, stem in stems.items():
        entry = entries.get(stem, PhotoEntry(""))
        is_unchanged = photo.signature is not None and photo.signature == entry.signature
        updated[stem] = replace(
            entry,
            source=_get_source(photo),
            clip=photo.clip,
            signature=photo.signature,
            is_annotated=photo not in outlier_photos,
            is_accepted=photo in accepted_photos,
            thumbnail=entry.thumbnail if is_unchanged else None,
        )
    return updated


def reopen_photo(segmentation: Segmentation, entry: PhotoEntry) -> Photo | None:
    """Return the photo of a retained result, or None if it is missing or has changed."""
    photo = create_photo(segmentation.photo.name, Path(entry.source))
    has_file = Path(entry.source).is_absolute() and photo.signature is not None
    with suppress(PhotoReadError):
        if has_file and entry.signature in (None, photo.signature):
            return photo if photo.shape == segmentation.packed.shape else None
    return None


def _get_source(photo: Photo) -> str:
    return str(resolve_photo_path(photo) or photo.name)


def _is_other_file(earlier_source: str, source: str) -> bool:
    """Return whether the file of `earlier_source` still exists, and the other is not its copy."""
    earlier, new = (get_file_path(Path(path)) for path in (earlier_source, source))
    return earlier.is_file() and not (new.is_file() and filecmp.cmp(earlier, new, shallow=False))

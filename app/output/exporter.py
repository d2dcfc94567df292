"""Writing the export formats, for the photos of a run and those retained from earlier runs."""

import logging
import os
from base64 import b64encode
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial

from cocut.features.io.photo import Photo
from cocut.output.cutout_options import CutoutOptions
from cocut.output.directory import OutputDirectory
from cocut.output.exports import EXPORT_FORMATS, VAL, ExportContext, PhotoFile
from cocut.output.file_names import format_file_name
from cocut.output.ids import assign_ids
from cocut.output.manifest import PhotoEntry
from cocut.output.messages import format_count
from cocut.output.near_duplicates import compute_thumbnail
from cocut.output.objects import clear_labels
from cocut.output.retention import reopen_photo
from cocut.output.split import assign_subsets
from cocut.output.summary import PhotoSummary, load_segmentation
from cocut.output.transaction import Transaction
from cocut.ranker.results import Segmentation

logger = logging.getLogger("cocut")


class Exporter:
    """Exports the photos of `directory.manifest`, and records their ids and subsets in it."""

    def __init__(
        self,
        directory: OutputDirectory,
        transaction: Transaction,
        run_segmentations: Mapping[str, Segmentation],
        retained: Sequence[PhotoSummary],
        executor: Executor,
    ) -> None:
        self._directory, self._transaction, self._executor = directory, transaction, executor
        self._manifest = manifest = directory.manifest
        self._run_stems = run_segmentations.keys()
        self._file_names: set[str] = set()
        self._unreadable_stems: set[str] = set()
        summaries = {summary.stem: summary for summary in retained}

        def load_result(stem: str) -> Segmentation:
            return run_segmentations.get(stem) or load_segmentation(
                directory.root, summaries[stem], manifest.class_names
            )

        stems = [
            s for s, e in manifest.photos.items() if e.is_accepted or not manifest.accepted_only
        ]
        self._segmentations = dict(zip(stems, executor.map(load_result, stems), strict=True))
        self._annotations = {
            stem: segmentation if manifest.photos[stem].is_annotated else clear_labels(segmentation)
            for stem, segmentation in self._segmentations.items()
        }
        counts = executor.map(lambda s: int(s.instance_labels.max()), self._annotations.values())
        self._instance_counts = dict(zip(stems, counts, strict=True))

    def write_formats(self, formats: Sequence[str], requested_formats: Collection[str]) -> set[str]:
        """Write `formats`, and return the names of their files, including those left as they are.

        A protected file is an error in `requested_formats`, and is skipped by a mere refresh.
        """
        manifest = self._manifest
        manifest.photos |= assign_ids(manifest.photos, self._instance_counts)
        if any(EXPORT_FORMATS[name].has_subsets for name in formats):
            self._assign_subsets()
        stems = sorted(self._annotations, key=lambda stem: manifest.photos[stem].image_id)
        context = ExportContext(
            [self._annotations[stem] for stem in stems],
            {stem: manifest.photos[stem] for stem in stems},
            manifest.class_names,
            self._file_names,
            manifest.cutout or CutoutOptions(),
            self._executor,
            manifest.pixel_size,
            self._open_photo,
        )
        for format_name in formats:
            export, is_requested = EXPORT_FORMATS[format_name], format_name in requested_formats
            segmentations = self._annotations if export.is_annotation else self._segmentations
            for file in export.photo_files:
                write_file = partial(self._write_photo_file, file, context, is_requested)
                list(self._executor.map(write_file, segmentations, segmentations.values()))
            for name, encode in export.dataset_files.items():
                self._file_names.add(name)
                if is_requested or not self._directory.warn_if_protected(name):
                    self._transaction.write(name, encode(context))
        if self._unreadable_stems:
            logger.warning(
                "Left out of the exports that need the image: %s of earlier runs, such as %s, "
                "whose file is missing or has changed.",
                format_count(len(self._unreadable_stems), "photo"),
                manifest.photos[min(self._unreadable_stems)].source,
            )
        return self._file_names

    def _assign_subsets(self) -> None:
        photos, stems = self._manifest.photos, list(self._annotations)
        entries = dict(zip(stems, self._executor.map(self._add_thumbnail, stems), strict=True))
        empty_stems = {stem for stem in stems if not self._instance_counts[stem]}
        subsets = assign_subsets(entries, empty_stems, self._manifest.val_fraction)
        photos |= {stem: replace(entry, subset=subsets[stem]) for stem, entry in entries.items()}
        if self._manifest.val_fraction and VAL not in subsets.values():
            logger.warning(
                "The validation set is empty, as near-duplicates and the frames of a clip stay "
                "together; add other photos."
            )

    def _add_thumbnail(self, stem: str) -> PhotoEntry:
        entry = self._manifest.photos[stem]
        if entry.thumbnail or not (photo := self._open_photo(stem)):
            return entry
        return replace(entry, thumbnail=b64encode(compute_thumbnail(photo)).decode())

    def _open_photo(self, stem: str) -> Photo | None:
        if stem in self._run_stems:
            return self._segmentations[stem].photo
        return reopen_photo(self._segmentations[stem], self._manifest.photos[stem])

    def _write_photo_file(
        self,
        file: PhotoFile,
        context: ExportContext,
        is_requested: bool,
        stem: str,
        segmentation: Segmentation,
    ) -> None:
        name = format_file_name(file.pattern, stem, segmentation.photo.name)
        path = self._directory.root / name
        if file.reads_photo and stem not in self._run_stems:
            if os.path.lexists(path):
                self._file_names.add(name)
                return
            if not (photo := self._open_photo(stem)):
                self._unreadable_stems.add(stem)
                return
            segmentation = replace(segmentation, photo=photo)
        if (content := file.encode(segmentation, path, context)) is None:
            return
        self._file_names.add(name)
        if file.is_image and path.is_file() and path.read_bytes() == content:
            return
        is_required = is_requested and stem in self._run_stems and not file.is_image
        if is_required or not self._directory.warn_if_protected(name):
            self._transaction.write(name, content)

"""The thread that brings all masks up to date. An edit cancels its update, and starts another."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, zip_longest
from threading import Thread

from cocut.coseg.seeds import Seed
from cocut.editor.export import (
    Export,
    ExportStatus,
    build_run_result,
    find_previous_export,
    get_current_inputs,
    save_export,
)
from cocut.editor.masks import Mask
from cocut.editor.processes import BackgroundExecutor, block_sigint
from cocut.editor.session import Session
from cocut.features.io.photo import Photo
from cocut.inputs.editor_edits import Shapes, build_seed
from cocut.inputs.editor_marks import EditorMarks, collect_marked_names
from cocut.models.errors import WORKER_KILLED_MESSAGE, CocutError, PhotoReadError
from cocut.output.options import SaveOptions
from cocut.ranker.discovery import discover_objects
from cocut.ranker.parallel.executor import unpack_arguments
from cocut.ranker.parallel.local import count_cores
from cocut.ranker.pipeline.cut import cut_photos
from cocut.ranker.pipeline.extract import attach_seeds, extract_features
from cocut.ranker.pipeline.run import prepare_tasks
from cocut.ranker.pipeline.smooth import smooth_clips
from cocut.ranker.pool import PhotoRecord
from cocut.ranker.references import load_renamed_references
from cocut.ranker.suggestions import suggest_photos_to_annotate

DEBOUNCE_SECONDS = 0.7
STARTUP_SUBSET_SIZE, UPDATE_SUBSET_SIZE, SUBSET_GROWTH_FACTOR = 8, 48, 5
EXTRACTION_PHOTOS_PER_WORKER = 8
DISCOVERED_OBJECT_COUNT = 4

logger = logging.getLogger("cocut")


class UpdateCancelled(Exception):
    """The edits changed during an update, or the editor is stopping."""


@dataclass(frozen=True)
class Progress:
    label: str
    done: int = 0
    total: int = 0


def compute_subset_sizes(photo_count: int, first_size: int) -> list[int]:
    """Return the sizes of the growing subsets that are segmented, so that masks appear early."""
    if 2 * first_size > photo_count:
        return [photo_count]
    return [first_size, *compute_subset_sizes(photo_count, first_size * SUBSET_GROWTH_FACTOR)]


class SegmentationWorker(Thread):
    def __init__(self, session: Session) -> None:
        super().__init__(daemon=True)
        self.session = session
        self.progress: Progress | None = Progress("Starting")
        self.error: str | None = None
        self.mark_next: Sequence[Photo] = ()
        self.export = find_previous_export(session)
        self._is_stopping = False
        self._edit_version: int | None = None  # of the running or last update; None forces one
        self._unseeded_records: dict[Photo, PhotoRecord] = {}
        self._seeds: dict[Photo, tuple[Shapes, Seed]] = {}
        self._keys: list[str] = []  # the objects to segment
        self._remembered_names: dict[str, str] = {}  # of those, by key
        self._records: Mapping[Photo, PhotoRecord] = {}  # set once all tasks match seeds and keys
        self._final_masks: dict[Photo, Mask] = {}  # cut from those tasks
        self._executor = self._create_executor()

    @property
    def is_busy(self) -> bool:
        return self.progress is not None or self._has_work()

    def request_export(self, options: SaveOptions) -> None:
        with self.session.lock:
            self.export = Export(ExportStatus.RUNNING, options)
            self.session.lock.notify_all()

    def stop(self) -> None:
        with self.session.lock:
            self._is_stopping = True
            self.session.lock.notify_all()
        self.join()
        self._executor.shutdown()

    def run(self) -> None:
        block_sigint()
        while self._wait_for_work():
            try:
                self._update_masks()
                self._run_export()
            except UpdateCancelled:
                continue
            except Exception as error:  # the page shows it, and the next edit retries
                self._handle_error(error)
            self.progress = None

    def _create_executor(self) -> BackgroundExecutor:
        return BackgroundExecutor.create(
            self.session.options.jobs or count_cores(), self._report_progress
        )

    def _has_work(self) -> bool:
        return (
            self._edit_version != self.session.edit_version
            or self.export.status is ExportStatus.RUNNING
            or (self.session.needs_discovery and not self.error)
        )

    def _is_cancelled(self) -> bool:
        return self._is_stopping or self._edit_version != self.session.edit_version

    def _raise_if_cancelled(self) -> None:
        if self._is_cancelled():
            raise UpdateCancelled

    def _wait_for_work(self) -> bool:
        """Block until there is work and the user has paused. Returns False on `stop`."""
        lock = self.session.lock
        with lock:
            lock.wait_for(lambda: self._is_stopping or self._has_work())
            self.progress, self.error = Progress("Updating"), None
            while not self._is_stopping and self._is_cancelled():
                self._edit_version = self.session.edit_version
                lock.wait_for(self._is_cancelled, DEBOUNCE_SECONDS if self._edit_version else 0)
        return not self._is_stopping

    def _report_progress(self, label: str, done: int, total: int) -> None:
        self._raise_if_cancelled()
        self.progress = Progress(label, done, total)

    def _handle_error(self, error: Exception) -> None:
        with self.session.lock:
            if isinstance(error, PhotoReadError) and self.session.skip_photo(
                error.path, error.reason
            ):
                self._records, self._final_masks, self._edit_version = {}, {}, None
                return
            self.error = WORKER_KILLED_MESSAGE if isinstance(error, BrokenExecutor) else str(error)
            if self.export.status is ExportStatus.RUNNING:
                self.export = Export(ExportStatus.FAILED, error=self.error)
        if isinstance(error, BrokenExecutor):
            self._executor = self._create_executor()
        logger.error("%s", self.error, exc_info=not isinstance(error, CocutError))

    def _update_masks(self) -> None:
        session = self.session
        with session.lock:
            self._raise_if_cancelled()
            marks, photos = session.store.marks, self._sort_by_priority()
            previews = [photo for photo, mask in session.masks.items() if mask.is_preview]
        seeds = self._update_seeds(marks)
        if not self._records:
            # Ranking may take long, so marked photos are first cut with the partners they have.
            self._cut_photos([photo for photo in previews if photo in seeds], seeds)
            self._records = self._prepare_in_subsets(photos, seeds)
        if session.needs_discovery:  # before the final cuts, which a choice would invalidate
            self._discover_objects()
        with session.lock:
            stale_photos = [
                photo for photo in photos if photo in self._records and not self._is_final(photo)
            ]
        all_seeds = {photo: record.seed for photo, record in self._records.items() if record.seed}
        self._cut_photos(stale_photos, {**seeds, **all_seeds}, is_final=True)
        self._update_suggestions(self._records.values())

    def _discover_objects(self) -> None:
        """A dismissal or an export interrupts it, without cancelling the update."""
        session = self.session

        def report_progress(label: str, done: int, total: int) -> None:
            if not session.needs_discovery or self.export.status is ExportStatus.RUNNING:
                raise UpdateCancelled
            self._report_progress(label, done, total)

        executor = replace(self._executor, report_progress=report_progress)
        records = list(self._records.values())
        with suppress(UpdateCancelled):
            session.discovered_objects = (
                discover_objects(session.method, records, executor, DISCOVERED_OBJECT_COUNT)
                if len(records) > 1
                else []
            )

    def _run_export(self) -> None:
        session = self.session
        with session.lock:
            if (export := self.export).status is not ExportStatus.RUNNING or not export.options:
                return
            self._report_progress("Writing files", 0, 0)
            results = {photo: session.masks[photo].segmentation for photo in self._records}
            run, version = build_run_result(session, results, self.mark_next), session.edit_version
            inputs = get_current_inputs(session)
        marked = {photo for photo, record in self._records.items() if record.seed}
        run = replace(run, photos=smooth_clips(run.photos, marked, session.options, self._executor))
        paths = save_export(session, run, inputs, export.options)
        with session.lock:
            if self.export is export:
                self.export = Export(ExportStatus.CURRENT, edit_version=version, paths=paths)

    def _update_suggestions(self, records: Iterable[PhotoRecord]) -> None:
        masks = self.session.masks
        self.mark_next = suggest_photos_to_annotate(
            {
                record: mask.segmentation.confidence
                for record in records
                if (mask := masks.get(record.photo))
            }
        )

    def _is_final(self, photo: Photo) -> bool:
        return photo in self._final_masks and self._final_masks[photo] is self.session.masks.get(
            photo
        )

    def _sort_by_priority(self) -> list[Photo]:
        """The open photo and its candidates, then in turn the least confident and the oldest."""
        session, current, masks = self.session, self.session.current_photo, self.session.masks
        first = [current, *(photo for photo in masks if masks[photo].is_preview)]
        if current:
            first += map(session.photos_by_id.get, session.tasks.get_candidate_ids(current))
        least_confident = sorted(masks, key=lambda photo: masks[photo].segmentation.confidence)
        oldest = sorted(session.inputs.photos, key=session.photo_clocks.__getitem__)
        photos = dict.fromkeys(chain(first, *zip_longest(least_confident, oldest)))
        return [photo for photo in photos if photo and photo not in session.skip_reasons]

    def _update_seeds(self, marks: EditorMarks) -> dict[Photo, Seed]:
        """Rasterize the shapes that changed. Any change of seeds or keys invalidates the tasks."""
        shapes = {
            photo: edits.seed_shapes
            for photo, edits in marks.edits.items()
            if edits.seed_shapes is not None and photo not in self.session.skip_reasons
        }
        unchanged = {
            photo: pair for photo, pair in self._seeds.items() if pair[0] == shapes.get(photo)
        }
        changed = [(photo, shapes[photo]) for photo in shapes if photo not in unchanged]
        if changed or len(unchanged) < len(self._seeds):
            self._seeds, self._records, self._final_masks = unchanged, {}, {}
        new_seeds = self._executor.imap(unpack_arguments(build_seed), changed, "Reading marks")
        for (photo, photo_shapes), seed in zip(changed, new_seeds, strict=True):
            self._seeds[photo] = photo_shapes, seed
        seeds = {photo: seed for photo, (_, seed) in self._seeds.items()}
        keys = marks.select_keys(collect_marked_names(seeds.values()))
        remembered = self.session.get_remembered_names()
        remembered = {key: remembered[key] for key in keys if key in remembered}
        if (keys, remembered) != (self._keys, self._remembered_names):
            self._keys, self._remembered_names = keys, remembered
            self._records, self._final_masks = {}, {}
        return seeds

    def _prepare_in_subsets(
        self, photos: Sequence[Photo], seeds: Mapping[Photo, Seed]
    ) -> dict[Photo, PhotoRecord]:
        """Only the last subset, which holds all photos, gives the tasks of `cocut segment`."""
        first_size = UPDATE_SUBSET_SIZE if self._unseeded_records else STARTUP_SUBSET_SIZE
        start = 0
        pool = self.session.inputs.pool or ()
        for end in compute_subset_sizes(len(photos), first_size)[:-1]:
            records = self._prepare_tasks([*photos[:end], *seeds], pool[:end], seeds)
            self._cut_photos([photo for photo in photos[start:end] if photo in records], seeds)
            self._update_suggestions(records.values())
            start = end
        return self._prepare_tasks([*photos, *seeds], pool, seeds)

    def _prepare_tasks(
        self, photos: Sequence[Photo], pool: Sequence[Photo], seeds: Mapping[Photo, Seed]
    ) -> dict[Photo, PhotoRecord]:
        """Return the records of `photos`. Their partners come from `pool`, unless it is empty."""
        session, known = self.session, self._unseeded_records
        listed = [
            photo for photo in dict.fromkeys([*photos, *pool]) if photo not in session.skip_reasons
        ]
        self._extract_features([photo for photo in listed if photo not in known])
        if any(photo in session.skip_reasons for photo in seeds):
            self._edit_version = None  # restart without that photo's seed
            raise UpdateCancelled
        records = attach_seeds([known[photo] for photo in listed if photo in known], seeds)
        query_photos = set(photos) - session.pool_only_photos
        pool_photos = {*pool, *seeds} if pool else query_photos
        queries = [record for record in records if record.photo in query_photos]
        pool_records = [record for record in records if record.photo in pool_photos]
        references = load_renamed_references(session.method, self._remembered_names)
        tasks = prepare_tasks(
            session.method,
            queries,
            session.options,
            self._executor,
            self._keys,
            references,
            pool_records,
        )
        with session.lock:
            session.tasks.add_tasks(tasks)
        return {record.photo: record for record in queries}

    def _extract_features(self, photos: Sequence[Photo]) -> None:
        """Extract in batches, so that a cancellation discards little work."""

        def report_progress(offset: int, label: str, done: int, _: int) -> None:
            self._report_progress(label, offset + done, len(photos))

        batch_size = EXTRACTION_PHOTOS_PER_WORKER * self._executor.max_pending
        for start in range(0, len(photos), batch_size):
            executor = replace(self._executor, report_progress=partial(report_progress, start))
            batch = photos[start : start + batch_size]
            records, skipped = extract_features(
                self.session.method.load_descriptor, batch, {}, executor
            )
            self._unseeded_records |= records
            with self.session.lock:
                for file in skipped:
                    self.session.skip_photo(file.path, file.reason)

    def _cut_photos(
        self, photos: Sequence[Photo], seeds: Mapping[Photo, Seed], is_final: bool = False
    ) -> None:
        session, seeded_keys = self.session, collect_marked_names(seeds.values())
        with session.lock:
            self._raise_if_cancelled()
            tasks = [session.build_task(photo, seeded_keys) for photo in photos]
        tasks = [
            replace(task, record=replace(task.record, seed=seeds.get(task.record.photo)))
            for task in tasks
        ]
        for result in cut_photos(
            tasks, photos, session.all_photos, session.options, self._executor
        ):
            with session.lock:
                self._raise_if_cancelled()
                session.set_mask(mask := Mask(result))
                if is_final:
                    self._final_masks[result.photo] = mask

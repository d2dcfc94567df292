"""The editor's state, which the request threads and the worker thread share."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from threading import Condition

from cocut.editor.edit_store import EditStore
from cocut.editor.importer import import_seeds, rename_pool_photos
from cocut.editor.masks import Mask, build_accepted_mask
from cocut.editor.preview import PreviewSegmenter
from cocut.editor.proposals import Proposal, RegionProposer
from cocut.editor.task_cache import TaskCache
from cocut.features.io.photo import Photo
from cocut.inputs.editor_edits import Edits
from cocut.inputs.editor_files import is_editor_directory
from cocut.inputs.editor_marks import resolve_overrides
from cocut.inputs.run_inputs import RunInputs
from cocut.ranker.discovery import DiscoveredObject
from cocut.ranker.methods.registry import create_method, resolve_model
from cocut.ranker.options import Options
from cocut.ranker.parallel.local import ThreadExecutor
from cocut.ranker.pipeline.run import prepare_tasks
from cocut.ranker.pipeline.tasks import SegmentationTask
from cocut.ranker.pool import PhotoRecord, get_photo_id

PREVIEW_CACHE_SIZE, PROPOSER_CACHE_SIZE = 8, 3


class Session:
    """Hold `lock` to access any mutable attribute. It is notified when the worker has work."""

    def __init__(self, inputs: RunInputs, output_directory: Path, options: Options) -> None:
        inputs = rename_pool_photos(inputs)
        self.inputs = replace(inputs, seeds={}, editor_marks=None)  # the store holds all seeds
        self.output_directory, self.options = output_directory, options
        self.all_photos = tuple(dict.fromkeys([*inputs.photos, *(inputs.pool or ())]))
        self.pool_only_photos = set(self.all_photos).difference(inputs.photos)
        self.store = EditStore(output_directory, self.all_photos)
        self.method = create_method(resolve_model(options), options)
        if not is_editor_directory(self.store.directory):
            self.store.initialize_objects(list(self.method.model.references))
        import_seeds(inputs, self.store)
        self.photos_by_id = {get_photo_id(photo): photo for photo in self.all_photos}
        self.load_preview = lru_cache(PREVIEW_CACHE_SIZE)(
            partial(PreviewSegmenter.load, method=self.method)
        )
        self._load_proposer = lru_cache(PROPOSER_CACHE_SIZE)(
            partial(RegionProposer.load, method=self.method)
        )
        self._photos_by_name = {photo.name: photo for photo in self.all_photos}
        self.lock = Condition()
        self.tasks = TaskCache()
        self.masks: dict[Photo, Mask] = {}
        self.skip_reasons: dict[Photo, str] = {}
        self.current_photo: Photo | None = None
        self.discovered_objects: list[DiscoveredObject] | None = None
        self._is_discovery_requested = False
        self.edit_version = 0  # counts the user's changes
        self.clock = 0  # counts changes of any photo's row in the page
        self.photo_clocks = dict.fromkeys(self.all_photos, 0)  # `clock` at its last change

    @property
    def needs_discovery(self) -> bool:
        """Whether the page has requested it, it has not run, and no photo is marked."""
        is_pending = self._is_discovery_requested and self.discovered_objects is None
        return is_pending and all(
            edits.seed_shapes is None for edits in self.store.marks.edits.values()
        )

    def set_discovery_requested(self, is_requested: bool) -> None:
        with self.lock:
            self._is_discovery_requested = is_requested
            self.lock.notify_all()

    def open_photo(self, photo: Photo) -> None:
        """Prepare `photo` for strokes, even if the worker has not reached it."""
        self.current_photo = photo
        self._prepare_photo(photo)
        with self.lock:
            if photo not in self.masks:
                self._update_mask(photo)

    def find_proposals(self, photo: Photo, point: tuple[float, float]) -> list[Proposal]:
        """Needs no lock. No cut completes a click on an imported mask, so it marks all of it."""
        is_exact = self.store.get_edits(photo).has_imported_mask
        return self._load_proposer(photo).find_proposals(point, is_exact)

    def save_edits(self, photo: Photo, edits: Edits) -> None:
        with self.lock:
            self.store.save_edits(photo, edits)
            self._increment_version()
            self._prepare_photo(photo)
            self._update_mask(photo)

    @contextmanager
    def change_objects(self) -> Iterator[EditStore]:
        """Yield the store for an operation on objects, and then discard what it invalidated."""
        with self.lock:
            old_keys = list(self.store.marks.names)
            try:
                yield self.store
            finally:
                keys = list(self.store.marks.names)
                if keys[: len(old_keys)] != old_keys:
                    self.masks = {
                        photo: mask
                        for photo, mask in self.masks.items()
                        if set(mask.keys) <= set(keys)
                    }
                    self._advance_clock(self.inputs.photos)
                self._increment_version()

    def set_mask(self, mask: Mask) -> None:
        self.masks[mask.segmentation.photo] = mask
        self._advance_clock([mask.segmentation.photo])

    def skip_photo(self, path: str, reason: str) -> bool:
        """Skip the photo at `path`. Returns False if there is none, or it was skipped already."""
        photo = next((photo for photo in self.all_photos if photo.path == path), None)
        if photo is None or photo in self.skip_reasons:
            return False
        self.skip_reasons[photo] = reason
        self.masks.pop(photo, None)
        self.tasks.remove_photo(photo)
        self._advance_clock([photo])
        return True

    def get_remembered_names(self) -> dict[str, str]:
        """Return the names of the objects that the model remembers, by key."""
        names = self.store.marks.names
        return {key: name for key, name in names.items() if name in self.method.model.references}

    def build_task(self, photo: Photo, seeded_keys: Collection[str]) -> SegmentationTask:
        """Return the task of `photo`, where `seeded_keys` are marked on any photo."""
        edits, remembered = self.store.get_edits(photo), self.get_remembered_names()
        modes = {
            key: key in seeded_keys or key in remembered
            for key in self.store.marks.select_keys(seeded_keys)
        }
        overrides = resolve_overrides(edits, self._photos_by_name)
        return self.tasks.build_task(photo, modes, edits.marked_labels, overrides)

    def _prepare_photo(self, photo: Photo) -> None:
        self.load_preview(photo)
        if photo not in self.tasks:
            records = [PhotoRecord(photo, self.method.load_descriptor(photo))]
            keys = [self.store.marks.shared_key]
            tasks = prepare_tasks(self.method, records, self.options, ThreadExecutor(1), keys)
            with self.lock:
                self.tasks.add_tasks([] if photo in self.tasks else tasks)

    def _update_mask(self, photo: Photo) -> None:
        marks, edits = self.store.marks, self.store.get_edits(photo)
        if edits.accepted is None:
            seeded_keys = edits.marked_labels.union(
                *(
                    entry.marked_labels
                    for other, entry in marks.edits.items()
                    if other not in self.skip_reasons
                )
            )
            task = self.build_task(photo, seeded_keys)
            output = self.load_preview(photo).segment(task, edits.active_marks, self.options)
            self.set_mask(Mask(output.to_segmentation(photo, self.photos_by_id), is_preview=True))
        else:
            self.set_mask(build_accepted_mask(photo, edits.accepted, marks.shared_key))

    def _increment_version(self) -> None:
        self.edit_version += 1
        self.lock.notify_all()

    def _advance_clock(self, photos: Iterable[Photo]) -> None:
        self.clock += 1
        self.photo_clocks |= dict.fromkeys(photos, self.clock)

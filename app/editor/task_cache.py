"""The pipeline's latest tasks, from which a photo is cut again at once after an edit."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from cocut.features.io.photo import Photo
from cocut.ranker.pipeline.retrieve import PartnerOverrides
from cocut.ranker.pipeline.tasks import ObjectTask, SegmentationTask
from cocut.ranker.pool import PhotoId, PhotoRecord, get_photo_id

ObjectMode = tuple[str, bool]  # an object's key, and whether it is seeded


class TaskCache:
    """Unseeded tasks are kept beside seeded ones, for when the last mark is undone."""

    def __init__(self) -> None:
        self._records: dict[Photo, PhotoRecord] = {}
        self._tasks: dict[Photo, dict[ObjectMode, ObjectTask]] = {}

    def __contains__(self, photo: Photo) -> bool:
        return photo in self._records

    def add_tasks(self, tasks: Iterable[SegmentationTask]) -> None:
        for task in tasks:
            photo = task.record.photo
            self._records[photo] = task.record
            self._tasks.setdefault(photo, {}).update(
                ((entry.estimator.name, entry.estimator.is_seeded), entry) for entry in task.objects
            )

    def remove_photo(self, photo: Photo) -> None:
        self._records.pop(photo, None)
        self._tasks.pop(photo, None)

    def get_candidate_ids(self, photo: Photo) -> list[PhotoId]:
        return [key for task in self._tasks.get(photo, {}).values() for key in task.candidates]

    def build_task(
        self,
        photo: Photo,
        is_seeded_by_key: Mapping[str, bool],
        marked_keys: Iterable[str],
        overrides: PartnerOverrides,
    ) -> SegmentationTask:
        """Return a task for the objects of `is_seeded_by_key`; `marked_keys` are marked on `photo`.

        An object that has just got its first mark has no partners yet. On other photos it keeps
        its unseeded task, if it had one.
        """
        cached, objects = self._tasks[photo], []
        for key, is_seeded in is_seeded_by_key.items():
            if (key, is_seeded) not in cached and key not in marked_keys and (key, False) in cached:
                is_seeded = False
            if task := cached.get((key, is_seeded)):
                estimates = {
                    get_photo_id(partner): partner_task.estimate
                    for partner in overrides.pinned
                    if (partner_task := self._tasks.get(partner, {}).get((key, is_seeded)))
                }
                # A photo that is only in the pool has no task, but is pinned as a candidate.
                objects.append(task.with_overrides(overrides, {**task.candidates, **estimates}))
            else:
                template = next(iter(cached.values()))
                estimator = replace(template.estimator, name=key, is_seeded=is_seeded)
                objects.append(
                    ObjectTask(estimator, template.estimate, template.initial_statistics)
                )
        return SegmentationTask(self._records[photo], objects)

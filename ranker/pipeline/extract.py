"""Stage 1: compute and cache each photo's features, and keep its global descriptor in memory."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from cocut.coseg.seeds import Seed
from cocut.features.global_descriptor import GlobalDescriptor
from cocut.features.io.photo import Photo
from cocut.models.errors import CocutError
from cocut.ranker.parallel.executor import Executor
from cocut.ranker.pool import PhotoRecord
from cocut.ranker.results import Skipped
from cocut.ranker.skipping import map_readable_photos


def extract_features(
    load_descriptor: Callable[[Photo], GlobalDescriptor],
    photos: Iterable[Photo],
    seeds: Mapping[Photo, Seed],
    executor: Executor,
) -> tuple[dict[Photo, PhotoRecord], tuple[Skipped, ...]]:
    """Return a record of each readable photo, and the photos that were skipped."""
    descriptors, skipped = map_readable_photos(load_descriptor, photos, executor, "Describing")
    _check_seeds_readable(seeds, descriptors, skipped)
    records = [PhotoRecord(photo, descriptor) for photo, descriptor in descriptors.items()]
    return {record.photo: record for record in attach_seeds(records, seeds)}, skipped


def attach_seeds(records: Sequence[PhotoRecord], seeds: Mapping[Photo, Seed]) -> list[PhotoRecord]:
    """Return `records` with their seeds. Photos with identical pixels share a seed."""
    by_fingerprint = {
        record.descriptor.fingerprint: seeds[record.photo]
        for record in records
        if record.photo in seeds
    }
    return [
        replace(
            record,
            seed=seeds.get(record.photo) or by_fingerprint.get(record.descriptor.fingerprint),
        )
        for record in records
    ]


def _check_seeds_readable(
    seeds: Mapping[Photo, Seed], readable: Collection[Photo], skipped: Sequence[Skipped]
) -> None:
    """Raise if all of an object's seeded photos were skipped: another object would be cut."""
    names = {name for photo, seed in seeds.items() if photo in readable for name in seed.names}
    reasons = {file.path: file.reason for file in skipped}
    for photo, seed in seeds.items():
        if photo.path in reasons and (missing_names := set(seed.names) - names):
            raise CocutError(
                f"{photo.path}: {reasons[photo.path]}, "
                f"and no readable photo is marked with {min(missing_names)!r}"
            )

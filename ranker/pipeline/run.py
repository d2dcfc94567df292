"""The stages of a run, in order: extract, estimate, rank, refine, cut, smooth."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from tempfile import SpooledTemporaryFile

from cocut.coseg.method import Method
from cocut.coseg.seeds import Seed
from cocut.features.io.photo import Photo
from cocut.models.errors import CocutError
from cocut.ranker.device import get_device
from cocut.ranker.estimate import ObjectEstimate
from cocut.ranker.estimator import create_estimators
from cocut.ranker.index.pool_index import PoolIndex
from cocut.ranker.job_count import choose_job_count
from cocut.ranker.methods.registry import create_method, resolve_model
from cocut.ranker.options import Options
from cocut.ranker.parallel.disk_dict import DiskDict
from cocut.ranker.parallel.executor import Executor, LazySequence
from cocut.ranker.pipeline.cut import cut_photos
from cocut.ranker.pipeline.estimate import estimate_objects
from cocut.ranker.pipeline.extract import extract_features
from cocut.ranker.pipeline.rank import rank_candidates
from cocut.ranker.pipeline.refine import refine_estimates
from cocut.ranker.pipeline.retrieve import PartnerOverrides, retrieve_candidates
from cocut.ranker.pipeline.smooth import smooth_clips
from cocut.ranker.pipeline.tasks import SegmentationTask, build_task
from cocut.ranker.pool import PhotoRecord
from cocut.ranker.references import References, load_references
from cocut.ranker.results import RunResult, Skipped
from cocut.ranker.suggestions import suggest_photos_to_annotate

MAX_IN_MEMORY_ESTIMATE_BYTES = 16_000_000  # beyond this, estimates go to a temporary file


def segment_photos(
    photos: Sequence[Photo],
    pool: Sequence[Photo] | None,
    seeds: Mapping[Photo, Seed],
    options: Options,
    *,
    partner_overrides: Mapping[Photo, PartnerOverrides] | None = None,
    object_names: Sequence[str] = (),
    method: Method | None = None,
) -> RunResult:
    """Segment `photos` with partners from `pool`, which defaults to `photos`.

    Parameters
    ----------
    partner_overrides : the pinned and rejected partners of some of `photos`
    object_names : the objects in label order; see `create_estimators`
    method : by default the one that `options` select
    """
    method = method or create_method(resolve_model(options), options)
    job_count = options.jobs or choose_job_count(photos)
    executor = replace(options, jobs=job_count, method=method.model.method).create_executor()
    load_descriptor = PoolIndex(method).load_descriptor

    records, skipped = extract_features(load_descriptor, [*photos, *(pool or ())], seeds, executor)
    queries = pool_records = get_readable_records(photos, records, skipped)
    if pool is not None:
        pool_records = get_readable_records(
            pool, records, skipped, "the pool holds no readable photo"
        )
    names = {*object_names, *(name for seed in seeds.values() for name in seed.marked_names)}
    references = load_references(method, names)
    retrieval = retrieve_candidates(queries, pool_records, options, partner_overrides, references)
    estimators = create_estimators(method, retrieval.seeds, object_names)
    with SpooledTemporaryFile(MAX_IN_MEMORY_ESTIMATE_BYTES) as file:
        create_store = partial(DiskDict[PhotoRecord, ObjectEstimate], file)
        initial = estimate_objects(estimators, retrieval, executor, create_store)
        rankings = [rank_candidates(estimates, executor) for estimates in initial]
        refined = refine_estimates(initial, rankings, retrieval.shortlists, executor, create_store)
        tasks = LazySequence(partial(build_task, refined, retrieval, options), queries)
        query_photos = [query.photo for query in queries]
        results = tuple(cut_photos(tasks, query_photos, records, options, executor))
    results = smooth_clips(results, {q.photo for q in queries if q.seed}, options, executor)

    confidences = {records[result.photo]: result.confidence for result in results}
    return RunResult(results, skipped, suggest_photos_to_annotate(confidences), get_device(method))


def prepare_tasks(
    method: Method,
    records: Sequence[PhotoRecord],
    options: Options,
    executor: Executor,
    object_names: Sequence[str] = (),
    references: References | None = None,
    pool: Sequence[PhotoRecord] | None = None,
) -> list[SegmentationTask]:
    """Run the stages between extract and cut in memory, for a caller that cuts repeatedly."""
    retrieval = retrieve_candidates(records, pool or records, options, references=references)
    estimators = create_estimators(method, retrieval.seeds, object_names)
    initial = estimate_objects(estimators, retrieval, executor)
    rankings = [rank_candidates(estimates, executor) for estimates in initial]
    refined = refine_estimates(initial, rankings, retrieval.shortlists, executor)
    return [build_task(refined, retrieval, options, record) for record in records]


def get_readable_records(
    photos: Sequence[Photo],
    records: Mapping[Photo, PhotoRecord],
    skipped: Sequence[Skipped],
    message: str = "none of the photos is readable",
) -> list[PhotoRecord]:
    """Return the records of the readable `photos`. If there are none, raise `message`."""
    if readable := [records[photo] for photo in photos if photo in records]:
        return readable
    paths = {photo.path for photo in photos}
    causes = (f" ({file.path}: {file.reason})" for file in skipped if file.path in paths)
    raise CocutError(message + next(causes, ""))

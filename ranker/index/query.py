"""Ranking the partners of one query, and indexing a pool to speed that up."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from cocut.features.io.discovery import MEDIA_SUFFIXES, list_photos
from cocut.features.io.frame_listing import create_photo, expand_clips, select_frames
from cocut.features.io.photo import Photo
from cocut.features.networks.sessions import open_graph
from cocut.models.errors import CocutError
from cocut.ranker.device import get_device
from cocut.ranker.estimate import ObjectEstimate
from cocut.ranker.estimator import ObjectEstimator
from cocut.ranker.index.pool_index import PoolIndex
from cocut.ranker.methods.registry import create_method, resolve_model
from cocut.ranker.options import Options
from cocut.ranker.parallel.local import ThreadExecutor
from cocut.ranker.parallel.threads import limit_threads
from cocut.ranker.pool import PhotoRecord, Pool
from cocut.ranker.ranksvm import select_partners
from cocut.ranker.results import Partner, Ranking, Skipped
from cocut.ranker.shortlist import find_shortlists
from cocut.ranker.skipping import map_readable_photos

DEFAULT_PARTNER_COUNT = 5
RANKING_GRAPH_NAMES = {"encoder", "mixer", "decoder"}  # opened while DINOv2 describes the query

# The query's estimate, its candidates' estimates, and the pool's unreadable files.
type RankingInputs = tuple[ObjectEstimate, dict[Photo, ObjectEstimate], tuple[Skipped, ...]]


@dataclass(frozen=True)
class Indexed:
    """What `index` returns. `photos` is the number of photos in the index."""

    photos: int
    skipped: tuple[Skipped, ...]
    device: str = field(default="cpu", compare=False)


def index_pool(directory: Path, options: Options) -> Indexed:
    if directory.is_file():
        raise CocutError(f"{directory}: not a directory")
    index = _open_index(options)
    table, skipped = index.update_table(directory, options.create_executor(), repair=True)
    return Indexed(len(table.names), skipped, get_device(index.method))


@limit_threads()  # as in a worker, so that an estimate rounds the same wherever it is computed
def rank_partners(query: Photo, pool: Sequence[Photo] | Path, options: Options) -> Ranking:
    """If `pool` is a directory with an index, the index is used and updated."""
    index = _open_index(options)
    if isinstance(pool, Path) and index.has_table(pool):
        estimate, candidates, skipped = _load_from_index(index, query, pool, options)
    else:
        estimate, candidates, skipped = _load_from_photos(index, query, pool, options)
    photos, estimates = list(candidates), list(candidates.values())
    scores = ObjectEstimator(index.method).score_candidates(estimate, estimates)
    if scores is None:
        raise CocutError("the pool holds no readable photo other than the query")
    rows = select_partners(scores, estimates, options.k or DEFAULT_PARTNER_COUNT)
    partners = tuple(Partner(photos[row], *scores.explain_score(row)) for row in rows)
    return Ranking(query, partners, skipped, get_device(index.method))


def _open_index(options: Options) -> PoolIndex:
    method = create_method(resolve_model(options), replace(options, needs_proposals=False))
    return PoolIndex(method, options.frame_step)


def _load_from_index(
    index: PoolIndex, query: Photo, directory: Path, options: Options
) -> RankingInputs:
    with ThreadPoolExecutor(1) as thread:  # the network releases the GIL to the directory scan
        future = thread.submit(index.load_estimate, query)
        table, skipped = index.update_table(directory, options.create_executor())
        for name in RANKING_GRAPH_NAMES & index.method.model.graphs.keys():
            open_graph(index.method.model.graphs[name])
        estimate = future.result()
    (rows,) = find_shortlists(
        [estimate.descriptor], table.embeddings, table.fingerprints, options.k
    )
    photos = [create_photo(table.names[row], directory / table.names[row]) for row in rows]
    digests = table.digests[rows].astype(str).tolist()
    estimates = index.load_estimates(photos, digests, ThreadExecutor(options.jobs))
    return estimate, dict(zip(photos, estimates, strict=True)), skipped


def _load_from_photos(
    index: PoolIndex, query: Photo, pool: Sequence[Photo] | Path, options: Options
) -> RankingInputs:
    listed = (
        expand_clips(list_photos([pool], (), MEDIA_SUFFIXES)) if isinstance(pool, Path) else pool
    )
    if not (photos := select_frames(listed, options.frame_step)):
        raise CocutError(f"{pool}: no photos here")
    estimate, executor = index.load_estimate(query), options.create_executor()
    descriptors, skipped = map_readable_photos(
        index.load_descriptor, photos, executor, "Describing"
    )
    records = (PhotoRecord(photo, descriptor) for photo, descriptor in descriptors.items())
    query_record = PhotoRecord(query, estimate.descriptor)
    shortlist = Pool(records).find_shortlists([query_record], options.k)[query_record]
    photos = [record.photo for record in shortlist]
    estimates = ThreadExecutor(options.jobs).imap(index.load_estimate, photos, "Estimating")
    return estimate, dict(zip(photos, estimates, strict=True)), skipped

"""Stage 4: estimate each object again from the selected partners, and choose final candidates."""

from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from cocut.ranker.parallel.executor import Executor
from cocut.ranker.pipeline.estimate import EstimateStore, PoolEstimates, store_estimates
from cocut.ranker.pipeline.rank import InitialRanking
from cocut.ranker.pool import CandidateLists, PhotoRecord, merge_records
from cocut.ranker.presence import PoolContext, compute_pool_contexts, compute_upper_quartile
from cocut.ranker.ranksvm import MAX_MATCH_LOGIT

# A photo that is further below the pool's upper quartile would propagate a wrong object.
PROPAGATION_LOGIT_MARGIN = 4


@dataclass(frozen=True)
class RefinedEstimates(PoolEstimates):
    rankings: Mapping[PhotoRecord, InitialRanking]
    contexts: Mapping[PhotoRecord, PoolContext]


def refine_estimates(
    objects: Sequence[PoolEstimates],
    rankings: Sequence[Mapping[PhotoRecord, InitialRanking]],
    shortlists: CandidateLists,
    executor: Executor,
    create_store: Callable[[], EstimateStore] = dict,
) -> list[RefinedEstimates]:
    """Refine each of `objects`. A photo without partners keeps its initial estimate."""
    requests, stores = [], [create_store() for _ in objects]
    for initial, by_record in zip(objects, rankings, strict=True):
        partners = {record: rank.partners for record, rank in by_record.items() if rank.partners}
        requests.append(replace(initial, candidates=partners))
    store_estimates(requests, stores, executor)
    return [
        _select_candidates(initial, by_record, store, shortlists)
        for initial, by_record, store in zip(objects, rankings, stores, strict=True)
    ]


def _select_candidates(
    initial: PoolEstimates,
    rankings: Mapping[PhotoRecord, InitialRanking],
    store: EstimateStore,
    shortlists: CandidateLists,
) -> RefinedEstimates:
    """Use the shortlists or, if seeded, the marked photos and the shortlisted detections."""
    estimator = initial.estimator
    estimates = ChainMap(store, initial.estimates)  # type: ignore[arg-type]
    match_logits = {
        record: MAX_MATCH_LOGIT if estimator.is_marked_in(record) else ranking.statistics.top1_logit
        for record, ranking in rankings.items()
    }
    candidates = shortlists
    if estimator.is_seeded:
        threshold = max(0, compute_upper_quartile(match_logits) - PROPAGATION_LOGIT_MARGIN)
        detected = {
            record
            for record, logit in match_logits.items()
            if logit > threshold and estimates[record].peak > 0
        }
        candidates = {
            query: merge_records(
                initial.candidates[query], filter(detected.__contains__, shortlist)
            )
            for query, shortlist in shortlists.items()
        }
    contexts = compute_pool_contexts(match_logits, shortlists)
    return RefinedEstimates(estimator, estimates, candidates, rankings, contexts)

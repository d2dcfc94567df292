"""Stage 3: rank each photo's candidates by their initial estimates, and select its partners."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from cocut.ranker.estimate import ObjectEstimate
from cocut.ranker.estimator import ObjectEstimator
from cocut.ranker.parallel.executor import Executor, LazySequence
from cocut.ranker.pipeline.estimate import PoolEstimates
from cocut.ranker.pool import PhotoRecord
from cocut.ranker.presence import MatchStatistics, compute_match_statistics
from cocut.ranker.ranksvm import select_partners

MIN_PARTNER_LOGIT = -2  # if no same-object logit is above this, the photo gets no partners


@dataclass(frozen=True)
class InitialRanking:
    partners: Sequence[PhotoRecord]
    statistics: MatchStatistics


def rank_candidates(
    initial: PoolEstimates, executor: Executor
) -> dict[PhotoRecord, InitialRanking]:
    tasks = LazySequence(
        lambda record: (initial.estimates[record], initial.get_candidate_estimates(record)),
        list(initial.candidates),
    )
    outputs = executor.imap(partial(_rank_photo, initial.estimator), tasks, "Ranking")
    return {
        record: InitialRanking([candidates[index] for index in indices], statistics)
        for (record, candidates), (indices, statistics) in zip(
            initial.candidates.items(), outputs, strict=True
        )
    }


def _rank_photo(
    estimator: ObjectEstimator, task: tuple[ObjectEstimate, Sequence[ObjectEstimate]]
) -> tuple[list[int], MatchStatistics]:
    query, candidates = task
    scores = estimator.score_candidates(query, candidates)
    statistics = compute_match_statistics(scores, query)
    if scores and statistics.top1_logit > MIN_PARTNER_LOGIT:
        return select_partners(
            scores, candidates, None, estimator.method.max_partner_count
        ), statistics
    return [], statistics

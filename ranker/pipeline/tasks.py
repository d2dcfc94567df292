"""Between stages 4 and 5: the self-contained input of one photo's cut."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from cocut.ranker.estimate import ObjectEstimate
from cocut.ranker.estimator import ObjectEstimator
from cocut.ranker.options import Options
from cocut.ranker.pipeline.refine import RefinedEstimates
from cocut.ranker.pipeline.retrieve import PartnerOverrides, Retrieval
from cocut.ranker.pool import PhotoId, PhotoRecord, get_photo_id, merge_records
from cocut.ranker.presence import (
    MatchStatistics,
    PoolContext,
    PresenceFeatures,
    compute_match_statistics,
)
from cocut.ranker.ranksvm import CandidateScores

EstimatesById = Mapping[PhotoId, ObjectEstimate]


@dataclass(frozen=True)
class ObjectTask:
    """One object in one photo, with the estimates of its candidate partners."""

    estimator: ObjectEstimator
    estimate: ObjectEstimate
    initial_statistics: MatchStatistics
    candidates: EstimatesById = field(default_factory=dict)
    context: PoolContext = field(default_factory=PoolContext)
    baseline_partners: EstimatesById | None = None  # best first; they replace the ranker's
    pinned: EstimatesById = field(default_factory=dict)  # partners whatever their score
    rejected: frozenset[PhotoId] = frozenset()  # never partners, but still evidence of presence
    counterexamples: EstimatesById = field(default_factory=dict)  # their strokes exclude a thing

    def score_candidates(self, candidates: EstimatesById | None = None) -> CandidateScores | None:
        """Score `candidates`, by default the task's own."""
        estimates = (self.candidates if candidates is None else candidates).values()
        return self.estimator.score_candidates(self.estimate, list(estimates))

    def compute_presence_features(self, scores: CandidateScores | None) -> PresenceFeatures:
        final_statistics = compute_match_statistics(scores, self.estimate)
        return PresenceFeatures(self.initial_statistics, final_statistics, self.context)

    def with_overrides(self, overrides: PartnerOverrides, estimates: EstimatesById) -> Self:
        """Apply the user's rejections, and pin those pinned photos that `estimates` has."""
        pinned_ids = map(get_photo_id, overrides.pinned)
        return replace(
            self,
            pinned={key: estimates[key] for key in pinned_ids if key in estimates},
            rejected=frozenset(map(get_photo_id, overrides.rejected)),
        )


@dataclass(frozen=True)
class SegmentationTask:
    record: PhotoRecord
    objects: Sequence[ObjectTask]  # in label order


def build_task(
    objects: Sequence[RefinedEstimates], retrieval: Retrieval, options: Options, query: PhotoRecord
) -> SegmentationTask:
    """Collect the estimates that the cut of `query` needs, for each of `objects`."""
    baseline, tasks = retrieval.baseline_partners.get(query), []
    overrides = retrieval.overrides.get(query.photo)
    for refined in objects:
        candidates = refined.candidates[query]
        if options.k and len(candidates) < options.k:
            candidates = merge_records(candidates, retrieval.shortlists[query])
        task = ObjectTask(
            refined.estimator,
            refined.estimates[query],
            refined.rankings[query].statistics,
            _get_estimates(refined, candidates),
            refined.contexts[query],
            None if baseline is None else _get_estimates(refined, baseline),
            counterexamples=_get_estimates(refined, retrieval.counterexamples[query]),
        )
        if overrides and (overrides.pinned or overrides.rejected):
            pinned = (record for record in retrieval.records if record.photo in overrides.pinned)
            task = task.with_overrides(overrides, _get_estimates(refined, pinned))
        tasks.append(task)
    return SegmentationTask(query, tasks)


def _get_estimates(refined: RefinedEstimates, records: Iterable[PhotoRecord]) -> EstimatesById:
    return {record.id: refined.estimates[record] for record in records}

"""Between stages 1 and 2: the photos that each query is compared with, for all objects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cocut.coseg.seeds import Seed
from cocut.features.io.photo import Photo
from cocut.ranker.options import Options
from cocut.ranker.pool import CandidateLists, PhotoRecord, Pool, merge_records
from cocut.ranker.ranksvm import MAX_PARTNER_COUNT
from cocut.ranker.references import References

MAX_COUNTEREXAMPLE_COUNT = 3


@dataclass(frozen=True)
class PartnerOverrides:
    """The user's corrections of one photo's partners."""

    pinned: Sequence[Photo] = ()  # partners whatever their score
    rejected: Sequence[Photo] = ()


@dataclass(frozen=True)
class Retrieval:
    pool: Pool  # the pool's photos and all seeded photos
    shortlists: CandidateLists  # its keys are the queries
    baseline_partners: CandidateLists  # by `options.partners`; empty if that is the ranker
    counterexamples: CandidateLists  # the nearest photos that have only background strokes
    records: Sequence[PhotoRecord]  # every photo whose estimate a query may need
    overrides: Mapping[Photo, PartnerOverrides]
    references: References  # the model's; they have estimates, but no features

    @property
    def seeds(self) -> list[Seed]:
        return [record.seed for record in (*self.pool.records, *self.references) if record.seed]


def retrieve_candidates(
    queries: Sequence[PhotoRecord],
    pool_records: Sequence[PhotoRecord],
    options: Options,
    partner_overrides: Mapping[Photo, PartnerOverrides] | None = None,
    references: References | None = None,
) -> Retrieval:
    """Shortlist each query's candidates. A pinned photo must be a query or in the pool."""
    pool, all_records = Pool(pool_records), merge_records(queries, pool_records)
    shortlists = pool.find_shortlists(merge_records(queries), options.k)
    overrides, baseline_partners = partner_overrides or {}, {}
    for query in () if options.partners == "ranker" else queries:
        rejected = overrides.get(query.photo, PartnerOverrides()).rejected
        limit = (options.k or MAX_PARTNER_COUNT) + len(rejected)
        count = {"none": 0, "all": None}.get(options.partners, limit)
        baseline_partners[query] = pool.find_best(
            query, count, options.partners, options.random_state
        )
    pinned_photos = {photo for entry in overrides.values() for photo in entry.pinned}
    pinned = [record for record in all_records if record.photo in pinned_photos]
    seeded = [record for record in all_records if record.seed]
    counterexample_pool = Pool(r for r in seeded if r.seed and r.seed.marks_only_background)
    counterexamples = {
        query: shortlist[:MAX_COUNTEREXAMPLE_COUNT]
        for query, shortlist in counterexample_pool.find_shortlists(queries).items()
    }
    candidate_lists = *shortlists.values(), *baseline_partners.values(), *counterexamples.values()
    return Retrieval(
        Pool(merge_records(pool_records, seeded)),
        shortlists,
        baseline_partners,
        counterexamples,
        merge_records(queries, *candidate_lists, pinned),
        overrides,
        references or {},
    )

"""Stage 2: an initial estimate of each object in every photo."""

from collections.abc import Callable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from functools import partial

from cocut.ranker.estimate import ObjectEstimate
from cocut.ranker.estimator import ObjectEstimator
from cocut.ranker.parallel.executor import Executor, LazySequence, unpack_arguments
from cocut.ranker.pipeline.retrieve import Retrieval
from cocut.ranker.pool import CandidateLists, PhotoRecord, Pool, merge_records

EstimateStore = MutableMapping[PhotoRecord, ObjectEstimate]  # a dict, or a DiskDict to save memory
PartnersByIndex = Mapping[int, Sequence[ObjectEstimate]]  # the key indexes the objects


@dataclass(frozen=True)
class PoolEstimates:
    """One object's estimate in each photo, and the candidates that each photo ranks next."""

    estimator: ObjectEstimator
    estimates: Mapping[PhotoRecord, ObjectEstimate]
    candidates: CandidateLists

    def get_candidate_estimates(self, record: PhotoRecord) -> list[ObjectEstimate]:
        return [self.estimates[candidate] for candidate in self.candidates[record]]


def estimate_objects(
    estimators: Sequence[ObjectEstimator],
    retrieval: Retrieval,
    executor: Executor,
    create_store: Callable[[], EstimateStore] = dict,
) -> list[PoolEstimates]:
    """Estimate each object by salience or, if it is seeded, from the nearest marked photos."""
    stores = [create_store() for _ in estimators]
    objects, marked_requests, other_requests = [], [], []
    for estimator, store in zip(estimators, stores, strict=True):
        pool = retrieval.pool
        if estimator.is_seeded:
            pool = Pool(filter(estimator.is_marked_in, (*pool.records, *retrieval.references)))
            store.update(
                (record, retrieval.references[record])
                for record in pool.records
                if record in retrieval.references
            )
        candidates = pool.find_shortlists(retrieval.records)
        records = merge_records(*candidates.values(), retrieval.records)
        records = [record for record in records if record not in store]
        marked: CandidateLists = dict.fromkeys(filter(estimator.is_marked_in, records), ())
        partners = {
            record: candidates[record][: estimator.method.max_partner_count]
            if estimator.is_seeded
            else ()
            for record in records
            if record not in marked
        }
        objects.append(PoolEstimates(estimator, store, candidates))
        marked_requests.append(PoolEstimates(estimator, store, marked))
        other_requests.append(PoolEstimates(estimator, store, partners))
    store_estimates(marked_requests, stores, executor)
    store_estimates(other_requests, stores, executor)
    return objects


def store_estimates(
    requests: Sequence[PoolEstimates], stores: Sequence[EstimateStore], executor: Executor
) -> None:
    """Estimate each request's object in the keys of its `candidates`, with those as partners.

    The results go into the store of the same index. A photo's features are loaded once for all.
    """

    def build_arguments(record: PhotoRecord) -> tuple[PhotoRecord, PartnersByIndex]:
        return record, {
            index: request.get_candidate_estimates(record)
            for index, request in enumerate(requests)
            if record in request.candidates
        }

    records = merge_records(*(request.candidates for request in requests))
    estimate_photo = partial(_estimate_photo, [request.estimator for request in requests])
    tasks = LazySequence(build_arguments, records)
    outputs = executor.imap(unpack_arguments(estimate_photo), tasks, "Estimating")
    for record, estimates in zip(records, outputs, strict=True):
        for index, estimate in estimates.items():
            stores[index][record] = estimate


def _estimate_photo(
    estimators: Sequence[ObjectEstimator], record: PhotoRecord, partners: PartnersByIndex
) -> dict[int, ObjectEstimate]:
    features = estimators[0].method.load_features(record.photo)
    return {
        index: estimators[index].estimate_object(record, features, partners[index])
        for index in partners
    }

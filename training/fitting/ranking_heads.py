"""Fitting the heads that all methods share, by running the pipeline's stages on synthetic pools.

The heads are the same-object classifier, the RankSVM, presence and confidence.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np

from cocut.coseg.method import Cues
from cocut.features.ops.resize import resize_image
from cocut.models.mlp import run_mlp
from cocut.models.validation import SAME_OBJECT
from cocut.models.weights import MlpWeights, RankSvmWeights
from cocut.ranker.estimate import ObjectEstimate, compute_cues
from cocut.ranker.estimator import ObjectEstimator
from cocut.ranker.options import Options
from cocut.ranker.parallel.executor import Executor, unpack_arguments
from cocut.ranker.parallel.local import ThreadExecutor
from cocut.ranker.pipeline.cut import cut_object
from cocut.ranker.pipeline.estimate import PoolEstimates, estimate_objects
from cocut.ranker.pipeline.rank import rank_candidates
from cocut.ranker.pipeline.refine import RefinedEstimates, refine_estimates
from cocut.ranker.pipeline.retrieve import Retrieval, retrieve_candidates
from cocut.ranker.pipeline.selection import select_final_partners
from cocut.ranker.pipeline.tasks import ObjectTask, build_task
from cocut.ranker.pipeline.view import load_photo, paste_on_photo
from cocut.ranker.pool import PhotoRecord, Pool
from cocut.ranker.ranksvm import build_ranking_inputs, build_same_object_inputs
from cocut.training.data.examples import Example, sample_without_replacement
from cocut.training.data.folds import MIN_CLASS_COUNT
from cocut.training.data.synthetic_pools import SyntheticPool
from cocut.training.fitting.mlp import fit_mlp
from cocut.training.fitting.ranksvm import Query, fit_ranksvm
from cocut.training.metrics import compute_soft_iou

SAMPLED_PARTNER_COUNT = 6  # candidates that a query is co-segmented with, one at a time
INITIAL_QUERY_FRACTION, REFINED_QUERY_FRACTION = 0.25, 0.6  # of queries with sampled partners
SAME_OBJECT_HIDDEN_SIZE = 16
IOU_UPSAMPLING = 3
# Taken off the IoU with a partner of another class, which the logits may simply have ignored.
DISTRACTOR_PENALTY = 0.15
# By `is_seeded`. With seeds a false absence costs the whole mask; without, only the partners.
PRESENCE_RECALL = {True: 0.975, False: 0.96}
MAX_PRESENCE_THRESHOLD = {True: 1, False: 3}  # a logit
# Seeds of real users are narrower, and their classes newer, than those of the synthetic pools.
PRESENCE_MARGIN = {True: 2, False: 0}  # logits
CONFIDENCE_SAMPLE_COUNT = 350
SERIAL_EXECUTOR = ThreadExecutor(1)  # within one pool; the pools run in parallel


@dataclass(frozen=True)
class QueryPairs:
    """One query with its candidates."""

    example: Example
    query: ObjectEstimate
    cues: Cues
    is_same_object: np.ndarray  # (candidates,)
    sampled_indices: list[int]
    ious: np.ndarray  # of the query with each sampled candidate as its partner


def compute_paired_ious(
    estimator: ObjectEstimator,
    record: PhotoRecord,
    example: Example,
    partners: Sequence[ObjectEstimate],
) -> np.ndarray:
    """Return the IoU of the query's logits with its ground truth, for each partner in turn."""
    if not partners:
        return np.array([])
    method, features = estimator.method, estimator.method.load_features(record.photo)
    inputs = (estimator.build_inputs(record, [partner]) for partner in partners)
    maps = [method.compute_logits(features, paired_inputs) for paired_inputs in inputs]
    shape = IOU_UPSAMPLING * maps[0].shape[0], IOU_UPSAMPLING * maps[0].shape[1]
    coverage = example.compute_foreground_fraction(shape)
    masks = (resize_image(logits, shape) > 0 for logits in maps)
    return np.array([compute_soft_iou(mask, coverage) for mask in masks])


def fit_ranking_heads(
    estimator: ObjectEstimator,
    pools: Sequence[SyntheticPool],
    folds: Mapping[Example, int],
    executor: ThreadExecutor,
    rng: np.random.Generator,
) -> ObjectEstimator:
    """The refined estimates depend on the ranking heads, so those are fitted twice."""
    class_names = {example.class_name for pool in pools for example in pool.examples.values()}
    # Few classes give too few distractors, so a warm start then keeps its classifiers.
    has_classifiers = estimator.get_head_name("presence") in estimator.method.model.parts
    keep_classifiers = has_classifiers and len(class_names) < MIN_CLASS_COUNT

    def sample_pairs(estimates: Sequence[PoolEstimates], fraction: float) -> list[QueryPairs]:
        tasks = list(zip(pools, estimates, rng.spawn(len(pools)), strict=True))
        sample = unpack_arguments(partial(_sample_pairs, estimator, fraction))
        return list(chain(*executor.imap(sample, tasks, "Pairing")))

    def estimate_pool(retrieval: Retrieval) -> PoolEstimates:
        return estimate_objects([estimator], retrieval, SERIAL_EXECUTOR)[0]

    def refine_pool(index: int) -> RefinedEstimates:
        estimates = replace(initial[index], estimator=estimator)
        rankings = rank_candidates(estimates, SERIAL_EXECUTOR)
        shortlists = retrievals[index].shortlists
        return refine_estimates([estimates], [rankings], shortlists, SERIAL_EXECUTOR)[0]

    record_lists = [Pool(pool.examples).records for pool in pools]
    retrievals = [retrieve_candidates(records, records, Options()) for records in record_lists]
    initial = list(executor.imap(estimate_pool, retrievals, "Estimating"))
    pairs = sample_pairs(initial, INITIAL_QUERY_FRACTION)
    estimator = _fit_ranker(estimator, pairs, folds, keep_classifiers, rng)
    refined = list(executor.imap(refine_pool, range(len(pools)), "Refining"))
    pairs += sample_pairs(refined, REFINED_QUERY_FRACTION)
    estimator = _fit_ranker(estimator, pairs, folds, keep_classifiers, rng)

    samples = [
        (pool, record, replace(task, estimator=estimator))
        for pool, estimates, retrieval in zip(pools, refined, retrievals, strict=True)
        for record in retrieval.shortlists
        for task in build_task([estimates], retrieval, Options(), record).objects
    ]
    if not keep_classifiers:
        presence = _fit_presence(samples, estimator.is_seeded, executor)
        estimator = _with_heads(estimator, presence=presence)
    cuts = [
        (record, pool.examples[record], replace(task, estimator=estimator))
        for pool, record, task in samples
        if pool.class_names[record] == pool.get_target_class(record)
        and not (record.seed and record.seed.is_complete)
    ]
    cuts = sample_without_replacement(cuts, CONFIDENCE_SAMPLE_COUNT, rng)
    rows = executor.imap(unpack_arguments(_measure_cut), cuts, "Cutting")
    features, ious = zip(*rows, strict=True)
    return _with_heads(estimator, confidence=fit_mlp(np.array(features), np.array(ious)))


def _with_heads(
    estimator: ObjectEstimator, **heads: MlpWeights | RankSvmWeights
) -> ObjectEstimator:
    parts = {estimator.get_head_name(head): weights for head, weights in heads.items()}
    method = estimator.method
    return replace(estimator, method=method.with_model(method.model.with_parts(**parts)))


def _sample_pairs(
    estimator: ObjectEstimator,
    fraction: float,
    pool: SyntheticPool,
    estimates: PoolEstimates,
    rng: np.random.Generator,
) -> list[QueryPairs]:
    """Return cues for every query, and IoUs for about `fraction` of those with a valid partner."""
    pairs: list[QueryPairs] = []
    for record, candidate_records in estimates.candidates.items():
        if not candidate_records or not pool.class_names[record]:
            continue
        example, query = pool.examples[record], estimates.estimates[record]
        candidates = estimates.get_candidate_estimates(record)
        is_same = np.array([pool.is_valid_partner(record, other) for other in candidate_records])
        is_eligible = is_same.any() and len(candidates) > 1 and record.seed is None
        is_first = not any(pair.sampled_indices for pair in pairs)
        is_sampled = is_eligible and (is_first or rng.random() < fraction)
        count = SAMPLED_PARTNER_COUNT if is_sampled else 0
        indices = sample_without_replacement(range(len(candidates)), count, rng)
        partners = [candidates[index] for index in indices]
        ious = compute_paired_ious(estimator, record, example, partners)
        cues = compute_cues(estimator.method, query, candidates)
        pairs.append(QueryPairs(example, query, cues, is_same, indices, ious))
    return pairs


def _fit_ranker(
    estimator: ObjectEstimator,
    pairs: Sequence[QueryPairs],
    folds: Mapping[Example, int],
    keep_classifier: bool,
    rng: np.random.Generator,
) -> ObjectEstimator:
    """Fit the same-object classifier, then the RankSVM, which has its output as a cue."""
    inputs = [build_same_object_inputs(pair.cues, pair.query) for pair in pairs]
    targets = np.concatenate([pair.is_same_object for pair in pairs])
    random_state = int(rng.integers(2**31))
    if keep_classifier:
        classifier = estimator.get_head("sharing")
    else:
        classifier = fit_mlp(np.concatenate(inputs), targets, SAME_OBJECT_HIDDEN_SIZE, random_state)
    queries = [
        Query(
            build_ranking_inputs(pair.cues, run_mlp(classifier, rows)[:, 0])[pair.sampled_indices],
            pair.ious - DISTRACTOR_PENALTY * ~pair.is_same_object[pair.sampled_indices],
            folds[pair.example],
        )
        for pair, rows in zip(pairs, inputs, strict=True)
        if pair.sampled_indices
    ]
    ranker, penalty = fit_ranksvm(queries)
    method, details = estimator.method, {"C": penalty, "cues": [*pairs[0].cues, SAME_OBJECT]}
    about = {**method.model.about, estimator.get_head_name("ranker"): details}
    estimator = replace(estimator, method=method.with_model(replace(method.model, about=about)))
    return _with_heads(estimator, sharing=classifier, ranker=ranker)


def _fit_presence(
    samples: Sequence[tuple[SyntheticPool, PhotoRecord, ObjectTask]],
    is_seeded: bool,
    executor: Executor,
) -> MlpWeights:
    """Fit a logistic regression, with its bias shifted to reach `PRESENCE_RECALL`."""
    tasks, targets = [], []
    for pool, record, task in samples:
        if record.seed is None and task.candidates:
            tasks.append(task)
            targets.append(pool.has_valid_partner(record))
    inputs = np.array(list(executor.imap(_compute_presence_inputs, tasks, "Ranking")))
    head = fit_mlp(inputs, np.array(targets))
    threshold = np.quantile(run_mlp(head, inputs[targets]), 1 - PRESENCE_RECALL[is_seeded])
    shift = min(threshold, MAX_PRESENCE_THRESHOLD[is_seeded]) - PRESENCE_MARGIN[is_seeded]
    return replace(head, biases=(head.biases[0] - shift,))


def _compute_presence_inputs(task: ObjectTask) -> np.ndarray:
    return task.compute_presence_features(task.score_candidates()).to_array()


def _measure_cut(
    record: PhotoRecord, example: Example, task: ObjectTask
) -> tuple[np.ndarray, float]:
    """Cut one photo, and return its confidence features and its true IoU."""
    selection = select_final_partners(record, task, Options())
    loaded = load_photo(task.estimator.method, record.photo)
    cut = cut_object(task.estimator, record, loaded, selection)
    mask = paste_on_photo(cut.mask, cut.view, loaded) > 0.5
    coverage = example.compute_foreground_fraction(mask.shape)
    return cut.confidence_features, compute_soft_iou(mask, coverage)

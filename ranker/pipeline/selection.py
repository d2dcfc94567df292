"""The final ranking of one photo: whether it shows the object, and which partners it uses."""

from collections.abc import Mapping
from dataclasses import dataclass

from cocut.models.mlp import run_mlp
from cocut.ranker.estimate import ObjectEstimate
from cocut.ranker.options import Options
from cocut.ranker.pipeline.tasks import ObjectTask
from cocut.ranker.pool import PhotoId, PhotoRecord
from cocut.ranker.presence import PresenceFeatures, compute_absence_probability
from cocut.ranker.ranksvm import PartnerScore, select_partners


@dataclass(frozen=True)
class PartnerSelection:
    is_present: bool
    absence_probability: float
    presence_features: PresenceFeatures
    partners: list[ObjectEstimate]
    scores: Mapping[PhotoId, PartnerScore]


def is_declared_absent(record: PhotoRecord, name: str) -> bool:
    """Return whether the photo's seed states that the object `name` is not in it."""
    seed = record.seed
    return (
        seed is not None
        and name not in seed.marked_names
        and (seed.is_complete or name in seed.absent_names)
    )


def select_final_partners(
    record: PhotoRecord, task: ObjectTask, options: Options
) -> PartnerSelection:
    candidates = {**task.candidates, **task.pinned}
    scores = task.score_candidates(candidates)
    features = task.compute_presence_features(scores)
    is_present, absence_probability = _predict_presence(record, task, features if scores else None)
    if task.rejected:
        candidates = {key: candidates[key] for key in candidates if key not in task.rejected}
        scores = task.score_candidates(candidates)
    ids, selected = list(candidates), []
    if scores and (is_present or options.k or task.baseline_partners is not None):
        indices = select_partners(
            scores, list(candidates.values()), options.k, task.estimator.method.max_partner_count
        )
        selected = [ids[index] for index in indices]
    if (baseline := task.baseline_partners) is not None:  # without `k`, as many as the ranker's
        count = None if options.partners == "all" else options.k or len(selected)
        selected = [key for key in baseline if key not in task.rejected][:count]
        candidates = {**{key: baseline[key] for key in selected}, **task.pinned}
        ids, scores = list(candidates), task.score_candidates(candidates)
    selected += [key for key in ids if key in task.pinned and key not in selected]
    partners = {key: candidates[key] for key in selected}
    if options.partners != "none":
        partners |= {k: e for k, e in task.counterexamples.items() if k not in task.rejected}
    return PartnerSelection(
        is_present,
        absence_probability,
        features,
        list(partners.values()),
        {key: scores.explain_score(ids.index(key)) for key in selected if scores},
    )


def _predict_presence(
    record: PhotoRecord, task: ObjectTask, features: PresenceFeatures | None
) -> tuple[bool, float]:
    """Return whether the object is present, and the confidence of an empty mask.

    `features` is None if the photo has no candidates.
    """
    estimator = task.estimator
    if estimator.is_marked_in(record):
        return True, 0
    if features is None or is_declared_absent(record, estimator.name):
        return False, 1
    logit = float(run_mlp(estimator.get_head("presence"), features.to_array())[0])
    is_present = logit > 0 or task.estimate.shows_marked_class
    return is_present, compute_absence_probability(logit, features, estimator.is_seeded)

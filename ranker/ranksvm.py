"""Scoring a query's candidates from their cues, and selecting its partners."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from cocut.coseg.method import Cues
from cocut.models.mlp import run_mlp
from cocut.models.validation import SAME_OBJECT
from cocut.models.weights import MlpWeights, RankSvmWeights
from cocut.ranker.cues.names import SOURCE_CUE_NAMES
from cocut.ranker.estimate import ObjectEstimate

MAX_PARTNER_COUNT = 16
MAX_RESERVED_SEEDED_PARTNERS = 3
NEAR_DUPLICATE_COSINE = 0.97
MAX_MATCH_LOGIT = 8  # same-object logits saturate here
MAX_LOGIT_GAP = 6  # a candidate further below the best same-object logit is a distractor
MIN_LOGIT_GAP = 1  # a candidate within this of the best is always eligible

# The fields of a `Partner` after its photo: score, cue contributions and same-object probability.
type PartnerScore = tuple[float, dict[str, float], float]


@dataclass(frozen=True)
class CandidateScores:
    cue_names: tuple[str, ...]
    contributions: np.ndarray  # (candidates, cues) terms of the RankSVM score
    same_object_logits: np.ndarray  # (candidates,) that each shows the query's object

    @property
    def totals(self) -> np.ndarray:
        return self.contributions.sum(axis=1)

    @property
    def order(self) -> list[int]:
        return np.argsort(-self.totals, kind="stable").tolist()

    def explain_score(self, index: int) -> PartnerScore:
        cues = dict(zip(self.cue_names, self.contributions[index].tolist(), strict=True))
        return float(self.totals[index]), cues, float(expit(self.same_object_logits[index]))


def build_same_object_inputs(cues: Cues, query: ObjectEstimate) -> np.ndarray:
    """Return for each candidate its cues, their gaps to the maxima, and the query's own cues."""
    values = np.column_stack(list(cues.values()))
    query_row = [*map(query.source_cues.__getitem__, SOURCE_CUE_NAMES), query.peak, 1 / len(values)]
    return np.hstack([values, values - values.max(axis=0), np.tile(query_row, (len(values), 1))])


def build_ranking_inputs(cues: Cues, same_object_logits: np.ndarray) -> np.ndarray:
    return np.column_stack([*cues.values(), expit(same_object_logits)])


def score_cues(
    same_object_head: MlpWeights, ranker: RankSvmWeights, cues: Cues, query: ObjectEstimate
) -> CandidateScores:
    """A contribution is a cue's weight times its difference from the mean over training pairs."""
    logits = run_mlp(same_object_head, build_same_object_inputs(cues, query))[:, 0]
    contributions = (build_ranking_inputs(cues, logits) - ranker.cue_means) * ranker.cue_weights
    return CandidateScores((*cues, SAME_OBJECT), contributions, logits)


def select_partners(
    scores: CandidateScores,
    candidates: Sequence[ObjectEstimate],
    k: int | None,
    max_count: int = MAX_PARTNER_COUNT,
) -> list[int]:
    """Return the indices of the best `k` or, without `k`, of those that probably show the object.

    A near-duplicate of a better partner is selected only to reach `k`. Without `k` there is at
    least one partner, and the best seeded candidates are selected however the others score.
    """
    order = scores.order
    if k is None:
        best_logit = scores.same_object_logits.max()
        threshold = max(0, min(best_logit, MAX_MATCH_LOGIT) - MAX_LOGIT_GAP)
        is_eligible = scores.same_object_logits > min(threshold, best_logit - MIN_LOGIT_GAP)
        seeded = [index for index in order if candidates[index].source_cues["marked"]]
        reserved = [index for index in seeded if is_eligible[index]] or seeded[:1]
        reserved = reserved[:MAX_RESERVED_SEEDED_PARTNERS]
        order = reserved + [
            index for index in order if is_eligible[index] and index not in reserved
        ]
    embeddings = np.stack([candidate.descriptor.embedding for candidate in candidates])
    selected: list[int] = []
    for index in order:
        if (embeddings[selected] @ embeddings[index] < NEAR_DUPLICATE_COSINE).all():
            selected.append(index)
    if k:
        selected += [index for index in order if index not in selected]
    return [index for index in scores.order if index in selected[: k or max_count]]

"""The RankSVM (Joachims, 2002), which orders each query's partners by the IoU that they give."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from cocut.models.weights import RankSvmWeights

TIE_MARGIN_IOU = 0.01
PENALTIES = (1e-4, 1e-3, 1e-2, 1e-1, 1.0)


@dataclass(frozen=True)
class Query:
    cues: np.ndarray  # (partners, cues)
    ious: np.ndarray  # (partners,)
    fold: int


def build_constraints(queries: Sequence[Query]) -> tuple[np.ndarray, np.ndarray]:
    """Return the cue and IoU differences, better minus worse, of each query's partner pairs."""
    differences, gains = [], []
    for query in queries:
        better, worse = np.nonzero(query.ious[:, None] > query.ious + TIE_MARGIN_IOU)
        differences.append(query.cues[better] - query.cues[worse])
        gains.append(query.ious[better] - query.ious[worse])
    return np.concatenate(differences), np.concatenate(gains)


def fit_ranksvm(queries: Sequence[Query]) -> tuple[RankSvmWeights, float]:
    """Return the weights, and the penalty C that gave the best cross-validated top-1 IoU."""
    scaler = StandardScaler().fit(np.concatenate([query.cues for query in queries]))
    scaled = [replace(query, cues=scaler.transform(query.cues)) for query in queries]
    penalty = max(PENALTIES, key=lambda penalty: _cross_validate(scaled, penalty))
    return RankSvmWeights(scaler.mean_, _fit_weights(scaled, penalty) / scaler.scale_), penalty


def _fit_weights(queries: Sequence[Query], penalty: float) -> np.ndarray:
    """Minimize the squared hinge loss without intercept, weighting each pair by its IoU gain."""
    differences, gains = build_constraints(queries)
    if not len(gains):
        return np.zeros(differences.shape[1])
    svm = LinearSVC(C=penalty / 2, fit_intercept=False, dual=False)
    signs = np.repeat([1, -1], len(gains))
    svm.fit(np.vstack([differences, -differences]), signs, np.tile(gains / gains.mean(), 2))
    return svm.coef_[0]


def _cross_validate(queries: Sequence[Query], penalty: float) -> float:
    """Return the summed IoU of each held-out query's top partner."""
    total = 0.0
    for fold in sorted({query.fold for query in queries}):
        if training := [query for query in queries if query.fold != fold]:
            weights = _fit_weights(training, penalty)
            held_out = (query for query in queries if query.fold == fold)
            total += sum(query.ious[(query.cues @ weights).argmax()] for query in held_out)
    return total

"""Trials: a query's clusters co-segmented with one candidate at a time.

A trial does not depend on an estimate of the object. Those without seeds are therefore cached, for
the second ranking of a run and for later runs.
"""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cocut.coseg.deep.networks import EncodedClusters, mix_groups
from cocut.features.io.cache import ArrayCache
from cocut.models.model import Model

SCHEMA_VERSION = 1  # increment when the cached columns change
MAX_CACHED_TRIALS = 128  # of one query


class Trials(NamedTuple):
    """The first axis is that of the P candidates."""

    cluster_logits: np.ndarray  # (P, K) of the query
    presence_logits: np.ndarray
    iou_logits: np.ndarray
    partner_iou_logits: np.ndarray
    match_logits: np.ndarray


def load_trials(
    model: Model, cache: ArrayCache, query: EncodedClusters, candidates: Sequence[EncodedClusters]
) -> Trials:
    keys = list(map(_compute_key, candidates))
    seeded, unseeded = dict[str, EncodedClusters](), dict[str, EncodedClusters]()
    for key, candidate in zip(keys, candidates, strict=True):
        (seeded if len(query.exemplars) or len(candidate.exemplars) else unseeded)[key] = candidate
    path = cache.get_entry_path("deep", "trials", SCHEMA_VERSION, model.digest, _compute_key(query))
    entry = cache.read(path) if unseeded else None
    rows = dict(zip(entry["keys"].tolist(), entry["rows"], strict=True)) if entry else {}
    if missing := {key: unseeded[key] for key in unseeded if key not in rows}:
        rows |= _run_trials(model, query, missing)
        kept = list(rows)[-MAX_CACHED_TRIALS:]
        cache.try_write(path, {"keys": np.array(kept), "rows": np.array([rows[k] for k in kept])})
    if seeded:
        rows |= _run_trials(model, query, seeded)
    table = np.array([rows[key] for key in keys])
    return Trials(table[:, 4:], *table[:, :4].T)


def _compute_key(photo: EncodedClusters) -> str:
    return hashlib.sha256(b"".join(a.tobytes() for a in vars(photo).values())).hexdigest()[:20]


def _run_trials(
    model: Model, query: EncodedClusters, candidates: dict[str, EncodedClusters]
) -> dict[str, np.ndarray]:
    """Return a row for each candidate: the four scalars of `Trials`, then the cluster logits."""
    pairs = mix_groups(model.graphs, [(query, candidate) for candidate in candidates.values()])
    table = np.column_stack(
        [
            pairs.photo_logits[:, 0],
            pairs.photo_logits[:, 1, 1],
            pairs.pair_logits[:, 0, 1],
            pairs.cluster_logits[:, 0],
        ]
    )
    return dict(zip(candidates, table, strict=True))

"""Active learning: which photos the user should annotate next."""

from collections.abc import Mapping

import numpy as np

from cocut.features.io.photo import Photo
from cocut.ranker.pool import PhotoRecord, Pool

SUGGESTION_COUNT = 10
MAX_CANDIDATE_COUNT = 1000  # the least confident photos; bounds the similarity matrix


def suggest_photos_to_annotate(confidences: Mapping[PhotoRecord, float]) -> tuple[Photo, ...]:
    """Greedily select the photos most similar to unconfident ones that no seed is similar to."""
    records = Pool(confidences).records
    unseeded = [record for record in records if record.seed is None]
    candidates = sorted(unseeded, key=confidences.__getitem__)[:MAX_CANDIDATE_COUNT]
    if not candidates:
        return ()
    embeddings = np.stack([record.descriptor.embedding for record in candidates])
    seeded = [record.descriptor.embedding for record in records if record.seed]
    similarities = (embeddings @ embeddings.T).clip(0)
    coverage = (embeddings @ np.reshape(seeded, (-1, embeddings.shape[1])).T).max(axis=1, initial=0)
    uncertainties = 1 - np.array([confidences[record] for record in candidates])
    selected: list[int] = []
    for _ in range(min(SUGGESTION_COUNT, len(candidates))):
        gains = (similarities - coverage).clip(0) @ uncertainties
        gains[selected] = -1
        selected.append(int(gains.argmax()))
        coverage = np.maximum(coverage, similarities[selected[-1]])
    return tuple(candidates[index].photo for index in selected)

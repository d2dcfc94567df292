from types import SimpleNamespace

import numpy as np

from cocut.ranker.pool import PhotoRecord
from cocut.ranker.suggestions import suggest_photos_to_annotate


def test_suggestions_prefer_unconfident_photos_unlike_any_seed():
    rows = [(0, 1), (0, 0.2), (0, 0.2), (1, 0.5), (1, 0.6), (2, 0.9)]  # embedding axis, confidence
    confidences = {}
    for index, (axis, confidence) in enumerate(rows):
        descriptor = SimpleNamespace(embedding=np.eye(3)[axis], fingerprint=str(index))
        confidences[PhotoRecord(index, descriptor, None if index else "seed")] = confidence
    assert suggest_photos_to_annotate(confidences)[:2] == (3, 5)

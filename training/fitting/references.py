"""Choosing the labelled photos whose objects a model remembers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cocut.coseg.method import Method
from cocut.coseg.seeds import Seed
from cocut.models.model import Model
from cocut.ranker.estimator import ObjectEstimator
from cocut.ranker.parallel.executor import Executor
from cocut.ranker.pool import PhotoRecord
from cocut.ranker.references import encode_reference
from cocut.training.data.dataset import Dataset
from cocut.training.data.examples import Example, group_by

MAX_REFERENCES_PER_CLASS = 32  # as many as a shortlist holds
MAX_REFERENCE_COUNT = 300  # about 90 kB each, within the limit of a model file


def add_references(
    method: Method, dataset: Dataset, examples: Sequence[Example], executor: Executor
) -> Model:
    """Return `method.model`, remembering the classes of `examples` beside any that it has."""
    classes = group_by(
        (example for example in examples if not example.originals),
        lambda example: example.class_name,
    )
    count = min(
        MAX_REFERENCES_PER_CLASS,
        max(MAX_REFERENCE_COUNT // len(classes.keys() | method.model.references.keys()), 1),
    )

    def encode_example(example: Example) -> bytes:
        seed = Seed(example.ground_truth, (example.class_name,), is_complete=True)
        record = PhotoRecord(example.photo, dataset.descriptors[example.photo], seed)
        estimator = ObjectEstimator(method, example.class_name, is_seeded=True)
        return encode_reference(
            estimator.estimate_object(record, method.load_features(example.photo))
        )

    references = {name: list(entries) for name, entries in method.model.references.items()}
    for name, members in classes.items():
        embeddings = np.stack([dataset.descriptors[member.photo].embedding for member in members])
        chosen = [members[row] for row in select_representative_rows(embeddings, count)]
        references[name] = [
            *executor.imap(encode_example, chosen, "Remembering"),
            *references.get(name, ()),
        ]
    return replace(
        method.model,
        references={name: tuple(entries[:count]) for name, entries in references.items()},
    )


def select_representative_rows(embeddings: np.ndarray, count: int) -> list[int]:
    """Greedily select up to `count` rows so that each of (n, D) `embeddings` is near one."""
    cosines, rows = embeddings @ embeddings.T, list[int]()
    coverage = np.full(len(cosines), -1.0)
    for _ in range(min(count, len(cosines))):
        gains = np.maximum(cosines, coverage).sum(axis=1)
        gains[rows] = -np.inf
        rows.append(int(gains.argmax()))
        coverage = np.maximum(coverage, cosines[rows[-1]])
    return rows

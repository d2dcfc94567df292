"""The objects that a trained model remembers, as seeded photos that exist only as estimates."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from cocut.coseg.label_map import CompressedLabelMap
from cocut.coseg.method import Method
from cocut.coseg.seeds import Seed
from cocut.features.io.photo import Photo
from cocut.models.errors import CocutError
from cocut.ranker.estimate import ObjectEstimate
from cocut.ranker.index.serialization import deserialize_estimate, serialize_estimate
from cocut.ranker.pool import PhotoRecord

type References = Mapping[PhotoRecord, ObjectEstimate]


def encode_reference(estimate: ObjectEstimate) -> bytes:
    """Return an entry of `Model.references`. The photo's thumbnail is left out."""
    descriptor = replace(estimate.descriptor, thumbnail=np.zeros((0, 0, 3), np.uint8))
    return serialize_estimate(replace(estimate, descriptor=descriptor))["estimate"].tobytes()


def load_references(method: Method, names: Collection[str] = ()) -> References:
    """Return the remembered estimates of the objects `names`, or of all if `names` is empty."""
    return load_renamed_references(
        method, {name: name for name in names or method.model.references}
    )


def load_renamed_references(method: Method, names: Mapping[str, str]) -> References:
    """`names` maps an object's name in the run to its name in the model."""
    labels, references = CompressedLabelMap.compress(np.ones((1, 1), np.uint8)), {}
    for name, stored_name in names.items():
        for entry in method.model.references.get(stored_name, ()):
            estimate = deserialize_estimate(
                {"estimate": np.frombuffer(entry, np.uint8)}, method.appearance_type
            )
            if estimate is None:
                raise CocutError(f"the model's references of {stored_name!r} are corrupt")
            seed = Seed(labels, (name,), is_complete=True)
            references[PhotoRecord(Photo(name, b""), estimate.descriptor, seed)] = estimate
    return references

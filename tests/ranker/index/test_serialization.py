import zlib
from dataclasses import asdict, dataclass

import numpy as np
import pytest
from helpers import FORMAT_1_MODEL_PATH
from skimage.data import astronaut

from cocut.features.io.photo import Photo
from cocut.ranker.index.pool_index import PoolIndex
from cocut.ranker.index.serialization import deserialize_estimate, serialize_estimate
from cocut.ranker.methods.registry import METHOD_FACTORIES, create_method, resolve_model
from cocut.ranker.options import Options


@pytest.fixture(scope="module", params=METHOD_FACTORIES)
def estimate(request):
    choice = (
        {"model": FORMAT_1_MODEL_PATH} if request.param == "format1" else {"method": request.param}
    )
    options = Options(quality="fast", **choice)
    index = PoolIndex(create_method(resolve_model(options), options))
    return index.load_estimate(Photo("astronaut", astronaut()[::4, ::4]))


def test_estimate_round_trips_exactly(estimate):
    restored = deserialize_estimate(serialize_estimate(estimate), type(estimate.appearance))
    np.testing.assert_equal(asdict(restored), asdict(estimate))
    assert repr(restored) == repr(estimate)  # which shows classes and dtypes


def test_serialized_estimate_names_no_class(estimate):
    document = zlib.decompress(serialize_estimate(estimate)["estimate"])
    assert b"AppearanceModel" not in document
    assert b"cocut" not in document


def test_deserialize_estimate_rejects_other_fields(estimate):
    @dataclass
    class OtherAppearance:
        renamed: np.ndarray

    assert deserialize_estimate(serialize_estimate(estimate), OtherAppearance) is None

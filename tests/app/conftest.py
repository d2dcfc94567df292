import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies as st
from PIL import Image
from skimage.data import chelsea

from cocut import Finding, Partner, Result, Segmentation
from cocut.coseg.label_map import CompressedLabelMap
from cocut.inputs.run_inputs import load_run_inputs

ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=6,
)


def iterate_locations(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from iterate_locations(node[key])


@pytest.fixture
def mutate_json():
    """Return a copy of a JSON document with one value replaced by an arbitrary one."""

    def mutate_json(document, data):
        document = json.loads(json.dumps(document))
        locations = list(iterate_locations(document))
        node, key = locations[data.draw(st.integers(0, len(locations) - 1))]
        node[key] = data.draw(ANY_JSON)
        return document

    return mutate_json


@pytest.fixture
def write_image(tmp_path, monkeypatch):
    """Change to an empty directory; return a function that saves an image, by default a cat."""
    monkeypatch.chdir(tmp_path)

    def write_image(name, pixels=None, **settings):
        pixels = chelsea()[:280:7, :420:7] if pixels is None else pixels
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
        image.save(name, **settings)
        return np.array(image)

    return write_image


@pytest.fixture
def labels():
    """Label 1 in a ring, an island in its hole and a lone pixel; label 2 at the frame."""
    labels = np.zeros((40, 60), np.uint8)
    labels[4:24, 5:25] = 1
    labels[9:19, 10:20] = 0
    labels[12:16, 13:17] = labels[39, 0] = 1
    labels[:, 50:] = 2
    labels[np.tril(np.ones((40, 60), bool), 30) & (np.arange(60) >= 40)] = 2
    return labels


@pytest.fixture
def make_result():
    """Return a function that builds the `Result` in which the photos have given label maps."""

    def make_result(inputs, *label_maps, names=("cat", "dog"), skipped=()):
        inputs = inputs if hasattr(inputs, "seeds") else load_run_inputs(inputs)
        photos = tuple(
            Segmentation(
                photo,
                CompressedLabelMap.compress(labels),
                tuple(Finding(s, bool((labels == n).any()), 0.9) for n, s in enumerate(names, 1)),
                tuple(
                    Partner(p, 1.5, {"gist": 1.5})
                    for p in inputs.pool or inputs.photos
                    if p != photo
                ),
            )
            for photo, labels in zip(inputs.photos, label_maps, strict=False)
        )
        return Result(photos, tuple(skipped), inputs.photos[-1:], inputs=inputs)

    return make_result

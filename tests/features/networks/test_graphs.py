import numpy as np
import pytest
from helpers import compute_iou
from network_reference import BOX, IMAGE, REFERENCE_PATH, SAM_INPUT_SIZE, TOKEN_STEP
from safetensors.numpy import load_file
from scipy import ndimage, special
from sklearn.datasets import load_sample_image

from cocut.features.networks import dino_graph, sam_graph
from cocut.features.networks.checkpoints import DINO, SAM
from cocut.features.networks.sam import Sam
from cocut.features.networks.sessions import DINO_INT8, open_session, prepare_network
from cocut.features.ops.resize import resize_image
from cocut.features.ops.vectors import l2_normalize


@pytest.fixture(scope="module")
def expected():
    with np.load(REFERENCE_PATH) as arrays:
        return dict(arrays)


def run_graph(graph, **inputs):
    from onnxruntime import InferenceSession  # after cocut has disabled its telemetry

    return InferenceSession(graph.SerializeToString()).run(None, inputs)


def test_dino_graph_matches_transformers(expected):
    graph = dino_graph.build_graph(load_file(DINO.fetch_weights()))
    tokens, attention = run_graph(graph, pixels=IMAGE[None])
    assert tokens[0, ::TOKEN_STEP] == pytest.approx(expected["tokens"], abs=0.01)
    assert special.softmax(attention.T, axis=1) == pytest.approx(expected["attention"], abs=1e-4)


def test_int8_dino_graph_approximates_transformers(expected):
    session = open_session(prepare_network(name=DINO_INT8))
    tokens = session.run(["tokens"], {"pixels": IMAGE[None]})[0][0, ::TOKEN_STEP]
    assert (l2_normalize(tokens) * l2_normalize(expected["tokens"])).sum(axis=1).mean() > 0.98


def test_sam_graphs_match_transformers(expected):
    weights = load_file(SAM.fetch_weights())
    encoder = sam_graph.build_encoder(weights, SAM_INPUT_SIZE)
    feature_maps = run_graph(encoder, pixels=IMAGE[None, :, :SAM_INPUT_SIZE])
    masks, ious = run_graph(
        sam_graph.build_decoder(weights, SAM_INPUT_SIZE),
        points=(BOX + 0.5) / SAM_INPUT_SIZE,
        labels=np.array([2, 3]),
        **dict(zip(sam_graph.LEVELS, feature_maps, strict=True)),
    )
    assert masks[1:] == pytest.approx(expected["masks"], abs=0.01)
    assert ious[1:] == pytest.approx(expected["ious"], abs=1e-3)


@pytest.mark.parametrize("is_box", [True, False])
def test_sam_predicts_flower_mask_from_prompt(is_box):
    image = load_sample_image("flower.jpg")
    components, _ = ndimage.label(image[..., 0] > 90)  # the leaves have little red
    flower = ndimage.binary_fill_holes(components == components[200, 310])
    points = np.argwhere(flower)[:, ::-1] / flower.shape[::-1]
    box = np.array([points.min(axis=0), points.max(axis=0)])
    sam = Sam.prepare(None, 384)
    embedding = sam.dequantize_embedding(sam.compute_quantized_embedding(image))
    (masks,), _ = sam.predict_masks(embedding, [box if is_box else box.mean(axis=0)[None]])
    assert max(compute_iou(resize_image(mask, flower.shape) > 0, flower) for mask in masks) > 0.92

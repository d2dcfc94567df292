"""DINOv2-small as an ONNX graph, built from the published weights."""

from collections.abc import Mapping

import numpy as np
from onnx import ModelProto, TensorProto

from cocut.features.networks.onnx_builder import GraphBuilder

EMBEDDING_DIM, HEAD_COUNT, LAYER_COUNT = 384, 6, 12
POSITION_GRID_SIZE = 37  # patches per side of the pretrained position embeddings


def build_graph(weights: Mapping[str, np.ndarray]) -> ModelProto:
    """Map `pixels` (1, H, W, 3) to `tokens` (1, 1 + N, 384) and `attention` (1 + N, 6)."""
    net = GraphBuilder(weights)
    x = _add_embeddings(net)
    for index in range(LAYER_COUNT):
        x = _add_block(net, x, index)
    net.add_layer_norm(x, "layernorm", out="tokens")
    return net.build_model(
        [("pixels", TensorProto.UINT8, [1, "height", "width", 3])],
        [
            ("tokens", TensorProto.FLOAT, [1, "count", EMBEDDING_DIM]),
            ("attention", TensorProto.FLOAT, ["count", HEAD_COUNT]),
        ],
    )


def _add_embeddings(net: GraphBuilder) -> str:
    kernel, bias = net.get_parameters("embeddings.patch_embeddings.projection")
    grid = net.add_node(
        "Conv", net.add_preprocessing("pixels"), kernel, bias, strides=kernel.shape[2:]
    )
    table = net.weights["embeddings.position_embeddings"]
    trained = (
        table[:, 1:]
        .reshape(1, POSITION_GRID_SIZE, POSITION_GRID_SIZE, EMBEDDING_DIM)
        .transpose(0, 3, 1, 2)
    )
    positions = net.add_node("Resize", trained, "", "", net.add_node("Shape", grid), mode="cubic")
    tokens = net.add_node("Reshape", net.add(grid, positions), [1, EMBEDDING_DIM, -1])
    class_token = net.weights["embeddings.cls_token"] + table[:, :1]
    return net.add_node(
        "Concat", class_token, net.add_node("Transpose", tokens, perm=[0, 2, 1]), axis=1
    )


def _add_block(net: GraphBuilder, x: str, index: int) -> str:
    name = f"encoder.layer.{index}"
    attention_scale, mlp_scale = (net.weights[f"{name}.layer_scale{i}.lambda1"] for i in (1, 2))
    normed = net.add_layer_norm(x, f"{name}.norm1")
    query, key, value = (
        net.add_named_linear(normed, f"{name}.attention.attention.{projection}")
        for projection in ("query", "key", "value")
    )
    if index == LAYER_COUNT - 1:
        _add_cls_attention(net, query, key)
    attended = net.add_attention(query, key, value, HEAD_COUNT)
    x = net.add(
        x, net.add_named_linear(attended, f"{name}.attention.output.dense", attention_scale)
    )
    hidden = net.add_gelu(
        net.add_named_linear(net.add_layer_norm(x, f"{name}.norm2"), f"{name}.mlp.fc1")
    )
    return net.add(x, net.add_named_linear(hidden, f"{name}.mlp.fc2", mlp_scale))


def _add_cls_attention(net: GraphBuilder, query: str, key: str) -> None:
    """Output the class token's attention logits, which the fused attention does not expose."""
    products = net.add_node("Mul", net.add_node("Slice", query, [0], [1], [1]), key)
    by_head = net.add_node("Reshape", products, [-1, HEAD_COUNT, EMBEDDING_DIM // HEAD_COUNT])
    logits = net.add_node("ReduceSum", by_head, [2], keepdims=0)
    net.add_node("Mul", logits, (EMBEDDING_DIM // HEAD_COUNT) ** -0.5, out="attention")

"""SAM 2.1 tiny as two ONNX graphs, built from the published weights."""

from collections.abc import Mapping

import cv2
import numpy as np
from onnx import ModelProto, TensorProto

from cocut.features.networks.onnx_builder import GraphBuilder

# An input side is a multiple of 224, or else windows shrink to fit: at 384, from 14 to 12.
# Per block: the head count, and the window size (0 for global attention).
HEAD_COUNTS = (1, 2, 2, 4, 4, 4, 4, 4, 4, 4, 8, 8)
WINDOW_SIZES = (8, 8, 4, 4, 14, 0, 14, 0, 14, 0, 14, 7)
HEAD_DIM, EMBEDDING_DIM, MASK_COUNT = 96, 256, 4
BACKBONE, DECODER = "vision_encoder.backbone", "mask_decoder"
LEVELS = {"fine": (4, 32), "middle": (8, 64), "coarse": (16, EMBEDDING_DIM)}  # stride and channels


def build_encoder(weights: Mapping[str, np.ndarray], side: int) -> ModelProto:
    """Map `pixels` (1, side, side, 3) to the feature maps of `LEVELS`, channels last."""
    net, grid_size = GraphBuilder(weights), side // 4
    kernel = net.get_parameters(f"{BACKBONE}.patch_embed.projection")
    x = net.add_node("Conv", net.add_preprocessing("pixels"), *kernel, strides=[4, 4], pads=[3] * 4)
    x = net.add(
        net.add_node("Transpose", x, perm=[0, 2, 3, 1]),
        _compute_position_embeddings(weights, grid_size),
    )
    stages = {}
    for index in range(len(HEAD_COUNTS)):
        x, grid_size = _add_block(net, x, grid_size, index)
        stages[side // grid_size] = x

    def get_neck_parameters(index: int) -> tuple[np.ndarray, np.ndarray]:
        weight, bias = net.get_parameters(f"vision_encoder.neck.convs.{index}")
        return weight[..., 0, 0], bias

    for level, (name, index) in enumerate((("fine", 3), ("middle", 2))):
        (first, shift), (second, bias) = (
            get_neck_parameters(index),
            net.get_parameters(f"{DECODER}.conv_s{level}"),
        )
        second = second[..., 0, 0]
        fused = net.add_linear(stages[LEVELS[name][0]], second @ first, second @ shift + bias)
        net.add_node("Identity", fused, out=name)
    top = net.add_node(
        "Resize",
        net.add_linear(stages[32], *get_neck_parameters(0)),
        "",
        [1.0, 2, 2, 1],
        mode="nearest",
    )
    unprompted = weights["no_memory_embedding"] + weights["prompt_encoder.no_mask_embed.weight"]
    net.add_node(
        "Add",
        net.add(net.add_linear(stages[16], *get_neck_parameters(1)), top),
        unprompted,
        out="coarse",
    )
    return net.build_model(
        [("pixels", TensorProto.UINT8, [1, side, side, 3])], _get_level_specs(side)
    )


def _get_level_specs(side: int) -> list[tuple[str, int, list[int | str]]]:
    return [
        (name, TensorProto.FLOAT, [1, side // stride, side // stride, channels])
        for name, (stride, channels) in LEVELS.items()
    ]


def _compute_position_embeddings(weights: Mapping[str, np.ndarray], grid_size: int) -> np.ndarray:
    global_table, window = (
        weights[f"{BACKBONE}.{name}"][0].transpose(1, 2, 0)
        for name in ("pos_embed", "pos_embed_window")
    )
    tiled = np.tile(window, (grid_size // len(window), grid_size // len(window), 1))
    return cv2.resize(global_table, (grid_size, grid_size), interpolation=cv2.INTER_CUBIC) + tiled


def _add_block(net: GraphBuilder, x: str, grid_size: int, index: int) -> tuple[str, int]:
    """Add one Hiera block; return its output and grid size, which a stage's first block halves."""
    name, width = f"{BACKBONE}.blocks.{index}", HEAD_COUNTS[index] * HEAD_DIM
    window_count = -(-grid_size // (WINDOW_SIZES[index] or grid_size))
    step = 2 if f"{name}.proj.weight" in net.weights else 1

    def add_max_pool(grid: str) -> str:
        shape = [1, grid_size // 2, 2, grid_size // 2, 2, width]
        return net.add_node(
            "ReduceMax", net.add_node("Reshape", grid, shape), axes=[2, 4], keepdims=0
        )

    def add_window_transpose(values: str, inner: list[int], shape: list[int]) -> str:
        split = net.add_node("Reshape", values, [window_count, *inner, width])
        return net.add_node(
            "Reshape", net.add_node("Transpose", split, perm=[0, 2, 1, 3, 4]), [*shape, width]
        )

    def partition_windows(grid: str, size: int) -> str:
        return add_window_transpose(grid, [size, window_count, size], [window_count**2, size**2])

    normed = net.add_layer_norm(x, f"{name}.layer_norm1")
    qkv_parameters = zip(
        *(np.split(array, 3) for array in net.get_parameters(f"{name}.attn.qkv")), strict=True
    )
    query, key, value = (net.add_linear(normed, *parameters) for parameters in qkv_parameters)
    if step == 2:
        x, query = add_max_pool(net.add_named_linear(normed, f"{name}.proj")), add_max_pool(query)
    size, out = grid_size // window_count, grid_size // window_count // step
    attended = net.add_attention(
        partition_windows(query, out),
        partition_windows(key, size),
        partition_windows(value, size),
        HEAD_COUNTS[index],
    )
    attended = add_window_transpose(
        attended, [window_count, out, out], [1, window_count * out, window_count * out]
    )
    x = net.add(x, net.add_named_linear(attended, f"{name}.attn.proj"))
    hidden = net.add_gelu(
        net.add_named_linear(net.add_layer_norm(x, f"{name}.layer_norm2"), f"{name}.mlp.proj_in")
    )
    return net.add(x, net.add_named_linear(hidden, f"{name}.mlp.proj_out")), grid_size // step


def build_decoder(weights: Mapping[str, np.ndarray], side: int) -> ModelProto:
    """Map the feature maps and (n, 2) `points` from 0 to 1 with (n,) `labels` to the
    logits of four `masks` (4, side / 4, side / 4) and their predicted `ious` (4,).
    """
    net, grid_size = GraphBuilder(weights), side // 16
    centres = (np.moveaxis(np.indices((grid_size, grid_size))[::-1], 0, 2) + 0.5) / grid_size
    positions = _add_fourier_features(net, centres.reshape(1, -1, 2), "shared_image_embedding")
    points = _add_fourier_features(net, "points", "prompt_encoder.shared_embedding")
    output_tokens = [
        weights[f"{DECODER}.{name}.weight"] for name in ("obj_score_token", "iou_token")
    ]
    prompt = net.add_node(
        "Concat",
        np.vstack([*output_tokens, weights[f"{DECODER}.mask_tokens.weight"]]),
        net.add(
            points, net.add_node("Gather", weights["prompt_encoder.point_embed.weight"], "labels")
        ),
        weights["prompt_encoder.not_a_point_embed.weight"],
        axis=0,
    )
    image = net.add_node("Reshape", "coarse", [1, -1, EMBEDDING_DIM])
    tokens, image = _add_two_way_transformer(
        net, net.add_node("Unsqueeze", prompt, [0]), image, positions
    )

    def add_mlp_head(name: str, token: int) -> str:
        x = net.add_node("Gather", tokens, token, axis=1)
        for layer in ("proj_in", "layers.0"):
            x = net.add_node("Relu", net.add_named_linear(x, f"{DECODER}.{name}.{layer}"))
        return net.add_named_linear(x, f"{DECODER}.{name}.proj_out")

    image = net.add(_add_upsampling(net, image, grid_size, "upscale_conv1"), "middle")
    image = net.add_gelu(net.add_layer_norm(image, f"{DECODER}.upscale_layer_norm"))
    image = net.add_gelu(
        net.add(_add_upsampling(net, image, 2 * grid_size, "upscale_conv2"), "fine")
    )
    filters = [
        add_mlp_head(f"output_hypernetworks_mlps.{index}", 2 + index) for index in range(MASK_COUNT)
    ]
    flat = net.add_node("Reshape", image, [-1, LEVELS["fine"][1]])
    masks = net.add_node("Gemm", net.add_node("Concat", *filters, axis=0), flat, transB=1)
    net.add_node("Reshape", masks, [MASK_COUNT, 4 * grid_size, 4 * grid_size], out="masks")
    net.add_node(
        "Reshape",
        net.add_node("Sigmoid", add_mlp_head("iou_prediction_head", 1)),
        [MASK_COUNT],
        out="ious",
    )
    return net.build_model(
        [
            *_get_level_specs(side),
            ("points", TensorProto.FLOAT, ["count", 2]),
            ("labels", TensorProto.INT64, ["count"]),
        ],
        [
            ("masks", TensorProto.FLOAT, [MASK_COUNT, 4 * grid_size, 4 * grid_size]),
            ("ious", TensorProto.FLOAT, [MASK_COUNT]),
        ],
    )


def _add_fourier_features(net: GraphBuilder, points: str | np.ndarray, name: str) -> str:
    frequencies = 4 * np.pi * net.weights[f"{name}.positional_embedding"]
    angles = net.add_node("MatMul", net.add_node("Sub", points, 0.5), frequencies)
    return net.add_node("Concat", net.add_node("Sin", angles), net.add_node("Cos", angles), axis=-1)


def _add_two_way_transformer(
    net: GraphBuilder, prompt: str, image: str, positions: str
) -> tuple[str, str]:
    """Return the prompt and image tokens after their mutual cross-attention."""

    def add_attention_layer(name: str, *inputs: str) -> str:
        query, key, value = (
            net.add_named_linear(x, f"{name}.{letter}_proj")
            for x, letter in zip(inputs, "qkv", strict=True)
        )
        return net.add_named_linear(net.add_attention(query, key, value, 8), f"{name}.o_proj")

    def add_norm(x: str, name: str) -> str:
        return net.add_node("LayerNormalization", x, *net.get_parameters(name))

    def attend_to_image(name: str, tokens: str, image: str) -> str:
        return add_attention_layer(name, net.add(tokens, prompt), net.add(image, positions), image)

    tokens, root = prompt, f"{DECODER}.transformer"
    for index in range(2):
        name = f"{root}.layers.{index}"
        if index == 0:
            residual = add_attention_layer(f"{name}.self_attn", tokens, tokens, tokens)
            tokens = add_norm(residual, f"{name}.layer_norm1")
        else:
            queries = net.add(tokens, prompt)
            residual = add_attention_layer(f"{name}.self_attn", queries, queries, tokens)
            tokens = add_norm(net.add(tokens, residual), f"{name}.layer_norm1")
        residual = attend_to_image(f"{name}.cross_attn_token_to_image", tokens, image)
        tokens = add_norm(net.add(tokens, residual), f"{name}.layer_norm2")
        hidden = net.add_node("Relu", net.add_named_linear(tokens, f"{name}.mlp.proj_in"))
        residual = net.add_named_linear(hidden, f"{name}.mlp.proj_out")
        tokens = add_norm(net.add(tokens, residual), f"{name}.layer_norm3")
        inputs = net.add(image, positions), net.add(tokens, prompt), tokens
        residual = add_attention_layer(f"{name}.cross_attn_image_to_token", *inputs)
        image = add_norm(net.add(image, residual), f"{name}.layer_norm4")
    residual = attend_to_image(f"{root}.final_attn_token_to_image", tokens, image)
    return add_norm(net.add(tokens, residual), f"{root}.layer_norm_final_attn"), image


def _add_upsampling(net: GraphBuilder, x: str, grid_size: int, name: str) -> str:
    """Add a transposed convolution of stride 2, as a matrix product and a pixel shuffle."""
    weight, bias = net.get_parameters(f"{DECODER}.{name}")
    product = net.add_node("MatMul", x, weight.transpose(0, 2, 3, 1).reshape(len(weight), -1))
    split = net.add_node("Reshape", product, [grid_size, grid_size, 2, -1])
    rows = net.add_node("Transpose", split, perm=[0, 2, 1, 3])
    return net.add(net.add_node("Reshape", rows, [1, 2 * grid_size, 2 * grid_size, -1]), bias)

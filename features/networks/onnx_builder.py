"""Building and saving ONNX graphs."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper
from onnxruntime.quantization import quantize_dynamic

MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
CONTRIB_DOMAIN = "com.microsoft"

ValueSpec = tuple[str, int, list[int | str]]  # the name, type and shape of an input or output


class GraphBuilder:
    """Each `add_` method appends nodes and returns a value name. Inputs are names or constants."""

    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        self.weights = weights
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def add_node(self, op_type: str, *inputs: Any, out: str = "", **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._add_constant(value) for value in inputs]
        out = out or f"{op_type}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, names, [out], name=out, **attributes))
        return out

    def _add_constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def get_parameters(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def add(self, first: Any, second: Any) -> str:
        return self.add_node("Add", first, second)

    def add_layer_norm(self, x: str, name: str, out: str = "") -> str:
        return self.add_node(
            "LayerNormalization", x, *self.get_parameters(name), epsilon=1e-6, out=out
        )

    def add_linear(self, x: str, weight: np.ndarray, bias: np.ndarray) -> str:
        return self.add(self.add_node("MatMul", x, weight.T), bias)

    def add_named_linear(self, x: str, name: str, scale: np.ndarray | float = 1.0) -> str:
        weight, bias = self.get_parameters(name)
        return self.add_linear(x, (weight.T * scale).T, bias * scale)

    def add_gelu(self, x: str) -> str:
        return self.add_node("Gelu", x, domain=CONTRIB_DOMAIN)

    def add_attention(self, query: str, key: str, value: str, heads: int) -> str:
        return self.add_node(
            "MultiHeadAttention", query, key, value, num_heads=heads, domain=CONTRIB_DOMAIN
        )

    def add_preprocessing(self, pixels: str) -> str:
        """Convert (1, H, W, 3) uint8 `pixels` to standardized (1, 3, H, W) float32."""
        values = self.add_node("Cast", pixels, to=TensorProto.FLOAT)
        values = self.add_node("Div", self.add_node("Sub", values, 255 * MEAN), 255 * STD)
        return self.add_node("Transpose", values, perm=[0, 3, 1, 2])

    def build_model(self, inputs: Sequence[ValueSpec], outputs: Sequence[ValueSpec]) -> ModelProto:
        input_infos, output_infos = (
            [helper.make_tensor_value_info(*spec) for spec in specs] for specs in (inputs, outputs)
        )
        graph = helper.make_graph(self.nodes, "network", input_infos, output_infos, self.constants)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(CONTRIB_DOMAIN, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=8)


def write_fp32_graph(graph: ModelProto, path: Path) -> None:
    path.write_bytes(graph.SerializeToString())


def write_int8_graph(graph: ModelProto, path: Path) -> None:
    """Save the graph with integer matrix products.

    Seven-bit weights cannot overflow the 16-bit sums of CPUs without VNNI, so the products are
    the same on every CPU.
    """
    helper.set_model_props(graph, {"onnx.quant.pre_process": "onnxruntime.quant"})
    # onnxruntime logs to the root logger, which would give itself a handler if it had none.
    root, handler = logging.getLogger(), logging.NullHandler()
    root.addHandler(handler)
    try:
        quantize_dynamic(
            graph,
            path,
            op_types_to_quantize=["MatMul"],
            per_channel=True,
            reduce_range=True,
            extra_options={"DefaultTensorType": TensorProto.FLOAT},
        )
    finally:
        root.removeHandler(handler)

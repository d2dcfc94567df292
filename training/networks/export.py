"""Exporting the trained modules as the ONNX graphs that inference runs."""

import inspect
from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.export import Dim

from cocut.coseg.deep.cliques import CLIQUE_FEATURE_COUNT
from cocut.coseg.deep.inputs import CLUSTER_COUNT, SEED_CHANNELS
from cocut.training.networks.group_network import TOKEN_WIDTH, VECTOR_WIDTH, WIDTH
from cocut.training.networks.networks import Networks

# Each graph's input shapes, in the order of `forward`. A string is an axis of any length.
GRID = ("rows", "columns")
CLUSTERS, EXEMPLARS = (CLUSTER_COUNT, VECTOR_WIDTH + 5), ("exemplars", VECTOR_WIDTH + 8)
INPUT_SHAPES: Mapping[str, list[tuple[int | str, ...]]] = {
    "encoder": [
        (1, *GRID, TOKEN_WIDTH),
        (1, TOKEN_WIDTH),
        (1, *GRID, 4),
        (1, *GRID),
        (1, *GRID, len(SEED_CHANNELS)),
    ],
    "mixer": [
        ("groups", "photos", *CLUSTERS),
        ("groups", "photos", CLUSTER_COUNT, WIDTH),
        ("groups", "photos", TOKEN_WIDTH),
        ("groups", *EXEMPLARS),
    ],
    "decoder": [
        (1, 1, *GRID, VECTOR_WIDTH),
        (1, 1, *GRID, WIDTH),
        (1, 1, *GRID, 4),
        (1, 1, *GRID),
        (1, 1, CLUSTER_COUNT, WIDTH),
        (1, 1, "photos"),
        (1, "photos", *CLUSTERS),
        (1, "photos", CLUSTER_COUNT),
        (1, *EXEMPLARS),
    ],
    "pixels": [(1, "height", "width", 3), (1, "quarter_height", "quarter_width")],
}
CLIQUE_INPUT_SHAPES: list[tuple[int | str, ...]] = [
    ("proposals", CLIQUE_FEATURE_COUNT),
    ("proposals", "proposals"),
]
SEMANTIC_INPUT_SHAPES: list[tuple[int | str, ...]] = [("patches", TOKEN_WIDTH)]
AFFINITY_INPUT_SHAPES: list[tuple[int | str, ...]] = [
    (1, *GRID, TOKEN_WIDTH),
    (1, *GRID, 4),
    (1, *GRID),
]
EXAMPLE_LENGTHS = {
    **{"rows": 6, "columns": 9, "groups": 5, "photos": 7, "exemplars": 11, "proposals": 3},
    **{"height": 96, "width": 112, "quarter_height": 24, "quarter_width": 28, "patches": 13},
}
INPUT_TYPES = {"cluster_index": torch.int64, "image": torch.uint8}


def export_networks(networks: Networks) -> dict[str, bytes]:
    """Return the serialized graph of each module, by the module's name."""
    return {
        name: export_module(getattr(networks, name), shapes)
        for name, shapes in INPUT_SHAPES.items()
    }


def export_module(module: nn.Module, shapes: list[tuple[int | str, ...]]) -> bytes:
    """Return the graph of `module`, whose inputs are named after the parameters of `forward`."""
    inputs: dict[str, Tensor] = {}
    for name, shape in zip(inspect.signature(module.forward).parameters, shapes, strict=False):
        lengths = [EXAMPLE_LENGTHS[axis] if isinstance(axis, str) else axis for axis in shape]
        inputs[name] = torch.ones(lengths, dtype=INPUT_TYPES.get(name, torch.float32))
    dynamic_shapes = [
        {index: Dim.DYNAMIC for index, axis in enumerate(shape) if isinstance(axis, str)}
        for shape in shapes
    ]
    program = torch.onnx.export(
        module.cpu().eval(),
        tuple(inputs.values()),
        input_names=list(inputs),
        dynamic_shapes=dynamic_shapes,
        verbose=False,
    )
    assert program is not None
    proto = program.model_proto
    graph = proto.graph
    for element in (
        graph,
        *graph.node,
        *graph.input,
        *graph.output,
        *graph.value_info,
        *graph.initializer,
    ):
        element.ClearField("metadata_props")  # they hold stack traces, with local paths
    return proto.SerializeToString()

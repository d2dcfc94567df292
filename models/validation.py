"""The check that a model has the parts, shapes and cues that the code expects."""

from collections.abc import Sequence

import msgspec
import numpy as np

from cocut.models.errors import CocutError
from cocut.models.model import Model

Shapes = list[tuple[int, ...]]

GRAPH_NAMES = {"encoder", "mixer", "decoder", "pixels", "cliques", "semantics", "affinities"}
SAME_OBJECT = "same_object"  # the RankSVM's last column: the output of the `sharing` head


class _RankerMetadata(msgspec.Struct):
    cues: tuple[str, ...]


def validate_model(model: Model, cue_names: Sequence[str]) -> None:
    """Raise CocutError unless `model` can run on the cue columns `cue_names`."""
    expected_shapes = _get_expected_shapes(model, len(cue_names))
    missing = expected_shapes.keys() - model.parts.keys()
    if model.implementation == "deep":
        missing |= GRAPH_NAMES - model.graphs.keys()
    if missing:
        raise CocutError(f"lacks parts that this cocut needs ({', '.join(sorted(missing))})")
    for name in ("ranker_shared", "ranker_seeded"):
        try:
            stored_names = msgspec.convert(model.about.get(name), _RankerMetadata).cues
        except msgspec.ValidationError as error:
            raise CocutError(f"about.{name} does not list its cues ({error})") from error
        if stored_names != (*cue_names, SAME_OBJECT):
            differences = sorted(set(stored_names) ^ {*cue_names, SAME_OBJECT}) or ["their order"]
            raise CocutError(f"the cues of {name} differ from this cocut's in {differences}")
    for name, expected in expected_shapes.items():
        if (shapes := [array.shape for array in model.parts[name]]) != expected:
            raise CocutError(f"part {name} has shapes {shapes}, expected {expected}")
        if not all(np.isfinite(array).all() for array in model.parts[name]):
            raise CocutError(f"part {name} has non-finite weights")


def _get_expected_shapes(model: Model, cue_count: int) -> dict[str, Shapes]:
    """Return the array shapes of each part. Only an MLP's hidden layer is optional."""

    def get_mlp_shapes(name: str, input_count: int) -> dict[str, Shapes]:
        if len(model.parts.get(name, ())) == 2:
            return {name: [(input_count, 1), (1,)]}
        return {name: [(input_count, 16), (16,), (16, 1), (1,)]}

    shapes: dict[str, Shapes] = {}
    for mode in ("shared", "seeded"):
        shapes[f"ranker_{mode}"] = [(cue_count + 1,)] * 2
        shapes |= get_mlp_shapes(f"sharing_{mode}", input_count=2 * cue_count + 7)
        shapes |= get_mlp_shapes(f"presence_{mode}", input_count=19)
        shapes |= get_mlp_shapes(f"confidence_{mode}", input_count=12 if model.graphs else 10)
    if model.implementation == "format1":
        shapes |= {"whitening": [(384,), (384, 128)], "objectness": [(384,), (15,)], "cut": [(2,)]}
        shapes |= get_mlp_shapes("trial", input_count=13)
        for name, input_count in {"alone": 18, "shared": 40, "seeded": 60}.items():
            shapes[name] = _get_gnn_shapes(input_count, width=48, block_count=3, adjacency_count=2)
        shapes["pixels"] = _get_gnn_shapes(23, width=24, block_count=2, adjacency_count=0)
    return shapes


def _get_gnn_shapes(input_count: int, width: int, block_count: int, adjacency_count: int) -> Shapes:
    block = [(1 + adjacency_count, width, width), (width, width), (2 * width, width), (width,)]
    return [(input_count, width), (width,), *block * block_count, (width,), (1,)]

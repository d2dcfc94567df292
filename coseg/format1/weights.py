"""Typed weights of a format-1 deep model; `from_arrays` reads the order of its file."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched
from typing import NamedTuple, Self

import numpy as np


class GnnBlockWeights(NamedTuple):
    node_matrices: np.ndarray  # (1 + adjacency matrices, C, C)
    cluster_matrix: np.ndarray  # (C, C)
    global_matrix: np.ndarray  # (2C, C)
    bias: np.ndarray  # (C,)


@dataclass(frozen=True)
class GnnWeights:
    input_matrix: np.ndarray  # (features, C)
    input_bias: np.ndarray  # (C,)
    blocks: tuple[GnnBlockWeights, ...]
    output_vector: np.ndarray  # (C,)
    output_bias: np.ndarray  # (1,)

    @classmethod
    def from_arrays(cls, arrays: Sequence[np.ndarray]) -> Self:
        input_matrix, input_bias, *block_arrays, output_vector, output_bias = arrays
        blocks = tuple(map(GnnBlockWeights._make, batched(block_arrays, 4, strict=True)))
        return cls(input_matrix, input_bias, blocks, output_vector, output_bias)


class WhiteningWeights(NamedTuple):
    mean: np.ndarray  # (384,)
    projection: np.ndarray  # (384, 128)

    @classmethod
    def from_arrays(cls, arrays: Sequence[np.ndarray]) -> Self:
        return cls(*arrays)


class ObjectnessWeights(NamedTuple):
    vector_weights: np.ndarray  # (384,)
    saliency_weights: np.ndarray  # (15,); the last is the bias

    @classmethod
    def from_arrays(cls, arrays: Sequence[np.ndarray]) -> Self:
        return cls(*arrays)


@dataclass(frozen=True)
class CutWeights:
    smoothness: float
    region_weight: float

    @classmethod
    def from_arrays(cls, arrays: Sequence[np.ndarray]) -> Self:
        return cls(*arrays[0])

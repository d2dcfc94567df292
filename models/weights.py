"""Typed weights, and their order as the arrays of one part of a model.

`from_arrays` reads that order, and iteration yields it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple, Protocol, Self

import numpy as np


class Weights(Protocol):
    @classmethod
    def from_arrays(cls, arrays: Sequence[np.ndarray]) -> Self: ...


@dataclass(frozen=True)
class MlpWeights:
    matrices: tuple[np.ndarray, ...]  # (inputs, outputs) for each layer
    biases: tuple[np.ndarray, ...]  # (outputs,) for each layer

    @classmethod
    def from_arrays(cls, arrays: Sequence[np.ndarray]) -> Self:
        return cls(tuple(arrays[::2]), tuple(arrays[1::2]))

    def __iter__(self) -> Iterator[np.ndarray]:
        return chain(*zip(self.matrices, self.biases, strict=True))


class RankSvmWeights(NamedTuple):
    cue_means: np.ndarray  # (cues,) over the training pairs
    cue_weights: np.ndarray  # (cues,)

    @classmethod
    def from_arrays(cls, arrays: Sequence[np.ndarray]) -> Self:
        return cls(*arrays)

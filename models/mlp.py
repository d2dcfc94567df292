"""The forward pass of the multilayer perceptron (MLP)."""

import numpy as np

from cocut.models.weights import MlpWeights


def run_mlp(weights: MlpWeights, inputs: np.ndarray) -> np.ndarray:
    """Return the (..., outputs) logits of (..., features) `inputs`, with ReLU between layers."""
    for matrix, bias in zip(weights.matrices[:-1], weights.biases[:-1], strict=True):
        inputs = np.maximum(inputs @ matrix + bias, 0)
    return inputs @ weights.matrices[-1] + weights.biases[-1]

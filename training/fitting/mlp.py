"""Fitting small perceptrons with scikit-learn, with the input scaling folded in."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from cocut.models.weights import MlpWeights

CONSTANT_LOGIT = 8.0  # of a head whose targets are all 0 or all 1


def fit_mlp(
    inputs: np.ndarray, targets: np.ndarray, hidden_size: int = 0, random_state: int = 0
) -> MlpWeights:
    """Fit (N, D) `inputs` to the logit of (N,) `targets` in [0, 1]; linear if no hidden units."""
    targets = np.asarray(targets, np.float32)
    if targets.min() == targets.max() and targets[0] in (0, 1):
        bias = np.array([CONSTANT_LOGIT if targets[0] else -CONSTANT_LOGIT])
        return MlpWeights((np.zeros((inputs.shape[1], 1)),), (bias,))
    scaler = StandardScaler().fit(inputs)
    # A soft target t is a positive sample of weight t and a negative one of weight 1 − t.
    weights = np.concatenate([targets, 1 - targets])
    is_used = weights > 0
    rows = np.tile(scaler.transform(inputs).astype(np.float32), (2, 1))[is_used]
    labels = np.repeat([True, False], len(targets))[is_used]
    if hidden_size:
        batch_size = min(256, len(rows))
        epochs = -(-3000 * batch_size // len(rows))
        network = MLPClassifier(
            (hidden_size,),
            alpha=0.1,
            batch_size=batch_size,
            max_iter=epochs,
            random_state=random_state,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            network.fit(rows, labels, sample_weight=weights[is_used])
        layers = [
            array
            for pair in zip(network.coefs_, network.intercepts_, strict=True)
            for array in pair
        ]
    else:
        linear = LogisticRegression(alpha=1 / 0.3, max_iter=500).fit(rows, labels, weights[is_used])
        layers = [linear.coef_.T, linear.intercept_]
    input_matrix = layers[0] / scaler.scale_[:, None]
    return MlpWeights.from_arrays(
        (input_matrix, layers[1] - scaler.mean_ @ input_matrix, *layers[2:])
    )

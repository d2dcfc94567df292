import numpy as np
import pytest
from scipy.special import expit

from cocut.models.mlp import run_mlp
from cocut.training.fitting.mlp import fit_mlp


@pytest.mark.parametrize("hidden_size", [0, 8])
def test_fit_mlp_is_calibrated_on_unscaled_inputs(hidden_size):
    inputs = np.random.default_rng(0).normal([50, 0], [10, 0.01], (3000, 2))
    targets = expit((inputs - [50, 0]) @ [0.1, -100])
    predicted = expit(run_mlp(fit_mlp(inputs, targets, hidden_size), inputs))[:, 0]
    assert np.abs(predicted - targets).mean() < 0.02

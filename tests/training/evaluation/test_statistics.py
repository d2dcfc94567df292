import numpy as np
import pytest
from scipy.stats import sem

from cocut.training.evaluation.statistics import bootstrap_mean, summarize_metrics


def test_bootstrap_interval_matches_standard_error():
    gains = np.random.default_rng(0).normal(0.02, 0.1, 400)
    interval = bootstrap_mean([gains])
    assert (interval["high"] - interval["low"]) / 2 == pytest.approx(196 * sem(gains), rel=0.1)


def test_summarize_metrics_weights_groups_equally():
    groups = {
        "large": {"default": np.full((9, 3), 0.9)},
        "small": {"default": np.full((1, 3), 0.5)},
    }
    assert summarize_metrics(groups)["mean"]["default"]["J"] == 70

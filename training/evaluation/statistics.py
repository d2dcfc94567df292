"""Aggregation of per-photo metrics into the reported percentages."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cocut.training.evaluation.tables import COMPARISONS, INSTANCE_RULES, INSTANCES, MEASURES
from cocut.training.evaluation.variants import MetricsByVariant

RESAMPLE_COUNT = 2000


def summarize_metrics(groups: Mapping[str, MetricsByVariant]) -> dict[str, Any]:
    """Return one set's JSON: metrics by group, their mean, and differences between variants."""
    by_variant: dict[str, list[np.ndarray]] = {}
    for metrics in groups.values():
        for variant, rows in metrics.items():
            by_variant.setdefault(variant, []).append(rows)
    instance_counts = by_variant.pop(INSTANCES, None)
    differences = {}
    for first, second in COMPARISONS:
        if first in by_variant and second in by_variant:
            gains = list(map(np.subtract, by_variant[first], by_variant[second], strict=True))
            differences[f"{first} - {second}"] = {
                name: bootstrap_mean([rows[:, index] for rows in gains])
                for index, name in enumerate(MEASURES)
            }
    return {
        "groups": {
            name: {
                variant: {**_average_metrics([rows]), "photos": len(rows)}
                for variant, rows in metrics.items()
                if variant != INSTANCES
            }
            for name, metrics in groups.items()
        },
        "mean": {variant: _average_metrics(rows) for variant, rows in by_variant.items()},
        "differences": differences,
    } | ({INSTANCES: _summarize_instances(np.vstack(instance_counts))} if instance_counts else {})


def _summarize_instances(counts: np.ndarray) -> dict[str, dict[str, float]]:
    """Return each rule's F1 over all instances, and its mean absolute count error in a photo."""
    by_rule = counts.reshape(len(counts), len(INSTANCE_RULES), 3).transpose(1, 2, 0)
    return {
        rule: _convert_to_percent({"F1": 2 * matches.sum() / max((predicted + true).sum(), 1)})
        | {"count_error": round(float(np.abs(predicted - true).mean()), 2)}
        for rule, (matches, predicted, true) in zip(INSTANCE_RULES, by_rule, strict=True)
    }


def bootstrap_mean(groups: list[np.ndarray]) -> dict[str, float]:
    """Return the mean of group means, with a 95% interval from resampling groups, then photos."""
    rng = np.random.default_rng(0)
    means = np.array([rng.choice(group, (RESAMPLE_COUNT, len(group))).mean(1) for group in groups])
    indices = rng.integers(len(groups), size=(len(groups), RESAMPLE_COUNT))
    low, high = np.quantile(np.take_along_axis(means, indices, axis=0).mean(axis=0), [0.025, 0.975])
    mean = np.mean([group.mean() for group in groups])
    return _convert_to_percent({"mean": mean, "low": low, "high": high})


def _average_metrics(groups: list[np.ndarray]) -> dict[str, float]:
    means = np.mean([rows.mean(axis=0) for rows in groups], axis=0)
    return _convert_to_percent(dict(zip(MEASURES, means, strict=True)))


def _convert_to_percent(fractions: Mapping[str, float]) -> dict[str, float]:
    return {name: round(100 * float(fraction), 2) for name, fraction in fractions.items()}

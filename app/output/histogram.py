"""The report's histograms of instance counts and areas."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cocut.output.pixel_size import PixelSize
from cocut.ranker.results import Segmentation

MAX_BIN_COUNT = 20


@dataclass(frozen=True)
class Histogram:
    title: str
    item_name: str  # what a bar counts
    bins: Sequence[tuple[str, int]]  # each one's range and count
    limits: tuple[str, str]


def build_histograms(
    segmentations: Sequence[Segmentation], pixel_size: PixelSize
) -> dict[str, tuple[Histogram, Histogram]]:
    """Return the histograms of the counts and of the areas, for each object that has instances."""
    counts: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(segmentations), int))
    areas = defaultdict(list)
    for index, segmentation in enumerate(segmentations):
        for instance in segmentation.instances:
            counts[instance.object][index] += 1
            areas[instance.object].append(instance.area * pixel_size.length**2)
    return {
        name: (_bin_counts(counts[name]), _bin_areas(areas[name], pixel_size.unit))
        for name in sorted(areas)
    }


def _bin_counts(counts: np.ndarray) -> Histogram:
    step = counts.max() // MAX_BIN_COUNT + 1
    heights = np.bincount(counts // step).tolist()
    bins = [
        (f"{index * step} to {(index + 1) * step - 1}" if step > 1 else str(index), height)
        for index, height in enumerate(heights)
    ]
    title = f"Instances a photo ({counts.sum():,} in all)"
    return Histogram(title, "photo", bins, ("0", str(len(bins) * step - 1)))


def _bin_areas(areas: Sequence[float], unit: str) -> Histogram:
    heights, edges = np.histogram(areas, MAX_BIN_COUNT, (0, max(areas)))
    labels = list(map(_format_area, edges))
    bins = [(f"{labels[i]} to {labels[i + 1]}", count) for i, count in enumerate(heights.tolist())]
    title = f"Area in {unit}² (median {_format_area(np.median(areas))})"
    return Histogram(title, "instance", bins, (labels[0], labels[-1]))


def _format_area(area: float) -> str:
    return f"{area:,.0f}" if area >= 100 else f"{area:.3g}"

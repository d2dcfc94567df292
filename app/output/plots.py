"""An evaluation's metrics as text and as a plot."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cocut.models.atomic_write import write_atomically
from cocut.output.signature import build_signature, check_replaceable
from cocut.training.evaluation.tables import INSTANCES, TABLES

type SetMetrics = Mapping[str, Mapping[str, Any]]  # the JSON of `summarize_metrics`, by set name
CELL_WIDTH = 17
FILE_TYPE = "plot"


def format_tables(metrics: SetMetrics, tables: Sequence[str]) -> Iterator[str]:
    """Yield the lines of each of `tables`, for each set."""
    for set_name, summary in metrics.items():
        for columns in (TABLES[table] for table in tables if TABLES[table][0] in summary["mean"]):
            rows = [(f"{set_name}, J / P", list(columns))]
            rows += [
                (group, ["{J:.1f} / {P:.1f}".format_map(row[column]) for column in columns])
                for group, row in [*summary["groups"].items(), ("mean", summary["mean"])]
                if columns[0] in row
            ]
            rows += [("boundary F", [f"{summary['mean'][column]['F']:.1f}" for column in columns])]
            width = max(len(heading) for heading, _ in rows)
            for heading, cells in rows:
                yield heading.ljust(width) + "".join(cell.rjust(CELL_WIDTH) for cell in cells)
            yield ""
        for rule, scores in summary.get(INSTANCES, {}).items():
            cells_text = "F1 {F1:.1f}, count error {count_error:.2f}".format_map(scores)
            yield f"{set_name}, instances by {rule}:  {cells_text}"
        for pair, differences in summary["differences"].items():
            intervals = (
                "{}: {mean:+.1f} ({low:+.1f} to {high:+.1f})".format(metric, **differences[metric])
                for metric in "JP"
            )
            yield f"{set_name}, {pair}:  " + "  ".join(intervals)
        yield ""


def check_plot_path(path: Path) -> None:
    check_replaceable(path, FILE_TYPE)


def save_plot(metrics: SetMetrics, path: Path) -> None:
    """Plot one panel a set, with each column's mean J as a bar and its groups as points."""
    from matplotlib.figure import Figure

    check_plot_path(path)
    height_inches = 0.5 + sum(0.8 + 0.3 * len(summary["mean"]) for summary in metrics.values())
    figure = Figure((7, height_inches), layout="constrained")
    panels = figure.subplots(len(metrics), squeeze=False, sharex=True)[:, 0]
    for panel, (set_name, summary) in zip(panels, metrics.items(), strict=True):
        means = summary["mean"]
        for index, (column, mean) in enumerate(means.items()):
            scores = [row[column]["J"] for row in summary["groups"].values() if column in row]
            panel.barh(index, mean["J"], color="#a8c8e8")
            panel.plot(scores, np.full(len(scores), index), ".", color="#1f3a56", alpha=0.5)
            panel.text(1, index, f"{mean['J']:.1f}", va="center")
        panel.set(yticks=range(len(means)), yticklabels=list(means), xlim=(0, 100))
        panel.set_title(set_name, parse_math=False)
        panel.invert_yaxis()
    panels[-1].set_xlabel("Jaccard overlap (%)")
    with write_atomically(path) as temporary_path:
        figure.savefig(temporary_path, dpi=120, metadata=build_signature(FILE_TYPE))

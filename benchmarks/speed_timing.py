"""Timing one command, call or peer, and printing it as a row."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Thread

import click
import numpy as np
import psutil
from speed_data import LabelledSet
from speed_peers import Peer, read_image

import cocut
from cocut.cli.cache import ALL_NAMESPACES
from cocut.features.io.cache import ArrayCache
from cocut.ranker.parallel.executor import unpack_arguments
from cocut.ranker.parallel.local import ThreadExecutor, count_cores
from cocut.training.metrics import compute_iou

MEMORY_SAMPLE_SECONDS = 0.05


@dataclass(frozen=True)
class Cost:
    seconds: float
    memory: int | None = None  # the peak of the resident bytes of all processes together


def use_empty_cache(path: Path) -> None:
    """Commands and calls use an empty cache from now on."""
    os.environ["COCUT_CACHE"] = str(path)
    ArrayCache().clear(ALL_NAMESPACES)


def time_command(*arguments: object) -> Cost:
    """A whole process, from its start to its end."""
    start, peaks = time.perf_counter(), [0]
    process = subprocess.Popen(
        [sys.executable, "-m", "cocut", *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    )

    def sample_memory(root: psutil.Process) -> None:
        while process.returncode is None:
            with suppress(psutil.Error):
                processes = [
                    root,
                    *root.children(recursive=True),
                ]  # too slow to do for every sample
                for _ in range(10):
                    peaks.append(sum(member.memory_info().rss for member in processes))
                    time.sleep(MEMORY_SAMPLE_SECONDS)
            time.sleep(MEMORY_SAMPLE_SECONDS)

    Thread(target=sample_memory, args=[psutil.Process(process.pid)], daemon=True).start()
    messages = process.communicate()[1]
    seconds = time.perf_counter() - start
    if process.returncode:
        raise cocut.CocutError(messages.decode().strip())
    return Cost(seconds, max(peaks))


def time_call(function: Callable[[], object]) -> Cost:
    """In this process, whose libraries are loaded and whose workers may be running already."""
    start = time.perf_counter()
    function()
    return Cost(time.perf_counter() - start)


def measure_median(measure: Callable[[], Cost], runs: int = 5) -> Cost:
    return sorted((measure() for _ in range(runs)), key=lambda cost: cost.seconds)[runs // 2]


def time_peer(peer: Peer, dataset: LabelledSet, names: Sequence[str]) -> tuple[Cost, float | None]:
    """Return the time from file to mask with every core busy, and J. Loading is not counted.

    The calls' durations are summed, so that a few photos of unequal cost leave no core idle.
    """
    tasks = [(dataset.photo(name), dataset.read_ground_truth(name)) for name in names]

    def run(path: Path, ground_truth: np.ndarray) -> tuple[np.ndarray | None, float]:
        start = time.perf_counter()
        return peer(read_image(path), ground_truth), time.perf_counter() - start

    masks, durations = zip(*ThreadExecutor().imap(unpack_arguments(run), tasks, ""), strict=True)
    cost = Cost(sum(durations) / count_cores())
    if masks[0] is None:
        return cost, None
    ious = [
        compute_iou(mask, ground_truth)
        for mask, (_, ground_truth) in zip(masks, tasks, strict=True)
    ]
    return cost, 100 * float(np.mean(ious))


@contextmanager
def report_failure(name: str) -> Iterator[None]:
    """Print an expected error and continue, so that an unattended run finishes."""
    try:
        yield
    except (cocut.CocutError, ImportError, OSError) as error:
        click.echo(f"  {name}: not measured; {str(error).splitlines()[-1]}")


@dataclass
class Table:
    title: str
    rates: dict[str, float] = field(default_factory=dict)  # seconds a photo, by row

    def __post_init__(self) -> None:
        header = f"{'photos':>8}{'seconds':>9}{'ms each':>9}{'J':>6}{'MiB':>6}"
        click.echo(f"\n{self.title:54}{header}")

    def add(self, name: str, photos: int, cost: Cost, iou: float | None = None) -> None:
        self.rates[name] = rate = cost.seconds / photos
        figures = f"{photos:8}{cost.seconds:9.2f}{1000 * rate:9.2f}"
        quality = "" if iou is None else f"{iou:.1f}"
        click.echo(f"  {name:52}{figures}{quality:>6}{(cost.memory or 0) >> 20 or '':>6}")

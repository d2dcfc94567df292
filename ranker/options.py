"""The options of a run. The command line imports this module for --help, so it avoids NumPy."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from cocut.coseg.classic.parameters import Parameters
from cocut.models.errors import CocutError
from cocut.ranker.parallel.executor import Executor

if TYPE_CHECKING:
    from cocut.models.model import Model

METHODS = ("deep", "classic")
DEFAULT_METHOD = "deep"
STRATEGIES = ("ranker", "embedding", "gist", "random", "all", "none")
QUALITIES = ("fast", "default", "best")


@dataclass(frozen=True)
class Options:
    method: str | None = None  # by default that of `model`, and "deep" without one
    model: Path | Model | None = None  # by default the pretrained one
    partners: str = "ranker"
    k: int | None = None  # exactly this many partners; by default the ranker decides
    drop_absent: bool = False
    min_area: int | None = None  # of predicted components and holes; by default automatic
    fill_holes: bool = False
    frame_step: int = 1  # take every so many frames of a video or a TIFF stack
    quality: str = "default"
    parameters: Parameters | None = None  # of the classic method
    network: Path | None = None  # a directory that holds the network's weights
    jobs: int | None = None  # by default one per core
    random_state: int = 0
    progress: bool = False
    scheduler: str | None = None  # the address of a Dask cluster, used instead of `jobs`
    needs_proposals: bool = True  # ranking does not, and so neither downloads nor verifies SAM

    def __post_init__(self) -> None:
        for name, value, allowed in (
            ("method", self.method or DEFAULT_METHOD, METHODS),
            ("partners", self.partners, STRATEGIES),
            ("quality", self.quality, QUALITIES),
        ):
            if value not in allowed:
                raise CocutError(f"{name} must be one of {', '.join(allowed)}, not {value!r}")
        for name, number, minimum in (
            ("k", self.k, 1),
            ("min_area", self.min_area, 0),
            ("frame_step", self.frame_step, 1),
            ("jobs", self.jobs, 1),
            ("random_state", self.random_state, 0),
        ):
            if number is not None and number < minimum:
                raise CocutError(f"{name} must be at least {minimum}, not {number}")

    def create_executor(self, long_tasks: bool = False) -> Executor:
        """Return the run's executor. With `long_tasks`, even a few items get processes."""
        if self.scheduler:
            from cocut.features.io.cache import get_cache_directory
            from cocut.ranker.parallel.dask import DaskExecutor

            return DaskExecutor(self.scheduler, get_cache_directory(), self.progress)
        from cocut.ranker.parallel.local import (
            MAX_NETWORK_THREADS,
            MIN_ITEMS_FOR_PROCESSES,
            ProcessExecutor,
        )

        min_item_count = 1 if long_tasks else MIN_ITEMS_FOR_PROCESSES
        thread_count = 1 if long_tasks or self.method == "classic" else MAX_NETWORK_THREADS
        return ProcessExecutor(self.jobs, self.progress, min_item_count, thread_count)

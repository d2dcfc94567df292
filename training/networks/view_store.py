"""The training views and their features on disk, as memory-mapped arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path

import msgspec
import numpy as np

from cocut.coseg.deep.inputs import cluster_patches, compute_patch_colours
from cocut.features.networks.dino import run_dino
from cocut.features.networks.sessions import open_session
from cocut.models.atomic_write import write_atomically
from cocut.ranker.parallel.executor import Executor, unpack_arguments
from cocut.training.networks.specimens import SIDE
from cocut.training.networks.views import Target, ViewSpec

GRID = (24, 24)
COLUMNS = {
    "images": ((SIDE, SIDE, 3), np.uint8),
    "labels": ((SIDE, SIDE), np.uint8),
    "colours": ((*GRID, 4), np.float32),
    "tokens": ((*GRID, 384), np.float16),
    "cls_tokens": ((384,), np.float16),
    "cluster_index": (GRID, np.uint8),
}
SPECS_PER_CHUNK = 8  # the unit of work, and of resuming

ViewRecord = tuple[list[Target], frozenset[str]]  # `View.targets` and `View.classes`


@dataclass(frozen=True)
class ViewStore:
    """A file for each array of `COLUMNS`, with a row for each view."""

    directory: Path
    network: Path

    def __getitem__(self, name: str) -> np.ndarray:
        return np.load(self.directory / f"{name}.npy", "r+")

    def read_records(self) -> list[ViewRecord]:
        paths = sorted(self.directory.glob("records/[0-9]*.json"))
        return [
            record
            for path in paths
            for record in msgspec.json.decode(path.read_bytes(), type=list[ViewRecord])
        ]

    def fill(self, specs: Sequence[ViewSpec], executor: Executor) -> None:
        """Compute the views of `specs` that an earlier call left undone."""
        chunks = list(batched(specs, SPECS_PER_CHUNK, strict=False))
        *offsets, view_count = np.cumsum(
            [0, *(sum(spec.view_count for spec in chunk) for chunk in chunks)]
        ).tolist()
        for name, (shape, dtype) in COLUMNS.items():
            if not (path := self.directory / f"{name}.npy").exists():
                with write_atomically(path) as temporary_path:
                    np.lib.format.open_memmap(temporary_path, "w+", dtype, (view_count, *shape))
        tasks = list(zip(offsets, chunks, strict=True))
        list(executor.imap(unpack_arguments(self._fill_chunk), tasks, "Views"))

    def _fill_chunk(self, offset: int, specs: Sequence[ViewSpec]) -> None:
        if (path := self.directory / f"records/{offset:09}.json").exists():
            return
        views = [view for spec in specs for view in spec.render()]
        for row, view in enumerate(views, offset):
            output = run_dino(open_session(self.network), view.image, GRID)
            self["images"][row], self["labels"][row] = view.image, view.labels
            self["tokens"][row], self["cls_tokens"][row] = output.vectors, output.cls_token
            self["colours"][row] = compute_patch_colours(view.image, GRID)
            self["cluster_index"][row] = cluster_patches(output.vectors)
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(
                msgspec.json.encode([(view.targets, view.classes) for view in views])
            )

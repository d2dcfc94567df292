"""The public function for discovery, and its result."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from cocut.api import convert_model_argument, convert_to_optional_path
from cocut.inputs.photos import AnyPath, PhotoSources
from cocut.inputs.run_inputs import RunInputs, load_run_inputs
from cocut.models.errors import CocutError
from cocut.models.model import Model
from cocut.output.discovery import get_seed_directory, save_objects
from cocut.ranker.discovery import DiscoveredObject, discover_objects
from cocut.ranker.index.pool_index import PoolIndex
from cocut.ranker.methods.registry import create_method, resolve_model
from cocut.ranker.options import Options
from cocut.ranker.pipeline.extract import extract_features
from cocut.ranker.pipeline.run import get_readable_records
from cocut.ranker.results import Skipped

DEFAULT_OBJECT_COUNT = 20


@dataclass(frozen=True)
class Discovery:
    """The objects that photos share, best first. A sequence of `DiscoveredObject`."""

    objects: tuple[DiscoveredObject, ...]
    skipped: tuple[Skipped, ...]
    inputs: RunInputs = field(repr=False)

    def __len__(self) -> int:
        return len(self.objects)

    def __iter__(self) -> Iterator[DiscoveredObject]:
        return iter(self.objects)

    def __getitem__(self, index: int) -> DiscoveredObject:
        return self.objects[index]

    def save(self, out: AnyPath) -> list[Path]:
        """Write `objects.png` and the seeds, and return each object's `annotations` directory."""
        save_objects(self.objects, self.inputs, Path(out))
        return [get_seed_directory(Path(out), number) for number in range(1, len(self) + 1)]


def discover(
    photos: PhotoSources,
    k: int | None = None,
    *,
    quality: str = "default",
    frame_step: int = 1,
    model: AnyPath | Model | None = None,
    network: AnyPath | None = None,
    jobs: int | None = None,
    progress: bool = False,
    scheduler: str | None = None,
) -> Discovery:
    """List the distinct objects that `photos` share, each with seeds that select it.

    Parameters
    ----------
    k : the most objects to return; by default 20
    photos, quality, frame_step, model, network, jobs, progress, scheduler : as in `segment`
    """
    options = Options(
        k=k,
        quality=quality,
        frame_step=frame_step,
        model=convert_model_argument(model),
        network=convert_to_optional_path(network),
        jobs=jobs,
        progress=progress,
        scheduler=scheduler,
    )
    return run_discovery(load_run_inputs(photos, frame_step=frame_step), options)


def run_discovery(inputs: RunInputs, options: Options) -> Discovery:
    model = resolve_model(options)
    if model.implementation != "deep":
        raise CocutError("discovery needs a deep model of format 2; omit the model option")
    method, executor = create_method(model, options), options.create_executor()
    records, skipped = extract_features(
        PoolIndex(method).load_descriptor, inputs.photos, {}, executor
    )
    readable = get_readable_records(inputs.photos, records, skipped)
    objects = discover_objects(method, readable, executor, options.k or DEFAULT_OBJECT_COUNT)
    return Discovery(tuple(objects), skipped, inputs)

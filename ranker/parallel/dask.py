"""An executor on the workers of a Dask scheduler."""

import asyncio
import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from tempfile import NamedTemporaryFile

from cocut.models.errors import CocutError
from cocut.models.shared_settings import SharedSettings
from cocut.ranker.parallel.batching import run_batch, serialize_batches
from cocut.ranker.parallel.executor import PENDING_PER_WORKER, iterate_results, track_progress

try:
    import dask
    from distributed import Client, KilledWorker
    from distributed.comm import CommClosedError
except ModuleNotFoundError as error:
    raise CocutError("a scheduler needs the cluster extra, cocut[cluster]") from error

CONNECT_TIMEOUT_SECONDS = 10
# A batch contains the model, so it exceeds the size at which Dask warns.
DASK_CONFIG = {"distributed.admin.large-graph-warning-threshold": "1 TB"}

logger = logging.getLogger("cocut")
_dask_settings = SharedSettings()


@dataclass(frozen=True)
class DaskExecutor:
    """Runs calls on the cluster at `address`, whose workers must all see `shared_directory`.

    A batch is self-contained, so the scheduler can repeat those of a lost worker.
    """

    address: str
    shared_directory: Path
    progress: bool = False

    def imap[Item, Result](
        self, function: Callable[[Item], Result], items: Sequence[Item], label: str
    ) -> Iterator[Result]:
        if not items:
            return
        with _connect_client(self.address) as client:
            _validate_workers(client, self.shared_directory)

            def count_threads() -> int:
                return max(client.scheduler_info()["total_threads"], 1)

            batches = serialize_batches(function, items, count_threads)
            futures = (client.submit(run_batch, batch, pure=False) for batch in batches)
            results = iterate_results(futures, lambda: PENDING_PER_WORKER * count_threads())
            yield from track_progress(
                chain.from_iterable(results), label, self.progress, len(items)
            )


@contextmanager
def _connect_client(address: str) -> Iterator[Client]:
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:  # TypeError: TLS without a certificate
        hint = " with this client's TLS settings" if address.startswith("tls:") else ""
        raise CocutError(f"{address}: no Dask scheduler answers at this address{hint}") from error
    logging.getLogger("distributed.client").addFilter(_is_not_cancellation)
    try:
        with client, _dask_settings:
            with _dask_settings.lock_stack() as stack:
                stack.enter_context(dask.config.set(DASK_CONFIG))
            yield client
    except KilledWorker as error:
        raise CocutError(f"{address}: workers keep dying, most likely for memory") from error
    except (CancelledError, CommClosedError) as error:
        raise CocutError(f"{address}: lost the scheduler; run again to resume") from error


def _is_not_cancellation(record: logging.LogRecord) -> bool:
    """Filter the traceback that a client logs if it is closed while reconnecting."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))


def _validate_workers(client: Client, shared_directory: Path) -> None:
    """Raise unless every worker has this version of cocut and sees `shared_directory`."""
    shared_directory.mkdir(parents=True, exist_ok=True)
    with NamedTemporaryFile(dir=shared_directory, prefix=".") as file:
        probe_path = file.name

        def probe_worker() -> tuple[str, bool]:  # local, so a worker without cocut can load it
            return version("cocut"), Path(probe_path).exists()

        responses = client.run(probe_worker, on_error="return")
    if not responses:
        logger.info("Waiting for a worker to join %s.", client.scheduler.address)
    for worker, response in responses.items():
        if isinstance(response, OSError):  # the worker has just disconnected
            continue
        if isinstance(response, Exception) or response[0] != version("cocut"):
            raise CocutError(f"the worker {worker} needs cocut {version('cocut')}")
        if not response[1]:
            raise CocutError(
                f"the worker {worker} cannot see {shared_directory}; COCUT_CACHE must be shared"
            )

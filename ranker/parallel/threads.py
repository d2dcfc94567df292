"""Limiting the thread pools of BLAS, OpenMP and OpenCV, without lasting effect on the host."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import cv2
from threadpoolctl import LibController, OpenBLASController, ThreadpoolController

from cocut.models.shared_settings import SharedSettings

_thread_limits = SharedSettings()


@contextmanager
def limit_threads() -> Iterator[None]:
    """Limit native libraries to one thread. Nestable, thread-safe, and usable as a decorator.

    Results then do not depend on the core count, and parallel tasks do not oversubscribe it.
    """
    libraries = ThreadpoolController().lib_controllers
    with _thread_limits, ExitStack() as thread_stack:
        with _thread_limits.lock_stack() as process_stack:
            for library in libraries:
                if library.num_threads != 1:
                    # The limits of OpenMP and MKL apply to the calling thread only.
                    is_process_wide = getattr(library, "threading_layer", None) == "pthreads"
                    stack = process_stack if is_process_wide else thread_stack
                    stack.callback(_set_thread_count, library, library.num_threads)
                    _set_thread_count(library, 1)
            if cv2.getNumThreads() != 1:
                process_stack.callback(cv2.setNumThreads, cv2.getNumThreads())
                cv2.setNumThreads(1)
        yield


def _set_thread_count(library: LibController, thread_count: int) -> None:
    library.set_num_threads(thread_count)
    OpenBLASController.clear_controlling_thread()  # or no other thread could restore the limit

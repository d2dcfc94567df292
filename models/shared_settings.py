"""Changing process-wide settings temporarily, safely under concurrent calls."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock


class SharedSettings:
    """A context manager that restores settings when the last concurrent user exits.

    Threads that each saved and restored a setting would restore each other's temporary values.
    """

    def __init__(self) -> None:
        self._stack, self._lock, self._user_count = ExitStack(), Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            self._user_count += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._user_count -= 1
            if not self._user_count:
                self._stack.close()

    @contextmanager
    def lock_stack(self) -> Iterator[ExitStack]:
        """Yield the stack of restore callbacks, for an atomic change inside `with self`."""
        with self._lock:
            yield self._stack

    def set_attribute(self, target: object, name: str, value: object) -> None:
        """Set an attribute until the last user exits."""
        with self.lock_stack() as stack:
            if (original := getattr(target, name)) != value:
                stack.callback(setattr, target, name, original)
                setattr(target, name, value)

"""Replacing a set of files, all or none, on any number of file systems.

Each new file is staged beside its destination, so that moving it there is an atomic rename. Each
old file keeps a backup until the commit. The journal lists both before they exist, which lets
`recover_directory` roll back the transaction of a process that was killed.
"""

import hashlib
import json
import logging
import os
import shutil
import signal
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

LOCK_FILENAME = ".cocut-lock"
JOURNAL_FILENAME = ".cocut-journal"  # one JSON line a `FileChange`, and then `COMMIT_RECORD`
COMMIT_RECORD = b"commit"
TERMINATION_SIGNALS = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGHUP")]

logger = logging.getLogger("cocut")


class FileChange(NamedTuple):
    name: str  # relative to the transaction's root, with forward slashes
    digest: str | None  # of the new content; None for a removal
    existed: bool


class Transaction:
    """Changes to the files under `root`. Obtain one from `begin_transaction`."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._journal_lock = threading.Lock()
        self.changes: dict[str, FileChange] = {}

    def write(self, name: str, content: bytes) -> None:
        """Stage `content` as the file `name`. Thread-safe."""
        self._record_change(name, compute_digest(content))
        staged_path = _get_sibling_path(self._root, name, "new")
        staged_path.parent.mkdir(parents=True, exist_ok=True)
        staged_path.unlink(missing_ok=True)
        _append_durably(staged_path, content)

    def remove(self, name: str) -> None:
        self._record_change(name, None)

    def commit(self) -> None:
        """Apply the changes. Hidden files go first, so that a manifest lists what follows."""
        changes = sorted(self.changes.values(), key=lambda c: (not c.digest, c.name[0] != "."))
        for change in changes:
            if change.existed:
                _create_backup(self._root, change.name)
        # The interpreter waits for an executor's thread on exit, even if the caller is a daemon.
        with _defer_termination_signals(), ThreadPoolExecutor(1) as executor:
            executor.submit(self._apply_changes, changes).result()

    def _apply_changes(self, changes: Iterable[FileChange]) -> None:
        try:
            for name, digest, _ in changes:
                if digest:
                    _get_sibling_path(self._root, name, "new").replace(self._root / name)
                else:
                    (self._root / name).unlink(missing_ok=True)
            _append_durably(self._root / JOURNAL_FILENAME, COMMIT_RECORD + b"\n")
        finally:
            _resolve_journal(self._root)

    def _record_change(self, name: str, digest: str | None) -> None:
        change = FileChange(name, digest, os.path.lexists(self._root / name))
        with self._journal_lock, (self._root / JOURNAL_FILENAME).open("a") as journal:
            journal.write(json.dumps(change) + "\n")
            self.changes[name] = change


@contextmanager
def begin_transaction(root: Path) -> Iterator[Transaction]:
    """Lock and recover `root`. What the block has not committed is discarded."""
    root.mkdir(parents=True, exist_ok=True)
    lock = FileLock(root / LOCK_FILENAME)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        logger.info("Waiting for another run to finish writing to %s.", root)
        lock.acquire()
    try:
        _resolve_journal(root)
        try:
            yield Transaction(root)
        finally:
            _resolve_journal(root)
    finally:
        with suppress(OSError):  # Windows cannot delete an open file; there, `release` does
            Path(lock.lock_file).unlink()
        lock.release()


def recover_directory(root: Path) -> None:
    """Wait for a running transaction in `root`, or roll back an abandoned one."""
    if (root / JOURNAL_FILENAME).exists():
        with begin_transaction(root):
            pass


def compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def is_contained_name(name: str) -> bool:
    """Whether a stored file name stays below the directory that it is relative to."""
    return not Path(name).anchor and ".." not in Path(name).parts


def _resolve_journal(root: Path) -> None:
    """Roll back unless committed, and delete the temporary files. Safe to interrupt and repeat."""
    journal_path = root / JOURNAL_FILENAME
    if not journal_path.exists():
        return
    lines = journal_path.read_bytes().split(b"\n")[:-1]  # the last is empty or incomplete
    changes = [FileChange(*json.loads(line)) for line in lines if line != COMMIT_RECORD]
    changes = [change for change in changes if is_contained_name(change.name)]
    if COMMIT_RECORD not in lines:
        with ExitStack() as rollbacks:  # one that fails does not prevent the others
            for change in changes:
                rollbacks.callback(_roll_back_change, root, change)
    for change in changes:
        for suffix in ("old", "new"):
            if os.path.lexists(path := _get_sibling_path(root, change.name, suffix)):
                path.unlink()
    for directory in sorted({d for c in changes for d in Path(c.name).parents[:-1]}, reverse=True):
        if not ((path := root / directory).is_symlink() or path.is_junction()):
            with suppress(OSError):  # not empty
                path.rmdir()
    journal_path.unlink()


def _roll_back_change(root: Path, change: FileChange) -> None:
    """Undo `change` if it was applied. A file that the user has modified since is left alone."""
    path, backup_path = root / change.name, _get_sibling_path(root, change.name, "old")
    if os.path.lexists(_get_sibling_path(root, change.name, "new")):
        return
    if (compute_digest(path.read_bytes()) if path.is_file() else None) != change.digest:
        return
    if os.path.lexists(backup_path):
        backup_path.replace(path)
    elif not change.existed:
        path.unlink(missing_ok=True)


def _create_backup(root: Path, name: str) -> None:
    backup_path = _get_sibling_path(root, name, "old")
    try:
        backup_path.hardlink_to(root / name)
    except OSError:  # FAT and some network file systems have no hard links
        shutil.copyfile(root / name, backup_path)


def _get_sibling_path(root: Path, name: str, suffix: str) -> Path:
    """Return a hidden path beside `name`. Its length is fixed, as `name` may be at the limit."""
    return (root / name).with_name(f".cocut-{compute_digest(os.fsencode(name))[:16]}.{suffix}")


def _append_durably(path: Path, content: bytes) -> None:
    with path.open("ab") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def _defer_termination_signals() -> Iterator[None]:
    """Deliver the signals after the block. Only the main thread can install handlers."""
    pending: list[int] = []

    def raise_pending() -> None:
        for number in pending:
            signal.raise_signal(number)

    with ExitStack() as stack:
        stack.callback(raise_pending)
        if threading.current_thread() is threading.main_thread():
            for number in TERMINATION_SIGNALS:
                if (handler := signal.getsignal(number)) not in (None, signal.SIG_IGN):
                    stack.callback(signal.signal, number, handler)
                    signal.signal(number, lambda number, _: pending.append(number))
        yield

"""An output directory, in which cocut modifies only the files that its manifest lists.

The manifest has a digest of each file, so a mask that the user has corrected counts as the user's.
"""

import logging
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryFile

from cocut.features.io.discovery import MANIFEST_FILENAME
from cocut.formats.encode import encode_json
from cocut.models.errors import CocutError
from cocut.output.manifest import load_manifest
from cocut.output.transaction import (
    Transaction,
    begin_transaction,
    compute_digest,
    is_contained_name,
    recover_directory,
)

STROKES_DIRECTORY = "strokes"  # the editor's: runs neither write there nor search it for photos
CHECKPOINT_DIRECTORY = ".unfinished"

logger = logging.getLogger("cocut")


class OutputDirectory:
    def __init__(self, root: Path, input_paths: Iterable[Path] = ()) -> None:
        self.root = root
        self._input_paths = {os.path.realpath(path) for path in input_paths}
        with self._translate_os_errors():
            recover_directory(root)
            self.manifest = load_manifest(root)
        # A link in place of an exported image or its directory may lead to an earlier run's photo.
        sources = (Path(entry.source) for entry in self.manifest.photos.values())
        self._photo_paths = {os.path.realpath(path) for path in sources if path.is_absolute()}

    def check(self, names: Iterable[str]) -> None:
        """Raise CocutError unless each of `names` may be written. Nothing is created."""
        with self._translate_os_errors():
            paths = {name: self.root / name for name in names}
            for name, path in paths.items():
                if reason := self.get_protection_reason(name):
                    raise CocutError(f"{path}: {reason}; move it, or choose another directory")
            for directory in set(map(_find_existing_ancestor, {p.parent for p in paths.values()})):
                if not directory.is_dir():
                    raise CocutError(f"{directory}: not a directory, so results cannot go there")
                TemporaryFile(dir=directory).close()

    def get_protection_reason(self, name: str) -> str | None:
        """Return why the file `name` must not be replaced or removed, or None if it may be."""
        path = self.root / name
        if not os.path.lexists(path):
            return None
        if (real_path := os.path.realpath(path)) in self._input_paths:
            return "it is an input of this run"
        if real_path in self._photo_paths:
            return "it is a photo of an earlier run"
        if name not in self.manifest.files or not path.is_file():
            return "cocut did not write it"
        if compute_digest(path.read_bytes()) not in self.manifest.files[name]:
            return "it has been changed since cocut wrote it"
        return None

    @contextmanager
    def update_files(self) -> Iterator[Transaction]:
        """Yield a transaction, and commit it together with `manifest` if the block succeeds."""
        with self._translate_os_errors(), begin_transaction(self.root) as transaction:
            self.manifest = load_manifest(self.root)  # another run may have held the lock
            yield transaction
            self.check(transaction.changes)
            files = {
                name: digests
                for name, digests in self.manifest.files.items()
                if (path := self.root / name).exists()
                and os.path.realpath(path) not in self._photo_paths
            }
            files |= {n: [c.digest] if c.digest else [] for n, c in transaction.changes.items()}
            directories = {name.split("/")[0] for name in files if "/" in name}
            self.manifest.folders = sorted({*directories, STROKES_DIRECTORY})
            self.manifest.files = {name: files[name] for name in sorted(files) if files[name]}
            transaction.write(MANIFEST_FILENAME, encode_json(asdict(self.manifest)))
            transaction.commit()

    def remove_files(self, transaction: Transaction, names: Iterable[str]) -> None:
        """Remove those of `names` that cocut wrote and that `transaction` does not replace."""
        for name in (self.manifest.files.keys() & names) - transaction.changes.keys():
            if is_contained_name(name) and not self.warn_if_protected(name):
                transaction.remove(name)

    def warn_if_protected(self, name: str) -> bool:
        """Return whether the file `name` is protected, and if so log that it is kept."""
        if reason := self.get_protection_reason(name):
            logger.warning("%s was kept as it is: %s.", self.root / name, reason)
        return reason is not None

    @contextmanager
    def collect_files(self, pattern: str) -> Iterator[Path]:
        """Yield a hidden directory, and commit its files that match `pattern` after the block.

        The directory survives an interruption, so that a long job can resume.
        """
        checkpoint = self.root / CHECKPOINT_DIRECTORY
        existing = (path.relative_to(self.root) for path in self.root.rglob(pattern))
        names = [path.as_posix() for path in existing if path.parts[0] != CHECKPOINT_DIRECTORY]
        self.check([f"{CHECKPOINT_DIRECTORY}/.writable", *names])
        yield checkpoint
        with self.update_files() as transaction:
            for path in checkpoint.rglob(pattern):
                transaction.write(path.relative_to(checkpoint).as_posix(), path.read_bytes())
        shutil.rmtree(checkpoint, ignore_errors=True)

    @contextmanager
    def _translate_os_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            path = error.filename2 or self.root  # a failed rename names its destination
            raise CocutError(f"{path}: cannot write here ({error.strerror})") from error


def _find_existing_ancestor(path: Path) -> Path:
    """Return `path` or its nearest parent that exists. Raise OSError for a missing drive."""
    for candidate in (path, *path.parents):
        try:
            candidate.lstat()
        except FileNotFoundError, NotADirectoryError:
            if candidate == candidate.parent:
                raise
        else:
            break
    return candidate

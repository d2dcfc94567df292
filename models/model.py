"""A fitted model, and its file: plain JSON with a format number and a checksum."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from os import PathLike
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from cocut.models.atomic_write import write_atomically
from cocut.models.errors import CocutError
from cocut.models.weights import Weights

FORMAT_VERSION = 2  # format 1 is format 2 without `graphs` and `references`
MAX_FILE_BYTES = 50_000_000

Part = tuple[np.ndarray, ...]


@dataclass(frozen=True, eq=False)
class Model:
    """`parts` holds float32 weights and `graphs` ONNX networks, by name; `about` is metadata."""

    method: str
    parts: Mapping[str, Part] = field(repr=False)
    about: Mapping[str, Any] = field(default_factory=dict)
    graphs: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    references: Mapping[str, Sequence[bytes]] = field(default_factory=dict, repr=False)  # by object

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256(self.method.encode())
        for name in sorted(self.parts):
            for array in self.parts[name]:
                digest.update(f"{name}{array.shape}".encode() + array.astype("<f4").tobytes())
        for name in sorted(self.graphs):
            digest.update(name.encode() + self.graphs[name])
        for name in sorted(self.references):
            digest.update(ascii(name).encode() + b"".join(self.references[name]))
        return digest.hexdigest()

    @property
    def implementation(self) -> str:
        """The code that runs the model: `method`, or "format1" for an earlier deep one."""
        return "format1" if self.method == "deep" and not self.graphs else self.method

    def get_weights[T: Weights](self, name: str, weights_type: type[T]) -> T:
        return weights_type.from_arrays(self.parts[name])

    def with_parts(self, **parts: Iterable[np.ndarray]) -> Model:
        return replace(self, parts={**self.parts, **_convert_to_float32(parts)})

    def without_heads(self) -> Model:
        """Return the networks alone, for fitting the ranker, presence and confidence anew."""
        parts = {
            name: part
            for name, part in self.parts.items()
            if not name.endswith(("_shared", "_seeded"))
        }
        return replace(self, parts=parts, about={}, references={})

    def save(self, path: str | PathLike[str]) -> None:
        # The shortest decimal that reads back as the same float32.
        parts = {
            name: [array.astype(str).astype(float).tolist() for array in arrays]
            for name, arrays in self.parts.items()
        }
        header = {"format": FORMAT_VERSION, "method": self.method, "about": self.about}
        document = {
            **header,
            "sha256": self.digest,
            "parts": parts,
            "graphs": self.graphs,
            "references": self.references,
        }
        text = json.dumps(document, separators=(",", ":"), default=msgspec.to_builtins)
        with write_atomically(Path(path)) as temporary_path:
            temporary_path.write_text(text + "\n", encoding="utf-8")


class _Header(msgspec.Struct):
    format: int


class _ModelFile(_Header):
    method: str
    about: dict[str, Any]
    sha256: str
    parts: dict[str, list[list[float | list[float | list[float]]]]]
    graphs: dict[str, bytes] = {}
    references: dict[str, list[bytes]] = {}


def load_model(path: str | PathLike[str]) -> Model:
    """Read a model file and verify its checksum. `validate_model` checks that it can run."""
    try:
        if Path(path).stat().st_size > MAX_FILE_BYTES:
            raise CocutError(f"{path}: not a cocut model; it is over {MAX_FILE_BYTES:,} bytes")
        document = json.loads(Path(path).read_bytes())
        if (version := msgspec.convert(document, _Header).format) > FORMAT_VERSION:
            raise CocutError(f"{path}: model format {version} needs a newer cocut")
        stored = msgspec.convert(document, _ModelFile)
        model = Model(
            stored.method,
            _convert_to_float32(stored.parts),
            stored.about,
            stored.graphs,
            stored.references,
        )
        if model.digest != stored.sha256:
            raise CocutError(f"{path}: corrupt model; its weights do not match its checksum")
    except OSError as error:
        raise CocutError(f"{path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:  # invalid JSON, a schema error or a ragged array
        raise CocutError(f"{path}: corrupt, or not a cocut model ({error})") from error
    return model


def _convert_to_float32(parts: Mapping[str, Iterable[ArrayLike]]) -> dict[str, Part]:
    return {
        name: tuple(np.asarray(array, np.float32) for array in arrays)
        for name, arrays in parts.items()
    }


def check_model_path(path: Path) -> None:
    """Raise CocutError unless `path` is writable, and is either new or an existing model."""
    if path.exists():
        try:
            load_model(path)
        except CocutError as error:
            raise CocutError(f"{path}: not a model, so it is not replaced") from error
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise CocutError(f"{path}: cannot write it ({error.strerror})") from error


@cache
def load_pretrained_model(method: str) -> Model:
    return load_model(Path(__file__).with_name(f"{method}.json"))

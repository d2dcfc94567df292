"""Signatures in sheets and plots, so that cocut replaces only a file of the same type."""

from pathlib import Path

from cocut.models.errors import CocutError

MAX_FILE_BYTES = 100_000_000  # larger than any sheet or plot


def build_signature(file_type: str) -> dict[str, str]:
    """Return metadata that PNG, PDF and SVG files all store as plain text."""
    return {"Creator": f"cocut {file_type}"}


def check_replaceable(path: Path, file_type: str) -> None:
    if not path.exists():
        return
    is_small = path.is_file() and path.stat().st_size <= MAX_FILE_BYTES
    if not is_small or build_signature(file_type)["Creator"].encode() not in path.read_bytes():
        raise CocutError(f"{path}: exists and is not a {file_type} of cocut's; choose another name")

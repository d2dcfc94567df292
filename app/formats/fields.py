"""Labels, image sizes and sidecar files, which several formats have in common."""

import unicodedata
from pathlib import Path

from cocut.features.io.photo import Photo
from cocut.formats.errors import FormatError
from cocut.formats.shapes import check_size
from cocut.models.errors import CocutError


def normalize_label(label: str | int) -> str:
    if not (name := str(label).strip()):
        raise FormatError(f"{label!r:.40} is not a name for an object")
    return unicodedata.normalize("NFC", name)


def check_stated_size(source: str, height: int | None, width: int | None, photo: Photo) -> None:
    if height and width:
        check_size(source, (height, width), photo)


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise CocutError(f"{path}: not readable as UTF-8 text; save it as UTF-8") from error


def read_sidecar_lines(directory: Path | None, filename: str) -> list[str]:
    """Return the stripped lines of `filename` in `directory` or its parent, if it exists."""
    for parent in (directory, directory.parent) if directory else ():
        if (path := parent / filename).is_file():
            return [line.strip() for line in read_text(path).strip().splitlines()]
    return []

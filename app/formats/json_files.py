"""Reading JSON files against a schema."""

import json
from pathlib import Path

import msgspec

from cocut.formats.errors import prefix_errors
from cocut.models.errors import CocutError, format_os_error

MAX_BYTES = 500_000_000  # COCO's own training annotations fit


def read_json[T](path: Path, schema: type[T]) -> T:
    """Read a UTF-8 or UTF-16 JSON file and validate it. Errors name the file and the field."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise CocutError(f"{path}: larger than the limit of {MAX_BYTES // 10**6} MB")
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise CocutError(format_os_error(error)) from error
    except UnicodeDecodeError as error:
        raise CocutError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except (ValueError, RecursionError) as error:
        raise CocutError(f"{path}: not valid JSON ({error})") from error
    return convert_json(document, schema, str(path))


def convert_json[T](document: object, schema: type[T], source: str) -> T:
    """Validate parsed JSON. Numbers may be quoted, and unknown fields are ignored."""
    with prefix_errors(source):
        return msgspec.convert(document, schema, strict=False)

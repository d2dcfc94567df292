"""Errors in the content of an input file."""

from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from cocut.models.errors import CocutError


class FormatError(CocutError):
    """An invalid value, raised by code that does not know which file it came from."""


@contextmanager
def prefix_errors(source: str) -> Iterator[None]:
    """Prefix the message of a format or schema error with `source`."""
    try:
        yield
    except (FormatError, msgspec.DecodeError) as error:
        raise CocutError(f"{source}: {' '.join(str(error).split())}") from error

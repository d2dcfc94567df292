"""What all commands share: messages go to stderr, and an error is one line and exit status 1."""

import logging
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import TextIOWrapper
from typing import TYPE_CHECKING, Any

import click

from cocut.models.errors import CocutError, format_os_error

if TYPE_CHECKING:
    from cocut.ranker.results import Skipped

CONTEXT_SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 100}


class Command(click.Command):
    """Declare a command with `@click.command(cls=Command)`."""

    def __init__(self, *args: Any, **settings: Any) -> None:
        super().__init__(*args, **{"context_settings": CONTEXT_SETTINGS, **settings})

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # as stderr is already
        try:
            with _log_to_stderr(), _interrupt_on_sigterm():
                return super().invoke(ctx)
        except CocutError as error:
            message = str(error)
        except KeyboardInterrupt:
            message = "interrupted"
        except MemoryError:
            message = "out of memory; try fewer --jobs"
        except OSError as error:
            message = format_os_error(error)
            _detach_broken_stdout()
        raise click.ClickException(escape_control_characters(message))


def print_message(message: str) -> None:
    """Write one line to stderr."""
    click.echo(escape_control_characters(message), err=True)


def report_device(device: str | None) -> None:
    print_message(f"Device: {device}")


def escape_control_characters(text: str) -> str:
    """Escape control characters, so that a file name cannot inject terminal commands."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def report_skipped_files(skipped: Sequence[Skipped]) -> None:
    """Print each skipped file, and exit with status 1 if there are any."""
    for file in skipped:
        print_message(f"Skipped {file.path}: {file.reason}")
    if skipped:
        raise click.exceptions.Exit(1)


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print_message(record.getMessage())


@contextmanager
def _log_to_stderr() -> Iterator[None]:
    logger, handler = logging.getLogger("cocut"), _StderrHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="PIL")  # they omit the file name
            yield
    finally:
        logger.removeHandler(handler)


@contextmanager
def _interrupt_on_sigterm() -> Iterator[None]:
    """Treat SIGTERM as Ctrl-C, which stops the workers and discards staged files."""
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous_handler)


def _detach_broken_stdout() -> None:
    """Keep Python from flushing a broken stdout on exit, and reporting the error twice."""
    try:
        sys.stdout.flush()
    except OSError:
        sys.stdout = None

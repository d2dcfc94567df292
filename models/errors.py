"""User-facing exceptions and error messages."""

WORKER_KILLED_MESSAGE = "a worker was killed, perhaps for lack of memory; try fewer --jobs"


class CocutError(Exception):
    """An error that the user can fix. Its message is one line that names the cause."""


class PhotoReadError(CocutError):
    """One image file cannot be read. A run skips that photo; any other error aborts the run."""

    def __init__(self, path: str, reason: str) -> None:
        super().__init__(path, reason)
        self.path, self.reason = path, reason

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}"


def format_os_error(error: OSError) -> str:
    """Return "filename: reason", or the reason alone if `error` has no filename."""
    return ": ".join(map(str, filter(None, [error.filename, error.strerror or error])))

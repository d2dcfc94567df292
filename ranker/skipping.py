"""Parallel work on photos in which an unreadable photo is skipped and any other error aborts."""

from collections.abc import Callable, Iterable
from functools import partial

from cocut.features.io.photo import Photo
from cocut.models.errors import PhotoReadError
from cocut.ranker.parallel.executor import Executor
from cocut.ranker.results import Skipped


def map_readable_photos[Result](
    function: Callable[[Photo], Result], photos: Iterable[Photo], executor: Executor, label: str
) -> tuple[dict[Photo, Result], tuple[Skipped, ...]]:
    """Return `function(photo)` for each readable photo, and a `Skipped` record for each other."""
    photos = list(dict.fromkeys(photos))
    outcomes = executor.imap(partial(_call_or_skip, function), photos, label)
    results, skipped = {}, []
    for photo, outcome in zip(photos, outcomes, strict=True):
        if isinstance(outcome, PhotoReadError):
            skipped.append(Skipped(photo.path, outcome.reason))
        else:
            results[photo] = outcome
    return results, tuple(skipped)


def _call_or_skip[Result](
    function: Callable[[Photo], Result], photo: Photo
) -> Result | PhotoReadError:
    try:
        return function(photo)
    except PhotoReadError as error:
        return PhotoReadError(error.path, error.reason)  # the traceback would keep pixels alive

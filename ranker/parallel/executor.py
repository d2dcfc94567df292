"""The executor interface, and what its implementations share."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol, cast, overload

PENDING_PER_WORKER = 4  # submissions in flight, so that one slow item idles no other worker


class Executor(Protocol):
    def imap[Item, Result](
        self, function: Callable[[Item], Result], items: Sequence[Item], label: str
    ) -> Iterator[Result]:
        """Yield `function(item)` for each item, in order, giving each call one core.

        `items` is read lazily, a few ahead of the results. `label` names the step in the
        progress display.
        """


@dataclass(frozen=True)
class LazySequence[Key, Item](Sequence[Item]):
    """`create_item(key)` for each key, computed on access so that few items are in memory."""

    create_item: Callable[[Key], Item]
    keys: Sequence[Key]

    def __len__(self) -> int:
        return len(self.keys)

    def __iter__(self) -> Iterator[Item]:
        return map(self.create_item, self.keys)

    @overload
    def __getitem__(self, index: int) -> Item: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Item]: ...
    def __getitem__(self, index: int | slice) -> Item | Sequence[Item]:
        if isinstance(index, slice):
            return LazySequence(self.create_item, self.keys[index])
        return self.create_item(self.keys[index])


def unpack_arguments[*Arguments, Result](
    function: Callable[[*Arguments], Result],
) -> Callable[[tuple[*Arguments]], Result]:
    """Adapt `function` to take its positional arguments as one tuple."""
    return partial(_call_unpacked, function)


def _call_unpacked[Result](function: Callable[..., Result], arguments: tuple) -> Result:
    return function(*arguments)


class PendingResult[Result](Protocol):
    def result(self) -> Result: ...


def iterate_results[Result](
    futures: Iterable[PendingResult[Result]], get_max_pending: Callable[[], int]
) -> Iterator[Result]:
    """Yield the results in order, drawing at most `get_max_pending()` futures ahead of them."""
    pending: deque[PendingResult[Result]] = deque()
    for future in futures:
        pending.append(future)
        while len(pending) >= get_max_pending():
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def track_progress[Items: Iterable](
    items: Items, label: str, enabled: bool, total: int | None = None
) -> Items:
    """Wrap `items` in a progress bar if `enabled`. `total` defaults to `len(items)`."""
    if not enabled:
        return items
    from tqdm import tqdm

    return cast(Items, tqdm(items, label, total, leave=False))

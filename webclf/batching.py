"""Taking items in parts: an even sample, or batches that are each used up before the next."""

import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from queue import Empty, Queue
from typing import Any, TypeVar

from webclf.threads import WAIT_SECONDS

Item = TypeVar("Item")

_READ_AHEAD = 16
_END = object()


def evenly_spaced(items: Sequence[Item], size: int) -> list[Item]:
    """Return up to `size` of the items, evenly spaced."""
    size = min(size, len(items))
    return [items[n * len(items) // size] for n in range(size)]


def batches(items: Iterable[Item], size: int) -> Iterator[Iterator[Item]]:
    """Yield streams of up to `size` items."""
    rest = iter(items)
    for first in rest:
        yield chain([first], islice(rest, size - 1))


def timed_batches(items: Iterable[Item], seconds: float) -> Iterator[Iterator[Item]]:
    """Yield streams of the items that arrive within `seconds` of each stream's first.

    A thread draws on `items`, so a batch ends on time even if the next item never comes.
    """
    arrived: Queue[Any] = Queue(_READ_AHEAD)
    abandoned = threading.Event()
    errors: list[BaseException] = []

    def read() -> None:
        try:
            for item in items:
                arrived.put(item)
                if abandoned.is_set():
                    return
        except BaseException as error:
            errors.append(error)
        arrived.put(_END)

    def next_item() -> Any:
        while True:
            with suppress(Empty):
                return arrived.get(timeout=WAIT_SECONDS)

    def until(deadline: float) -> Iterator[Item]:
        with suppress(Empty):
            while (left := deadline - time.monotonic()) > 0:
                item = arrived.get(timeout=left)
                if item is _END:
                    arrived.put(_END)  # The loop below has yet to see it.
                    return
                yield item

    threading.Thread(target=read, name="webclf-reader", daemon=True).start()
    try:
        while (first := next_item()) is not _END:
            yield chain([first], until(time.monotonic() + seconds))
    finally:
        abandoned.set()
        while not arrived.empty():  # The thread may be waiting for room.
            arrived.get()
    if errors:
        raise errors[0]

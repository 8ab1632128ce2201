"""Progress bars: on stderr, only on a terminal, and only when the command line asks."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")

_wanted = ContextVar("progress_wanted", default=False)


def show_progress() -> None:
    """Turn bars on for this thread, if stderr is a terminal."""
    _wanted.set(sys.stderr.isatty())


@contextmanager
def progress(description: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """Yield `advance(steps=1, total=None)`. A bar opened inside another stays hidden."""
    if not _wanted.get():
        yield lambda steps=1, total=None: None
        return

    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeElapsedColumn(),
        bars.TimeRemainingColumn(),
    )
    console = Console(file=sys.__stderr__)  # sys.stderr would take out the bar's escape codes.
    outer = _wanted.set(False)
    try:
        with bars.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(description, total=total)
            yield lambda steps=1, total=None: bar.update(task, advance=steps, total=total)
    finally:
        _wanted.reset(outer)


def track(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Yield the items under a bar that counts them."""
    with progress(description, total) as advance:
        for item in items:
            yield item
            advance()

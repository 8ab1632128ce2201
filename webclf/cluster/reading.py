"""Getting a source to the workers, and adding up what they find."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import Any

from webclf.labels import Labels
from webclf.page import Page
from webclf.remote import submit_near
from webclf.sheets import FilePath
from webclf.sources.pages import as_entries, read_items, split_labels
from webclf.sources.partitions import MAX_PARTITION_PAGES, Partition, split_source

_SHIPPED_BYTES = 32 * 2**20
_FAN_IN = 4

# Several partitions a thread even out the work, and let the first rows appear early.
PARTS_PER_THREAD = 4


def count_worker_threads(client: Any) -> int:
    return max(1, sum(client.nthreads().values()))


def partitions_for(
    client: Any, source: FilePath, n_parts: int, labels: Labels | None = None
) -> Iterator[Partition]:
    """Yield partitions for workers to read or, if they cannot see the source, its pages.

    `labels` says how cells of labels are split, if they are wanted.
    """
    labels = labels or Labels(multi_label=False)
    expected = _identity(source)
    for path in (source, os.path.abspath(source)):
        by_worker = client.run(_identity, path, on_error="ignore")  # One may have just died.
        if all(found == expected for found in by_worker.values()):
            yield from split_source(path, n_parts, labels.multi_label)
            return
    batch, n_bytes = [], 0
    for entry in as_entries(split_labels(read_items(source, labels.multi_label), labels)):
        batch.append(entry)
        n_bytes += len(entry.body) if isinstance(entry, Page) else 0
        if n_bytes >= _SHIPPED_BYTES or len(batch) >= MAX_PARTITION_PAGES:
            yield partial(iter, batch)
            batch, n_bytes = [], 0
    if batch:
        yield partial(iter, batch)


def _identity(path: FilePath) -> tuple[int, int] | None:
    """Tell the same file on a shared disk from another that only has its name."""
    if not os.access(path, os.R_OK):
        return None
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns


def _fold(combine: Callable[[Any, Any], Any], *values: Any) -> Any:
    return reduce(combine, values)


def add_up(client: Any, combine: Callable[[Any, Any], Any], futures: Sequence[Any]) -> Any:
    """Return the future of the combined results. The order is fixed, and so is the rounding."""
    while len(futures) > 1:
        futures = [
            submit_near(client, None, "add", partial(_fold, combine), *futures[at : at + _FAN_IN])
            for at in range(0, len(futures), _FAN_IN)
        ]
    return futures[0]


def map_beside(
    client: Any, name: str, function: Callable[..., Any], futures: Sequence[Any], *shared: Any
) -> list[Any]:
    """Submit `function(future, *shared)` for each future, on the worker that holds it."""
    return [
        submit_near(client, home, name, function, future, *shared)
        for future, home in zip(futures, homes_of(client, futures), strict=True)
    ]


def homes_of(client: Any, futures: Sequence[Any]) -> list[str | None]:
    """Return, for each future, the least used of the workers that hold it."""
    holders, loads = client.who_has(futures), Counter[str | None]()
    homes = []
    for future in futures:
        homes.append(min(holders.get(future.key) or [None], key=loads.__getitem__))
        loads[homes[-1]] += 1
    return homes

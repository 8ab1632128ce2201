"""Getting a source to the workers."""

import os
from collections.abc import Iterator
from functools import partial
from typing import Any

from webclf.labels import Labels
from webclf.page import Page
from webclf.sheets import FilePath
from webclf.sources.pages import as_entries, read_items, split_labels
from webclf.sources.partitions import MAX_PARTITION_PAGES, Partition, split_source

_SHIPPED_BYTES = 32 * 2**20

# Several partitions a thread even out the work, and let the first rows appear early.
PARTS_PER_THREAD = 4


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

"""Counting the terms of a stream of pages, batch by batch, on all cores."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from webclf.features.compiled import Bytes, Integers, Positions, unsigned
from webclf.features.html.decoding import as_pages
from webclf.features.html.scanner import scan
from webclf.features.options import FeatureOptions
from webclf.features.text.terms import (
    KEY_MASK,
    MAX_BATCH_PAGES,
    PAGE_SHIFT,
    Occurrences,
    find_terms,
)
from webclf.jit import loop
from webclf.page import Page

# Large enough to spread Python's overhead, small enough to stay in the processor's cache.
_BATCH_BYTES = 2**19
_MAX_COUNT = 255


class BatchCounts(NamedTuple):
    """The distinct terms of each page of a batch, with an occurrence of each and their counts."""

    pages: list[Page]
    """Without their bodies."""
    found: Occurrences
    keys: Integers
    examples: Positions
    counts: Bytes
    sizes: Integers


def _batches(pages: Iterable[Page | str | bytes]) -> Iterator[list[Page]]:
    batch: list[Page] = []
    size = 0
    for page in as_pages(pages):
        batch.append(page)
        size += len(page.body)
        if size >= _BATCH_BYTES or len(batch) == MAX_BATCH_PAGES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _read(batch: list[Page], options: FeatureOptions) -> BatchCounts:
    found = find_terms(scan(batch), options)
    order = np.argsort(found.keys)
    keys = found.keys[order]
    examples, counts = np.empty(len(keys), np.int32), np.empty(len(keys), np.uint8)
    sizes = np.zeros(len(batch), np.int64)
    n = _count_runs(keys, order, examples, counts, sizes)
    records = [replace(page, body=b"") for page in batch]
    return BatchCounts(records, found, keys[:n], examples[:n], counts[:n], sizes)


@loop
def _count_runs(
    keys: Integers, order: Integers, examples: Positions, counts: Bytes, sizes: Integers
) -> int:
    """Cut each run of equal keys down to one, in place, and return how many are left."""
    n_runs = length = 0
    previous = -1
    for at in range(len(keys)):
        fresh = keys[at] != previous
        previous = keys[at]
        n_runs += fresh
        length = length * (1 - fresh) + 1
        run = unsigned(n_runs - 1)
        keys[run], examples[run] = previous & KEY_MASK, order[at]
        counts[run] = min(length, _MAX_COUNT)
        sizes[previous >> PAGE_SHIFT] += fresh
    return n_runs


def count_batches(
    pages: Iterable[Page | str | bytes], options: FeatureOptions, n_threads: int
) -> Iterator[BatchCounts]:
    """Yield each batch's terms in order. Only this thread draws on the source of the pages."""
    batches = _batches(pages)
    first = list(islice(batches, 2))
    if n_threads == 1 or len(first) < 2:
        yield from (_read(batch, options) for batch in chain(first, batches))
        return
    with ThreadPoolExecutor(n_threads) as pool:
        pending: deque[Future[BatchCounts]] = deque()
        for batch in chain(first, batches):
            pending.append(pool.submit(_read, batch, options))
            if len(pending) > 2 * n_threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

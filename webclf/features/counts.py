"""Count the terms of a stream of pages, once, so that any fold can be weighted from the counts."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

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
from webclf.features.text.vocabulary import Vocabulary, VocabularyBuilder
from webclf.jit import loop
from webclf.page import Page
from webclf.threads import count_threads

# Large enough to spread Python's overhead, small enough to stay in the processor's cache.
_BATCH_BYTES = 2**19
_MAX_COUNT = 255


@dataclass(frozen=True)
class Counts:
    """Page i has the terms `terms[starts[i]:ends[i]]`, in the order of their keys."""

    options: FeatureOptions
    vocabulary: Vocabulary
    terms: NDArray[np.int32]
    counts: Bytes
    starts: Integers
    ends: Integers
    usable: NDArray[np.bool_]
    """False for an empty page or a script-only shell."""
    fingerprints: NDArray[np.uint64]
    """Equal for pages with the same visible words."""

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: Any) -> "Counts":
        """Select pages without copying their terms."""
        chosen = np.arange(len(self))[rows].reshape(-1)
        return replace(
            self,
            starts=self.starts[chosen],
            ends=self.ends[chosen],
            usable=self.usable[chosen],
            fingerprints=self.fingerprints[chosen],
        )


class _Tally(NamedTuple):
    """The distinct terms of each page of a batch, with an occurrence of each and their counts."""

    found: Occurrences
    keys: Integers
    examples: Positions
    counts: Bytes
    sizes: Integers


def count_terms(
    pages: Iterable[Page | str | bytes],
    options: FeatureOptions | None = None,
    n_jobs: int | None = None,
) -> Counts:
    """Read the pages on all cores, keeping only their counts."""
    options = options or FeatureOptions()
    builder = VocabularyBuilder()
    # A bytearray grows in place, where joining arrays would hold everything twice.
    terms, counts, sizes, usable, fingerprints = columns = [bytearray() for _ in range(5)]
    for batch in _read_ahead(_batches(pages), options, count_threads(n_jobs)):
        found = batch.found
        numbers = builder.number(batch.keys, batch.examples, found)
        parts: list[NDArray] = [
            numbers,
            batch.counts,
            batch.sizes,
            found.usable,
            found.fingerprints,
        ]
        for column, part in zip(columns, parts, strict=True):
            column += part.data
    bounds = np.concatenate([[0], np.cumsum(np.frombuffer(sizes, np.int64))])
    return Counts(
        options,
        builder.vocabulary(),
        np.frombuffer(terms, np.int32),
        np.frombuffer(counts, np.uint8),
        bounds[:-1],
        bounds[1:],
        np.frombuffer(usable, np.bool_),
        np.frombuffer(fingerprints, np.uint64),
    )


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


def _read(batch: list[Page], options: FeatureOptions) -> _Tally:
    found = find_terms(scan(batch), options)
    order = np.argsort(found.keys)
    keys = found.keys[order]
    examples, counts = np.empty(len(keys), np.int32), np.empty(len(keys), np.uint8)
    sizes = np.zeros(len(batch), np.int64)
    n = _count_runs(keys, order, examples, counts, sizes)
    return _Tally(found, keys[:n], examples[:n], counts[:n], sizes)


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


def _read_ahead(
    batches: Iterator[list[Page]], options: FeatureOptions, n_threads: int
) -> Iterator[_Tally]:
    """Yield each batch's terms in order. Only this thread draws on the source of the pages."""
    first = list(islice(batches, 2))
    if n_threads == 1 or len(first) < 2:
        yield from (_read(batch, options) for batch in chain(first, batches))
        return
    with ThreadPoolExecutor(n_threads) as pool:
        pending: deque[Future[_Tally]] = deque()
        for batch in chain(first, batches):
            pending.append(pool.submit(_read, batch, options))
            if len(pending) > 2 * n_threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

"""Count the terms of a stream of pages, once, so that any fold can be weighted from the counts."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from webclf.features.compiled import Bytes, Integers
from webclf.features.decoding import as_pages
from webclf.features.options import FeatureOptions
from webclf.features.scanner import scan
from webclf.features.terms import MAX_BATCH_PAGES, Occurrences, find_terms
from webclf.features.vocabulary import Vocabulary, VocabularyBuilder
from webclf.page import Page
from webclf.threads import count_threads

# Large enough to spread Python's overhead, small enough to stay in the processor's cache.
_BATCH_BYTES = 2**19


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
    for found, order in _read_ahead(_batches(pages), options, count_threads(n_jobs)):
        parts = *builder.tally(found, order), found.usable, found.fingerprints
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


def _read(batch: list[Page], options: FeatureOptions) -> tuple[Occurrences, Integers]:
    found = find_terms(scan(batch), options)
    return found, np.argsort(found.keys)


def _read_ahead(
    batches: Iterator[list[Page]], options: FeatureOptions, n_threads: int
) -> Iterator[tuple[Occurrences, Integers]]:
    """Yield each batch's terms in order. Only this thread draws on the source of the pages."""
    first = list(islice(batches, 2))
    if n_threads == 1 or len(first) < 2:
        yield from (_read(batch, options) for batch in chain(first, batches))
        return
    with ThreadPoolExecutor(n_threads) as pool:
        pending: deque[Future[tuple[Occurrences, Integers]]] = deque()
        for batch in chain(first, batches):
            pending.append(pool.submit(_read, batch, options))
            if len(pending) > 2 * n_threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

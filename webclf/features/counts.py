"""Counting the terms of a stream of pages, batch by batch, on all cores."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from webclf.features.compiled import Bytes, Integers, Positions, unsigned
from webclf.features.html.decoding import AnyPage, as_pages
from webclf.features.html.scanner import scan
from webclf.features.options import FeatureOptions
from webclf.features.stand_ins.rules import KINDS, NOT_FOUND
from webclf.features.stand_ins.survey import survey
from webclf.features.text.terms import (
    FIELD_SHIFT,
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


TRAITS = np.dtype(
    [
        ("words", "i4"),  # all that are visible, with those of the title and description
        ("text_words", "i4"),  # those of the first field, which is the text
        ("distinct_words", "i4"),  # the different ones among those
        ("stand_in", "u1"),  # this and the rest are those of `Survey`
        ("suspicion", "f4"),
        ("has_address", "?"),
        ("signature", "i8"),
    ]
)


class BatchCounts(NamedTuple):
    """The distinct terms of each page of a batch, with an occurrence of each and their counts."""

    pages: list[Page]
    """Without their bodies."""
    traits: NDArray[np.void]
    found: Occurrences
    keys: Integers
    examples: Positions
    counts: Bytes
    sizes: Integers


def _batches(pages: Iterable[AnyPage]) -> Iterator[list[Page]]:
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
    scanned = scan(batch)
    found = find_terms(scanned, options)
    order = np.argsort(found.keys)
    keys = found.keys[order]
    examples, counts = np.empty(len(keys), np.int32), np.empty(len(keys), np.uint8)
    sizes, text_words, distinct_words = np.zeros((3, len(batch)), np.int64)
    n = _count_runs(keys, order, examples, counts, sizes)
    _count_text_words(keys, examples, counts, sizes, found.lengths, text_words, distinct_words)

    traits, surveyed = np.empty(len(batch), TRAITS), survey(batch, scanned, found.words)
    traits["text_words"], traits["distinct_words"] = text_words, distinct_words
    traits["words"], traits["stand_in"] = surveyed.n_words, surveyed.stand_ins
    traits["signature"], traits["has_address"] = surveyed.signatures, surveyed.has_address
    traits["suspicion"] = surveyed.suspicion
    not_found = np.array([page.not_found for page in batch])
    traits["stand_in"][not_found & (traits["stand_in"] == 0)] = KINDS.index(NOT_FOUND)
    records = [page.without_body() for page in batch]
    return BatchCounts(records, traits, found, keys[:n], examples[:n], counts[:n], sizes)


@loop
def _count_text_words(
    keys: Integers,
    examples: Positions,
    counts: Bytes,
    sizes: Integers,
    lengths: Bytes,
    all_words: Integers,
    distinct_words: Integers,
) -> None:
    """Count the terms of one word in each page's first field."""
    start = 0
    for page in range(len(sizes)):
        for term in range(start, start + sizes[page]):
            if keys[term] >> FIELD_SHIFT:
                break
            is_word = lengths[unsigned(examples[term])] == 1
            all_words[page] += counts[term] * is_word
            distinct_words[page] += is_word
        start += sizes[page]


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
    pages: Iterable[AnyPage], options: FeatureOptions, n_threads: int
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

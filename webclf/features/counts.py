"""Counting the terms of a stream of pages, batch by batch, on all cores."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from webclf.features.compiled import GOLDEN_RATIO, Bytes, Integers, Positions, unsigned
from webclf.features.html.decoding import AnyPage, as_pages
from webclf.features.html.scanner import scan
from webclf.features.options import CHARACTERS, FeatureOptions
from webclf.features.stand_ins.rules import KINDS, NOT_FOUND
from webclf.features.stand_ins.survey import survey
from webclf.features.text.characters import add_character_terms
from webclf.features.text.terms import (
    FIELD_SHIFT,
    KEY_MASK,
    MAX_BATCH_PAGES,
    PAGE_SHIFT,
    Occurrences,
    find_terms,
)
from webclf.features.text.vocabulary import KeyIndex
from webclf.jit import loop
from webclf.page import Page

# Large enough to spread Python's overhead, small enough to stay in the processor's cache.
_BATCH_BYTES = 2**19
_MAX_COUNT = 255
_RECENT_BITS = 13
_SKETCH_BITS = 7


TRAITS = np.dtype(
    [
        ("words", "i4"),  # all that are visible, with those of the title and description
        ("text_words", "i4"),  # those of the first field, which is the text
        ("distinct_words", "i4"),  # the different ones among those
        ("stand_in", "u1"),  # this and the rest are those of `Survey`
        ("suspicion", "f4"),
        ("has_address", "?"),
        ("signature", "i8"),
        ("sketch", "u1", 1 << _SKETCH_BITS),  # a MinHash of the text, by which to find near-copies
        ("headline", "i8"),  # a hash of the title and headings
    ]
)


class BatchCounts(NamedTuple):
    """The distinct terms of each page of a batch, with an occurrence of each and their counts."""

    pages: list[Page]
    """Without their bodies."""
    traits: NDArray[np.void]
    found: Occurrences
    keys: Integers
    """Their keys or, if only known terms are counted, their numbers."""
    examples: Positions
    counts: Bytes
    sizes: Integers


def _batches(pages: Iterable[AnyPage], n_bytes: int) -> Iterator[list[Page]]:
    batch: list[Page] = []
    size = 0
    for page in as_pages(pages):
        batch.append(page)
        size += len(page.body)
        if size >= n_bytes or len(batch) == MAX_BATCH_PAGES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _read(batch: list[Page], options: FeatureOptions, known: KeyIndex | None) -> BatchCounts:
    """Count the terms of some pages, and measure their traits."""
    scanned = scan(batch)
    of_words = find_terms(scanned, options)
    found = add_character_terms(of_words, scanned, options)
    keys, firsts, repeats = np.empty((3, len(found.keys)), np.int64)
    n = _drop_repeats(found.keys, np.zeros(1 << _RECENT_BITS, np.int32), keys, firsts, repeats)
    order = np.argsort(keys[:n])
    keys = keys[order]
    examples, counts = np.empty(n, np.int32), np.empty(n, np.uint8)
    sizes, text_words, distinct_words = np.zeros((3, len(batch)), np.int64)
    n = _count_runs(keys, order, firsts, repeats, examples, counts, sizes)
    _count_text_words(keys, examples, counts, sizes, found.lengths, text_words, distinct_words)

    traits, surveyed = np.empty(len(batch), TRAITS), survey(batch, scanned, of_words.words)
    traits["text_words"], traits["distinct_words"] = text_words, distinct_words
    traits["words"], traits["stand_in"] = surveyed.n_words, surveyed.stand_ins
    traits["signature"], traits["has_address"] = surveyed.signatures, surveyed.has_address
    traits["suspicion"] = surveyed.suspicion
    sketches = np.zeros(traits["sketch"].shape, np.uint8)
    headlines = np.zeros(len(batch), np.int64)
    in_headline = np.array([name in ("title", "heading") for name in options.fields])
    _sketch(keys, counts, sizes, in_headline, sketches, headlines)
    traits["sketch"], traits["headline"] = sketches, headlines
    not_found = np.array([page.not_found for page in batch])
    traits["stand_in"][not_found & (traits["stand_in"] == 0)] = KINDS.index(NOT_FOUND)
    records = [page.without_body() for page in batch]
    kept: Any = slice(n)
    terms: Any = keys[:n]
    if known:
        terms = known.find(terms)
        kept = np.flatnonzero(terms >= 0)
        sizes = np.diff(kept.searchsorted(np.cumsum(sizes)), prepend=0)
    return BatchCounts(records, traits, found, terms[kept], examples[kept], counts[kept], sizes)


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
def _sketch(
    keys: Integers,
    counts: Bytes,
    sizes: Integers,
    in_headline: NDArray[np.bool_],
    sketches: Bytes,
    headlines: Integers,
) -> None:
    """Deal each page's text terms into buckets, and keep a byte of each bucket's largest key.

    Two pages agree in a bucket about as often as they agree in a term and its count. An empty
    bucket has 0.
    """
    start, mask = 0, sketches.shape[1] - 1
    for page in range(len(sizes)):
        for term in range(unsigned(start), unsigned(start + sizes[page])):
            key = keys[term]
            if key >> FIELD_SHIFT == 0:
                sketches[page, unsigned(key & mask)] = ((key >> _SKETCH_BITS) + counts[term]) | 128
            elif in_headline[unsigned(key >> FIELD_SHIFT)]:
                headlines[page] += key
        start += sizes[page]


@loop
def _drop_repeats(
    occurrences: Integers, recent: Positions, keys: Integers, firsts: Integers, repeats: Integers
) -> int:
    """Write the keys without most of their repeats, and return how many are left.

    Each gets the place of its occurrence, and the number that it stands for. Two in three are
    repeats, and a small table of the `recent` ones finds those for less than it costs to sort them.
    """
    n = 0
    for at in range(len(occurrences)):
        key = occurrences[at]
        slot = unsigned(key) * unsigned(GOLDEN_RATIO) >> unsigned(64 - _RECENT_BITS)
        keys[unsigned(n)], firsts[unsigned(n)], repeats[unsigned(n)] = key, at, 0
        seen = recent[slot]
        place = n + (seen - n) * (keys[unsigned(seen)] == key)
        repeats[unsigned(place)] += 1
        recent[slot] = place
        n += place == n
    return n


@loop
def _count_runs(
    keys: Integers,
    order: Integers,
    firsts: Integers,
    repeats: Integers,
    examples: Positions,
    counts: Bytes,
    sizes: Integers,
) -> int:
    """Cut each run of equal keys down to one, in place, and return how many are left."""
    n_runs = length = 0
    previous = -1
    for at in range(len(keys)):
        fresh = keys[at] != previous
        previous = keys[at]
        n_runs += fresh
        length = length * (1 - fresh) + repeats[unsigned(order[at])]
        run = unsigned(n_runs - 1)
        keys[run], examples[run] = previous & KEY_MASK, firsts[unsigned(order[at])]
        counts[run] = min(length, _MAX_COUNT)
        sizes[previous >> PAGE_SHIFT] += fresh
    return n_runs


def count_batches(
    pages: Iterable[AnyPage], options: FeatureOptions, n_threads: int, known: KeyIndex | None
) -> Iterator[BatchCounts]:
    """Yield each batch's terms in order. Only this thread draws on the source of the pages."""
    # Each character of a text may give two terms, which is six times what words give.
    batches = _batches(pages, _BATCH_BYTES // (6 if CHARACTERS in options.fields else 1))
    first = list(islice(batches, 2))
    if n_threads == 1 or len(first) < 2:
        yield from (_read(batch, options, known) for batch in chain(first, batches))
        return
    with ThreadPoolExecutor(n_threads) as pool:
        pending: deque[Future[BatchCounts]] = deque()
        for batch in chain(first, batches):
            pending.append(pool.submit(_read, batch, options, known))
            if len(pending) > 2 * n_threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

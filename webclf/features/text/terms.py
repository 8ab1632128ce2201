"""From words to terms: a term is a run of words in one field, known by a 55-bit key."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from webclf.features.compiled import (
    HASH_START,
    Bytes,
    Integers,
    Positions,
    extend,
    hash_name,
    hash_parts,
    signed,
    unsigned,
)
from webclf.features.html import zones
from webclf.features.html.scanner import Scanned
from webclf.features.options import CHARACTERS, FeatureOptions
from webclf.features.text.words import NEW_LINE, SYMBOL, Words, split_words
from webclf.jit import loop, step

# A key is the field's number, then a hash. Sorted keys are thus grouped by field.
FIELD_SHIFT = 50
# Above the key goes the page's place in its batch, so that one sort serves the whole batch.
PAGE_SHIFT = 55
KEY_MASK = (1 << PAGE_SHIFT) - 1
MAX_BATCH_PAGES = 256

# A shell that asks for JavaScript says less than this inside <noscript>.
_NOSCRIPT_NOTICE_WORDS = 50
_FRAME, _IMG, _SCRIPT = map(hash_name, ["frame", "img", "script"])


class Occurrences(NamedTuple):
    """Occurrence i of a term is made of the words `chosen[firsts[i]:firsts[i] + lengths[i]]`."""

    keys: Integers
    firsts: Positions
    lengths: Bytes
    chosen: Positions
    words: Words
    usable: NDArray[np.bool_]
    fingerprints: Integers


@lru_cache(maxsize=16)
def _field_table(options: FeatureOptions) -> tuple[Integers, Integers]:
    """Return a row (zones as bits, most words, longest run) per field, and stop words' hashes."""
    rows = [
        (zones.as_bits(field.zones), field.max_words, field.ngrams or options.ngrams)
        if field.name != CHARACTERS
        else (0, 0, 0)
        for field in options.recipes
    ]
    stop_text = np.frombuffer(
        bytearray("\n".join(options.stop_words), "utf-8", "replace"), np.uint8
    )
    return np.array(rows), split_words(stop_text, np.zeros_like(stop_text)).hashes


def find_terms(scanned: Scanned, options: FeatureOptions, whole: bool = False) -> Occurrences:
    """List the terms of up to MAX_BATCH_PAGES pages. `whole` lifts each field's limit on words."""
    fields, stop_hashes = _field_table(options)
    words = split_words(scanned.text, scanned.zones)
    word_zones = scanned.zones[words.starts]
    page_ends = np.searchsorted(words.starts, scanned.ends)
    usable, fingerprints = np.empty(len(page_ends), np.bool_), np.empty_like(page_ends)
    _fingerprint_pages(words.hashes, words.flags, word_zones, page_ends, usable, fingerprints)
    if len(stop_hashes):
        prose = word_zones <= zones.DESCRIPTION
        word_zones[prose & np.isin(words.hashes, stop_hashes)] = zones.IGNORED
    if whole:
        fields = fields.copy()
        fields[:, 1] = len(word_zones)

    capacity = np.minimum(len(word_zones), fields[:, 1] * len(page_ends))
    chosen = np.empty(capacity.sum() + 1, np.int32)
    keys = np.empty(capacity @ fields[:, 2], np.int64)
    firsts, lengths = np.empty(len(keys), np.int32), np.empty(len(keys), np.uint8)
    spans = np.empty((zones.IGNORED + 1, 2), np.int64)
    shift = 64 - (options.hash_bits or FIELD_SHIFT)
    n = _list_terms(
        words.hashes, words.flags, word_zones, page_ends, fields, shift, spans,
        keys, firsts, lengths, chosen,
    )  # fmt: skip
    return Occurrences(keys[:n], firsts[:n], lengths[:n], chosen, words, usable, fingerprints)


def term_key(field_number: int, words: Iterable[str]) -> int:
    """Return the key that `find_terms` gives to a run of folded words, with no `hash_bits`."""
    code = hash_parts(map(hash_name, reversed(list(words))))
    return field_number << FIELD_SHIFT | code >> 64 - FIELD_SHIFT


@loop
def _fingerprint_pages(
    hashes: Integers,
    flags: Bytes,
    word_zones: Bytes,
    page_ends: Integers,
    usable: NDArray[np.bool_],
    fingerprints: Integers,
) -> None:
    """Hash each page's visible words, and tell whether it shows anything to classify.

    A page of frames or pictures goes by its title, unless a script may be about to fill it.
    """
    start = 0
    for page in range(len(page_ends)):
        code = title_code = HASH_START
        shown = without_scripts = 0
        pictured = scripted = False
        for word in range(start, page_ends[page]):
            zone = word_zones[word]
            if zone == zones.TAGS:
                pictured |= hashes[word] == _FRAME or hashes[word] == _IMG
                scripted |= hashes[word] == _SCRIPT
            elif zone == zones.TITLE:
                title_code = extend(title_code, hashes[word])
            elif zone < zones.TITLE and not flags[word] & SYMBOL:
                code = extend(code, hashes[word])
                shown += zone < zones.NOSCRIPT
                without_scripts += 1
        by_title = pictured and not scripted and title_code != HASH_START
        usable[page] = shown > 0 or without_scripts > _NOSCRIPT_NOTICE_WORDS or by_title
        fingerprints[page] = code if without_scripts else title_code
        start = page_ends[page]


@step
def _choose_words(
    word_zones: Bytes, spans: Integers, wanted: int, most: int, chosen: Positions, n_chosen: int
) -> int:
    """Append a page's first `most` words in the wanted zones. Return how many `chosen` holds."""
    word, end = len(word_zones), 0
    for zone in range(len(spans)):
        if wanted >> zone & 1:
            word, end = min(word, spans[zone, 0]), max(end, spans[zone, 1])
    full = n_chosen + most
    while word < end and n_chosen < full:
        chosen[unsigned(n_chosen)] = word
        n_chosen += wanted >> word_zones[unsigned(word)] & 1
        word += 1
    return n_chosen


@loop
def _list_terms(
    hashes: Integers,
    flags: Bytes,
    word_zones: Bytes,
    page_ends: Integers,
    fields: Integers,
    shift: int,
    spans: Integers,
    keys: Integers,
    firsts: Positions,
    lengths: Bytes,
    chosen: Positions,
) -> int:
    """Write the key and the words of each term of each field, and return how many there are.

    `spans` is scratch: the range of the page's words in which each zone occurs.
    """
    n_terms = n_chosen = start = 0
    for page in range(len(page_ends)):
        for zone in range(len(spans)):
            spans[zone, 0], spans[zone, 1] = len(word_zones), 0
        for word in range(start, page_ends[page]):
            spans[word_zones[word], 1] = word + 1
        for word in range(page_ends[page] - 1, start - 1, -1):
            spans[word_zones[word], 0] = word
        start = page_ends[page]

        for field in range(len(fields)):
            prefix = page << PAGE_SHIFT | field << FIELD_SHIFT
            first = n_chosen
            n_chosen = _choose_words(
                word_zones, spans, fields[field, 0], fields[field, 1], chosen, first
            )
            for length in range(1, fields[field, 2] + 1):
                for at in range(first, n_chosen - length + 1):
                    code, broken = HASH_START, 0
                    for offset in range(length - 1, -1, -1):
                        word = unsigned(chosen[unsigned(at + offset)])
                        code = extend(code, hashes[word])
                        broken |= flags[word] & NEW_LINE * (offset > 0)
                    term = unsigned(n_terms)
                    keys[term] = prefix | signed(unsigned(code) >> unsigned(shift))
                    firsts[term], lengths[term] = at, length
                    n_terms += broken == 0
    return n_terms

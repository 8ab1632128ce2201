"""The concepts of `concepts.toml`, such as "for sale", and a table that finds their words.

A set of concepts is an integer with a bit for each. All 64 are in use.
"""

import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from webclf.features.compiled import HASH_START, Bytes, Integers, look_up, mix, signed, unsigned
from webclf.features.text.words import NEW_LINE, Words, split_words
from webclf.jit import inline, loop

# These are not defined by words. `rules.py` says what they mean.
_NOT_WORDS = ("text", "headline", "alone", "markup", "url", "address", "quoting")
TEXT, HEADLINE, ALONE, MARKUP, URL, ADDRESS, QUOTING = (1 << bit for bit in range(len(_NOT_WORDS)))
FORMS = TEXT | HEADLINE | ALONE | MARKUP | URL
_END_OF_WORD = ord(" ")
_FILTER_SIZE = 2**16
_STARTS_TERM, _ENDS_TERM = 0x01, 0x10


class Lexicon(NamedTuple):
    """The terms, by the hash of their bytes. Each word but a stem ends with a space."""

    table: Integers
    """For `look_up`, each term's concepts."""
    filter: Bytes
    """A Bloom filter of the terms and of all their starts, which spares most words a look-up."""


@cache
def _terms() -> dict[str, str]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


@cache
def _bits() -> dict[str, int]:
    return dict(zip([*_NOT_WORDS, *_terms()], (1 << np.arange(64)).tolist(), strict=True))


@cache
def any_of(names: str) -> int:
    """Return the set of the concepts named, with | between them."""
    return sum(_bits()[name] for name in names.split("|"))


@cache
def lexicon() -> Lexicon:
    """Return the terms of every concept, ready for `concepts_at`."""
    lists = [terms.encode().replace(b" ", b"\n") for terms in _terms().values()]
    text = np.frombuffer(bytearray(b"".join(lists)), np.uint8)
    words = split_words(text, np.zeros_like(text))
    concepts = np.repeat(list(map(any_of, _terms())), list(map(len, lists)))[words.starts]
    table = np.zeros((1 << len(concepts).bit_length(), 2), np.int64)
    filled = Lexicon(table, np.zeros(_FILTER_SIZE, np.uint8))
    _fill(filled, words, text[words.ends] == ord("*"), concepts)
    return filled


@inline
def _place(code: int) -> tuple[int, int]:
    """Return a hash's byte in the filter, and how far its two bits are shifted."""
    return unsigned((code ^ code >> 32) & _FILTER_SIZE - 1), code >> 24 & 3


@loop
def _fill(lexicon: Lexicon, words: Words, is_stem: Bytes, concepts: Integers) -> None:
    """Enter each line of the words as a term."""
    table, code = lexicon.table, HASH_START
    for word in range(len(concepts)):
        stop = words.bounds[word + 1]
        for at in range(words.bounds[word], stop + (not is_stem[word])):
            code = mix(code, signed(words.spelling[at] if at < stop else _END_OF_WORD))
            byte, shift = _place(code)
            lexicon.filter[byte] |= _STARTS_TERM << shift
        if word + 1 == len(concepts) or words.flags[word + 1] & NEW_LINE:
            byte, shift = _place(code)
            lexicon.filter[byte] |= _ENDS_TERM << shift
            slot = (code >> 20) & (len(table) - 1)
            while table[slot, 0] != code and table[slot, 0] != 0:
                slot = (slot + 1) & (len(table) - 1)
            table[slot, 0] = code
            table[slot, 1] |= concepts[word]
            code = HASH_START


@inline
def concepts_at(words: Words, first: int, end: int, lexicon: Lexicon) -> int:
    """Return the concepts of the terms that start at the word `first` and end before `end`."""
    code, found = HASH_START, 0
    for word in range(first, end):
        if word > first and words.flags[unsigned(word)] & NEW_LINE:
            break
        stop = words.bounds[unsigned(word + 1)]
        for at in range(words.bounds[unsigned(word)], stop + 1):
            code = mix(code, signed(words.spelling[unsigned(at)] if at < stop else _END_OF_WORD))
            byte, shift = _place(code)
            marks = lexicon.filter[byte] >> shift
            if not marks & _STARTS_TERM:
                return found
            if marks & _ENDS_TERM:
                found |= look_up(lexicon.table, code)
    return found

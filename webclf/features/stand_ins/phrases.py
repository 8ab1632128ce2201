"""Finding the phrases of `phrases.toml` among the words of short pages, in one compiled pass."""

import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from webclf.features.compiled import HASH_START, Bytes, Integers, look_up, mix, signed, unsigned
from webclf.features.html import zones
from webclf.features.text.words import NEW_LINE, Words, split_words
from webclf.jit import loop, step

_STEM_LETTERS = 6
# In the table, the value of some words that only begin a phrase.
_UNFINISHED = -1


class Lexicon(NamedTuple):
    table: Integers
    """From the hash of a phrase's stems to its number plus 1, for `look_up`."""
    roles: list[list[tuple[str, str]]]
    """For each phrase, the sections and lists of the file that hold it."""
    triggers: Bytes
    """For each phrase, whether a page that has it deserves a closer look."""


@cache
def lexicon() -> Lexicon:
    sections = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    listed = [
        (phrase, (section, role))
        for section, lists in sections.items()
        for role, phrases in lists.items()
        for phrase in phrases.replace("\n", " ").split(";")
    ]
    text = np.frombuffer(bytearray("\n".join(phrase for phrase, _ in listed), "utf-8"), np.uint8)
    words = split_words(text, np.zeros_like(text))
    table = np.zeros((1 << (3 * len(words.flags)).bit_length(), 2), np.int64)
    numbers = np.empty(len(listed), np.int64)
    _fill_table(words.spelling, words.bounds, words.flags, table, numbers)
    roles: list[list[tuple[str, str]]] = [[] for _ in listed]
    triggers = np.zeros(len(listed), np.uint8)
    for number, (_, role) in zip(numbers.tolist(), listed, strict=True):
        roles[number].append(role)
        if role[1] != "hints" and role[0] != "explanation":
            triggers[number] = 1
    return Lexicon(table, roles, triggers)


def find_phrases(words: Words, word_zones: Bytes, spans: Integers) -> Integers:
    """Return a row (page, first word, words, phrase) for the longest phrase at each word.

    `spans` holds the range of each page's words to search. Only titles and visible text count.
    """
    found = np.empty((int((spans[:, 1] - spans[:, 0]).sum()), 4), np.int64)
    table = lexicon().table
    return found[
        : _find(words.spelling, words.bounds, words.flags, word_zones, spans, table, found)
    ]


@step
def _add_stem(code: int, spelling: Bytes, start: int, end: int) -> int:
    """Add the first letters of a word to a hash."""
    letters = 0
    for at in range(start, end):
        letters += spelling[unsigned(at)] & 0xC0 != 0x80
        if letters > _STEM_LETTERS:
            break
        code = mix(code, spelling[unsigned(at)])
    return mix(code, signed(0))


@loop
def _fill_table(
    spelling: Bytes, bounds: Integers, flags: Bytes, table: Integers, numbers: Integers
) -> None:
    """Enter each line as a phrase. Lines with the same stems get the number of the first."""
    code, line = HASH_START, 0
    for word in range(len(flags)):
        code = _add_stem(code, spelling, bounds[word], bounds[word + 1])
        slot = (code >> 20) & (len(table) - 1)
        while table[slot, 0] != code and table[slot, 0] != 0:
            slot = (slot + 1) & (len(table) - 1)
        if table[slot, 0] == 0:
            table[slot, 0], table[slot, 1] = code, _UNFINISHED
        if word + 1 == len(flags) or flags[word + 1] & NEW_LINE:
            if table[slot, 1] == _UNFINISHED:
                table[slot, 1] = line + 1
            numbers[line] = table[slot, 1] - 1
            code, line = HASH_START, line + 1


@loop
def _find(
    spelling: Bytes,
    bounds: Integers,
    flags: Bytes,
    word_zones: Bytes,
    spans: Integers,
    table: Integers,
    found: Integers,
) -> int:
    n_found = 0
    for page in range(len(spans)):
        for first in range(spans[page, 0], spans[page, 1]):
            if word_zones[first] > zones.TITLE:
                continue
            code, length, phrase = HASH_START, 0, 0
            for word in range(first, spans[page, 1]):
                if word > first and flags[word] & NEW_LINE:
                    break
                code = _add_stem(code, spelling, bounds[word], bounds[word + 1])
                value = look_up(table, code)
                if value == 0:
                    break
                if value != _UNFINISHED:
                    length, phrase = word - first + 1, value - 1
            if length:
                found[n_found, 0], found[n_found, 1] = page, first
                found[n_found, 2], found[n_found, 3] = length, phrase
                n_found += 1
    return n_found

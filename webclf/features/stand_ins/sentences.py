"""Reduce a page to its sentences, each with its concepts and its size."""

from webclf.features.compiled import Bytes, Integers, signed, unsigned
from webclf.features.html import zones
from webclf.features.stand_ins.concepts import (
    ADDRESS,
    ALONE,
    FORMS,
    HEADLINE,
    MARKUP,
    QUOTING,
    TEXT,
    URL,
    Lexicon,
    concepts_at,
)
from webclf.features.text.words import NEW_LINE, SYMBOL, Words
from webclf.jit import inline, step

# Sizes are in sixteenths of a word of prose.
WORD = 16
_ALONE_SIZE = 5 * WORD
_HEADLINE_SIZE = 12 * WORD
# How many of a page's headings may be headlines, and how many class names are read.
_HEADINGS = 2
_MAX_CLASSES = 100
_LONGEST_QUOTE = 8
# Once this much is about nothing that stand-ins speak of, the rest of the text is only measured.
_ENOUGH = 50 * WORD
_ASIDE = zones.NAVIGATION | zones.NOSCRIPT
_ENDS_SENTENCE, _QUOTES = 1, 2
# Each character is held as the number that its UTF-8 bytes spell.
_STOPS, _SPACED_STOPS, _OPENING_QUOTES = (
    tuple(int.from_bytes(mark.encode()) for mark in marks) for marks in ("。–", ".|-", "“„«「")
)


@inline
def _size_of(text: Bytes, words: Words, word: int) -> int:
    """Return a word's size. In scripts without spaces, each character starts a shorter "word"."""
    if words.flags[unsigned(word)] & SYMBOL:
        return 0
    start = unsigned(words.starts[unsigned(word)])
    if text[start] == 0xE0 and text[start + unsigned(1)] >= 0xB8:  # Thai and Lao
        return WORD // 4
    return WORD // 2 if 0xE3 <= text[start] <= 0xE9 else WORD


@inline
def _weigh(size: int, zone: int) -> int:
    """Return what a word adds to a page's length. Links count less than prose, menus far less."""
    return size >> (4 if zone & zones.NAVIGATION else 2 if zone & zones.ANCHOR else 0)


@inline
def joint_at(text: Bytes, at: int) -> int:
    """Return the character at `at` if it joins two parts of an address or a code, or else 0."""
    if 0 < at < len(text) - 1 and text[at - 1] > 32 and text[at + 1] > 32:
        byte = text[at]
        if byte == ord(".") or byte == ord("-") or byte == ord("/") or byte == ord("_"):
            return byte
    return 0


@inline
def starts_address(text: Bytes, end: int) -> bool:
    """Return whether the word that ends at `end` is followed by something like ".com"."""
    return joint_at(text, end) == ord(".") and 97 <= text[end + 1] <= 122


@step
def _read_gap(text: Bytes, start: int, end: int) -> int:
    """Return whether the punctuation between two words ends a sentence, and opens a quotation."""
    found = character = 0
    for at in range(start, end):
        byte = text[at]
        character = signed(byte) if byte < 0x80 or byte >= 0xC0 else character << 8 | byte
        spaced = at + 1 < end and text[at + 1] == ord(" ")
        if character in _STOPS or (spaced and character in _SPACED_STOPS):
            found = _ENDS_SENTENCE
        elif character in _OPENING_QUOTES or (byte == ord('"') and at + 1 == end):
            found |= _QUOTES
    return found


@inline
def _write(out: Integers, row: int, concepts: int, size: int, aside: int) -> None:
    out[row, 0], out[row, 1], out[row, 2] = concepts, size, aside


@step
def read_sentences(
    text: Bytes, words: Words, zone_of: Bytes, first: int, end: int, terms: Lexicon, out: Integers
) -> tuple[int, int]:
    """Write a row (concepts, size, whether it is aside) for each sentence of one page's words.

    Return how many there are, and the row of the first heading, which is negative without one.
    The first two rows stand for the page's URL and for the names of its classes, and the first has
    the size of the text that was not read. Menus, banners and `noscript` are aside. Terms in
    quotation marks give only QUOTING.
    """
    _write(out, 0, URL, 0, 0)
    _write(out, 1, MARKUP, 0, 0)
    n_rows, n_headings, n_classes, unrelated, read = 2, 0, 0, 0, 0
    word, heading = first, -2
    while word < end:
        zone = zone_of[unsigned(word)]
        if zone > zones.TITLE:
            if zone == zones.URL or (zone == zones.CLASSES and n_classes < _MAX_CLASSES):
                n_classes += 1
                out[signed(zone != zones.URL), 0] |= concepts_at(words, word, end, terms)
            word += 1
            continue

        if unrelated >= _ENOUGH and zone != zones.TITLE:
            out[0, 1] += _weigh(_size_of(text, words, word), zone)
            word += 1
            continue

        concepts, length, size, quoted = TEXT, 0, 0, 0
        while True:
            before = words.ends[unsigned(word - 1)] if word else 0
            marks = 0
            if text[unsigned(before)] != 32 or words.starts[unsigned(word)] > before + 1:
                marks = _read_gap(text, before, words.starts[unsigned(word)])
                quoted = _LONGEST_QUOTE if marks & _QUOTES else 0
            if length and marks & _ENDS_SENTENCE:
                break
            found = concepts_at(words, word, end, terms)
            concepts |= QUOTING if quoted and found else found
            quoted -= quoted > 0
            own = _size_of(text, words, word)
            if starts_address(text, words.ends[unsigned(word)]):
                concepts |= ADDRESS
            length += own
            size += _weigh(own, zone_of[unsigned(word)])
            word += 1
            if word == end or words.flags[unsigned(word)] & NEW_LINE:
                break
            if zone_of[unsigned(word)] > zones.TITLE:
                break

        is_heading = zone & ~zones.NOSCRIPT == zones.HEADING
        n_headings += is_heading
        if is_heading and n_headings == 1:
            heading = n_rows
        leads = (is_heading and n_headings <= _HEADINGS) or (zone == 0 and read == 0)
        if (zone == zones.TITLE or leads) and length <= _HEADLINE_SIZE:
            concepts |= HEADLINE
        if length <= _ALONE_SIZE:
            concepts |= ALONE
        read += zone <= zones.HEADING
        unrelated += size * (concepts & ~FORMS == 0)
        size = size // 4 if zone == zones.TITLE else size
        _write(out, n_rows, concepts, size, signed(zone & _ASIDE != 0))
        n_rows += 1
    return n_rows, heading

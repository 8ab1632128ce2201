"""Split UTF-8 text into words, in any script, and give each word one spelling."""

import unicodedata
from functools import cache
from typing import NamedTuple

import numpy as np

from webclf.features.blocks import BLOCK, between, copy_block, eight_bytes, equal, first_bit
from webclf.features.compiled import HASH_FACTOR, HASH_START, Bytes, Integers, mix, signed, unsigned
from webclf.features.html import zones
from webclf.folding import fold
from webclf.jit import loop, step

_SEPARATOR, _LETTER, _MARK, _INVISIBLE, _UNSPACED, _SYMBOL = range(6)
_LAST_LETTER = 0x33500
# Scripts written without spaces: Thai and Lao, Myanmar, Khmer, kana and Han.
_UNSPACED_BLOCKS = (
    (0x0E00, 0x0F00),
    (0x1000, 0x10A0),
    (0x1780, 0x1800),
    (0x3005, 0x3130),
    (0x31F0, 0x3200),
    (0x3400, 0xA000),
    (0xF900, 0xFB00),
    (0xFF66, 0xFF9E),
    (0x20000, _LAST_LETTER),
)

# Normalising is quadratic in a run of combining marks. This is Unicode's own bound (UAX #15).
_MAX_MARKS = 30

# A word's flags.
_NON_ASCII = 1
NEW_LINE = 2
SYMBOL = 4

# Row n undoes the hashing of the 8 - n zero bytes that follow n bytes of a word.
_UNPAD = np.array([pow(HASH_FACTOR, n - 8, 2**64) for n in range(9)], np.uint64)


class Words(NamedTuple):
    """Word i, found at `text[starts[i]:ends[i]]`, is spelt `spelling[bounds[i]:bounds[i + 1]]`."""

    starts: Integers
    ends: Integers
    flags: Bytes
    hashes: Integers
    spelling: Bytes
    bounds: Integers


@cache
def _character_classes() -> Bytes:
    """Return the class of each code point. The last entry stands for all higher ones."""
    planes = np.arange(0x20000, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    category = np.frombuffer("".join(map(unicodedata.category, planes)).encode(), "S2")
    major = category.astype("S1")
    classes = np.full(_LAST_LETTER + 1, _LETTER, np.uint8)
    classes[: len(planes)] = np.select(
        [
            (major == b"L") | (category == b"Nd") | (category == b"Nl"),
            major == b"M",
            category == b"Cf",
            category == b"Sc",
        ],
        [_LETTER, _MARK, _INVISIBLE, _SYMBOL],
    )
    for start, end in _UNSPACED_BLOCKS:
        block = classes[start:end]
        block[block == _LETTER] = _UNSPACED
    classes[list(b"?!@%")] = _SYMBOL
    classes[0xFF9E:0xFFA0] = _MARK  # half-width voicing marks
    classes[0xFE00:0xFE10] = _INVISIBLE  # variation selectors
    classes[[0x200B, -1]] = _SEPARATOR  # the zero-width space
    return classes


def split_words(text: Bytes, zone_of: Bytes) -> Words:
    """Find the words of valid UTF-8. Scripts without spaces give overlapping character pairs."""
    classes = _character_classes()
    starts, ends = np.empty((2, len(text) + 1), np.int64)
    flags = np.empty(len(text) + 1, np.uint8)
    non_ascii = np.empty(3 * len(text), np.uint8)
    lowered = np.empty(len(text), np.uint8)
    _lower(text, zone_of, lowered)
    n_words, size = _split(text, zone_of, classes, starts, ends, flags, non_ascii)
    # Python sees only the words that are not ASCII, and all of them in one call.
    folded = fold(non_ascii[:size].tobytes().decode()).encode()
    source = np.concatenate([lowered, np.frombuffer(folded + bytes(BLOCK), np.uint8)])
    words = Words(
        starts[:n_words],
        ends[:n_words],
        flags[:n_words],
        hashes=np.empty(n_words, np.int64),
        spelling=np.empty(len(source), np.uint8),
        bounds=np.zeros(n_words + 1, np.int64),
    )
    _spell(source, len(text), *words)
    return words


@step
def _classify(text: Bytes, at: int, classes: Bytes) -> tuple[int, int]:
    """Return the class of the character at `at`, and the position after it."""
    if at >= len(text):
        return _SEPARATOR, at + 1
    point = signed(text[unsigned(at)])
    if point < 0x80:
        return signed(classes[point]), at + 1
    after = min(len(text), at + (2 if point < 0xE0 else 3 if point < 0xF0 else 4))
    point &= 0x7F >> (after - at)
    for follower in range(at + 1, after):
        point = point << 6 | text[follower] & 0x3F
    return signed(classes[min(point, _LAST_LETTER)]), after


@step
def _skip_marks(text: Bytes, at: int, classes: Bytes) -> int:
    """Return the position after the combining and invisible characters at `at`."""
    while True:
        kind, after = _classify(text, at, classes)
        if kind != _MARK and kind != _INVISIBLE:
            return at
        at = after


@loop
def _lower(text: Bytes, zone_of: Bytes, lowered: Bytes) -> None:
    """Write the text with its ASCII in lower case. In a title's shape, the case is the point."""
    for at in range(unsigned(len(text))):
        is_capital = (text[at] >= 65) & (text[at] <= 90) & (zone_of[at] != zones.TITLE_SHAPE)
        lowered[at] = text[at] | 32 * is_capital


@step
def _split_ascii(
    text: Bytes,
    zone_of: Bytes,
    at: int,
    flag: int,
    starts: Integers,
    ends: Integers,
    flags: Bytes,
    n_words: int,
) -> tuple[int, int, int]:
    """Find words a block at a time, up to one that is not ASCII, is very long or ends the text.

    Return that word's position, the number of words, and whether it starts a line.
    """
    while at + BLOCK < len(text):
        literal = between(zone_of, at, zones.LITERAL, 255)
        letters = between(text, at, 48, 57) | between(text, at, 65, 90) | between(text, at, 97, 122)
        inside = letters | literal & between(text, at, 33, 127)
        symbols = (
            equal(text, at, 33) | between(text, at, 36, 37) | between(text, at, 63, 64)
        ) & ~literal
        breaks = equal(text, at, ord("\n"))
        firsts, afters = inside & ~(inside << 1) | symbols, inside << 1 & ~inside | symbols << 1
        done = first_bit(between(text, at, 128, 255))
        while firsts:
            first, after = first_bit(firsts), first_bit(afters)
            if after >= done:
                done = min(first, done)
                break
            before = (1 << first) - 1
            word = unsigned(n_words)
            starts[word], ends[word] = at + first, at + after
            flag = (flag | NEW_LINE * (breaks & before != 0)) * (~literal >> first & 1)
            flags[word] = flag | SYMBOL * (symbols >> first & 1)
            n_words, flag, breaks = n_words + 1, 0, breaks & ~before
            firsts, afters = firsts & firsts - 1, afters & afters - 1
        if done == 0:
            break
        flag |= NEW_LINE * (breaks & (1 << done) - 1 != 0)
        at += done
    return at, n_words, flag


@loop
def _split(
    text: Bytes,
    zone_of: Bytes,
    classes: Bytes,
    starts: Integers,
    ends: Integers,
    flags: Bytes,
    non_ascii: Bytes,
) -> tuple[int, int]:
    """Find each word's bounds, and copy those that are not ASCII to `non_ascii`, one to a line."""
    n_words = size = at = 0
    flag = NEW_LINE
    while at < len(text):
        if text[unsigned(at)] < 0x80:
            at, n_words, flag = _split_ascii(text, zone_of, at, flag, starts, ends, flags, n_words)
        start = at
        kind, at = _classify(text, start, classes)
        end = at
        if at - start > 1:
            flag |= _NON_ASCII
        if zone_of[unsigned(start)] >= zones.LITERAL and text[unsigned(start)] > 32:
            flag &= _NON_ASCII
            while at < len(text) and text[unsigned(at)] > 32:
                flag |= _NON_ASCII * (text[unsigned(at)] >= 0x80)
                at += 1
            end = at
        elif kind == _LETTER:
            while True:
                while (
                    end < len(text)
                    and text[unsigned(end)] < 0x80
                    and classes[text[unsigned(end)]] == _LETTER
                ):
                    end += 1
                kind, after = _classify(text, end, classes)
                if not _LETTER <= kind <= _INVISIBLE:
                    break
                flag |= _NON_ASCII
                end = after
            at = end
        elif kind == _UNSPACED:
            at = end = _skip_marks(text, at, classes)
            kind, after = _classify(text, at, classes)
            if kind == _UNSPACED:
                end = _skip_marks(text, after, classes)
                if _classify(text, end, classes)[0] != _UNSPACED:
                    at = end
        elif kind == _SYMBOL:
            flag |= SYMBOL
        else:
            flag = NEW_LINE if text[unsigned(start)] == ord("\n") else flag & NEW_LINE
            continue

        starts[n_words], ends[n_words], flags[n_words] = start, end, flag
        n_words += 1
        if flag & _NON_ASCII:
            n_marks = 0
            while start < end:
                kind, after = _classify(text, start, classes)
                n_marks = n_marks + 1 if kind in (_MARK, _INVISIBLE) else 0
                if kind != _INVISIBLE and n_marks <= _MAX_MARKS:
                    for position in range(start, after):
                        non_ascii[size] = text[position]
                        size += 1
                start = after
            non_ascii[size] = ord("\n")
            size += 1
        flag = 0
    return n_words, size


@loop
def _spell(
    source: Bytes,
    next_folded: int,
    starts: Integers,
    ends: Integers,
    flags: Bytes,
    hashes: Integers,
    spelling: Bytes,
    bounds: Integers,
) -> None:
    """Write each word's folded spelling and its hash.

    `source` holds the text and then, from `next_folded`, the words that are not ASCII.
    """
    size = 0
    for word in range(unsigned(len(starts))):
        start, end = starts[word], ends[word]
        if flags[word] & _NON_ASCII:
            start = end = next_folded
            while source[end] != ord("\n"):
                end += 1
            next_folded = end + 1
        code = HASH_START
        while (
            start < end
        ):  # Always eight bytes, so that no branch depends on a short word's length.
            part, length = eight_bytes(source, start, end), min(end - start, 8)
            for shift in range(0, 64, 8):
                code = mix(code, signed(part >> unsigned(shift) & unsigned(255)))
            code = signed(unsigned(code) * _UNPAD[unsigned(length)])
            copy_block(source, start, spelling, size)
            start, size = start + length, size + length
        hashes[word], bounds[signed(word) + 1] = code, size

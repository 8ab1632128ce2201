"""Split UTF-8 text into words, in any script, and give each word one spelling."""

import unicodedata
from functools import cache
from typing import NamedTuple

import numpy as np

from webclf.features.compiled import HASH_START, Bytes, Integers, mix, signed, unsigned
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
_KEEPS_CASE = 8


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
    n_words, size = _split(text, zone_of, classes, starts, ends, flags, non_ascii)
    # Python sees only the words that are not ASCII, and all of them in one call.
    folded = np.frombuffer(fold(non_ascii[:size].tobytes().decode()).encode(), np.uint8)
    words = Words(
        starts[:n_words],
        ends[:n_words],
        flags[:n_words],
        hashes=np.empty(n_words, np.int64),
        spelling=np.empty(len(text) + len(folded), np.uint8),
        bounds=np.zeros(n_words + 1, np.int64),
    )
    _spell(text, folded, *words)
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
    n_words = size = at = signed(0)
    flag = NEW_LINE
    while at < len(text):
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
            flag |= _KEEPS_CASE * (zone_of[unsigned(start)] == zones.TITLE_SHAPE)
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
    text: Bytes,
    folded: Bytes,
    starts: Integers,
    ends: Integers,
    flags: Bytes,
    hashes: Integers,
    spelling: Bytes,
    bounds: Integers,
) -> None:
    """Write each word's folded spelling and its hash."""
    size = next_folded = 0
    for word in range(len(starts)):
        start, end = starts[word], ends[word]
        if flags[word] & _NON_ASCII:
            start = end = next_folded
            while folded[end] != ord("\n"):
                end += 1
            next_folded = end + 1
        code = HASH_START
        lower = 0 if flags[word] & _KEEPS_CASE else 32
        for at in range(start, end):
            byte = folded[at] if flags[word] & _NON_ASCII else text[unsigned(at)]
            byte |= lower * (65 <= byte <= 90)
            code = mix(code, byte)
            spelling[unsigned(size)] = byte
            size += 1
        hashes[word], bounds[word + 1] = code, size

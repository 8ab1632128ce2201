"""Find long prose inside what a page marks as navigation, and make it text.

Markup alone misleads: a wrapper named `menu-wrap`, or a `nav` that is never closed, may hold the
whole article. What tells prose from a menu is long stretches with no tag, and no lines of links.
"""

from webclf.features.blocks import BLOCK, equal, first_bit
from webclf.features.compiled import Bytes, unsigned
from webclf.features.html import zones
from webclf.jit import step

# Lengths are in characters. A menu's items are shorter than a phrase, and a notice than a passage.
_PHRASE = 25
_PASSAGE = 250
# Beside a page's own text, a passage must be half as long as that, up to this: footers hold
# paragraphs of small print.
_LONG_PASSAGE = 1000
# A zone bit for the bytes of a phrase, from `mark_phrase` until `restore_prose`.
_IN_PHRASE = 32


@step
def _length(byte: int) -> int:
    """Return what a byte of UTF-8 adds to a length. A Han, kana or Hangul character counts as 3."""
    return 0 if byte & 0xC0 == 0x80 else 3 if byte >= 0xE3 else 1


@step
def mark_phrase(out: Bytes, start: int, end: int, zone: int) -> None:
    """Mark out[start:end], the text between two tags of navigation, if it may be part of prose."""
    if end - start < _PHRASE:
        return
    length = 0
    for at in range(start, end):
        length += _length(out[0, unsigned(at)])
    if length >= (_PASSAGE if zone & zones.ANCHOR else _PHRASE):
        for at in range(start, end):
            out[1, unsigned(at)] |= _IN_PHRASE


@step
def _skip_plain(out: Bytes, at: int, end: int) -> int:
    """Return the end of the line at `at`, or its first byte in a link, heading or navigation."""
    while True:
        length = first_bit(~equal(out[1], at, 0) | equal(out[0], at, ord("\n")))
        at += length
        if length < BLOCK or at >= end:
            return min(at, end)


@step
def restore_prose(out: Bytes, at: int, end: int, text_size: int) -> None:
    """Take each passage in out[at:end] out of navigation, on a page with `text_size` other text.

    A passage is a run of lines whose phrases add up to enough, with the heading above it.
    A line that is mostly links, or that is not navigation, ends the run.
    """
    enough = min(max(_PASSAGE, text_size // 2), _LONG_PASSAGE)
    start, length = at, 0
    while at < end:
        line, phrases, links, heading = at, 0, 0, False
        at = _skip_plain(out, at, end)
        outside = at > line
        while at < end:
            byte, zone = out[0, unsigned(at)], out[1, unsigned(at)]
            out[1, unsigned(at)] = zone & ~_IN_PHRASE
            at += 1
            if byte == ord("\n"):
                break
            if zone & _IN_PHRASE:
                phrases += _length(byte)
            elif zone & zones.ANCHOR:
                links += _length(byte)
            outside |= not zone & zones.NAVIGATION
            heading |= zone & zones.HEADING != 0
        if links > phrases or (outside and not phrases):
            start, length = at, 0
        elif phrases:
            length += phrases
            if length >= enough:
                for position in range(start, at):
                    out[1, unsigned(position)] &= ~zones.NAVIGATION
                start = at
        elif length == 0:
            start = line if heading else at

"""Copy HTML text, turning character references such as &eacute; into UTF-8."""

from html import unescape
from html.entities import html5

import numpy as np

from webclf.features.blocks import BLOCK, between, copy_block, equal, fill_block, first_bit
from webclf.features.compiled import HASH_START, Bytes, look_up, mix, name_table, signed, unsigned
from webclf.features.html.markup import is_letter
from webclf.jit import step

# Where text stands, which decides how its character references are read.
IN_TEXT, IN_ATTRIBUTE, IN_RAW_TEXT = range(3)

_LONGEST_NAME = max(map(len, html5))
# A value is the reference's UTF-8, first byte lowest.
_NAMED = name_table({name: int.from_bytes(text.encode(), "little") for name, text in html5.items()})
# Browsers read the numbers 128 to 159 as Windows-1252.
_WINDOWS = np.array([ord(unescape(f"&#{number};")) for number in range(128, 160)])


@step
def _packed_utf8(point: int) -> int:
    """Return the UTF-8 of a numeric reference's character, first byte lowest."""
    if point == 0 or point > 0x10FFFF or 0xD800 <= point < 0xE000:
        point = 0xFFFD
    elif 128 <= point < 160:
        point = _WINDOWS[point - 128]
    if point < 0x80:
        return point
    followers = 1 if point < 0x800 else 2 if point < 0x10000 else 3
    packed = 0
    for _ in range(followers):
        packed = packed << 8 | 0x80 | point & 0x3F
        point >>= 6
    return packed << 8 | (0xFF80 >> followers) & 0xFF | point


@step
def _numbered(source: Bytes, start: int, end: int) -> tuple[int, int]:
    """Read the digits after &#. Return packed UTF-8 (0 if there are none) and the next position."""
    base = 16 if start < end and source[start] | 32 == ord("x") else 10
    first = at = start + (base == 16)
    point = 0
    while at < end:
        byte = signed(source[at])
        if 48 <= byte <= 57:
            digit = byte - 48
        elif base == 16 and 97 <= byte | 32 <= 102:
            digit = (byte | 32) - 87
        else:
            break
        point = min(point * base + digit, 0x110000)
        at += 1
    if at == first:
        return 0, start
    return _packed_utf8(point), at + (at < end and source[at] == ord(";"))


@step
def _named(source: Bytes, start: int, end: int, in_attribute: bool) -> tuple[int, int]:
    """Read the longest name after &. Return packed UTF-8 (0 if none) and the next position."""
    code, packed, after = HASH_START, 0, start
    for at in range(start, min(end, start + _LONGEST_NAME)):
        code = mix(code, source[at])
        found = look_up(_NAMED, code)
        if found:
            packed, after = found, at + 1
        if source[at] < 48 or source[at] == ord(";"):
            break
    # In an attribute, the `&reg` of `?id=1&region=eu` is no reference.
    if in_attribute and after < end and source[after - 1] != ord(";"):
        follower = source[after]
        if is_letter(follower) or 48 <= follower <= 57 or follower == ord("="):
            return 0, start
    return packed, after


@step
def copy_text(
    source: Bytes, start: int, end: int, out: Bytes, size: int, zone: int, context: int
) -> int:
    """Append source[start:end] to `out`, whose rows are bytes and zones. Return its new size.

    Each run of white space becomes one space. `context` is IN_TEXT, IN_ATTRIBUTE or IN_RAW_TEXT.
    """
    at = start
    while at < end:
        blanks = between(source, at, 0, 32)
        if blanks & 1 and (size == 0 or out[0, unsigned(size - 1)] <= 32):
            at += first_bit(~blanks)
            continue
        # Bytes stay as they are up to a reference, or to white space other than a single space.
        changed = blanks & (blanks << 1 | ~equal(source, at, 32)) | equal(source, at, ord("&"))
        n_kept = min(first_bit(changed), end - at)
        copy_block(source, at, out[0], size)
        fill_block(out[1], size, zone)
        at, size = at + n_kept, size + n_kept
        if n_kept == BLOCK or at == end:
            continue
        packed = signed(source[unsigned(at)])
        at += 1
        if packed == ord("&") and at < end and context != IN_RAW_TEXT:
            if source[at] == ord("#"):
                found, after = _numbered(source, at + 1, end)
            else:
                found, after = _named(source, at, end, context == IN_ATTRIBUTE)
            if found:
                packed, at = found, after
        if packed <= 32:
            if packed == 0 or size == 0 or out[0, size - 1] <= 32:
                continue
            packed = 32
        while packed:
            out[0, unsigned(size)] = packed & 0xFF
            out[1, unsigned(size)] = zone
            size += 1
            packed >>= 8
    return size

"""Find the data that a page's scripts would build its text from."""

from collections.abc import Iterator

import numpy as np

from webclf.features.blocks import BLOCK
from webclf.features.compiled import Bytes, copy, find, look_up
from webclf.features.html import markup
from webclf.features.html.entities import IN_ATTRIBUTE, copy_text
from webclf.jit import loop, step

# No UTF-8 holds this byte.
SEPARATOR = 0xFF
_SHORTEST = 60
_NOSCRIPT, _SCRIPT, _TYPE, _JSON = map(markup.hash_markup, ["noscript", "script", "type", "json"])
_IS_JSON, _IS_CODE = b"JC"


def find_data(source: bytes) -> Iterator[tuple[str, bool]]:
    """Yield each script and each attribute that holds JSON, and whether it is JSON and not code."""
    out = np.empty((2, 2 * (len(source) + BLOCK)), np.uint8)
    size = _copy_data(np.frombuffer(source + bytes(BLOCK + 1), np.uint8), len(source), out)
    for block in out[0, :size].tobytes().split(bytes([SEPARATOR]))[1:]:
        yield block[1:].decode(), block[0] == _IS_JSON


@step
def _start_block(out: Bytes, size: int, kind: int) -> int:
    out[0, size], out[0, size + 1] = SEPARATOR, kind
    return size + 2


@loop
def _copy_data(source: Bytes, end: int, out: Bytes) -> int:
    """Write each block of data after a separator and a byte for its kind. Return the size."""
    at = size = 0
    while True:
        at = find(source, ord("<"), at, end)
        if at + 1 >= end:
            return size
        if not markup.is_letter(source[at + 1]):
            at = markup.skip_comment(source, at, end) if source[at + 1] == ord("!") else at + 1
            continue
        name, at = markup.read_name(source, at + 1, end)
        kind = _IS_CODE
        while True:
            attribute, start, stop, at = markup.read_attribute(source, at, end)
            if attribute == 0:
                break
            if (
                attribute == _TYPE
                and markup.read_name(source, max(start, stop - 4), stop)[0] == _JSON
            ):
                kind = _IS_JSON
            elif stop - start >= _SHORTEST and source[start] | 32 == ord("{"):  # Or a [.
                size = _start_block(out, size, _IS_JSON)
                size = copy_text(source, start, stop, out, size, 0, IN_ATTRIBUTE)
        if name == _NOSCRIPT or look_up(markup.ELEMENTS, name) & (markup.UNSEEN | markup.VERBATIM):
            start = min(at + 1, end)
            at = markup.find_end_tag(source, name, start, end)
            if name == _SCRIPT and at > start:
                size = copy(source, start, at, out[0], _start_block(out, size, kind))

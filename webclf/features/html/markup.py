"""HTML's syntax and vocabulary, as far as the scanner needs them."""

import numpy as np

from webclf.features.blocks import BLOCK as WIDTH
from webclf.features.blocks import between, eight_bytes, equal, first_bit
from webclf.features.compiled import (
    HASH_START,
    Bytes,
    extend,
    find,
    hash_parts,
    look_up,
    name_table,
    signed,
    unsigned,
)
from webclf.jit import inline, step


def hash_markup(name: str) -> int:
    """Return the hash that the scanner computes for a name in markup, which is in lower case."""
    spelling = name.encode()
    parts = (int.from_bytes(spelling[at : at + 8], "little") for at in range(0, len(spelling), 8))
    return (hash_parts(parts) + 2**63) % 2**64 - 2**63


# What an element is. One that is unknown is inline, as in a browser.
BLOCK = 1  # begins a new line
GAP = 2  # parts two words on a line
UNSEEN = 4  # raw text that is not shown
VERBATIM = 8  # raw text that is shown, tags and all
HEADING = 16
NAVIGATION = 32
CONTAINER = 64  # always has an end tag, so its class or role may mark it as navigation
CONTENT = 128  # ends navigation that was left open
FOREIGN = 256  # begins SVG or MathML, where `/>` closes an element and CDATA is text
HOLDS_HTML = 512  # inside those, its content is HTML again
ONLY_HTML = 1024  # ends SVG or MathML that was left open

_KINDS = {
    BLOCK: "address article aside blockquote body br caption center dd details dialog dir div dl "
    "dt fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li "
    "listing main menu nav noframes noscript ol optgroup option p plaintext pre search section "
    "select summary table tbody textarea tfoot thead tr ul xmp",
    GAP: "audio button canvas embed iframe img input label object rt svg td text th video",
    UNSEEN: "iframe noembed script style",
    VERBATIM: "plaintext textarea xmp",
    HEADING: "h1 h2 h3 h4 h5 h6",
    NAVIGATION: "aside dialog footer nav select",
    CONTAINER: "div header section table ul",
    CONTENT: "h1 main",
    FOREIGN: "math svg",
    HOLDS_HTML: "desc foreignobject mi mn mo ms mtext",
    ONLY_HTML: "b big blockquote body br center code dd div dl dt em embed h1 h2 h3 h4 h5 h6 head "
    "hr i img li listing menu meta nobr ol p pre ruby s small span strike strong sub sup table tt "
    "u ul var",
}
ELEMENTS = name_table(
    {
        name: sum(kind for kind, names in _KINDS.items() if name in names.split())
        for name in " ".join(_KINDS.values()).split()
    },
    hash_markup,
)
_NAVIGATION_NAMES = "consent contentinfo cookie footer menu nav navbar navigation"
_NAVIGATION_WORDS = name_table(dict.fromkeys(_NAVIGATION_NAMES.split(), 1), hash_markup)
_SCRIPT = hash_markup("script")
CDATA_START = np.frombuffer(b"<![CDATA[", np.uint8).copy()

_IS_SPACE = np.isin(np.arange(256), list(b" \t\n\r\f"))
_EACH_BYTE = 0x0101010101010101


@step
def is_letter(byte: int) -> bool:
    return 97 <= byte | 32 <= 122


@inline
def _hash_lower(source: Bytes, start: int, end: int) -> int:
    """Return `hash_markup` of source[start:end] in lower case, taking eight bytes at a time."""
    code, ones = HASH_START, unsigned(_EACH_BYTE)
    while start < end:
        part = eight_bytes(source, start, end)
        # Adding carries into a byte's top bit if it is at least "A", or if it is past "Z".
        low = part & ones * unsigned(127)
        capitals = (low + ones * unsigned(128 - 65)) & ~(low + ones * unsigned(128 - 91)) & ~part
        code = extend(code, signed(part | capitals >> unsigned(2) & ones * unsigned(32)))
        start += 8
    return code


@inline
def _name_end(source: Bytes, at: int, end: int, also: int) -> int:
    """Return where a name ends: at a space, a slash, a > or the byte `also`."""
    while True:
        stops = between(source, at, 9, 10) | between(source, at, 12, 13) | equal(source, at, 32)
        stops |= equal(source, at, ord("/")) | equal(source, at, ord(">")) | equal(source, at, also)
        at += first_bit(stops)
        if stops or at >= end:
            return min(at, end)


@step
def read_name(source: Bytes, at: int, end: int) -> tuple[int, int]:
    """Return the hash of the tag name at `at`, in lower case, and the position after it."""
    stop = _name_end(source, at, end, ord(">"))
    return _hash_lower(source, at, stop), stop


@inline
def read_attribute(source: Bytes, at: int, end: int) -> tuple[int, int, int, int]:
    """Return the next attribute's hashed name, its value's bounds, and the position after it.

    At the end of the tag the name is 0, and the position is that of its > (or `end`).
    """
    while at < end and (_IS_SPACE[source[unsigned(at)]] or source[unsigned(at)] == ord("/")):
        at += 1
    if at >= end or source[at] == ord(">"):
        return 0, at, at, at
    start, at = at, _name_end(source, at + 1, end, ord("="))
    code = _hash_lower(source, start, at)
    while at < end and _IS_SPACE[source[unsigned(at)]]:
        at += 1
    if at >= end or source[at] != ord("="):
        return code, at, at, at
    at += 1
    while at < end and _IS_SPACE[source[unsigned(at)]]:
        at += 1
    if at < end and (source[at] == ord('"') or source[at] == ord("'")):
        close = find(source, signed(source[at]), at + 1, end)
        return code, at + 1, close, min(close + 1, end)
    start = at
    while at < end and not _IS_SPACE[source[unsigned(at)]] and source[at] != ord(">"):
        at += 1
    return code, start, at, at


@step
def _dashes(source: Bytes, at: int, end: int) -> bool:
    return at + 1 < end and source[at] == ord("-") and source[at + 1] == ord("-")


@step
def skip_comment(source: Bytes, at: int, end: int) -> int:
    """Return the position after the comment or declaration whose < is at `at`."""
    close = find(source, ord(">"), at, end)
    if source[at + 1] == ord("!") and _dashes(source, at + 2, end):
        while close < end and not (
            _dashes(source, close - 2, end)
            or (
                close > at + 6 and source[close - 1] == ord("!") and _dashes(source, close - 3, end)
            )
        ):
            close = find(source, ord(">"), close + 1, end)
    return min(close + 1, end)


@step
def starts_cdata(source: Bytes, at: int, end: int) -> bool:
    n = 0
    while n < len(CDATA_START) and at + n < end and source[at + n] == CDATA_START[n]:
        n += 1
    return n == len(CDATA_START)


@step
def find_cdata_end(source: Bytes, at: int, end: int) -> int:
    """Return the position of the first `]]>` from `at` on, or `end`."""
    while True:
        at = find(source, ord("]"), at, end)
        if at + 2 >= end:
            return end
        if source[at + 1] == ord("]") and source[at + 2] == ord(">"):
            return at
        at += 1


@step
def follow_namespaces(stack: int, kind: int, closing: bool, self_closing: bool) -> int:
    """Return the stack of namespaces after a tag.

    The stack is an integer. Its lowest bit is 1 inside SVG or MathML, and 0 inside HTML.
    """
    if kind & ONLY_HTML or (closing and kind & BLOCK):
        while stack & 1:
            stack >>= 1
    elif closing:
        if kind & (HOLDS_HTML | FOREIGN) and not stack & 1:
            stack >>= 1
        if kind & FOREIGN:
            stack >>= 1
    elif not self_closing and (kind & FOREIGN or (kind & HOLDS_HTML and stack & 1)):
        stack = (stack & 2**60 - 1) << 1 | (kind & FOREIGN != 0)
    return stack


@step
def find_end_tag(source: Bytes, name: int, at: int, end: int) -> int:
    """Return where the raw text of the element `name` ends, or `end`.

    In a script, `<!-- <script> </script> -->` hides the inner end tag.
    """
    commented = nested = False
    while True:
        stop = find(source, ord("<"), at, end)
        while commented and at < stop:
            at = find(source, ord(">"), at, stop)
            if at < stop and _dashes(source, at - 2, end):
                commented = nested = False
            at += 1
        if stop + 2 >= end:
            return end
        if source[stop + 1] == ord("/"):
            if read_name(source, stop + 2, min(end, stop + 12))[0] == name:
                if not nested:
                    return stop
                nested = False
        elif commented:
            nested |= read_name(source, stop + 1, min(end, stop + 12))[0] == _SCRIPT
        elif name == _SCRIPT and source[stop + 1] == ord("!"):
            commented = _dashes(source, stop + 2, end)
        at = stop + 1


@step
def names_navigation(source: Bytes, start: int, end: int) -> bool:
    """Tell whether a class, id or role holds a word such as `menu` or `footer`."""
    while start < end:
        letters = between(source, start, 65, 90) | between(source, start, 97, 122)
        letters &= (1 << min(end - start, WIDTH)) - 1
        firsts, next_start = letters & ~(letters << 1), start + WIDTH
        while firsts:
            first = first_bit(firsts)
            after = first + first_bit(~(letters >> first))
            if after == WIDTH:  # The word may go on. One that fills the block is none of ours.
                next_start = start + first if first else _letters_end(source, next_start, end)
            elif look_up(_NAVIGATION_WORDS, _hash_lower(source, start + first, start + after)):
                return True
            firsts &= firsts - 1
        start = next_start
    return False


@inline
def _letters_end(source: Bytes, at: int, end: int) -> int:
    while at < end and is_letter(source[at]):
        at += 1
    return at

"""Terms for a page's form rather than its words: the title's shape, kinds of link, and sizes."""

import numpy as np

from webclf.features.blocks import equal, first_bit
from webclf.features.compiled import Bytes, Integers, find, unsigned
from webclf.features.html import zones
from webclf.features.html.markup import is_letter
from webclf.jit import step


def _spellings(terms: list[str]) -> Bytes:
    """Return a row of bytes for each term: the term, a space, then zeros."""
    padded = np.array([f"{term} \0" for term in terms], f"S{max(map(len, terms)) + 2}")
    return padded.view(np.uint8).reshape(len(terms), -1)


_LINK_KINDS = _spellings(
    ["#fragment", "../up", "/root", "same-host", "other-host", "not-http", "relative"]
)
_FRAGMENT, _UP, _ROOT, _SAME_HOST, _OTHER_HOST, _NOT_HTTP, _RELATIVE = range(7)

_TEXT = zones.visible(without=zones.NAVIGATION)
_ANCHORS = zones.visible(zones.ANCHOR, zones.NAVIGATION)
# Each size is a count of the bytes in some zones, perhaps per 64 bytes of other zones.
_SIZES = {
    "text": (_TEXT, ()),
    "heading": (zones.visible(zones.HEADING, zones.NAVIGATION), ()),
    "anchor": (_ANCHORS, ()),
    "navigation": (zones.visible(zones.NAVIGATION), ()),
    "title": ((zones.TITLE,), ()),
    "alt": ((zones.ALT,), ()),
    "tag": ((zones.TAGS,), ()),
    "link": ((zones.LINK_KINDS,), ()),
    "anchor/text": (_ANCHORS, _TEXT),
    "tag/text": ((zones.TAGS,), _TEXT),
}
_SIZE_ZONES = np.array([[zones.as_bits(part) for part in parts] for parts in _SIZES.values()])
_OCTAVES = 24
_SIZE_TERMS = _spellings(
    [
        f"{name}~{2**octave / (64 if per else 1):g}"
        for name, (_, per) in _SIZES.items()
        for octave in range(_OCTAVES)
    ]
)
MAX_SIZES_BYTES = 2 * len(_SIZES) * _SIZE_TERMS.shape[1]


@step
def _write(term: Bytes, out: Bytes, size: int, zone: int) -> int:
    for byte in term:
        if byte == 0:
            break
        out[0, size], out[1, size] = byte, zone
        size += 1
    return size


@step
def write_title_shape(out: Bytes, start: int, end: int) -> int:
    """Append the title in out[start:end], with runs of capitals, letters and digits as A, a, 0."""
    size = end
    for at in range(start - 2, end + 2):
        if at < start or at >= end:
            byte = ord("|") if at == start - 2 or at == end else ord(" ")
        else:
            byte = out[0, at]
            if byte <= 32:
                byte = ord(" ")
            elif 48 <= byte <= 57:
                byte = ord("0")
            elif is_letter(byte) or byte >= 128:
                byte = ord("A") if byte < 97 else ord("a")
        if size == end or out[0, size - 1] != byte:
            out[0, size], out[1, size] = byte, zones.TITLE_SHAPE
            size += 1
    return size


@step
def write_link_kind(source: Bytes, start: int, end: int, host: Bytes, out: Bytes, size: int) -> int:
    """Append a term for where the link source[start:end] leads."""
    slash = find(source, ord("/"), start, end)
    if slash + 1 < end and source[slash + 1] == ord("/"):
        host_end = find(source, ord("/"), slash + 2, end)
        same = 0 < len(host) <= host_end - slash - 2
        for back in range(1, same * len(host) + 1):
            same &= source[host_end - back] == host[len(host) - back]
        kind = _SAME_HOST if same else _OTHER_HOST
    elif start == end or source[start] == ord("#"):
        kind = _FRAGMENT
    elif slash == start:
        kind = _ROOT
    elif slash == start + 2 and source[start] == ord("."):
        kind = _UP
    else:
        kind = _NOT_HTTP if find(source, ord(":"), start, slash) < slash else _RELATIVE
    return _write(_LINK_KINDS[kind], out, size, zones.LINK_KINDS)


@step
def write_sizes(out: Bytes, start: int, size: int, totals: Integers) -> int:
    """Append the sizes of the page in out[start:size]. `totals` is scratch, one for each zone."""
    for zone in range(len(totals)):
        totals[zone] = 0
    while start < size:
        zone = out[1, unsigned(start)]
        length = min(first_bit(~equal(out[1], start, zone)), size - start)
        totals[zone] += length
        start += length
    for measure in range(len(_SIZE_ZONES)):
        amount = per = 0
        for zone in range(len(totals)):
            amount += totals[zone] * (_SIZE_ZONES[measure, 0] >> zone & 1)
            per += totals[zone] * (_SIZE_ZONES[measure, 1] >> zone & 1)
        if _SIZE_ZONES[measure, 1]:
            amount = 64 * amount // (per + 1)
        octave = min(int(np.log2(amount + 1.0)), _OCTAVES - 2)
        # The powers of two on both sides, so that pages of like size always share a term.
        for term in range(measure * _OCTAVES + octave, measure * _OCTAVES + octave + 2):
            size = _write(_SIZE_TERMS[term], out, size, zones.SIZES)
    return size

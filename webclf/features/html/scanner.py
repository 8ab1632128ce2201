"""Read every field of a batch of pages in one compiled pass over their bytes.

Parsers that build a tree cost a Python call for each node that is read, and stall on deep nesting.
This pass follows HTML's tokenizing rules and keeps no stack, so its time is linear in the size.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from webclf.features.compiled import Bytes, Integers, copy, find, hash_name, look_up, signed
from webclf.features.html import markup, shapes, zones
from webclf.features.html.addresses import describe_url
from webclf.features.html.decoding import decode, is_plain_text
from webclf.features.html.entities import copy_text
from webclf.features.html.markup import ELEMENTS, find_end_tag, read_attribute, read_name
from webclf.jit import loop, step
from webclf.page import Page

_A, _META, _NOSCRIPT, _SCRIPT, _TEMPLATE, _TITLE = map(
    hash_name, ["a", "meta", "noscript", "script", "template", "title"]
)
_ALT, _CLASS, _CONTENT, _HREF, _ID = map(hash_name, ["alt", "class", "content", "href", "id"])
_ROLE, _TYPE, _ITEMPROP, _ITEMTYPE = map(hash_name, ["role", "type", "itemprop", "itemtype"])
_NAME, _PROPERTY, _OG_TYPE = map(hash_name, ["name", "property", "og:type"])
_DESCRIPTION, _KEYWORDS = map(hash_name, ["description", "keywords"])
_JSON_LD, _JSON_TYPE = map(hash_name, ["ld+json", '@type"'])

# The most that a byte of a page can become. A title is written twice, and `&nGt;` is six bytes.
_GROWTH = 3


class Scanned(NamedTuple):
    """What was kept of some pages, one after another."""

    text: Bytes
    zones: Bytes
    ends: Integers


def scan(pages: Sequence[Page]) -> Scanned:
    parts: list[bytes] = []
    for page in pages:
        parts += *describe_url(page.url), decode(page).encode()
    bounds = np.cumsum([0, *map(len, parts)])
    source = np.frombuffer(b"".join(parts), np.uint8)
    plain = np.array([is_plain_text(page) for page in pages])
    out = np.empty((2, _GROWTH * len(source) + (shapes.MAX_SIZES_BYTES + 2) * len(pages)), np.uint8)
    aside = np.empty((2, _GROWTH * max(map(len, parts))), np.uint8)
    ends, totals = np.empty(len(pages), np.int64), np.empty(zones.IGNORED + 1, np.int64)
    _scan_pages(source, bounds, plain, out, ends, aside, totals)
    return Scanned(out[0, : ends[-1]], out[1, : ends[-1]], ends)


@step
def _separate(out: Bytes, size: int, byte: int) -> int:
    """End the word with a space, or the line with a newline."""
    if size == 0 or out[0, size - 1] == ord("\n"):
        return size
    size -= out[0, size - 1] == ord(" ")
    out[0, size] = byte
    out[1, size] = out[1, size - 1]
    return size + 1


@step
def _copy_line(source: Bytes, start: int, end: int, out: Bytes, size: int, zone: int) -> int:
    return _separate(out, copy_text(source, start, end, out, size, zone), signed(ord("\n")))


@step
def _copy_json_types(source: Bytes, at: int, end: int, out: Bytes, size: int) -> int:
    """Copy the first value of each "@type" in a block of JSON-LD."""
    quote = signed(ord('"'))
    while True:
        at = find(source, signed(ord("@")), at, end)
        if at + 6 >= end:
            return size
        if read_name(source, at, at + 6)[0] == _JSON_TYPE:
            start = find(source, quote, at + 6, end) + 1
            at = find(source, quote, start, end)
            size = _copy_line(source, start, at, out, size, signed(zones.METADATA))
        at += 1


@step
def _read_attributes(
    source: Bytes, at: int, end: int, name: int, host: Bytes, out: Bytes, size: int
) -> tuple[int, int, bool, bool]:
    """Copy what a start tag's attributes say about the page.

    Return the position of the tag's >, the new size of `out`, and whether the tag marks navigation
    and holds JSON-LD.
    """
    may_navigate = look_up(ELEMENTS, name) & markup.CONTAINER != 0
    navigation = json_ld = False
    content_zone = content_start = content_end = 0
    while True:
        attribute, start, stop, at = read_attribute(source, at, end)
        zone = 0
        if attribute == 0:
            break
        if attribute in (_CLASS, _ID, _ROLE):
            zone = zones.CLASSES
            navigation |= may_navigate and markup.names_navigation(source, start, stop)
        elif attribute == _HREF and name == _A:
            zone = zones.LINKS
            size = shapes.write_link_kind(source, start, stop, host, out, size)
        elif attribute == _ALT:
            zone = zones.ALT
        elif attribute in (_ITEMPROP, _ITEMTYPE):
            zone = zones.METADATA
        elif attribute == _TYPE and name == _SCRIPT:
            json_ld = read_name(source, max(start, stop - 7), stop)[0] == _JSON_LD
        elif name == _META and attribute == _CONTENT:
            content_start, content_end = start, stop
        elif name == _META and attribute in (_NAME, _PROPERTY):
            zone = zones.METADATA
            subject = read_name(source, start, stop)[0]
            if subject in (_DESCRIPTION, _KEYWORDS):
                content_zone = zones.DESCRIPTION
            elif subject == _OG_TYPE:
                content_zone = zones.METADATA
        if zone:
            size = _copy_line(source, start, stop, out, size, zone)
    if content_zone:
        size = _copy_line(source, content_start, content_end, out, size, content_zone)
    return at, size, navigation, json_ld


@step
def _scan_html(
    source: Bytes, at: int, end: int, host: Bytes, out: Bytes, size: int, aside: Bytes
) -> tuple[int, int]:
    """Append visible text to `out` and write all else to `aside`. Return the size of each."""
    kept = zone = templates = signed(0)
    # Navigation lasts until as many elements of its name have closed as have opened.
    navigation_name = navigation_depth = signed(0)
    titled, titles_close = False, True
    text_start = at
    while True:
        at = find(source, signed(ord("<")), at, end)
        follower = source[at + 1] if at + 1 < end else 0
        if at < end and not (markup.is_letter(follower) or follower in (33, 47, 63)):  # ! / ?
            at += 1
            continue
        if not templates:
            size = copy_text(source, text_start, at, out, size, zone)
        if at >= end:
            return size, kept
        closing = follower == ord("/")
        name_start = at + 1 + closing
        if name_start >= end or not markup.is_letter(source[name_start]):
            at = text_start = markup.skip_comment(source, at, end)
            continue

        name, at = read_name(source, name_start, end)
        kind = look_up(ELEMENTS, name)
        if kind & markup.CONTENT and not closing:
            zone &= ~zones.NAVIGATION
        region = zone & zones.NAVIGATION
        before = kept
        kept = copy_text(source, name_start, at, aside, kept, signed(zones.TAGS))
        kept = _separate(aside, kept, signed(ord(" ")))
        at, kept, navigation, json_ld = _read_attributes(source, at, end, name, host, aside, kept)
        if closing or (region and not json_ld):
            kept = before
        empty = at < end and source[at - 1] == ord("/")
        at = text_start = min(at + 1, end)

        if kind & (markup.BLOCK | markup.GAP) and not templates:
            size = _separate(out, size, ord("\n") if kind & markup.BLOCK else ord(" "))
        if region and name == navigation_name:
            navigation_depth += -1 if closing else 1
            if navigation_depth == 0:
                zone &= ~zones.NAVIGATION
        elif not region and not closing and (navigation or kind & markup.NAVIGATION):
            navigation_name, navigation_depth = name, 1
            zone |= zones.NAVIGATION
        bit = zones.HEADING if kind & markup.HEADING else 0
        bit |= zones.ANCHOR if name == _A else zones.NOSCRIPT if name == _NOSCRIPT else 0
        zone = zone & ~bit if closing else zone | bit

        if name == _TEMPLATE:
            templates = max(0, templates + (-1 if closing else 1))
        elif closing or empty:
            continue
        elif name == _TITLE:
            close = find_end_tag(source, name, at, end) if titles_close else end
            if close == end:
                titles_close = False
                close = find(source, signed(ord("<")), at, end)
            if not titled:  # Later titles belong to drawings.
                before = kept
                kept = _copy_line(source, at, close, aside, kept, signed(zones.TITLE))
                kept = shapes.write_title_shape(aside, before, kept)
            titled = True
            at = text_start = close
        elif kind & (markup.UNSEEN | markup.VERBATIM):
            at = find_end_tag(source, name, at, end)
            if json_ld:
                kept = _copy_json_types(source, text_start, at, aside, kept)
            if kind & markup.UNSEEN:
                text_start = at


@loop
def _scan_pages(
    source: Bytes,
    bounds: Integers,
    plain: Bytes,
    out: Bytes,
    ends: Integers,
    aside: Bytes,
    totals: Integers,
) -> None:
    """Each page is three parts of `source`: its host, its URL's description and its body."""
    size = signed(0)
    for page in range(len(ends)):
        host = source[bounds[3 * page] : bounds[3 * page + 1]]
        start, end = bounds[3 * page + 2], bounds[3 * page + 3]
        zone = zones.IGNORED
        for at in range(bounds[3 * page + 1], start):
            byte = source[at]
            if byte < 32:
                zone, byte = byte, ord("\n")
            out[0, size], out[1, size] = byte, zone
            size += 1
        out[0, size], out[1, size] = ord("\n"), zones.IGNORED
        first = size = size + 1
        kept = signed(0)
        if plain[page]:
            for at in range(start, end):
                out[0, size], out[1, size] = source[at], 0
                size += 1
        else:
            size, kept = _scan_html(source, start, end, host, out, size, aside)
        out[0, size], out[1, size] = ord("\n"), zones.IGNORED
        size += 1
        copy(aside[0], signed(0), kept, out[0], size)
        size = copy(aside[1], signed(0), kept, out[1], size)
        if not plain[page]:
            size = shapes.write_sizes(out, first, size, totals)
        ends[page] = size

"""Read every field of a batch of pages in one compiled pass over their bytes.

Parsers that build a tree cost a Python call for each node that is read, and stall on deep nesting.
This pass follows HTML's tokenizing rules and builds no tree, so its time is linear in the size.
"""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from webclf.features.blocks import BLOCK
from webclf.features.compiled import Bytes, Integers, copy, find, look_up
from webclf.features.html import markup, navigation, shapes, zones
from webclf.features.html.addresses import describe_url
from webclf.features.html.decoding import Syntax, decode, syntax_of
from webclf.features.html.entities import IN_ATTRIBUTE, IN_RAW_TEXT, IN_TEXT, copy_text
from webclf.features.html.json_prose import read_prose
from webclf.features.html.markup import (
    ELEMENTS,
    find_end_tag,
    hash_markup,
    read_attribute,
    read_name,
)
from webclf.features.html.page_data import SEPARATOR, find_data
from webclf.jit import loop, step
from webclf.page import Page

_A, _META, _NOSCRIPT, _SCRIPT, _TEMPLATE, _TITLE = map(
    hash_markup, ["a", "meta", "noscript", "script", "template", "title"]
)
_PLAINTEXT, _SELECT, _STYLE, _TEXTAREA = map(
    hash_markup, ["plaintext", "select", "style", "textarea"]
)
_SHADOW_ROOT = hash_markup("shadowrootmode")
_ALT, _CLASS, _CONTENT, _HREF, _ID = map(hash_markup, ["alt", "class", "content", "href", "id"])
_ROLE, _TYPE, _ITEMPROP, _ITEMTYPE = map(hash_markup, ["role", "type", "itemprop", "itemtype"])
_NAME, _PROPERTY, _OG_TYPE = map(hash_markup, ["name", "property", "og:type"])
_DESCRIPTION, _KEYWORDS = map(hash_markup, ["description", "keywords"])
_JSON_LD, _JSON_TYPE = map(hash_markup, ["ld+json", '@type"'])

# What a tag's attributes say about its element.
_MARKS_NAVIGATION, _HOLDS_JSON_LD, _IS_SHADOW_ROOT, _SELF_CLOSING = 1, 2, 4, 8

# The most that a byte of a page can become. A title is written twice, and `&nGt;` is six bytes.
_GROWTH = 3

# A page with fewer bytes of text than this may be a shell, which scripts fill from its data.
_SHELL_BYTES = 200


class Scanned(NamedTuple):
    """The UTF-8 that was kept of some pages, each byte's zone, and where each page ends."""

    text: Bytes
    zones: Bytes
    ends: Integers


def scan(pages: Sequence[Page]) -> Scanned:
    """Read the pages' text, URLs and markup into zones. A shell gets the prose in its data."""
    parts = [[*describe_url(page.url), decode(page).encode(), b""] for page in pages]
    syntaxes = np.array([syntax_of(page) for page in pages], np.int64)
    scanned, shells = _scan_parts(parts, syntaxes)
    for shell in np.flatnonzero(shells):
        if prose := read_prose(find_data(parts[shell][2])):
            start = scanned.ends[shell - 1] if shell else 0
            own = slice(start, scanned.ends[shell])
            shown = set(scanned.text[own][scanned.zones[own] < zones.TITLE].tobytes().split(b"\n"))
            pieces = (piece.encode() for piece in prose)
            parts[shell][3] = b"".join(b"%s%c" % (p, SEPARATOR) for p in pieces if p not in shown)
    return _scan_parts(parts, syntaxes)[0] if any(data for *_, data in parts) else scanned


def _scan_parts(pages: list[list[bytes]], syntaxes: Integers) -> tuple[Scanned, Bytes]:
    """Run `_scan_pages`, and return its result and which pages are shells."""
    sizes = [len(part) for parts in pages for part in parts]
    source = np.frombuffer(b"".join(chain(*pages, [bytes(BLOCK + 1)])), np.uint8)
    out = np.empty((2, _GROWTH * len(source) + (shapes.MAX_SIZES_BYTES + 2) * len(pages)), np.uint8)
    aside = np.empty((2, _GROWTH * (max(sizes) + BLOCK)), np.uint8)
    ends, totals = np.empty(len(pages), np.int64), np.empty(zones.IGNORED + 1, np.int64)
    shells = np.zeros(len(pages), np.uint8)
    _scan_pages(source, np.cumsum([0, *sizes]), syntaxes, out, ends, shells, aside, totals)
    return Scanned(out[0, : ends[-1]], out[1, : ends[-1]], ends), shells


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
    """Append a title or an attribute's value as a line of its own."""
    context = IN_TEXT if zone == zones.TITLE else IN_ATTRIBUTE
    size = copy_text(source, start, end, out, size, zone, context)
    return _separate(out, size, ord("\n"))


@step
def _copy_json_types(source: Bytes, at: int, end: int, out: Bytes, size: int) -> int:
    """Copy the first value of each "@type" in a block of JSON-LD."""
    quote = ord('"')
    while True:
        at = find(source, ord("@"), at, end)
        if at + 6 >= end:
            return size
        if read_name(source, at, at + 6)[0] == _JSON_TYPE:
            start = find(source, quote, at + 6, end) + 1
            at = find(source, quote, start, end)
            size = _copy_line(source, start, at, out, size, zones.METADATA)
        at += 1


@step
def _read_attributes(
    source: Bytes, at: int, end: int, name: int, wanted: bool, host: Bytes, out: Bytes, size: int
) -> tuple[int, int, int]:
    """Copy what a start tag's attributes say about the page, if that is `wanted`.

    Return the position of the tag's >, the new size of `out`, and the tag's flags.
    """
    may_navigate = look_up(ELEMENTS, name) & markup.CONTAINER != 0
    flags = value_end = 0
    content_zone = content_start = content_end = 0
    while True:
        attribute, start, stop, at = read_attribute(source, at, end)
        zone = 0
        if attribute == 0:
            break
        value_end = stop
        if attribute == _SHADOW_ROOT:
            flags |= _IS_SHADOW_ROOT
        if not wanted:
            continue
        if attribute in (_CLASS, _ID, _ROLE):
            zone = zones.CLASSES
            if may_navigate and markup.names_navigation(source, start, stop):
                flags |= _MARKS_NAVIGATION
        elif attribute == _HREF and name == _A:
            zone = zones.LINKS
            size = shapes.write_link_kind(source, start, stop, host, out, size)
        elif attribute == _ALT:
            zone = zones.ALT
        elif attribute in (_ITEMPROP, _ITEMTYPE):
            zone = zones.METADATA
        elif attribute == _TYPE and name == _SCRIPT:
            if read_name(source, max(start, stop - 7), stop)[0] == _JSON_LD:
                flags |= _HOLDS_JSON_LD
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
    if value_end < at < end and source[at - 1] == ord("/"):  # In `src=/x/>`, it is the value's.
        flags |= _SELF_CLOSING
    return at, size, flags


@step
def _scan_html(
    source: Bytes, at: int, end: int, xml: bool, host: Bytes, out: Bytes, size: int, aside: Bytes
) -> tuple[int, int, int]:
    """Append visible text to `out` and write all else to `aside`.

    Return the size of each, and the size of the text outside navigation. There, text in `noscript`
    counts a third, since it may be only a notice.
    """
    kept = text_size = zone = templates = namespaces = 0
    # Navigation lasts until as many elements of its name have closed as have opened.
    navigation_name = navigation_depth = 0
    titled, titles_close, in_select = False, True, False
    text_start, context = at, IN_TEXT
    # A browser that runs scripts skips to </noscript>, so nothing left open inside may outlast it.
    noscript_end = at
    while True:
        if context == IN_TEXT:
            at = find(source, ord("<"), at, end)
            follower = source[at + 1] if at + 1 < end else 0
            if at < end and not (markup.is_letter(follower) or follower in (33, 47, 63)):  # ! / ?
                at += 1
                continue
        if not templates and text_start < at:
            before, size = size, copy_text(source, text_start, at, out, size, zone, context)
            if not zone & zones.NAVIGATION:
                text_size += (size - before) // 3 if zone & zones.NOSCRIPT else size - before
            elif not in_select:
                navigation.mark_phrase(out, before, size, zone)
        if at >= end:
            return size, kept, text_size
        context = IN_TEXT
        if source[at] == ord("]"):  # The end of CDATA.
            at = text_start = at + 3
            continue
        limit = noscript_end if at < noscript_end else end
        foreign = namespaces & 1 != 0
        closing = source[at + 1] == ord("/")
        name_start = at + 1 + closing
        if name_start >= end or not markup.is_letter(source[name_start]):
            if (foreign or xml) and markup.starts_cdata(source, at, end):
                text_start, context = at + len(markup.CDATA_START), IN_RAW_TEXT
                at = markup.find_cdata_end(source, text_start, end)
            else:
                at = text_start = markup.skip_comment(source, at, limit)
            continue

        name, at = read_name(source, name_start, end)
        kind = look_up(ELEMENTS, name)
        if kind & markup.CONTENT and not closing and not templates:
            zone &= ~zones.NAVIGATION
        in_navigation = zone & zones.NAVIGATION
        before = kept
        wanted = not closing and (not in_navigation or name == _SCRIPT)
        if wanted:
            kept = copy_text(source, name_start, at, aside, kept, zones.TAGS, IN_RAW_TEXT)
            kept = _separate(aside, kept, ord(" "))
        at, kept, flags = _read_attributes(source, at, end, name, wanted, host, aside, kept)
        if in_navigation and not flags & _HOLDS_JSON_LD:
            kept = before
        at = text_start = min(at + 1, end)

        if kind & (markup.BLOCK | markup.GAP) and not templates:
            size = _separate(out, size, ord("\n") if kind & markup.BLOCK else ord(" "))
        self_closing = flags & _SELF_CLOSING != 0
        namespaces = markup.follow_namespaces(namespaces, kind, closing, self_closing)
        if self_closing and (foreign or xml) and not closing:  # HTML ignores the slash.
            continue
        if not templates:
            if in_navigation and name == navigation_name:
                navigation_depth += -1 if closing else 1
                if navigation_depth == 0:
                    zone &= ~zones.NAVIGATION
            elif not (in_navigation or closing) and (
                flags & _MARKS_NAVIGATION or kind & markup.NAVIGATION
            ):
                navigation_name, navigation_depth = name, 1
                zone |= zones.NAVIGATION
            bit = zones.HEADING if kind & markup.HEADING else 0
            bit |= zones.ANCHOR if name == _A else zones.NOSCRIPT if name == _NOSCRIPT else 0
            zone = zone & ~bit if closing else zone | bit
            if name == _SELECT or kind & markup.CONTAINER:
                in_select = name == _SELECT and not closing

        limit = max(limit, at)
        if closing:
            templates -= name == _TEMPLATE and templates > 0
        elif name == _NOSCRIPT:
            noscript_end = (
                noscript_end if at < noscript_end else find_end_tag(source, name, at, end)
            )
        elif name == _TITLE:
            close = find_end_tag(source, name, at, end) if titles_close else end
            if close == end:
                titles_close = False
                close = find(source, ord("<"), at, end)
            if not (titled or foreign or templates):  # A drawing's title is not the page's.
                titled, before = True, kept
                kept = _copy_line(source, at, close, aside, kept, zones.TITLE)
                kept = shapes.write_title_shape(aside, before, kept)
            at = text_start = close
        elif foreign and name != _SCRIPT and name != _STYLE:
            continue
        elif name == _TEMPLATE:
            templates += templates > 0 or not flags & _IS_SHADOW_ROOT  # A shadow root is shown.
        elif kind & (markup.UNSEEN | markup.VERBATIM):
            at = limit if name == _PLAINTEXT else find_end_tag(source, name, at, limit)
            if flags & _HOLDS_JSON_LD:
                kept = _copy_json_types(source, text_start, at, aside, kept)
            if kind & markup.UNSEEN:
                text_start = at
            elif name != _TEXTAREA:
                context = IN_RAW_TEXT


@loop
def _scan_pages(
    source: Bytes,
    bounds: Integers,
    syntaxes: Integers,
    out: Bytes,
    ends: Integers,
    shells: Bytes,
    aside: Bytes,
    totals: Integers,
) -> None:
    """Scan each page into `out`. Its parts of `source` are its host, URL description and body.

    A fourth part holds pieces of HTML from its data, each ended by SEPARATOR. `shells` gets
    whether each page has next to no text.
    """
    size = 0
    for page in range(len(ends)):
        host = source[bounds[4 * page] : bounds[4 * page + 1]]
        start, end = bounds[4 * page + 2], bounds[4 * page + 3]
        zone = zones.IGNORED
        for at in range(bounds[4 * page + 1], start):
            byte = source[at]
            if byte < 32:
                zone, byte = byte, ord("\n")
            out[0, size], out[1, size] = byte, zone
            size += 1
        out[0, size], out[1, size] = ord("\n"), zones.IGNORED
        first = size = size + 1
        kept = 0
        plain, xml = syntaxes[page] == Syntax.TEXT.value, syntaxes[page] == Syntax.XML.value
        if plain:
            for at in range(start, end):
                out[0, size], out[1, size] = source[at], 0
                size += 1
        else:
            at, data_end = end, bounds[4 * page + 4]
            while at < data_end:  # Only the text of these is kept: the page overwrites `aside`.
                stop = find(source, SEPARATOR, at, data_end)
                size = _scan_html(source, at, stop, xml, host, out, size, aside)[0]
                size, at = _separate(out, size, ord("\n")), stop + 1
            size, kept, text_size = _scan_html(source, start, end, xml, host, out, size, aside)
            shells[page] = text_size < _SHELL_BYTES
            navigation.restore_prose(out, first, size, text_size)
        out[0, size], out[1, size] = ord("\n"), zones.IGNORED
        size += 1
        copy(aside[0], 0, kept, out[0], size)
        size = copy(aside[1], 0, kept, out[1], size)
        if not plain:
            size = shapes.write_sizes(out, first, size, totals)
        ends[page] = size

"""Reading links, refreshes and the wishes of a site's owner from a page, as a browser does."""

import html
import re
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import quote

import frostwork
from w3lib.encoding import html_encoding, http_content_type_encoding

from webclf.crawler.errors import FetchError
from webclf.crawler.options import PRODUCT
from webclf.crawler.responses import HeaderPairs, escape_bytes, header_values
from webclf.features.html.decoding import decode
from webclf.page import Page
from webclf.store.records import Record
from webclf.store.states import State
from webclf.urls import absolute, key_of

_INSTANT_REFRESH_SECONDS = 1

_FIELDS = (
    frostwork.Page()
    .field_all(
        "links",
        'a:not([rel~="nofollow" i])::attr(href), area:not([rel~="nofollow" i])::attr(href), '
        "frame::attr(src)",
    )
    .field("base", "base::attr(href)")
    .field_all(
        "robots", f'meta[name="robots" i]::attr(content), meta[name="{PRODUCT}" i]::attr(content)'
    )
    .field_all("refresh", 'meta[http-equiv="refresh" i]::attr(content)')
)
_LINK_TEXTS = (
    frostwork.Page()
    .field("base", "base::attr(href)")
    .many(
        "links",
        "a[href]",
        {"href": "a::attr(href)", "text": ("a ::text", "join", " "), "alt": "img::attr(alt)"},
    )
)
# The scanner searches all open elements for each stray end tag, which is quadratic on a page
# nested thousands deep. So a page with very many tags loses those that cannot matter to links.
_MANY_TAGS = 30_000
_OTHER_TAG = re.compile(
    r"<(?!!|/?(a|area|frame|base|meta|script|style|textarea|title|iframe|noframes|xmp)[\s/>])",
    re.IGNORECASE,
)
_NO_PART_OF_LINKS = re.compile(
    r"</?(?!(?:a|img|base|script|style|textarea|title|iframe|noframes|xmp)[\s/>])[a-z][^<>]*>",
    re.IGNORECASE,
)
_INERT = re.compile(
    r"<!--.*?(?:-->|\Z)|<(script|style|textarea|title|noscript|template)[\s/>].*?(?:</\1[^>]*>?|\Z)",
    re.IGNORECASE | re.DOTALL,
)
_TAG = re.compile(r"<[^>]*>?")
# The HTML standard's "shared declarative refresh steps".
_REFRESH = re.compile(
    r"""\s*(?=[\d.])0*(?P<seconds>\d*+)[\d.]*+(?:\Z|(?=[;,\s])\s*[;,]?\s*(?:url\s*=\s*)?
    (?:"(?P<double>[^"]*)|'(?P<single>[^']*)|(?P<bare>.*)))""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE | re.ASCII,
)
_NEEDS_ONLY_DIRECTORY = re.compile(r"[\w./][^:]*")
_NOT_ASCII = re.compile(r"[^\0-\x7f]+")
_FOR_ONE_ROBOT = re.compile(r"\s*(?!max-|unavailable_after)([\w-]+)\s*:")


class PageLinks(NamedTuple):
    """The links that may be followed from a page, and whether it may be stored."""

    links: list[str]
    noindex: bool
    redirect: str | None
    """The target of a refresh that comes at once."""


def read_links(
    page: Page, headers: HeaderPairs = (), with_links: bool = True, may_reload: bool = False
) -> PageLinks:
    """Read a page, or raise FetchError: one odd page must not end a crawl, and every resume.

    With `may_reload`, a refresh to the page itself is a redirect too, if it brings a cookie or
    another spelling of the URL.
    """
    try:
        return _read(page, headers, with_links, may_reload)
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic in Rust is no Exception.
        raise FetchError(State.FAILED, "unreadable page", str(error)) from None


def _read(page: Page, headers: HeaderPairs, with_links: bool, may_reload: bool) -> PageLinks:
    found = _extract(page)
    if found["refresh"] or found["base"]:  # A browser that runs scripts ignores some of these.
        active = _extract(Page(_INERT.sub(" ", decode(page))))
        found |= {"refresh": active["refresh"], "base": active["base"]}
    base = (found["base"] and absolute(found["base"], page.url)) or page.url
    refreshes = [(escape_bytes(value), page.url) for value in header_values(headers, "refresh")]
    seconds, target = _first_refresh([*refreshes, *((v, base) for v in found["refresh"])], page)
    if target and key_of(target) == key_of(page.url):
        differs = target != page.url or header_values(headers, "set-cookie")
        target = target if may_reload and differs else None
    if target and seconds <= _INSTANT_REFRESH_SECONDS:
        return PageLinks([], noindex=False, redirect=target)
    wishes = _directives([*found["robots"], *header_values(headers, "x-robots-tag")])
    links = []
    if with_links and not wishes & {"nofollow", "none"}:
        links = _resolve_all([*found["links"], *filter(None, [target])], base, page)
    return PageLinks(links, noindex=bool(wishes & {"noindex", "none"}), redirect=None)


def stored_links(record: Record) -> list[str]:
    """Return the links of a page in the store, which may have no URL or be unreadable."""
    with suppress(FetchError):
        if url := absolute(record.page.url):
            return read_links(replace(record.page, url=url), record.headers).links
    return []


def visible_text(page: Page) -> str:
    """Return roughly the text that a page shows, without the cost of loading the feature code."""
    return html.unescape(_TAG.sub(" ", _INERT.sub(" ", decode(page))))


def link_texts(page: Page) -> dict[str, str]:
    """Return the text of the first link to each URL that has one, on a page that has been read."""
    # Inside other elements a link that is never closed would take the text of all later ones.
    found = _extract(Page(_NO_PART_OF_LINKS.sub(" ", decode(page))), _LINK_TEXTS)
    base = (found["base"] and absolute(found["base"], page.url)) or page.url
    directory = _directory_of(base)
    return {
        url: text
        for link in reversed(found["links"])
        if (text := " ".join((link["text"] or "").split() or (link["alt"] or "").split()))
        and (url := _resolve(link["href"], base, directory, page))
    }


def _extract(page: Page, fields: frostwork.Page = _FIELDS) -> dict[str, Any]:
    if len(page.body) > 3 * _MANY_TAGS and page.body.count(b"<") > _MANY_TAGS:
        page = Page(_OTHER_TAG.sub(" ", decode(page)))
    return fields.extract(_padded(page), http_content_type_encoding(page.content_type)).to_dict()


def _padded(page: Page) -> bytes:
    """Return the body and one more byte, since frostwork panics on one that ends in `<meta`."""
    return page.body + b" "


def _first_refresh(refreshes: list[tuple[str, str]], page: Page) -> tuple[float, str | None]:
    """Return the delay of the first valid (content, base URL), and its target."""
    for content, base in refreshes:
        if parts := _REFRESH.match(content):
            reference = parts["double"] or parts["single"] or parts["bare"]
            target = absolute(_encode_query(reference, page), base) if reference else page.url
            return float(parts["seconds"] or 0), target
    return 0, None


def _directives(values: list[str]) -> set[str]:
    """Return the words of meta robots and X-Robots-Tag values that address this crawler."""
    words: set[str] = set()
    for value in values:
        for_us = True
        for part in value.lower().split(","):
            if robot := _FOR_ONE_ROBOT.match(part):
                for_us, part = robot[1] == PRODUCT, part[robot.end() :]
            if for_us and ":" not in part:
                words.update(part.split())
    return words


def _resolve_all(references: list[str], base: str, page: Page) -> list[str]:
    directory = _directory_of(base)
    distinct = dict.fromkeys([each[: each.find("#") + 1] or each for each in references])
    urls = [_resolve(reference, base, directory, page) for reference in distinct]
    return list(dict.fromkeys(filter(None, urls)))


def _directory_of(url: str) -> str:
    return url[: url.partition("?")[0].rindex("/") + 1]


def _resolve(reference: str, base: str, directory: str, page: Page) -> str | None:
    if not reference.isascii():
        reference = _encode_query(reference, page)
    return _from_directory(reference, directory) or absolute(reference, base)


@lru_cache(maxsize=2**14)
def _from_directory(reference: str, directory: str) -> str | None:
    """Resolve a reference that means the same on every page of a directory, once for them all."""
    return absolute(reference, directory) if _NEEDS_ONLY_DIRECTORY.fullmatch(reference) else None


def _encode_query(reference: str, page: Page) -> str:
    """Escape a reference's query in the page's encoding. Its path is always UTF-8."""
    path, mark, query = reference.partition("?")
    if query.isascii() or (encoding := _encoding_of(page)).startswith("utf"):
        return reference

    def escape(text: re.Match[str]) -> str:
        return quote(text[0].encode(encoding, "xmlcharrefreplace"), safe="")

    return path + mark + _NOT_ASCII.sub(escape, query)


@lru_cache(maxsize=1)
def _encoding_of(page: Page) -> str:
    encoding = html_encoding(page.content_type, _padded(page))
    return "utf-8" if encoding in ("x-user-defined", "replacement") else encoding  # No such codecs.

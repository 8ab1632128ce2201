"""From what callers hand over to a page, and from its bytes to characters."""

import re
from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import Any, Protocol, runtime_checkable

from frostwork.encoding import autodetect_encoding
from w3lib.encoding import html_to_unicode

from webclf.errors import InputError
from webclf.page import Content, Page

_LONGEST_URL = 2**13
_BARE_URL = re.compile(
    r"(https?://|www\.)[^\s<>]+|([\w-]++\.)++([a-z]{2,}/[^\s<>]*|com|org|net|edu|gov|io|uk|de)",
    re.IGNORECASE,
)


@runtime_checkable
class Response(Protocol):
    """What is read of a Scrapy response."""

    url: str
    body: bytes
    headers: Any


AnyPage = Page | Content | Response


class Syntax(IntEnum):
    HTML = 0
    XML = 1
    TEXT = 2


def as_page(page: AnyPage) -> Page:
    """Return a page record for a record, for HTML as a string or bytes, or for a response."""
    if isinstance(page, Page):
        return page
    if isinstance(page, Content):
        record = Page(page)
        text = record.body.decode(errors="replace").strip() if len(page) <= _LONGEST_URL else ""
        if _BARE_URL.fullmatch(text):
            raise InputError(
                f"{text[:200]!r} is a URL, not a page, and nothing is fetched here. Pass the "
                "page's HTML, or webclf.Page(html, url=url), or use the command `webclf predict`."
            )
        return record
    if isinstance(page, Response):
        if (status := getattr(page, "status", 200)) >= 300:
            return Page(b"", page.url, failure=f"HTTP {status}")
        return Page(page.body, page.url, content_type=page.headers.get("Content-Type"))
    raise InputError(
        "A page must be HTML (str or bytes), a webclf.Page or a Scrapy response, "
        f"not {type(page).__name__}."
    )


def as_pages(pages: Iterable[AnyPage]) -> Iterator[Page]:
    """Return a page record for each of some pages, refusing what only looks like a list of them."""
    if isinstance(pages, Page | Content | Response):
        as_page(pages)  # A URL has its own message.
        raise InputError("Expected a list of pages, but got one page. Put it in a list.")
    if getattr(pages, "ndim", 1) != 1:  # A data frame would yield the names of its columns.
        raise InputError("Expected a list of pages, but got a table. Pass one column of it.")
    return map(as_page, pages)


def syntax_of(page: Page) -> Syntax:
    """Return how a browser would parse the page: by its content type, or its file's name."""
    if page.media_type == "text/plain":
        return Syntax.TEXT
    if page.media_type:
        return Syntax.XML if page.media_type == "application/xhtml+xml" else Syntax.HTML
    return Syntax.XML if page.origin.lower().endswith(".xhtml") else Syntax.HTML


def decode(page: Page) -> str:
    """Return the page's source as a browser decodes it."""
    content_type = page.content_type
    if content_type.strip().lower() == "text/plain":  # A <meta> in plain text declares nothing.
        content_type += f"; charset={autodetect_encoding(page.body)}"
    # w3lib panics on a body that is cut off inside a <meta tag, which one more byte prevents.
    cut_off = page.body[-5:].lower() == b"<meta"
    return html_to_unicode(content_type, page.body + b" " if cut_off else page.body)[1]

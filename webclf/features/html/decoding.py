"""From what callers hand over to a page, and from its bytes to characters."""

from collections.abc import Iterable, Iterator
from enum import IntEnum

from frostwork.encoding import autodetect_encoding
from w3lib.encoding import html_to_unicode

from webclf.errors import InputError
from webclf.page import Content, Page


class Syntax(IntEnum):
    HTML = 0
    XML = 1
    TEXT = 2


def as_page(page: Page | Content) -> Page:
    """Return a page record for a record, or for HTML as a string or bytes."""
    if isinstance(page, Page):
        return page
    if isinstance(page, Content):
        return Page(page)
    raise InputError(
        f"A page must be HTML (str or bytes) or a webclf.Page, not {type(page).__name__}."
    )


def as_pages(pages: Iterable[Page | Content]) -> Iterator[Page]:
    """Return a page record for each of some pages, refusing what only looks like a list of them."""
    if isinstance(pages, Page | Content):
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

"""From what callers hand over to a page, and from its bytes to characters."""

from collections.abc import Iterable, Iterator

from w3lib.encoding import html_to_unicode

from webclf.errors import InputError
from webclf.page import UTF8_HTML, Page


def as_page(page: Page | str | bytes) -> Page:
    """Return a page record for a record, or for HTML as a string or bytes."""
    if isinstance(page, Page):
        return page
    if isinstance(page, str):
        return Page(page.encode("utf-8", "replace"), content_type=UTF8_HTML)
    if isinstance(page, bytes):
        return Page(page)
    raise InputError(
        f"A page must be HTML (str or bytes) or a webclf.Page, not {type(page).__name__}."
    )


def as_pages(pages: Iterable[Page | str | bytes]) -> Iterator[Page]:
    if isinstance(pages, Page | str | bytes):
        raise InputError("Expected a list of pages, but got one page. Put it in a list.")
    if getattr(pages, "ndim", 1) != 1:  # A data frame would yield the names of its columns.
        raise InputError("Expected a list of pages, but got a table. Pass one column of it.")
    return map(as_page, pages)


def is_plain_text(page: Page) -> bool:
    return page.content_type.lstrip().lower().startswith("text/plain")


def decode(page: Page) -> str:
    """Return the page's source as a browser decodes it."""
    # w3lib panics on a body that is cut off inside a <meta tag, which one more byte prevents.
    cut_off = page.body[-5:].lower() == b"<meta"
    return html_to_unicode(page.content_type, page.body + b" " if cut_off else page.body)[1]

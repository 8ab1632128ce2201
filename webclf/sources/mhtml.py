"""MHTML, in which browsers save a page with its pictures and styles as one MIME message."""

import re
from collections.abc import Iterator
from dataclasses import replace
from email.message import Message
from email.parser import HeaderParser
from itertools import chain
from typing import cast

from webclf.page import MAX_PAGE_BYTES, Page
from webclf.sources.skips import NOT_A_PAGE, TOO_LARGE, Skip

# Only so much of a file is read. The page comes first, and takes three bytes for one at most.
MAX_MHTML_BYTES = 4 * MAX_PAGE_BYTES
_MAX_HEADER_BYTES, _MAX_PARTS, _MAX_DEPTH = 2**14, 1000, 2
_PAGE_TYPES = ("text/html", "application/xhtml+xml")
_FIRST_HEADER = re.compile(rb"(\xef\xbb\xbf)?\s*+[\w-]++:")
_MARK_OF_MHTML = re.compile(
    rb"^content-type:\s*+multipart/related|^from: \W?saved by |^x-document-type:", re.I | re.M
)
_BLANK_LINE = re.compile(rb"(?:\A|\r?\n)\r?\n")


def is_mhtml(start: bytes) -> bool:
    """Tell whether a file that starts with these bytes is a page saved as MHTML."""
    if not _FIRST_HEADER.match(start):
        return False
    head = _BLANK_LINE.split(start.lstrip(), 1)[0]
    return bool(_MARK_OF_MHTML.search(head)) or all(
        name in head.lower() for name in (b"mime-version:", b"content-location:")
    )


def _parts(message: bytes, depth: int = 0) -> Iterator[tuple[Message, bytes]]:
    """Yield the headers and the encoded body of a message, and then of each of its parts.

    The standard parser would build every line of every picture before giving us the page.
    """
    head, *rest = _BLANK_LINE.split(message, 1)
    headers = HeaderParser().parsestr(head[:_MAX_HEADER_BYTES].decode("utf-8-sig", "replace"))
    body = b"".join(rest)
    yield headers, body
    if depth < _MAX_DEPTH and (boundary := headers.get_boundary()):
        delimiter = rb"(?:\A|\r?\n)--%s(?:--)?[ \t]*+(?:\r?\n|\Z)" % re.escape(boundary.encode())
        for part in re.split(delimiter, body, maxsplit=_MAX_PARTS)[1:]:
            yield from _parts(part, depth + 1)


def read_mhtml(file: Page) -> Page | Skip:
    """Return the main document of a saved file, with its URL and charset. Frames are left out."""
    parts = _parts(file.body.lstrip())
    top = next(parts)
    root_id = top[0].get_param("start")
    for headers, body in chain([top], parts):
        if headers.get_content_type() in _PAGE_TYPES and root_id in (None, headers["Content-ID"]):
            headers.set_payload(body)
            break
    else:
        return Skip(file.origin, NOT_A_PAGE, file.label)
    body = cast(bytes, headers.get_payload(decode=True))
    if len(body) > MAX_PAGE_BYTES:
        return Skip(file.origin, TOO_LARGE, file.label)
    location = top[0]["Snapshot-Content-Location"] or headers["Content-Location"] or ""
    url = "".join(location.split()) if re.match(r"(?i)\s*https?:", location) else ""
    content_type = " ".join(headers["Content-Type"].split())
    return replace(file, body=body, url=file.url or url, content_type=content_type)

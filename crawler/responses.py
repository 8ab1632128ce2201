"""What a response's status, headers and first bytes mean, as the Fetch standard reads them."""

import io
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from urllib.parse import quote

from scrapy.http import Response

from webclf.crawler.errors import TransientError
from webclf.page import Page
from webclf.urls import absolute

HeaderPairs = Iterable[tuple[str, str]]

REDIRECTS = (301, 302, 303, 307, 308)
NOT_MODIFIED = 304
HTML_TYPES = ("text/html", "application/xhtml+xml")
SNIFFED_TYPES = ("", "unknown/unknown", "application/unknown", "text/xml", "application/xml")

_LONGEST_PAUSE_SECONDS = 30 * 24 * 3600
_CODINGS = ("gzip", "x-gzip", "deflate", "br", "zstd")
_LIST_MEMBER = re.compile(r'(?:[^,"]|"[^"]*"?)+')
_MEDIA_TYPE = re.compile(r"\s*([\w.+-]+/[\w.+-]+)")
_SNIFFED_BYTES = 1445
_HTML_START = re.compile(rb"\s*<(!--|!doctype\s+html|(?!svg|rss|feed)[a-z]+\d?[\s/>])", re.I)
_XHTML_START = re.compile(rb"\s*(<[?!][^>]*>\s*)*<html[\s>]", re.I)


def has_content(status: int) -> bool:
    """Tell whether the body is the resource. That of a 202 only says that it is not ready."""
    return 200 <= status < 300 and status not in (202, 204, 205)


def may_pass(status: int) -> bool:
    return status in (408, 429) or status >= 500


def header_pairs(response: Response) -> tuple[tuple[str, str], ...]:
    return tuple(
        (name.decode("latin-1"), value.decode("latin-1"))
        for name, values in response.headers.items()
        for value in values
    )


def page_of(response: Response, not_found: bool = False) -> Page:
    values = response.headers.getlist("Content-Type")
    declared = content_type(("content-type", value.decode("latin-1")) for value in values)
    return Page(response.body, response.url, content_type=declared, not_found=not_found)


def header_values(headers: HeaderPairs, lower_name: str) -> list[str]:
    return [value.strip(" \t") for name, value in headers if name.lower() == lower_name]


def escape_bytes(value: str) -> str:
    """Return a URL from a header with its raw bytes escaped, whatever their encoding."""
    return quote(value, safe=bytes(range(128)), encoding="latin-1")


def location(response: Response) -> str | None:
    """Return a redirect's target, or None if it names no single http(s) URL."""
    values = set(header_values(header_pairs(response), "location")) - {""}
    return absolute(escape_bytes(values.pop()), response.url) if len(values) == 1 else None


def retry_after(response: Response) -> float:
    """Return the seconds for which the server asks to be left alone."""
    value, date = (
        (response.headers.get(name) or b"").decode("latin-1") for name in ("Retry-After", "Date")
    )
    seconds = 0.0
    with suppress(ValueError, OverflowError):
        if until := parsedate_tz(value):
            now = parsedate_tz(date)  # The server's own clock may differ from ours.
            seconds = mktime_tz(until) - (mktime_tz(now) if now else time.time())
        else:
            seconds = float(value)
    return min(seconds, _LONGEST_PAUSE_SECONDS) if seconds > 0 else 0.0


def media_type(content_type: str) -> str:
    found = _MEDIA_TYPE.match(content_type)
    return found[1].lower() if found else ""


def content_type(headers: HeaderPairs) -> str:
    """Return the last valid Content-Type. One that repeats a type does not undo its charset."""
    chosen = ""
    for value in _LIST_MEMBER.findall(",".join(header_values(headers, "content-type"))):
        kind = media_type(value)
        if kind and (kind != media_type(chosen) or "charset" in value.lower()):
            chosen = value.strip()
    return chosen


def looks_like_html(body: bytes, declared: str) -> bool:
    """Tell whether a body whose type is one of SNIFFED_TYPES is a web page."""
    # Without a byte order mark and zeros, the markup of UTF-8 and of UTF-16 is ASCII.
    start = body[:_SNIFFED_BYTES].lstrip(b"\xef\xbb\xbf\xfe\xff").replace(b"\0", b"")
    return bool(_XHTML_START.match(start) or ("xml" not in declared and _HTML_START.match(start)))


def decode_content(body: bytes, headers: HeaderPairs, limit: int) -> bytes:
    """Undo a body's content codings, and return at most `limit` bytes. Unknown ones are ignored."""
    listed = ",".join(header_values(headers, "content-encoding")).lower().split(",")
    codings = ", ".join(coding for coding in map(str.strip, listed) if coding in _CODINGS)
    if not (codings and body):
        return body
    import urllib3

    try:
        stream = urllib3.HTTPResponse(
            io.BytesIO(body), {"Content-Encoding": codings}, preload_content=False
        )
        return stream.read(limit)
    except urllib3.exceptions.DecodeError:
        raise TransientError("broken body", "wrongly compressed") from None

"""Trying the other forms of an address that was typed without a scheme."""

import re
from collections.abc import Iterable

from webclf.crawler.errors import PRIVATE_ADDRESS, FetchError
from webclf.urls import absolute

# A gateway or proxy answers with these statuses for a server that it cannot reach.
_NOTHING_THERE = re.compile(r"unknown host|proxy error|robots.txt unavailable: HTTP 5(0[234]|[23])")
_NO_CONNECTION = (
    PRIVATE_ADDRESS,
    "bad certificate",
    "cannot connect",
    "connection dropped",
    "invalid response",
    "redirect loop",
    "timeout",
    "TLS error",
)


class Fallbacks:
    """The URLs that are left to try for an address, and the failure to report if all fail."""

    def __init__(self, urls: Iterable[str]) -> None:
        self._urls = filter(None, map(absolute, urls))
        self.error: FetchError | None = None

    def after(self, error: FetchError) -> str | None:
        """Return the next URL to try, if any. A server's refusal or error page is final."""
        says_little = _NOTHING_THERE.match(str(error))
        if not (says_little or error.cause in _NO_CONNECTION):
            self.error = error
            return None
        if not self.error or (_NOTHING_THERE.match(str(self.error)) and not says_little):
            self.error = error
        return next(self._urls, None)

"""The downloader middleware that gives a site its cookies back. They are kept only in memory."""

import re

from scrapy import Request
from scrapy.http import Response
from scrapy.http.cookies import CookieJar

from webclf.urls import bare_host

MAX_COOKIES_PER_HOST = 180
"""As in browsers."""

_SENDABLE = re.compile(rb"[^\0-\x1f\x7f]{1,4096}")


class CookiesMiddleware:
    """Has a jar for each host and its `www`, so that a cookie reaches no other site."""

    def __init__(self) -> None:
        self._jars: dict[str, CookieJar] = {}

    def process_request(self, request: Request) -> None:
        if jar := self._jars.get(bare_host(request.url)):
            # A retry has the header of the last attempt. Another middleware's cookies must stay.
            sent = request.headers.pop("Cookie", None) or []
            given = request.meta.setdefault("given_cookies", sent)
            jar.add_cookie_header(request)
            own = b"; ".join(request.headers.pop("Cookie", None) or []).split(b"; ")
            if pairs := [*given, *(pair for pair in own if _SENDABLE.fullmatch(pair))]:
                request.headers["Cookie"] = b"; ".join(pairs)

    def process_response(self, request: Request, response: Response) -> Response:
        if "Set-Cookie" in response.headers:
            jar = self._jars.get(name := bare_host(request.url))
            if jar is None or len(jar) > MAX_COOKIES_PER_HOST:
                jar = self._jars[name] = CookieJar()
            jar.extract_cookies(response, request)
        return response

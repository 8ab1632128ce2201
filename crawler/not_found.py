"""The downloader middleware that notices soft 404s, in any language.

A soft 404 has the words that its server gives, with status 200, for an address that cannot exist.
If the home page has them too, the server gives its one page for every address, and that is real.
"""

import asyncio
import re
import secrets
from array import array
from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import unquote

from scrapy import Request
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from webclf.crawler import responses
from webclf.crawler.component import Component
from webclf.crawler.errors import FetchError
from webclf.crawler.items import PAGE, PROBE, ROBOTS
from webclf.crawler.links import visible_text
from webclf.page import Page
from webclf.urls import bare_host, origin_of

if TYPE_CHECKING:
    from webclf.crawler.spider import PageSpider

_GONE = (404, 410)
_MAX_HOPS = 5
# In Thai, Japanese, Chinese and Korean an echoed path may touch the next word, so they go by signs.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u9fff\uac00-\ud7af"
_WORD = re.compile(f"[{_UNSPACED}]|[^\\W_{_UNSPACED}]+")


def _words(text: str) -> set[int]:
    """Return the hashes of the words that have no digit."""
    return {hash(word) for word in set(_WORD.findall(text.lower())) if word.isalpha()}


def _page_words(source: Response | Page) -> set[int]:
    page = source if isinstance(source, Page) else responses.page_of(source)
    return _words(visible_text(page)) - _words("robots.txt")


@dataclass(slots=True)
class _Origin:
    answer: "array[int] | None" = None
    """The words given for an address that cannot exist. Empty if the server is honest."""
    home: int | None = None
    """The hash of the home page's words."""
    asking: asyncio.Lock | None = None


class NotFoundMiddleware(Component):
    """Sets `meta["not_found"]`. It asks a server only what its other answers have not shown."""

    def __init__(self, spider: "PageSpider") -> None:
        super().__init__(spider)
        self._origins: defaultdict[str, _Origin] = defaultdict(_Origin)

    async def process_response(self, request: Request, response: Response) -> Response:
        name = origin_of(response.url)
        origin, path, kind = (
            self._origins[name],
            response.url[len(name) :],
            request.meta.get("kind"),
        )
        if origin.answer is not None and not origin.answer:
            return response
        if kind == ROBOTS and path == "/robots.txt":
            if response.status in _GONE:
                origin.answer = array("q")
            elif response.status == 200 and responses.looks_like_html(response.body, ""):
                origin.answer = array("q", _page_words(response))
        elif kind == PAGE and responses.has_content(response.status):
            if path == "/":
                origin.home = _hash(_page_words(response))
            elif not path.startswith("/?"):
                request.meta["not_found"] = await self._is_not_found(response, name)
        return response

    async def _is_not_found(self, response: Response, name: str) -> bool:
        origin, words = self._origins[name], _page_words(response)
        if not words:
            return False
        origin.asking = origin.asking or asyncio.Lock()
        async with origin.asking:
            if origin.answer is None:
                found = await self._fetch(f"{name}/{secrets.randbelow(10**20)}")
                origin.answer = array("q", found or ())
            answer, echo = set(origin.answer), _words(f"{response.url} {unquote(response.url)}")
            if not answer or (words ^ answer) - echo:
                return False
            if origin.home is None:
                stored = self.spider.frontier.stored_page(f"{name}/")
                found = _page_words(stored) if stored else await self._fetch(f"{name}/")
                # Where the home page cannot be seen, the page has the benefit of the doubt.
                origin.home = _hash(answer if found is None else found)
            return origin.home != _hash(answer)

    async def _fetch(self, url: str) -> set[int] | None:
        """Return the words at a URL: none if it is missing, and None if that cannot be told."""
        for _ in range(_MAX_HOPS):
            request = Request(url, meta={"verbatim_url": True, "kind": PROBE, "dont_retry": True})
            try:
                response = await self.spider.crawler.engine.download_async(request)
            except (FetchError, IgnoreRequest):
                return None
            if responses.has_content(response.status):
                return _page_words(response)
            target = response.status in responses.REDIRECTS and responses.location(response)
            if not target or bare_host(target) != bare_host(url):
                return set() if response.status in _GONE else None
            url = target
        return None


def _hash(words: set[int]) -> int:
    return hash(frozenset(words))

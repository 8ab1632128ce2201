"""The downloader middlewares that keep a crawl polite: robots.txt, retries and pace."""

import asyncio
import time
from collections import Counter
from typing import TYPE_CHECKING

from scrapy import Request
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from webclf.crawler import responses
from webclf.crawler.component import Component
from webclf.crawler.errors import FetchError, TransientError
from webclf.crawler.items import ROBOTS, SITEMAP
from webclf.crawler.robots import Rules
from webclf.store.states import State
from webclf.urls import absolute, host_of, origin_of

if TYPE_CHECKING:
    from webclf.crawler.spider import PageSpider

ATTEMPTS = 3
BACKOFF_SECONDS = 1.0
FAILURES_IN_A_ROW = 10

_BUSY = (429, 503)
# RFC 9309, sections 2.3.1.2 and 2.4.
_ROBOTS_REDIRECTS = 5
_ROBOTS_LIFE_SECONDS = 24 * 3600


class RobotsMiddleware(Component):
    """Obeys robots.txt, and reads it again when a whole site seems to have gone down."""

    def __init__(self, spider: "PageSpider") -> None:
        super().__init__(spider)
        self._rules: dict[str, tuple[float, asyncio.Task[Rules | FetchError]]] = {}
        self._failures: Counter[str] = Counter()

    async def process_request(self, request: Request) -> None:
        if request.meta.get("kind") == ROBOTS:
            return
        url = absolute(request.url)  # Another middleware may have written it.
        if url is None:
            raise FetchError(State.FAILED, "invalid address")
        origin = origin_of(url)
        if origin not in self._rules or self._rules[origin][0] < time.time():
            reading = asyncio.create_task(self._read(origin))
            self._rules[origin] = (time.time() + _ROBOTS_LIFE_SECONDS, reading)
        rules = await self._rules[origin][1]
        if isinstance(rules, FetchError):
            raise rules.copy()
        if request.meta.get("kind") == SITEMAP:
            request.meta["sitemaps"] = rules.sitemaps(origin)
        if not rules.allows(url[len(origin) :]):
            raise FetchError(State.SKIPPED, "blocked by robots.txt")

    def process_response(self, request: Request, response: Response) -> Response:
        if responses.may_pass(response.status):
            self._count_failure(request, response.status)
        else:
            self._failures.pop(origin_of(request.url), None)
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        if isinstance(exception, TransientError):
            self._count_failure(request, None)

    def _count_failure(self, request: Request, status: int | None) -> None:
        origin = origin_of(request.url)
        self._failures[origin] += request.meta.get("kind") != ROBOTS
        if self._failures[origin] >= FAILURES_IN_A_ROW:
            del self._failures[origin]
            # Reading robots.txt again tells a dead site from a run of broken pages.
            self._rules.pop(origin, None)
            if status == 429:
                self.spider.pace.pause(host_of(origin), 3600)

    async def _read(self, origin: str) -> Rules | FetchError:
        """Return an origin's rules, or the reason to fetch nothing from it."""
        url: str | None = f"{origin}/robots.txt"
        for _ in range(_ROBOTS_REDIRECTS + 1):
            if url is None:
                break
            # With a low priority, the pages of the first hosts need not wait for the rules of all.
            request = Request(url, priority=-1, meta={"verbatim_url": True, "kind": ROBOTS})
            try:
                response = await self.spider.crawler.engine.download_async(request)
            except FetchError as error:
                return error.copy()
            except IgnoreRequest:
                return FetchError(State.DEFERRED, "robots.txt unavailable", "ignored")
            if responses.may_pass(response.status):
                return FetchError(
                    State.DEFERRED, "robots.txt unavailable", f"HTTP {response.status}"
                )
            if responses.has_content(response.status):
                rules = Rules(response.body)
                self.spider.pace.raise_delay(host_of(origin), rules.crawl_delay)
                return rules
            url = responses.location(response) if response.status in responses.REDIRECTS else None
        return Rules(b"")


def _backoff(request: Request) -> float:
    """Return the seconds to wait if this attempt fails."""
    return BACKOFF_SECONDS * 2 ** request.meta.get("retry_times", 0)


class RetryMiddleware:
    """Tries again, later each time, after a failure that may pass."""

    def process_response(self, request: Request, response: Response) -> Request | Response:
        return (responses.may_pass(response.status) and self._retry(request)) or response

    def process_exception(self, request: Request, exception: Exception) -> Request | None:
        return self._retry(request) if isinstance(exception, TransientError) else None

    def _retry(self, request: Request) -> Request | None:
        retries = request.meta.get("retry_times", 0) + 1
        if retries >= ATTEMPTS:
            return None
        meta = {**request.meta, "retry_times": retries, "backoff": _backoff(request)}
        return request.replace(meta=meta)


class PaceMiddleware(Component):
    """Holds each request until its host may be asked, and pauses a host that says so."""

    async def process_request(self, request: Request) -> None:
        host = host_of(request.url)
        await self.spider.pace.acquire(host, request.meta.pop("backoff", 0), request.priority < 0)
        request.meta["paced_host"] = host
        if visit := request.meta.get("visit"):
            visit.n_requests += 1

    def process_response(self, request: Request, response: Response) -> Response:
        if host := request.meta.pop("paced_host", None):
            seconds = responses.retry_after(response) if response.status >= 300 else 0.0
            if response.status in _BUSY:
                seconds = max(seconds, _backoff(request))
            if seconds:
                self.spider.pace.pause(host, seconds)
            self.spider.pace.release(host, answered=request.meta.get("kind") != ROBOTS)
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        if host := request.meta.pop("paced_host", None):
            self.spider.pace.release(host, answered=request.meta.get("kind") != ROBOTS)

"""The downloader middlewares that keep a crawl polite: robots.txt, retries and pace."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

from scrapy import Request
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from webclf.crawler import responses
from webclf.crawler.component import Component
from webclf.crawler.errors import FetchError, TransientError
from webclf.crawler.items import ROBOTS, SITEMAP
from webclf.crawler.robots import Rules
from webclf.store.states import State
from webclf.urls import absolute, bare_host, host_of, origin_of

if TYPE_CHECKING:
    from webclf.crawler.spider import PageSpider

ATTEMPTS = 3
FIRST_ATTEMPTS = 2
"""For an origin that has never answered. After a timeout it gets no second."""
BACKOFF_SECONDS = 1.0
FAILURES_IN_A_ROW = 10

_BUSY = (429, 503)
_FROM_GATEWAY = (502, 504)
# RFC 9309, sections 2.3.1.2 and 2.4.
_ROBOTS_REDIRECTS = 5
_ROBOTS_LIFE_SECONDS = 24 * 3600
_NO_RULES = Rules(b"")

Answer = TypeVar("Answer")
Memory = dict[str, tuple[float, asyncio.Task[Answer]]]
"""Tasks by what they ask about, each with the time at which its answer is too old."""


class RobotsMiddleware(Component):
    """Obeys robots.txt, and reads it again when a whole site seems to have gone down."""

    def __init__(self, spider: "PageSpider") -> None:
        super().__init__(spider)
        self._rules: Memory[Rules | FetchError] = {}
        self._elsewhere: Memory[Rules | FetchError | str] = {}
        self._failures: Counter[str] = Counter()

    async def process_request(self, request: Request) -> None:
        if request.meta.get("kind") == ROBOTS:
            return
        url = absolute(request.url)  # Another middleware may have written it.
        if url is None:
            raise FetchError(State.FAILED, "invalid address")
        origin = origin_of(url)
        rules = await _remembered(self._rules, origin, self._read)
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
        answer: Rules | FetchError | str = f"{origin}/robots.txt"
        for _ in range(_ROBOTS_REDIRECTS + 1):
            if not isinstance(answer, str):
                break
            try:
                self.spider.guard.check_referral(f"{origin}/", answer)
            except FetchError as error:
                return error.copy()
            if bare_host(answer) == bare_host(f"{origin}/"):
                answer = await self._fetch(answer)
            else:  # Thousands of expired domains may lead to one host.
                answer = await _remembered(self._elsewhere, answer, self._fetch)
        if isinstance(answer, Rules):
            self.spider.pace.raise_delay(host_of(origin), answer.crawl_delay)
        return _NO_RULES if isinstance(answer, str) else answer

    async def _fetch(self, url: str) -> Rules | FetchError | str:
        """Return the rules at a URL, the reason why there are none, or a redirect's target."""
        # With a low priority, the pages of the first hosts need not wait for the rules of all.
        request = Request(url, priority=-1, meta={"verbatim_url": True, "kind": ROBOTS})
        try:
            response = await self.spider.crawler.engine.download_async(request)
        except FetchError as error:
            return error.copy()
        except IgnoreRequest:
            return FetchError(State.DEFERRED, "robots.txt unavailable", "ignored")
        if responses.may_pass(response.status):
            return FetchError(State.DEFERRED, "robots.txt unavailable", f"HTTP {response.status}")
        if responses.has_content(response.status):
            return Rules(response.body)
        is_redirect = response.status in responses.REDIRECTS
        return (is_redirect and responses.location(response)) or _NO_RULES


def _remembered(
    memory: Memory[Answer], key: str, ask: Callable[[str], Coroutine[Any, Any, Answer]]
) -> asyncio.Task[Answer]:
    """Return the task that asks about a key, starting one unless it was started within a day."""
    if key not in memory or memory[key][0] < time.time():
        memory[key] = time.time() + _ROBOTS_LIFE_SECONDS, asyncio.create_task(ask(key))
    return memory[key][1]


def _backoff(request: Request) -> float:
    """Return the seconds to wait if this attempt fails."""
    return BACKOFF_SECONDS * 2 ** request.meta.get("retry_times", 0)


class RetryMiddleware:
    """Tries again, later each time, after a failure that may pass."""

    def __init__(self) -> None:
        self._answered: set[str] = set()

    def process_response(self, request: Request, response: Response) -> Request | Response:
        if response.status not in _FROM_GATEWAY:
            self._answered.add(origin_of(request.url))
        return (responses.may_pass(response.status) and self._retry(request)) or response

    def process_exception(self, request: Request, exception: Exception) -> Request | None:
        if not isinstance(exception, TransientError):
            return None
        return self._retry(request, 1 if exception.cause == "timeout" else FIRST_ATTEMPTS)

    def _retry(self, request: Request, first_attempts: int = FIRST_ATTEMPTS) -> Request | None:
        retries = request.meta.get("retry_times", 0) + 1
        attempts = ATTEMPTS if origin_of(request.url) in self._answered else first_attempts
        if retries >= attempts or request.meta.get("dont_retry"):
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

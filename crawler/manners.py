"""Fetching one URL politely: robots.txt, the host's pace, and patience with failures."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import mktime_tz, parsedate_tz
from urllib.parse import quote

from protego import Protego
from scrapy import Request
from scrapy.http import Response

from webclf.crawler.download import SUCCESS
from webclf.crawler.options import PRODUCT
from webclf.crawler.pace import Pace
from webclf.crawler.problem import Problem
from webclf.page import Page
from webclf.store.records import Record
from webclf.urls import absolute, host_of, normalise, origin_of

ATTEMPTS = 3
BACKOFF_SECONDS = 1.0
FAILURES_IN_A_ROW = 10
NOT_MODIFIED = 304

_REDIRECTS = (301, 302, 303, 307, 308)
_BUSY = (429, 503)
_LONGEST_PAUSE_SECONDS = 30 * 24 * 3600
# RFC 9309, sections 2.3.1.2 and 2.4.
_ROBOTS_REDIRECTS = 5
_ROBOTS_LIFE_SECONDS = 24 * 3600


class Redirect(Exception):
    def __init__(self, target: str) -> None:
        self.target = target


class Manners:
    def __init__(self, download: Callable[[Request], Awaitable[Response]], pace: Pace) -> None:
        self.pace = pace
        self._download = download
        self._robots: dict[str, tuple[float, asyncio.Task[Protego | Problem]]] = {}
        self._failures: Counter[str] = Counter()

    async def get(
        self, url: str, kind: str = "page", conditions: Mapping[str, str] | None = None
    ) -> Record:
        """Return what a normalised URL holds, or raise a Redirect or a Problem."""
        spelling, tried = url, set()
        while True:
            if not (await self.robots(spelling)).can_fetch(spelling, PRODUCT):
                raise Problem("skipped", "blocked by robots.txt")
            response = await self._watch(spelling, kind, conditions)
            if response.status in SUCCESS or (conditions and response.status == NOT_MODIFIED):
                return _record(url, response)
            if response.status not in _REDIRECTS:
                raise Problem("failed", f"HTTP {response.status}")
            target = _location(response)
            if (normalised := normalise(target)) != url:
                raise Redirect(normalised or target)
            # The site insists on its own spelling, such as one with a session id.
            tried.add(spelling)
            spelling = target
            if target in tried or len(tried) > 2:
                raise Problem("failed", "redirect loop", url)

    async def robots(self, url: str) -> Protego:
        """Return the rules for a URL's origin, or raise the reason to fetch nothing from it."""
        origin = origin_of(url)
        if origin not in self._robots or self._robots[origin][0] < time.time():
            reading = asyncio.create_task(self._read_robots(origin))
            self._robots[origin] = (time.time() + _ROBOTS_LIFE_SECONDS, reading)
        rules = await self._robots[origin][1]
        if isinstance(rules, Problem):
            raise rules.again()
        return rules

    async def _read_robots(self, origin: str) -> Protego | Problem:
        url = f"{origin}/robots.txt"
        try:
            for _ in range(_ROBOTS_REDIRECTS + 1):
                response = await self._persist(url, "robots")
                if response.status not in _REDIRECTS:
                    break
                url = _location(response)
        except Problem as problem:
            if problem.cause.startswith("HTTP"):
                return Problem("deferred", "robots.txt unavailable", problem.cause)
            return problem
        # Any other answer, such as a 404, has an empty body here and so allows everything.
        rules = Protego.parse(response.body.decode("utf-8-sig", "replace"))
        self.pace.raise_delay(host_of(origin), rules.crawl_delay(PRODUCT) or 0.0)
        return rules

    async def _watch(self, url: str, kind: str, conditions: Mapping[str, str] | None) -> Response:
        """Fetch, and notice when a whole site has gone down or has had enough."""
        origin = origin_of(url)
        try:
            response = await self._persist(url, kind, conditions)
        except Problem as problem:
            self._failures[origin] += problem.verdict == "deferred"
            if self._failures[origin] >= FAILURES_IN_A_ROW:
                del self._failures[origin]
                # Reading robots.txt again tells a dead site from a run of broken pages.
                self._robots.pop(origin, None)
                if problem.cause == "HTTP 429":
                    self.pace.pause(host_of(url), 3600)
            raise
        self._failures.pop(origin, None)
        return response

    async def _persist(
        self, url: str, kind: str, conditions: Mapping[str, str] | None = None
    ) -> Response:
        """Fetch, trying again after a failure that may pass."""
        for attempt in range(ATTEMPTS - 1):
            backoff = BACKOFF_SECONDS * 2**attempt
            try:
                return await self._once(url, kind, conditions, backoff)
            except Problem as problem:
                if problem.verdict != "deferred" or problem.cause == "asked to wait":
                    raise
            await asyncio.sleep(backoff)
        return await self._once(url, kind, conditions, BACKOFF_SECONDS * 2 ** (ATTEMPTS - 1))

    async def _once(
        self, url: str, kind: str, conditions: Mapping[str, str] | None, backoff: float
    ) -> Response:
        host = host_of(url)
        meta = {"verbatim_url": True, "kind": kind, "conditions": conditions}
        async with self.pace.turn(host):
            response = await self._download(Request(url, meta=meta))
            if response.status in _BUSY:
                self.pace.pause(host, max(backoff, _retry_after(response)))
        if response.status in (408, 429) or response.status >= 500:
            raise Problem("deferred", f"HTTP {response.status}")
        return response


def _header(response: Response, name: str) -> str:
    return (response.headers.get(name) or b"").decode("latin-1").strip()


def _location(response: Response) -> str:
    location = quote(_header(response, "Location"), safe=bytes(range(33, 127)), encoding="latin-1")
    target = absolute(location, response.url) if location else None
    if target is None:
        raise Problem("failed", "invalid redirect", location[:200] or "no Location header")
    return target


def _retry_after(response: Response) -> float:
    value, seconds = _header(response, "Retry-After"), 0.0
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(value):
            # Against the server's own clock, which may differ from ours.
            now = parsedate_tz(_header(response, "Date"))
            seconds = mktime_tz(date) - (mktime_tz(now) if now else time.time())
        else:
            seconds = float(value)
    return min(seconds, _LONGEST_PAUSE_SECONDS) if seconds > 0 else 0.0


def _record(url: str, response: Response) -> Record:
    headers = tuple(
        (name.decode("latin-1"), value.decode("latin-1"))
        for name, values in response.headers.items()
        for value in values
    )
    page = Page(response.body, url, content_type=_header(response, "Content-Type"))
    return Record(page, headers, datetime.now(UTC), response.status)

"""The spider: from a response to an item, and to requests for its links."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from scrapy import Request, Spider
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from webclf.crawler import responses
from webclf.crawler.errors import IGNORED, FetchError
from webclf.crawler.frontier import Frontier
from webclf.crawler.guard import Guard
from webclf.crawler.items import PAGE, SITEMAP, Visit, VisitItem
from webclf.crawler.links import read_links
from webclf.crawler.pace import Pace
from webclf.crawler.sitemaps import read_sitemap
from webclf.page import Page
from webclf.store.records import Record
from webclf.store.states import State
from webclf.urls import key_of


class PageSpider(Spider):
    """Visits what its frontier holds. Each visit yields its links, and then one item."""

    name = "webclf"

    def __init__(self, frontier: Frontier, pace: Pace, guard: Guard) -> None:
        super().__init__()
        self.frontier, self.pace, self.guard = frontier, pace, guard
        self.error: BaseException | None = None
        """What ended the crawl, for the caller to raise. Scrapy would log it and go on."""
        self.stopping = asyncio.Event()

    def request_for(self, visit: Visit) -> Request:
        return Request(
            visit.trail[-1],
            callback=self.parse,
            errback=self.parse_failure,
            headers=visit.headers,
            meta={"verbatim_url": True, "visit": visit, "kind": visit.kind},
        )

    def parse(self, response: Response, **_: Any) -> Iterator[Request | VisitItem]:
        visit = response.meta["visit"]
        with self.aborting_on_error():
            yield from self._follow(visit, response.meta.get("sitemaps", []), SITEMAP)
            try:
                yield from self._read(visit, response)
            except FetchError as error:
                yield self._fail(visit, error)

    def parse_failure(self, failure: Any) -> Iterator[Request | VisitItem]:
        meta, error = failure.request.meta, failure.value
        if isinstance(error, IgnoreRequest):
            error = FetchError(State.SKIPPED, IGNORED, str(error))
        if isinstance(error, FetchError):
            yield from self._follow(meta["visit"], meta.get("sitemaps", []), SITEMAP)
            yield self._fail(meta["visit"], error)
        else:
            self.abort(error)

    def _read(self, visit: Visit, response: Response) -> Iterator[Request | VisitItem]:
        if response.status in responses.REDIRECTS:
            if (target := responses.location(response)) is None:
                given = (response.headers.get("Location") or b"no Location header")[:200]
                raise FetchError(State.FAILED, "invalid redirect", given.decode("latin-1"))
            yield self._redirect(visit, target)
        elif response.status == responses.NOT_MODIFIED and visit.headers:
            yield VisitItem(visit)
        elif not responses.has_content(response.status):
            state = State.DEFERRED if responses.may_pass(response.status) else State.FAILED
            raise FetchError(state, f"HTTP {response.status}")
        elif visit.kind == SITEMAP:
            pages, sitemaps = read_sitemap(response.body, response.url)
            yield from self._follow(visit, sitemaps, SITEMAP)
            yield from self._follow(visit, pages, PAGE)
            yield VisitItem(visit)
        else:
            headers = responses.header_pairs(response)
            page = responses.page_of(response, response.meta.get("not_found", False))
            has_reloaded = len(visit.trail) > 1 and key_of(visit.trail[-2]) == key_of(page.url)
            found = read_links(page, headers, visit.follows_links, may_reload=not has_reloaded)
            if found.redirect:
                yield self._redirect(visit, found.redirect)
            else:
                yield from self._follow(visit, found.links, PAGE, page)
                rendered = response.meta.get("rendered", False)
                record = Record(page, headers, datetime.now(UTC), response.status, rendered)
                yield VisitItem(visit, record, found.noindex)

    def _redirect(self, visit: Visit, target: str) -> Request | VisitItem:
        self.guard.check_referral(visit.trail[-1], target)
        if self.frontier.follows_at_once(visit, target):
            visit.trail.append(target)
            return self.request_for(visit)
        return VisitItem(visit, redirect=target)

    def _fail(self, visit: Visit, error: FetchError) -> Request | VisitItem:
        if not visit.fallbacks:
            return VisitItem(visit, error=error.copy())
        if url := visit.fallbacks.after(error.copy()):
            visit.trail = [url]
            return self.request_for(visit)
        return VisitItem(visit, error=visit.fallbacks.error)

    def _follow(
        self, visit: Visit, urls: list[str], kind: str, page: Page | None = None
    ) -> Iterator[Request]:
        # Most links have been seen before. Making requests of those would take most of the time.
        for link in self.frontier.new_links(visit, urls, kind, page) if urls else ():
            meta = {"verbatim_url": True, "link": link, "finder": visit}
            yield Request(link.request_url or link.url, meta=meta)

    def wake(self) -> None:
        """Start visits that have become possible. The engine looks only when a request moves."""
        engine = self.crawler.engine
        if engine.running and engine.scheduler and (request := engine.scheduler.next_request()):
            engine.crawl(request)

    def abort(self, error: BaseException) -> None:
        if not self.stopping.is_set():
            self.stopping.set()
            self.error = error

    @contextmanager
    def aborting_on_error(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.error = self.error or error
            self.stopping.set()

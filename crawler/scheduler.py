"""The frontier as Scrapy's scheduler."""

from collections import deque
from typing import TYPE_CHECKING

from scrapy import Request
from scrapy.core.scheduler import BaseScheduler

from webclf.crawler.component import Component
from webclf.errors import InputError

if TYPE_CHECKING:
    from webclf.crawler.spider import PageSpider


class FrontierScheduler(Component, BaseScheduler):
    """Hands links to the frontier, and makes requests of the visits whose turn has come."""

    def __init__(self, spider: "PageSpider") -> None:
        super().__init__(spider)
        self._under_way: deque[Request] = deque()

    def enqueue_request(self, request: Request) -> bool:
        if "link" in request.meta:
            self.spider.frontier.add(request.meta["finder"], request.meta["link"])
        elif "visit" in request.meta:  # A retry or a redirect, whose visit has had its turn.
            self._under_way.append(request)
        else:
            advice = "Make it with request.replace(), which keeps what the crawler needs."
            self.spider.abort(InputError(f"A middleware returned a new request. {advice}"))
        return True

    def next_request(self) -> Request | None:
        if self._under_way:
            return self._under_way.popleft()
        with self.spider.aborting_on_error():
            if not self.spider.error and (visit := self.spider.frontier.next_visit()):
                return self.spider.request_for(visit)
        return None

    def has_pending_requests(self) -> bool:
        return bool(self._under_way) or not self.spider.frontier.is_finished()


class ScopeMiddleware(Component):
    """Drops the requests that the crawl's seeds and patterns no longer cover."""

    def process_request(self, request: Request) -> None:
        if visit := request.meta.get("visit"):
            self.spider.frontier.check(visit)

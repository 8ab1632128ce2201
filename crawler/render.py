"""The downloader middleware that replaces a script shell with the page that its scripts build.

The browser has no network. What it asks for is fetched by the crawler, and so passes the guard,
robots.txt and the pace.
"""

import asyncio
import time
from collections import OrderedDict, defaultdict
from contextlib import AsyncExitStack, suppress
from typing import TYPE_CHECKING

from playwright.async_api import Browser, Error, Route
from playwright.async_api import Page as Tab
from scrapy import Request, signals
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from webclf.crawler import responses
from webclf.crawler.browser import open_browser
from webclf.crawler.component import Component
from webclf.crawler.errors import FetchError
from webclf.crawler.items import PAGE, RESOURCE
from webclf.crawler.shells import find_shells
from webclf.features.html.decoding import decode
from webclf.page import MAX_PAGE_BYTES, UTF8_HTML, Page
from webclf.urls import absolute, host_of, key_of

if TYPE_CHECKING:
    from webclf.crawler.spider import PageSpider

MAX_TABS = 8
MAX_SECONDS = 40.0
MAX_REQUESTS = 50
MAX_BYTES = 20 * 2**20
"""These three are for each page."""
PATIENCE_SECONDS = 3.0
"""How long a page may stay a shell while it asks for nothing."""
MAX_CACHED_BYTES = 64 * 2**20

_LOOK_SECONDS = 0.4
_FETCHED_TYPES = ("script", "xhr", "fetch")
_OWN_HEADERS = ("user-agent", "accept-encoding", "content-length", "cookie", "host", "sec-")
_READ_DOCUMENT = f"document.documentElement.outerHTML.slice(0, {MAX_PAGE_BYTES + 1})"


class ScriptCache:
    """The latest scripts, since the pages of a site share theirs."""

    def __init__(self) -> None:
        self.responses: OrderedDict[str, Response] = OrderedDict()
        self._n_bytes = 0

    def add(self, url: str, response: Response) -> None:
        if url not in self.responses:
            self.responses[url] = response
            self._n_bytes += len(response.body)
        while self._n_bytes > MAX_CACHED_BYTES:
            self._n_bytes -= len(self.responses.popitem(last=False)[1].body)


class RenderMiddleware(Component):
    """Sets `meta["rendered"]` for each shell that it has opened, whatever came of it."""

    def __init__(self, spider: "PageSpider") -> None:
        super().__init__(spider)
        self._browser: Browser | None = None
        self._starting = asyncio.Lock()
        self._closing = AsyncExitStack()
        self._tabs = asyncio.Semaphore(MAX_TABS)
        # Two pages of one host would share its pace, and both run out of time.
        self._hosts: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._scripts = ScriptCache()
        spider.crawler.signals.connect(self._close, signals.spider_closed)

    async def process_response(self, request: Request, response: Response) -> Response:
        if request.meta.get("kind") != PAGE or not responses.has_content(response.status):
            return response
        if not find_shells([shell := responses.page_of(response)]):
            return response
        rendering = _Rendering(self.spider, shell, self._scripts)
        async with self._hosts[host_of(shell.url)], self._tabs:
            browser = await self._running_browser()
            await rendering.run(browser)
        if self.spider.stopping.is_set():
            raise asyncio.CancelledError  # Its requests were dropped, so it may be half built.
        request.meta["rendered"] = browser.is_connected()
        if rendering.redirect:
            return response.replace(status=302, headers={"Location": rendering.redirect}, body=b"")
        if not rendering.built:
            return response
        request.meta["not_found"] = False
        headers = response.headers.copy()
        headers["Content-Type"] = UTF8_HTML
        return response.replace(headers=headers, body=rendering.built.body, encoding="utf-8")

    async def _running_browser(self) -> Browser:
        async with self._starting:
            if self.spider.stopping.is_set():
                raise asyncio.CancelledError
            if not (self._browser and self._browser.is_connected()):
                await self._closing.aclose()
                self._browser = await self._closing.enter_async_context(open_browser())
            return self._browser

    async def _close(self) -> None:
        async with self._starting:
            await self._closing.aclose()


class _Rendering:
    """One shell's time in the browser."""

    def __init__(self, spider: "PageSpider", shell: Page, scripts: ScriptCache) -> None:
        self.built: Page | None = None
        """The document as it was last seen, unless that was still a shell."""
        self.redirect: str | None = None
        self._spider, self._shell, self._scripts = spider, shell, scripts
        self._is_open = False
        self._n_requests = self._n_bytes = self._n_pending = 0
        self._last_answer = 0.0
        self._has_ended = False
        # One request at a time, so that none is left waiting for its host when the time is up.
        self._turn = asyncio.Lock()

    async def run(self, browser: Browser) -> None:
        with suppress(Error):  # A page may crash its tab. What it had built by then stands.
            context = await browser.new_context(
                user_agent=self._spider.settings["USER_AGENT"],
                service_workers="block",
                accept_downloads=False,
            )
            try:
                await context.route("**/*", self._answer)
                tab = self._tab = await context.new_page()
                context.on("page", lambda popup: popup.close())
                with suppress(TimeoutError):
                    async with asyncio.timeout(MAX_SECONDS):
                        await tab.goto(self._shell.url, wait_until="commit")
                        await self._watch(tab)
            finally:
                self._has_ended = True
                await context.close()

    async def _watch(self, tab: Tab) -> None:
        """Wait until the page has stopped asking and changing."""
        before, self._last_answer = None, time.monotonic()
        while not (self.redirect or self._spider.stopping.is_set()):
            await asyncio.sleep(_LOOK_SECONDS)
            page = Page(str(await tab.evaluate(_READ_DOCUMENT)), self._shell.url)
            if len(page.body) > MAX_PAGE_BYTES:
                return
            if page != before:
                self.built = None if find_shells([page]) else page
            quiet = 0 if self._n_pending else time.monotonic() - self._last_answer
            is_settled = self.built and page == before and quiet > _LOOK_SECONDS
            if is_settled or quiet > PATIENCE_SECONDS:
                return
            before = page

    async def _answer(self, route: Route) -> None:
        asked = route.request
        with suppress(Error):  # The tab may have closed meanwhile.
            if asked.is_navigation_request():
                await self._navigate(route)
            elif asked.resource_type == "stylesheet":  # Some scripts wait for one to load.
                await route.fulfill(content_type="text/css", body="")
            elif asked.resource_type in _FETCHED_TYPES and (response := await self._fetch(route)):
                content_type = responses.page_of(response).content_type
                await route.fulfill(
                    status=response.status, content_type=content_type, body=response.body
                )
            else:
                await route.abort()

    async def _navigate(self, route: Route) -> None:
        """Give the tab its shell, and let nothing else load. Leaving it counts as a redirect."""
        if not self._is_open:
            self._is_open = True
            return await route.fulfill(content_type=UTF8_HTML, body=decode(self._shell))
        url = absolute(route.request.url)
        is_elsewhere = url and key_of(url) != key_of(self._shell.url)
        with suppress(Error):  # A popup's first request has no frame.
            is_tab = route.request.frame == self._tab.main_frame
            if is_tab and is_elsewhere and route.request.method == "GET":
                self.redirect = url
        await route.fulfill(status=204)  # The browser stays where it is.

    async def _fetch(self, route: Route) -> Response | None:
        asked, url = route.request, absolute(route.request.url)
        if not url or asked.method not in ("GET", "POST"):
            return None
        if asked.resource_type == "script" and url in self._scripts.responses:
            return self._scripts.responses[url]
        request = Request(
            url,
            method=asked.method,
            headers={k: v for k, v in asked.headers.items() if not k.startswith(_OWN_HEADERS)},
            body=asked.post_data_buffer,
            meta={"verbatim_url": True, "kind": RESOURCE, "dont_retry": asked.method != "GET"},
        )
        response = await self._download(request)
        if response and response.status == 200 and asked.resource_type == "script":
            self._scripts.add(url, response)
        return response

    async def _download(self, request: Request) -> Response | None:
        """Fetch a request and follow its redirects, within the page's limits."""
        self._n_pending += 1
        try:
            async with self._turn:
                while self._n_requests < MAX_REQUESTS and self._n_bytes < MAX_BYTES:
                    if self._has_ended:
                        break
                    self._spider.guard.check_referral(self._shell.url, request.url)
                    self._n_requests += 1
                    response = await self._spider.crawler.engine.download_async(request)
                    self._n_bytes += len(response.body)
                    is_redirect = response.status in responses.REDIRECTS
                    if not (is_redirect and (target := responses.location(response))):
                        return response
                    request = Request(target, meta={"verbatim_url": True, "kind": RESOURCE})
        except (FetchError, IgnoreRequest):
            pass
        except Exception as error:  # From a user's middleware.
            self._spider.abort(error)
        finally:
            self._n_pending -= 1
            self._last_answer = time.monotonic()
        return None

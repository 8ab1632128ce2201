"""The downloader that Scrapy's engine uses here: verified, guarded and bounded.

Scrapy's own takes no resolver in asyncio mode, and the guard has to be one.
"""

import asyncio
import os
import re
import urllib.request
from functools import cache

import aiohttp
from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import Response
from twisted.internet.defer import Deferred
from yarl import URL

from webclf.crawler.guard import Guard
from webclf.crawler.links import MAX_SITEMAP_BYTES
from webclf.crawler.problem import Problem
from webclf.page import MAX_PAGE_BYTES
from webclf.urls import host_of

STALL_SECONDS = 15.0
TOTAL_SECONDS = 60.0
DNS_CACHE_SECONDS = 300
MAX_KEPT_HOSTS = 16
MAX_ROBOTS_BYTES = 512 * 2**10
"""RFC 9309, section 2.5, asks that at least 500 KiB be read."""

SUCCESS = (200, 203)
_MAX_BYTES = {"page": MAX_PAGE_BYTES, "sitemap": MAX_SITEMAP_BYTES, "robots": MAX_ROBOTS_BYTES}
_THIS_MACHINE = re.compile(r"localhost|127\.[\d.]+|::1")
_HTML = ("text/html", "application/xhtml+xml")


class GuardedDownloader:
    """Starts each request at once, since Pace has already decided when."""

    def __init__(self, crawler: Crawler) -> None:
        self.active: set[asyncio.Task[Response]] = set()
        seeds, user_agent = crawler.settings["WEBCLF_SEEDS"], crawler.settings["USER_AGENT"]
        self._guard = Guard(seeds, crawler.settings["WEBCLF_ALLOW_PRIVATE"])
        self._proxies = urllib.request.getproxies()
        self._bypasses_proxy = cache(urllib.request.proxy_bypass)
        # An idle connection to each of many hosts would use up the process's open files.
        keep_alive = len(set(map(host_of, seeds))) <= MAX_KEPT_HOSTS
        self._direct = _session(self._guard, user_agent, keep_alive)
        # The user chose the proxy, so its own address needs no guard.
        self._proxied = _session(aiohttp.ThreadedResolver(), user_agent, keep_alive)
        crawler.signals.connect(self._close_sessions, signals.spider_closed)

    def fetch(self, request: Request) -> Deferred[Response]:
        task = asyncio.create_task(self._download(request))
        self.active.add(task)
        task.add_done_callback(self.active.discard)
        return Deferred.fromFuture(task)

    def needs_backout(self) -> bool:
        return True  # Scrapy's scheduler is always empty, so the engine need not poll it.

    def close(self) -> None:
        for task in self.active:
            task.cancel()

    def _proxy_for(self, url: URL) -> str | None:
        proxy = self._proxies.get(url.scheme) or self._proxies.get("all")
        if not proxy or _THIS_MACHINE.fullmatch(url.raw_host or ""):
            return None
        if self._bypasses_proxy(url.raw_authority):
            return None
        proxy = proxy if "://" in proxy else f"http://{proxy}"
        if not proxy.lower().startswith(("http://", "https://")):
            raise Problem("deferred", "proxy error", "only http and https proxies are supported")
        return proxy

    async def _download(self, request: Request) -> Response:
        url = URL(request.url, encoded=True)
        proxy = self._proxy_for(url)
        await self._guard.check(url, proxied=bool(proxy))
        session = self._proxied if proxy else self._direct
        try:
            async with session.get(
                url, headers=request.meta["conditions"], allow_redirects=False, proxy=proxy
            ) as answer:
                wanted = answer.status in SUCCESS
                body = await _read_body(answer, request.meta["kind"]) if wanted else b""
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            raise _explain(error) from None
        except Problem:
            raise
        except Exception as error:  # One odd answer must not end the crawl, and every resume.
            raise Problem("failed", "invalid response", type(error).__name__) from None
        return Response(request.url, answer.status, answer.raw_headers, body)

    async def _close_sessions(self) -> None:
        await self._direct.close()
        await self._proxied.close()


def _session(
    resolver: aiohttp.abc.AbstractResolver, user_agent: str, keep_alive: bool
) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(
            resolver=resolver, limit=0, force_close=not keep_alive, ttl_dns_cache=DNS_CACHE_SECONDS
        ),
        cookie_jar=aiohttp.DummyCookieJar(),
        headers={"User-Agent": user_agent, "Accept": f"{','.join(_HTML)},*/*;q=0.8"},
        timeout=aiohttp.ClientTimeout(TOTAL_SECONDS, STALL_SECONDS, sock_read=STALL_SECONDS),
        middlewares=[_without_resending],
        max_line_size=2**16,
        max_field_size=2**16,
    )


async def _without_resending(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """After a dropped connection aiohttp asks again at once, which would undercut the delay."""
    try:
        return await send(request)
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise _explain(error) from None


async def _read_body(answer: aiohttp.ClientResponse, kind: str) -> bytes:
    """Read a body as it is decompressed, so that the limit also stops a compression bomb."""
    declared = answer.headers.get("Content-Type", "").partition(";")[0].strip().lower()
    if kind == "page" and declared and not declared.startswith(_HTML):
        raise Problem("skipped", "not HTML", declared[:100])
    limit = _MAX_BYTES[kind]
    chunks, size = [], 0
    async for chunk in answer.content.iter_any():
        chunks.append(chunk)
        size += len(chunk)
        if size > limit:
            if kind == "robots":
                return b"".join(chunks)[:limit].rpartition(b"\n")[0]
            raise Problem("failed", "too large", f"over {limit >> 20} MiB")
    body = b"".join(chunks)
    if kind == "page" and not declared and b"<" not in body.lstrip()[:4]:
        raise Problem("skipped", "not HTML", "no content type")
    return body


def _explain(error: Exception) -> Problem:
    match error:
        case aiohttp.ClientProxyConnectionError():
            return Problem("deferred", "proxy error", f"cannot reach {error.host}")
        case aiohttp.ClientHttpProxyError():
            return Problem("deferred", "proxy error", f"HTTP {error.status}")
        case aiohttp.ClientConnectorCertificateError():
            reason = getattr(error.certificate_error, "verify_message", "")
            return Problem("failed", "bad certificate", reason)
        case aiohttp.ClientSSLError():
            return Problem("failed", "TLS error", getattr(error.os_error, "reason", None) or "")
        case aiohttp.ClientConnectorDNSError():
            return Problem("deferred", "unknown host", error.host)
        case TimeoutError():
            detail = f"silent for {STALL_SECONDS:g} s, or unfinished after {TOTAL_SECONDS:g} s"
            return Problem("deferred", "timeout", detail)
        case aiohttp.ClientConnectorError():
            reason = os.strerror(error.errno).lower() if error.errno else ""
            return Problem("deferred", "cannot connect", reason)
        case aiohttp.InvalidURL():
            return Problem("failed", "invalid address")
        case aiohttp.ClientResponseError() | aiohttp.http.HttpProcessingError():
            return Problem("failed", "invalid response", " ".join(error.message.split())[:100])
        case aiohttp.ClientPayloadError():
            return Problem("deferred", "broken body", "cut short, or wrongly compressed")
    return Problem("deferred", "connection dropped")

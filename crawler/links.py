"""Reading links, and the wishes of a site's owner, from pages and sitemaps."""

import re
import zlib
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import frostwork
from lxml import etree
from w3lib.html import get_meta_refresh

from webclf.crawler.options import PRODUCT
from webclf.crawler.problem import Problem
from webclf.features.html.decoding import decode
from webclf.page import Page
from webclf.urls import MAX_URL_LENGTH, absolute, normalise, origin_of

MAX_SITEMAP_BYTES = 50 * 2**20
_INSTANT_REFRESH_SECONDS = 1

_FIELDS = (
    frostwork.Page()
    .field_all(
        "links", 'a:not([rel~="nofollow" i])::attr(href), area::attr(href), frame::attr(src)'
    )
    .field("base", "base::attr(href)")
    .field_all(
        "robots", f'meta[name="robots" i]::attr(content), meta[name="{PRODUCT}" i]::attr(content)'
    )
    .field("refresh", 'meta[http-equiv="refresh" i]::attr(content)')
)
# The scanner searches all open elements for each stray end tag, which is quadratic on a page
# nested thousands deep. So a page with very many tags loses those that cannot matter to links.
_MANY_TAGS = 10_000
_OTHER_TAG = re.compile(
    r"<(?!!|/?(a|area|frame|base|meta|script|style|textarea|title)[\s/>])", re.IGNORECASE
)
# Most links look like this, and are already in their normal form.
_PLAIN_PATH = re.compile(r"(\w[\w.-]*/)*\w[\w.-]*", re.ASCII)
_FROM_ROOT = re.compile(r"/[^/\\\s]|(https?:)?//\w")
_FROM_DIRECTORY = re.compile(r"[\w.][^:]*$")
_FOR_ONE_ROBOT = re.compile(r"\s*(?!max-|unavailable_after)([\w-]+)\s*:")


class Reading(NamedTuple):
    links: list[str]
    may_store: bool
    redirect: str | None
    """The target of a meta refresh that comes at once."""


def read_page(page: Page, robots_headers: Iterable[str] = ()) -> Reading:
    try:
        text = decode(page)
        if text.count("<") > _MANY_TAGS:
            text = _OTHER_TAG.sub(" ", text)
        found = _FIELDS.extract(text.encode(errors="replace"), encoding="utf-8").to_dict()
        seconds, target = get_meta_refresh(text, page.url) if found["refresh"] else (None, None)
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic in Rust is no Exception.
        raise Problem("failed", "unreadable page", str(error)) from None

    references = found["links"]
    target = target and normalise(target)
    if seconds is not None and target and target != page.url:
        if seconds <= _INSTANT_REFRESH_SECONDS:
            return Reading([], may_store=False, redirect=target)
        references.append(target)
    wishes = _directives([*found["robots"], *robots_headers])
    base = (found["base"] and absolute(found["base"], page.url)) or page.url
    links = [] if wishes & {"nofollow", "none"} else _resolve_all(references, base)
    return Reading(links, may_store=not wishes & {"noindex", "none"}, redirect=None)


def _directives(values: list[str]) -> set[str]:
    """Return the words of meta robots and X-Robots-Tag values that address this crawler."""
    words: set[str] = set()
    for value in values:
        for_us = True
        for part in value.lower().split(","):
            if robot := _FOR_ONE_ROBOT.match(part):
                for_us, part = robot[1] == PRODUCT, part[robot.end() :]
            if for_us and ":" not in part:
                words.update(part.split())
    return words


_resolve = lru_cache(maxsize=2**14)(normalise)


def _resolve_all(references: list[str], base: str) -> list[str]:
    """Resolve each reference from the least of `base` that it needs, so that pages share it."""
    path = base.partition("?")[0]
    root = origin_of(base) + "/"
    directory = _resolve(path[: path.rindex("/") + 1], root) or root
    urls = []
    for reference in dict.fromkeys([each.partition("#")[0] for each in references]):
        url: str | None
        if _PLAIN_PATH.fullmatch(reference) and len(directory + reference) <= MAX_URL_LENGTH:
            url = directory + reference
        elif _FROM_ROOT.match(reference):
            url = _resolve(reference, root)
        elif _FROM_DIRECTORY.match(reference):
            url = _resolve(reference, directory)
        else:
            url = _resolve(reference, base)
        if url:
            urls.append(url)
    return urls


def read_sitemap(body: bytes, url: str) -> tuple[list[str], list[str]]:
    """Return the pages, and the further sitemaps, that an XML or text sitemap lists."""
    try:
        if body.startswith(b"\x1f\x8b"):
            body = zlib.decompressobj(wbits=31).decompress(body, MAX_SITEMAP_BYTES + 1)
        if len(body) > MAX_SITEMAP_BYTES:
            raise Problem("failed", "too large", f"over {MAX_SITEMAP_BYTES >> 20} MiB")
        if b"<" not in body[:1024]:
            lines = body.decode("utf-8-sig", "replace").split()
            return [link for line in lines if (link := normalise(line))], []
        parser = etree.XMLParser(recover=True, resolve_entities=False, no_network=True)
        root = etree.fromstring(body.lstrip(), parser)
    except (zlib.error, etree.XMLSyntaxError) as error:
        raise Problem("failed", "unreadable sitemap", str(error)) from None
    if root is None:
        raise Problem("failed", "unreadable sitemap")
    pages, sitemaps = (
        [link for loc in root.iterfind(path) if (link := normalise(loc.text or "", url))]
        for path in ("{*}url/{*}loc", "{*}sitemap/{*}loc")
    )
    return pages, sitemaps

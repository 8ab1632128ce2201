"""Which site a page belongs to."""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any
from urllib.parse import urlsplit

from webclf.page import Page

_UP_TO_PATH = re.compile(r"[^/?#]*//[^/?#]*")


@cache
def _splitter() -> Callable[[str], Any]:
    from tldextract import TLDExtract

    # The bundled list only: no download and no cache on disk. Its private part makes
    # a.github.io and b.github.io two sites.
    return TLDExtract(suffix_list_urls=(), cache_dir=None, include_psl_private_domains=True)


@lru_cache(maxsize=2**16)
def _registered_domain(url: str) -> str | None:
    try:
        host = (urlsplit(url).hostname or "").rstrip(".")
    except ValueError:
        return None
    if not host.isascii():
        host = ".".join(
            part if part.isascii() else "xn--" + part.encode("punycode").decode()
            for part in host.split(".")
        )
    return _splitter()(host).top_domain_under_public_suffix or host.removeprefix("www.") or None


def site_of(page: Page) -> str | None:
    """Return the page's group, else its registered domain, else None.

    A host that has no registered domain, such as an address or an intranet name, is its own site.
    """
    if page.group:
        return page.group
    start = _UP_TO_PATH.match(page.url)
    return _registered_domain(start[0]) if start else None

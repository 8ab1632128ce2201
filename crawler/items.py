"""What passes between the frontier, the spider and the pipeline."""

import time
from dataclasses import dataclass, field

from webclf.crawler.errors import FetchError
from webclf.crawler.fallbacks import Fallbacks
from webclf.store.records import Record

PAGE, SITEMAP, ROBOTS, PROBE, RESOURCE = "page", "sitemap", "robots", "probe", "resource"
"""The kinds of request, in `request.meta["kind"]`."""


@dataclass(slots=True, eq=False)
class Visit:
    """One URL's turn, from the frontier to its item. It is in `request.meta["visit"]`."""

    trail: list[str]
    """The URL, and the redirects that have been followed from it."""
    kind: str = PAGE
    follows_links: bool = False
    headers: dict[str, str] = field(default_factory=dict)
    fallbacks: Fallbacks | None = None
    """What the visit tries next if its URL cannot be reached."""
    n_requests: int = 0
    started: float = field(default_factory=time.monotonic)


@dataclass(slots=True)
class VisitItem:
    """How a visit ended. With no record, redirect or error, there was nothing new to store."""

    visit: Visit
    record: Record | None = None
    noindex: bool = False
    redirect: str | None = None
    error: FetchError | None = None

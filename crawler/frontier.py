"""What the spider needs of a frontier, and the turns that hosts take in any frontier."""

import time
from abc import ABC, abstractmethod
from collections import Counter, OrderedDict

from webclf.crawler.errors import FetchError
from webclf.crawler.items import Visit, VisitItem
from webclf.crawler.pace import MAX_CONNECTIONS_PER_HOST
from webclf.page import Page
from webclf.store.frontier import Link
from webclf.store.states import State

MAX_OPEN_VISITS = 1024
MAX_REDIRECTS = 20
"""As in the Fetch standard."""
MAX_RETURNS = 2
"""How often redirects may lead back to one URL, as they do on a site that tests for cookies."""

_QUICK_SECONDS = 0.02


def check_redirect(target: str, hops: int, returns: int) -> None:
    """Raise the reason, if there is one, not to follow a redirect."""
    if returns > MAX_RETURNS:
        raise FetchError(State.FAILED, "redirect loop", target)
    if hops >= MAX_REDIRECTS:
        raise FetchError(State.FAILED, "too many redirects", f"more than {MAX_REDIRECTS}")


class Frontier(ABC):
    """The URLs to visit, and the place where their outcomes go."""

    def __init__(self) -> None:
        self._ready_hosts: OrderedDict[str, None] = OrderedDict()
        self._open_by_host: Counter[str] = Counter()
        self._open: dict[Visit, str] = {}

    def next_visit(self) -> Visit | None:
        """Return a visit that may start now. Hosts take turns."""
        while len(self._open) < MAX_OPEN_VISITS and (self._ready_hosts or self._find_work()):
            host, _ = self._ready_hosts.popitem(last=False)
            if self._has_room(host) and (visit := self._take(host)):
                self._open[visit] = host
                self._open_by_host[host] += 1
                self._wake(host)
                return visit
        return None

    def _has_room(self, host: str) -> bool:
        # Half of the visits are kept for hosts that have none, so that slow ones cannot take all.
        crowded = len(self._open) >= MAX_OPEN_VISITS // 2
        return self._open_by_host[host] < (1 if crowded else MAX_CONNECTIONS_PER_HOST)

    def _wake(self, host: str) -> None:
        self._ready_hosts[host] = None

    def _wake_first(self, host: str) -> None:
        self._wake(host)
        self._ready_hosts.move_to_end(host, last=False)

    def is_finished(self) -> bool:
        return not (self._open or self._ready_hosts)

    def record(self, item: VisitItem) -> None:
        """End a visit."""
        host = self._open.pop(item.visit)
        self._open_by_host[host] -= 1
        # Visits that pass through Scrapy side by side take an eighth less processor time. So a
        # quick host gets its next ones together: when it has none left, or at the next commit.
        if not self._open_by_host[host] or time.monotonic() - item.visit.started > _QUICK_SECONDS:
            self._wake(host)

    @abstractmethod
    def commit(self) -> None:
        """Make the outcomes so far last, and wake their hosts."""

    @abstractmethod
    def _take(self, host: str) -> Visit | None:
        """Return the next visit to a host."""

    @abstractmethod
    def follows_at_once(self, visit: Visit, target: str) -> bool:
        """Tell whether a visit goes on to a redirect's target, or else ends with the redirect.

        Raises FetchError if the redirect must not be followed.
        """

    # A frontier that follows no links has no use for the rest.

    def _find_work(self) -> bool:
        """Wake hosts now that none is ready, and tell whether any woke."""
        return False

    def check(self, visit: Visit) -> None:
        """Raise FetchError if a visit should make no request."""
        return None

    def new_links(self, visit: Visit, urls: list[str], kind: str, page: Page | None) -> list[Link]:
        """Return those of the URLs found by a visit, perhaps on `page`, that are worth queueing."""
        return []

    def stored_page(self, url: str) -> Page | None:
        """Return a page as an earlier run received it."""
        return None

    def add(self, finder: Visit, link: Link) -> None:
        """Queue one of `new_links`."""
        raise NotImplementedError

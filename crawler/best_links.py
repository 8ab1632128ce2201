"""A steered crawl's queue: the links of the highest priority, within the budgets.

Each visit teaches the crawl something, and may bring better links than any that wait. So few
visits run side by side at first, and a poor link waits while a much better one is under way.
"""

import math
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from webclf.crawler.options import CrawlOptions
from webclf.crawler.pipelines import COMMIT_SECONDS
from webclf.crawler.queues import SPARE_REQUESTS, SPARE_REQUESTS_PER_PAGE, Queues
from webclf.crawler.steered_scope import SteeredScope, site_with_port
from webclf.store.frontier import URGENT, FrontierRow
from webclf.store.seeds import StoredSeed
from webclf.store.steering import Candidate, SteeringTable
from webclf.urls import host_of

PAGES_PER_VISIT = 6
"""For so many pages in the store, one more visit may be open."""
COMPARABLE = 0.7
"""A link with less than this share of a better one's priority waits for that one's outcome."""
SLOW_SECONDS = 0.5
"""A visit that takes this much longer than the delay makes room for another."""
PATIENCE_SECONDS = 10.0
"""After this much longer than the delay, poorer links stop waiting for it too."""

_MOST_PER_HOST = 40
# A slow host may hold thousands of the best links. Reading past them gets 3% of the time.
_ROWS_READ, _ROWS_READ_PER_SECOND = 128, 10_000


class _Open(NamedTuple):
    host: str
    site: str
    priority: float
    started: float


class BestLinks(Queues):
    """Keeps a shortlist of the best waiting links for each host, read anew after each commit."""

    def __init__(
        self,
        table: SteeringTable,
        seeds: Mapping[int, StoredSeed],
        scope: SteeredScope,
        options: CrawlOptions,
        wake_host: Callable[[str], None],
    ) -> None:
        self.promising = URGENT
        """The usual priority of links that have given wanted pages. Such links never wait."""
        self._table, self._seeds, self._scope = table, seeds, scope
        self._options, self._wake_host = options, wake_host
        self._stored = Counter(map(site_with_port, table.page_urls()))
        self._used = self._stored.copy()
        """For each site, its stored pages and the open rows that may become pages."""
        self._n_used = self._used.total()
        self._wasted_requests = 0
        # A host gets enough rows to keep it busy until the next commit.
        self._per_host = math.ceil(COMMIT_SECONDS / max(options.delay, 1e-9))
        self._per_host = min(self._per_host, _MOST_PER_HOST)
        self._open: dict[int, _Open] = {}
        self._shortlist: defaultdict[str, deque[Candidate]] = defaultdict(deque)
        self._room = 0
        self._listed_at, self._is_current = 0.0, False
        self._may_have_stale = True

    def wake(self, seed_ids: Iterable[int]) -> None:
        self._shortlist.clear()
        self._is_current = False

    def find_work(self) -> None:
        elapsed = time.monotonic() - self._listed_at
        if self._is_current and elapsed < SLOW_SECONDS / 2:
            return
        self._shortlist.clear()
        n_rows = len(self._open) + _ROWS_READ + int(_ROWS_READ_PER_SECOND * min(elapsed, 1))
        if not self._list_stale(n_rows):
            while ruled_out := self._list_best(n_rows):
                self._table.hold_back(ruled_out)
        self._listed_at, self._is_current = time.monotonic(), True
        for host in self._shortlist:
            self._wake_host(host)

    def _list_stale(self, n_rows: int) -> bool:
        if self._may_have_stale:
            for candidate in self._table.stale_rows(self._options.max_depth, n_rows):
                if candidate.row.id not in self._open:
                    self._shortlist[host_of(candidate.row.url)].append(candidate)
        self._may_have_stale = bool(self._shortlist)
        return self._may_have_stale

    def _list_best(self, n_rows: int) -> list[int]:
        """Make the shortlist, and return the rows that were met and that a limit rules out."""
        self._shortlist.clear()
        if not (n_left := self._pages_left()):
            return []
        since = time.monotonic() - self._options.delay
        n_quick = sum(each.started > since - SLOW_SECONDS for each in self._open.values())
        self._room = max(2, self._n_used // PAGES_PER_VISIT) - n_quick
        awaited = (each for each in self._open.values() if each.started > since - PATIENCE_SECONDS)
        best = max((each.priority for each in awaited), default=0.0)
        n_rows_of = Counter(each.host for each in self._open.values())
        busy = {host for host, n in n_rows_of.items() if n >= self._per_host}
        ruled_out: list[int] = []
        # What is left of the budget is kept for the best links, however slow their hosts are.
        for candidate in self._table.candidates(min(n_rows, n_left + len(self._open)), busy):
            row, _, priority = candidate
            if row.id in self._open:
                continue
            if not self._is_within_limits(row):
                ruled_out.append(row.id)
                continue
            best = max(best, priority)
            if priority < URGENT and (
                len(self._shortlist) > self._room
                or priority < COMPARABLE * min(best, self.promising)
            ):
                break
            host = host_of(row.url)
            self._shortlist[host].append(candidate)
            n_rows_of[host] += 1
            if n_rows_of[host] >= self._per_host:
                busy.add(host)
        return ruled_out

    def _pages_left(self) -> int:
        spare = SPARE_REQUESTS * len(self._seeds) + SPARE_REQUESTS_PER_PAGE * self._scope.budget
        return max(0, self._scope.budget - self._n_used) if self._wasted_requests < spare else 0

    def _is_within_limits(self, row: FrontierRow) -> bool:
        site = site_with_port(row.url)
        is_near = row.depth <= self._options.max_depth and self._scope.holds(row.url)
        return is_near and self._stored[site] < self._scope.limit(site)

    def take(self, host: str) -> tuple[StoredSeed, FrontierRow] | None:
        if not self._shortlist.get(host):
            return None
        row, seed_id, priority = self._shortlist[host][0]
        site = site_with_port(row.url)
        if not row.stale:
            is_spent = not self._pages_left() or self._used[site] >= self._scope.limit(site)
            if is_spent or (priority < URGENT and self._room <= 0):
                return None
            self._use(site, 1)
            self._room -= 1
        self._shortlist[host].popleft()
        self._open[row.id] = _Open(host, site, priority, time.monotonic())
        # The link may have been queued by another crawl of the store.
        return self._seeds.get(seed_id) or next(iter(self._seeds.values())), row

    def finish(self, seed: StoredSeed, row: FrontierRow, stored: bool, n_requests: int) -> None:
        site = self._open[row.id].site
        if row.stale:
            return
        if stored:
            self._stored[site] += 1
        else:
            self._use(site, -1)
            self._wasted_requests += n_requests

    def committed(self, seed: StoredSeed, row: FrontierRow) -> None:
        del self._open[row.id]

    def _use(self, site: str, n_pages: int) -> None:
        self._used[site] += n_pages
        self._n_used += n_pages

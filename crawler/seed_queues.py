"""Each seed's queue of URLs, in breadth-first order and within the seed's budgets."""

import heapq
import math
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from webclf.crawler.budget import PageBudget
from webclf.crawler.options import CrawlOptions
from webclf.crawler.queues import SPARE_REQUESTS, SPARE_REQUESTS_PER_PAGE, Queues
from webclf.store.frontier import FrontierRow, FrontierTable
from webclf.store.seeds import StoredSeed
from webclf.store.states import State
from webclf.urls import host_of

_READ_AHEAD = 64


@dataclass(slots=True, eq=False)
class SeedQueue:
    """One seed's part of a crawl. A row is open from its start until it is committed."""

    seed: StoredSeed
    used: int
    """Stored pages, and open rows that may become pages."""
    wanting: bool = True
    wasted_requests: int = 0
    rows: deque[FrontierRow] | None = None
    open_depths: list[int] = field(default_factory=list)
    may_have_stale: bool = True
    has_ended: bool = False
    waits_at: int | None = None
    """Its pages when it began to wait for more of the budget."""


class SeedQueues(Queues):
    """Takes rows from each host's seeds in turn, and shares the page budget between them."""

    def __init__(
        self,
        table: FrontierTable,
        seeds: Iterable[StoredSeed],
        options: CrawlOptions,
        wake_host: Callable[[str], None],
        on_seed_end: Callable[[], None],
    ) -> None:
        self._table, self._options, self.wake_host = table, options, wake_host
        self._on_seed_end = on_seed_end
        stored = table.pages_by_seed()
        self._queues = {seed.id: SeedQueue(seed, stored.get(seed.id, 0)) for seed in seeds}
        total = options.max_pages or math.inf
        self._share = min(options.seed_limit, total / len(self._queues))
        self._budget = PageBudget(total)
        for queue in self._queues.values():
            self._budget.count(queue.used, queue.wanting)
        self._ready: defaultdict[str, OrderedDict[SeedQueue, None]] = defaultdict(OrderedDict)
        self._waiting: list[tuple[int, int]] = []
        """A heap of the pages and ids of the seeds that wait for more of the budget."""
        self._taken: set[int] = set()
        self.wake(self._queues)

    def wake(self, seed_ids: Iterable[int]) -> None:
        for queue in filter(None, map(self._queues.get, seed_ids)):
            host = host_of(queue.seed.final_url)
            self._ready[host][queue] = None
            self.wake_host(host)

    def find_work(self) -> None:
        """Wake the waiting seed with the fewest pages, if the budget now has one for it."""
        while self._waiting:
            used, seed_id = self._waiting[0]
            queue = self._queues[seed_id]
            is_current = queue.wanting and used == queue.used
            if is_current and not self._budget.allows(used):
                return
            heapq.heappop(self._waiting)
            queue.waits_at = None
            if is_current:
                return self.wake([seed_id])

    def take(self, host: str) -> tuple[StoredSeed, FrontierRow] | None:
        """Open the next row of a host, whose seeds take turns."""
        ready = self._ready[host]
        while ready:
            queue, _ = ready.popitem(last=False)
            if host == host_of(queue.seed.final_url) and (row := self._next_row(queue)):
                ready[queue] = None
                queue.open_depths.append(row.depth)
                return queue.seed, row
        del self._ready[host]
        return None

    def finish(self, seed: StoredSeed, row: FrontierRow, stored: bool, n_requests: int) -> None:
        if not stored and not row.stale:
            queue = self._queues[seed.id]
            self._update(queue, queue.used - 1, queue.wanting)
            queue.wasted_requests += n_requests

    def committed(self, seed: StoredSeed, row: FrontierRow) -> None:
        self._taken.remove(row.id)
        self._queues[seed.id].open_depths.remove(row.depth)
        self.wake([seed.id])

    def _update(self, queue: SeedQueue, used: int, wanting: bool) -> None:
        self._budget.count(queue.used, queue.wanting, sign=-1)
        queue.used, queue.wanting = used, wanting
        self._budget.count(used, wanting)

    def _next_row(self, queue: SeedQueue) -> FrontierRow | None:
        queue.rows = queue.rows or self._read_ahead(queue)
        if queue.rows and queue.rows[0].stale:
            return queue.rows.popleft()
        if not queue.rows or self._is_spent(queue):
            self._update(queue, queue.used, wanting=bool(queue.open_depths))
            if not (queue.wanting or queue.has_ended):
                queue.has_ended = True
                self._on_seed_end()
            return None
        self._update(queue, queue.used, wanting=True)
        if not self._budget.allows(queue.used):
            if queue.waits_at != queue.used:
                queue.waits_at = queue.used
                heapq.heappush(self._waiting, (queue.used, queue.seed.id))
            return None
        self._update(queue, queue.used + 1, wanting=True)
        return queue.rows.popleft()

    def _is_spent(self, queue: SeedQueue) -> bool:
        spare = SPARE_REQUESTS + SPARE_REQUESTS_PER_PAGE * max(self._share, queue.used)
        return queue.used >= self._options.seed_limit or queue.wasted_requests >= spare

    def _read_ahead(self, queue: SeedQueue) -> deque[FrontierRow] | None:
        rows = []
        if queue.may_have_stale:
            rows = self._untaken(queue, State.STALE, self._options.max_depth)
            queue.may_have_stale = bool(rows)
        if not rows:
            # Level d + 2 waits for level d, so a page's depth is that of its shortest path.
            depth = min([self._options.max_depth, *(depth + 1 for depth in queue.open_depths)])
            rows = self._untaken(queue, State.WAITING, depth)
        level = deque(row for row in rows if row.depth == rows[0].depth)
        self._taken.update(row.id for row in level)
        return level or None

    def _untaken(self, queue: SeedQueue, state: State, depth: int) -> list[FrontierRow]:
        limit = _READ_AHEAD + len(queue.open_depths)
        rows = self._table.next_rows(queue.seed.id, state, depth, limit)
        return [row for row in rows if row.id not in self._taken]

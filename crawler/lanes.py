"""Whose turn it is: each seed's queue in breadth-first order, and its share of the page budget."""

from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from webclf.crawler.options import Options
from webclf.crawler.pace import MAX_CONNECTIONS_PER_HOST
from webclf.store.frontier import Frontier, State, Visit
from webclf.store.seeds import StoredSeed
from webclf.urls import host_of

_READ_AHEAD = 64


@dataclass(slots=True, eq=False)
class Lane:
    """One seed's part of a crawl. A visit is open from its start until it is committed."""

    seed: StoredSeed
    host: str
    used: int
    """Stored pages, and open visits that may become pages."""
    allowance: int = 0
    queue: deque[Visit] = field(default_factory=deque)
    open_depths: Counter[int] = field(default_factory=Counter)
    may_have_stale: bool = True
    dry: bool = False
    """The store has nothing for it until the next commit."""

    @property
    def idle(self) -> bool:
        return self.dry and not self.open_depths


def fair_shares(used: list[int], total: int, limit: int) -> list[int]:
    """Raise the smallest counts evenly until they sum to `total`, none of them past `limit`."""

    def filled(level: int) -> list[int]:
        return [max(count, level) for count in used]

    low, high = 0, limit
    while low < high:
        level = (low + high + 1) // 2
        low, high = (level, high) if sum(filled(level)) <= total else (low, level - 1)
    shares = filled(low)
    spare = total - sum(shares) if low < limit else 0
    for position, share in enumerate(shares):
        if spare > 0 and share == low:
            shares[position] += 1
            spare -= 1
    return shares


class Lanes:
    def __init__(self, frontier: Frontier, seeds: Iterable[StoredSeed], options: Options) -> None:
        self._frontier, self._options = frontier, options
        stored = frontier.pages_by_seed()
        self._lanes = {
            seed.id: Lane(seed, host_of(seed.url), stored.get(seed.id, 0), options.seed_limit)
            for seed in seeds
        }
        self._ready: defaultdict[str, OrderedDict[Lane, None]] = defaultdict(OrderedDict)
        self._hosts_to_ask: dict[str, None] = {}
        self._running: Counter[str] = Counter()
        self._taken: set[int] = set()
        self._starved: dict[Lane, None] = {}
        self._demand_changed = False
        self._share()
        self.wake(self._lanes)

    def wake(self, seed_ids: Iterable[int]) -> None:
        """Look again at these seeds, whose rows in the store have changed."""
        for lane in filter(None, map(self._lanes.get, seed_ids)):
            self._demand_changed |= lane.idle
            lane.dry = False
            self._ready[lane.host][lane] = None
            self._hosts_to_ask[lane.host] = None

    def start_visits(self) -> Iterator[tuple[Lane, Visit]]:
        """Yield the visits that may start now. The seeds of one host take turns."""
        while self._hosts_to_ask:
            hosts, self._hosts_to_ask = self._hosts_to_ask, {}
            for host in hosts:
                ready = self._ready[host]
                while ready and self._running[host] < 2 * MAX_CONNECTIONS_PER_HOST:
                    lane, _ = ready.popitem(last=False)
                    if visit := self._next_visit(lane):
                        ready[lane] = None
                        self._running[host] += 1
                        yield lane, visit
            if self._starved and self._demand_changed:
                self._share()

    def finish(self, lane: Lane, visit: Visit, stored: bool) -> None:
        self._running[lane.host] -= 1
        self._hosts_to_ask[lane.host] = None
        if not stored and not visit.stale:
            lane.used -= 1

    def committed(self, lane: Lane, visit: Visit) -> None:
        self._taken.remove(visit.id)
        self.wake([lane.seed.id])
        lane.open_depths -= Counter([visit.depth])

    def _next_visit(self, lane: Lane) -> Visit | None:
        if not lane.queue and not lane.dry:
            self._refill(lane)
        if not lane.queue:
            lane.dry = True
            self._demand_changed |= lane.idle
            return None
        if not lane.queue[0].stale:
            if lane.used >= lane.allowance:
                self._starved[lane] = None
                return None
            lane.used += 1
        lane.open_depths[lane.queue[0].depth] += 1
        return lane.queue.popleft()

    def _refill(self, lane: Lane) -> None:
        limit = _READ_AHEAD + lane.open_depths.total()
        visits = []
        if lane.may_have_stale:
            visits = self._untaken(lane, State.STALE, self._options.depth, limit)
            lane.may_have_stale = bool(visits)
        if not visits:
            # Level d + 2 waits for level d, so a page's depth is that of its shortest path.
            depth = min([self._options.depth, *(depth + 1 for depth in lane.open_depths)])
            visits = self._untaken(lane, State.WAITING, depth, limit)
        lane.queue.extend(visit for visit in visits if visit.depth == visits[0].depth)
        self._taken.update(visit.id for visit in lane.queue)

    def _untaken(self, lane: Lane, state: State, depth: int, limit: int) -> list[Visit]:
        visits = self._frontier.next_visits(lane.seed.id, state, depth, limit)
        return [visit for visit in visits if visit.id not in self._taken]

    def _share(self) -> None:
        """Divide the budget again, so that what one seed cannot use goes to the others."""
        if self._options.max_pages is not None:
            total, wanting = self._options.max_pages, []
            for lane in self._lanes.values():
                if lane.idle:
                    lane.allowance = lane.used
                    total -= lane.used
                else:
                    wanting.append(lane)
            shares = fair_shares([lane.used for lane in wanting], total, self._options.seed_limit)
            for lane, share in zip(wanting, shares, strict=True):
                lane.allowance = share
            starved, self._starved = self._starved, {}
            self.wake(lane.seed.id for lane in starved)
        self._demand_changed = False

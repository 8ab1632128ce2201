"""The crawl itself: start visits, judge what comes back, and commit it in batches."""

import asyncio
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable

from scrapy.linkextractors import IGNORED_EXTENSIONS

from webclf.crawler.lanes import Lane, Lanes
from webclf.crawler.links import read_page, read_sitemap
from webclf.crawler.manners import NOT_MODIFIED, Manners, Redirect
from webclf.crawler.options import Options
from webclf.crawler.problem import Problem
from webclf.crawler.scope import Scopes, check_redirect, seed_may_move
from webclf.store.frontier import EXCLUDED, OUT_OF_SCOPE, Batch, Frontier, Link, State, Visit
from webclf.store.records import Record
from webclf.store.seeds import StoredSeed
from webclf.urls import host_of, normalise, origin_of

# What a crash can cost: these visits, and those under way, are made again.
BATCH_VISITS = 32
BATCH_SECONDS = 0.1

MAX_SITEMAPS_PER_HOST = 200
MAX_NOINDEX_PER_SEED = 1000
"""Such pages use none of the budget, so past this number their links are not followed."""

_REMEMBERED_LINKS = 2**15
# /wiki/Node.js is a page, so endings that also end names are left to the Content-Type.
_FILE_ENDINGS = frozenset(IGNORED_EXTENSIONS) - {"js", "py", "sh", "ai", "rb", "cpp"}
_CONDITIONS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}


class Walk:
    def __init__(
        self,
        frontier: Frontier,
        scopes: Scopes,
        seeds: list[StoredSeed],
        options: Options,
        advance: Callable[[], None],
    ) -> None:
        self.seeds_moved = False
        self._frontier, self._scopes, self._seeds = frontier, scopes, seeds
        self._options, self._advance = options, advance
        self._lanes = Lanes(frontier, seeds, options)
        self._batch = Batch()
        self._uncommitted: list[tuple[Lane, Visit]] = []
        self._commit_at = 0.0
        self._seen_at_depth: dict[str, int] = {}
        self._n_noindex: Counter[int] = Counter()
        self._n_sitemaps: Counter[str] = Counter()

    async def run(self, manners: Manners) -> None:
        self._manners = manners
        running: dict[asyncio.Task[Record | None], tuple[Lane, Visit]] = {}
        ended: deque[asyncio.Task[Record | None]] = deque()
        news = asyncio.Event()

        def report(task: asyncio.Task[Record | None]) -> None:
            ended.append(task)
            news.set()

        self._begin()
        try:
            while True:
                for lane, visit in self._lanes.start_visits():
                    task = asyncio.create_task(self._fetch(lane.seed, visit))
                    task.add_done_callback(report)
                    running[task] = (lane, visit)
                if self._uncommitted and (not running or time.monotonic() >= self._commit_at):
                    self._commit()
                    continue
                if not running:
                    return
                alarm = asyncio.get_running_loop().call_later(BATCH_SECONDS, news.set)
                await news.wait()
                alarm.cancel()
                news.clear()
                while ended:
                    task = ended.popleft()
                    self._judge(*running.pop(task), task)
        except asyncio.CancelledError:
            self._commit()
            raise
        finally:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)

    def _begin(self) -> None:
        if not self._options.depth:
            return
        # A seed that was fetched with --depth 0 left no links. Its stored page still has them.
        with_links = self._frontier.seeds_with_links()
        for seed in self._seeds:
            page = None if seed.id in with_links else self._frontier.stored_page(seed.final_url)
            if page:
                wishes = self._frontier.stored_headers(page.url).get("x-robots-tag", "")
                self._follow(read_page(page, [wishes]).links, seed, depth=1)
            self._look_for_sitemaps(seed)
        self._commit()

    def _commit(self) -> None:
        batch, self._batch = self._batch, Batch()
        pace = self._manners.pace
        self._frontier.commit(batch, pace.new_pauses)
        pace.new_pauses.clear()
        for lane, visit in self._uncommitted:
            self._lanes.committed(lane, visit)
        self._uncommitted.clear()
        self._lanes.wake(batch.seed_ids())

    async def _fetch(self, seed: StoredSeed, visit: Visit) -> Record | None:
        """Return the answer, or None if the URL has passed to another seed since it was queued."""
        if visit.kind == "page":
            owner = self._scopes.owner(visit.url, seed.id)
            if owner is None:
                raise Problem("skipped", OUT_OF_SCOPE)
            if owner is not seed:
                return None
            if visit.url != seed.final_url:
                self._check_wanted(visit.url)
        conditions = None
        if visit.stale and visit.kind == "page":
            headers = self._frontier.stored_headers(visit.url)
            conditions = {
                ask: headers[name]
                for name, ask in _CONDITIONS.items()
                if name in headers and headers[name].isprintable()
            }
        elif visit.kind == "sitemap":
            listed = (await self._manners.robots(visit.url)).sitemaps
            self._add_sitemaps((normalise(url, visit.url) for url in listed), seed, hops=1)
        return await self._manners.get(visit.url, visit.kind, conditions)

    def _check_wanted(self, url: str) -> None:
        if not self._options.wants(url):
            raise Problem("skipped", EXCLUDED)
        ending = url.rpartition(".")[2].lower()
        if ending in _FILE_ENDINGS and "?" not in url:
            raise Problem("skipped", "not HTML", f".{ending}")

    def _judge(self, lane: Lane, visit: Visit, task: asyncio.Task[Record | None]) -> None:
        """Put the visit's outcome, its page and its links in the batch."""
        seed, stored = lane.seed, False
        try:
            try:
                stored = self._accept(seed, visit, task.result())
            except Redirect as redirect:
                self._redirect(seed, visit, redirect.target)
        except Problem as problem:
            if visit.kind == "sitemap" and not visit.hops and problem.cause == "HTTP 404":
                problem = Problem("skipped", "no sitemap")
            self._batch.settle(visit, seed, State(problem.verdict), problem.cause, problem.detail)
        self._lanes.finish(lane, visit, stored)
        if not self._uncommitted:
            self._commit_at = time.monotonic() + BATCH_SECONDS
        self._uncommitted.append((lane, visit))
        if len(self._uncommitted) >= BATCH_VISITS:
            self._commit()

    def _accept(self, seed: StoredSeed, visit: Visit, record: Record | None) -> bool:
        """Return whether a page was stored."""
        if record is None:
            owner = self._scopes.owner(visit.url, seed.id) or seed
            self._batch.settle(visit, owner, State.STALE if visit.stale else State.WAITING)
            return False
        if visit.kind == "sitemap":
            self._accept_sitemap(seed, visit, record.page.body)
            return False
        if record.status == NOT_MODIFIED:
            self._batch.settle(visit, seed, State.STORED)
            self._advance()
            return False

        wishes = [value for name, value in record.headers if name.lower() == "x-robots-tag"]
        reading = read_page(record.page, wishes)
        if reading.redirect:
            raise Redirect(reading.redirect)
        self._n_noindex[seed.id] += not reading.may_store
        if seed.has_scope and (
            reading.may_store or self._n_noindex[seed.id] <= MAX_NOINDEX_PER_SEED
        ):
            self._follow(reading.links, seed, visit.depth + 1)
        if not reading.may_store:
            raise Problem("skipped", "marked noindex")
        self._batch.store(visit, seed, record)
        self._advance()
        return True

    def _follow(self, urls: Iterable[str], seed: StoredSeed, depth: int) -> None:
        """Queue the links in a seed's scope, those past the depth limit too: it may be raised."""
        seen, scopes = self._seen_at_depth, self._scopes
        if len(seen) > _REMEMBERED_LINKS:
            seen.clear()  # This only spares the store some work: its index has the last word.
        for url in urls:
            if seen.get(url, depth + 1) > depth and scopes.holds(seed, url):
                seen[url] = depth
                self._batch.links.append(Link(url, (scopes.owner(url, seed.id) or seed).id, depth))

    def _redirect(self, seed: StoredSeed, visit: Visit, target: str) -> None:
        movers = self._scopes.seeds_at(visit.url)
        if movers or visit.kind == "sitemap":
            allowed = seed_may_move(visit.url, target)
        else:
            allowed = self._scopes.holds(seed, target)
        self._commit()  # The earlier hops of a loop must be in the store to be seen.
        check_redirect(target, allowed, visit.hops, self._frontier.leads_to(target, visit.url))
        if movers:
            self._scopes.move(movers, target)
            self.seeds_moved = True
            self._batch.moved_seeds += [(mover, visit.hops + 1) for mover in movers]
            self._look_for_sitemaps(seed)
        else:
            self._batch.links.append(Link(target, seed.id, visit.depth, visit.kind, visit.hops + 1))
        self._batch.settle(visit, seed, State.REDIRECTED, detail=target)

    def _look_for_sitemaps(self, seed: StoredSeed) -> None:
        if self._options.sitemaps and self._options.depth:
            url = f"{origin_of(seed.final_url)}/sitemap.xml"
            self._batch.links.append(Link(url, seed.id, 1, "sitemap"))

    def _add_sitemaps(self, urls: Iterable[str | None], seed: StoredSeed, hops: int) -> None:
        for url in urls:
            if url and url not in self._seen_at_depth and seed_may_move(seed.final_url, url):
                self._seen_at_depth[url] = 1
                self._n_sitemaps[host_of(url)] += 1
                if self._n_sitemaps[host_of(url)] <= MAX_SITEMAPS_PER_HOST:
                    self._batch.links.append(Link(url, seed.id, 1, "sitemap", hops))

    def _accept_sitemap(self, seed: StoredSeed, visit: Visit, body: bytes) -> None:
        """A sitemap serves every seed of its host. Its pages count as links from the seed."""
        pages, sitemaps = read_sitemap(body, visit.url)
        self._add_sitemaps(sitemaps, seed, visit.hops + 1)
        for url in pages:
            if seed_may_move(visit.url, url) and (owner := self._scopes.owner(url, seed.id)):
                self._batch.links.append(Link(url, owner.id, 1))
        self._batch.settle(visit, seed, State.STORED)

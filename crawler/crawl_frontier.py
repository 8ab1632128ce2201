"""The frontier of a crawl: which links are queued in the store, and what becomes of each."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from webclf.crawler.errors import OUT_OF_SCOPE, FetchError
from webclf.crawler.fallbacks import Fallbacks
from webclf.crawler.frontier import Frontier, check_redirect
from webclf.crawler.items import PAGE, SITEMAP, Visit, VisitItem
from webclf.crawler.link_chooser import LinkChooser
from webclf.crawler.links import stored_links
from webclf.crawler.options import CrawlOptions
from webclf.crawler.pace import Pace
from webclf.crawler.queues import Queues
from webclf.crawler.scope import Scopes, path_in_section, site_name
from webclf.crawler.seed_queues import SeedQueues
from webclf.crawler.shells import find_shells, is_plain_shell
from webclf.crawler.telling import is_never_telling
from webclf.crawler.traps import Traps
from webclf.page import Page
from webclf.store.frontier import Batch, FrontierRow, FrontierTable, Link
from webclf.store.keys import stored_key
from webclf.store.records import Record
from webclf.store.seeds import StoredSeed
from webclf.store.states import State
from webclf.urls import bare_host, origin_of, urls_to_try

BATCH_VISITS = 32
"""What a crash can cost: these visits, and those under way, are made again."""
MAX_NOINDEX_PER_SEED = 1000
"""Such pages use none of the page budget, so past this number their links are not followed."""

_CONDITIONS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}


def _do_nothing() -> None:
    pass


@dataclass(slots=True)
class OpenRow:
    """A row from the start of its visit until its outcome is committed."""

    seed: StoredSeed
    row: FrontierRow
    has_owner: bool
    page_links: list[str] = field(default_factory=list)
    new_links: list[Link] = field(default_factory=list)
    """These wait for the visit's item, to be committed with it."""


class CrawlFrontier(Frontier):
    """Starts the visits that its queues choose, and commits their outcomes in batches."""

    def __init__(
        self,
        table: FrontierTable,
        scopes: Scopes,
        seeds: list[StoredSeed],
        options: CrawlOptions,
        render: bool,
        pace: Pace,
        advance: Callable[[], None],
    ) -> None:
        super().__init__()
        self.n_shells = 0
        self._render = render
        self._seeds_moved = False
        self._table, self._scopes, self._options = table, scopes, options
        self._pace, self._seeds = pace, {seed.id: seed for seed in seeds}
        self._on_page, on_seed_end = (
            (_do_nothing, advance) if options.overview else (advance, _do_nothing)
        )
        self._queues = self._open_queues(on_seed_end)
        self._fallbacks: dict[int, Fallbacks] = {}
        self._reported_rows: dict[int, FrontierRow] = {}
        """For each seed that is trying its fallbacks, the row whose failure says most."""
        self._rows: dict[Visit, OpenRow] = {}
        self._batch = Batch()
        self._uncommitted: list[OpenRow] = []
        self._links = LinkChooser(table, scopes, options)
        self._traps = Traps()
        self._n_noindex: Counter[int] = Counter()
        self._n_returns: Counter[str] = Counter()

    def _open_queues(self, on_seed_end: Callable[[], None]) -> Queues:
        seeds, options = self._seeds.values(), self._options
        queues = SeedQueues(self._table, seeds, options, self._wake, on_seed_end)
        if options.overview:  # Seeds that have begun end first, so that the time left can be told.
            queues.wake_host = self._wake_first
        return queues

    def prepare(self) -> None:
        """Queue the links that stored pages have, and that earlier runs did not want."""
        if self._options.max_depth:
            self._queue_first_links()
            self._queue_links_left_out()

    def _queue_first_links(self) -> None:
        # A seed that was fetched with --depth 0 left no links. Its stored page still has them.
        with_links = self._table.seeds_with_links()
        for seed in self._seeds.values():
            if seed.id not in with_links:
                self._queue_stored_links(seed.final_url, seed, depth=1)
            self._look_for_sitemaps(seed)
        self.commit()

    def _queue_links_left_out(self) -> None:
        """Let full crawls go on from the pages that they have taken over from other seeds."""
        for url, seed_id, depth in self._table.with_links_left_out():
            if (seed := self._seeds.get(seed_id)) and seed.is_crawled_in_full:
                self._queue_stored_links(url, seed, depth + 1)
        self.commit()

    def _queue_stored_links(self, url: str, seed: StoredSeed, depth: int) -> None:
        if record := self._table.stored_record(url):
            self._batch.links += self._links.on_page(record.page, stored_links(record), seed, depth)
            self._batch.links_left_out.append((seed.gives_few_pages, url))

    def follow_moves(self) -> None:
        """Hand over the pages and labels that redirects have put in another seed's scope."""
        if self._seeds_moved:
            self._seeds_moved = False
            self._table.reassign(self._scopes.owner, self._scopes.label_of)

    # Starting visits.

    def _take(self, host: str) -> Visit | None:
        while taken := self._queues.take(host):
            seed, row = taken
            owner = self._owner(row.url, seed) if row.kind == PAGE else None
            opened = OpenRow(seed, row, has_owner=bool(owner))
            if owner and owner is not seed:  # It has passed to another seed since it was queued.
                self._batch.settle(row, owner, State.STALE if row.stale else State.WAITING)
                self._finish(opened, stored=False, n_requests=0)
                continue
            visit = Visit([row.request_url or row.url], row.kind, seed.has_scope)
            record = self._table.stored_record(row.url) if row.stale else None
            # An answer of "not modified" would leave a shell as it is.
            if record and not (self._render and find_shells([record.page])):
                visit.headers = {
                    _CONDITIONS[name.lower()]: value
                    for name, value in record.headers
                    if name.lower() in _CONDITIONS and value.isprintable()
                }
            self._rows[visit] = opened
            return visit
        return None

    def _owner(self, url: str, finder: StoredSeed) -> StoredSeed | None:
        return self._scopes.owner(url, finder.id)

    def _find_work(self) -> bool:
        if not self._rows:
            self.commit()
        self._queues.find_work()
        if self._seeds_moved and not (self._rows or self._ready_hosts):
            self.follow_moves()
            self._queue_links_left_out()
        return bool(self._ready_hosts)

    def check(self, visit: Visit) -> None:
        opened = self._rows[visit]
        seed, row = opened.seed, opened.row
        if row.kind != PAGE or row.url == seed.final_url:
            return
        if not opened.has_owner:
            raise FetchError(State.SKIPPED, OUT_OF_SCOPE)
        if refusal := self._links.refusal(row.url, visit.trail[0]):
            raise refusal

    def stored_page(self, url: str) -> Page | None:
        record = self._table.stored_record(url)
        return record.page if record and not record.rendered else None

    # Links.

    def new_links(self, visit: Visit, urls: list[str], kind: str, page: Page | None) -> list[Link]:
        opened = self._rows[visit]
        seed, row = opened.seed, opened.row
        if kind == SITEMAP:
            links = self._links.sitemaps(urls, seed, row.hops + 1)
        elif page is None:
            links = self._links.listed(urls, seed, row.url)
        else:
            opened.page_links = urls
            links = self._links.on_page(page, urls, seed, row.depth + 1)
        return self._table.without_known(list(links))

    def add(self, finder: Visit, link: Link) -> None:
        self._rows[finder].new_links.append(link)

    def _look_for_sitemaps(self, seed: StoredSeed) -> None:
        if self._options.sitemaps and self._options.max_depth and not seed.gives_few_pages:
            url = f"{origin_of(seed.final_url)}/sitemap.xml"
            self._batch.links.append(self._links.link(url, seed, 1, SITEMAP))

    # Outcomes.

    def follows_at_once(self, visit: Visit, target: str) -> bool:
        """Follow a site to another spelling of the same URL. Other targets get their own rows."""
        row = self._rows[visit].row
        if stored_key(self._table.connection, target) != row.url:
            return False
        check_redirect(target, len(visit.trail) - 1, visit.trail.count(target))
        return True

    def record(self, item: VisitItem) -> None:
        """Put a visit's outcome, its page and its links in the batch."""
        super().record(item)
        opened = self._rows.pop(item.visit)
        seed, row, stored = opened.seed, opened.row, False
        try:
            if item.error:
                raise item.error
            if item.redirect:
                self._redirect(seed, row, item.redirect)
            elif item.record:
                self._store(opened, item.record, item.noindex)
                stored = True
            else:
                self._batch.settle(row, seed, State.STORED)
        except FetchError as error:
            if row.kind == SITEMAP and not row.hops and error.cause == "HTTP 404":
                self._batch.settle(row, seed, State.SKIPPED, "no sitemap")
            else:
                self._fail(seed, row, error.copy())
        if stored or (row.stale and row.kind == PAGE):
            self._on_page()
        self._queue_links(opened, item)
        self._finish(opened, stored, item.visit.n_requests if row.kind == PAGE else 0)

    def _queue_links(self, opened: OpenRow, item: VisitItem) -> None:
        self._batch.links += opened.new_links

    def _store(self, opened: OpenRow, record: Record, noindex: bool) -> None:
        seed, page = opened.seed, record.page
        # An overview is asked about these very addresses, as `predict` is, which reads them too.
        noindex = noindex and not (seed.overview and opened.row.depth == 0)
        self._n_noindex[seed.id] += noindex
        if noindex and self._n_noindex[seed.id] > MAX_NOINDEX_PER_SEED:
            self._drop_links(opened, set(opened.page_links))
        elif opened.new_links:
            endless = self._traps.endless_links(page.url, page.body, opened.page_links)
            self._drop_links(opened, endless)
        if noindex:
            raise FetchError(State.SKIPPED, "marked noindex")
        self._batch.store(opened.row, seed, self._scopes.label_of(seed), record)
        self.n_shells += len(opened.page_links) < 3 and is_plain_shell(page)
        if seed.gives_few_pages:
            self._batch.links_left_out.append((True, opened.row.url))

    def _fail(self, seed: StoredSeed, row: FrontierRow, error: FetchError) -> None:
        """Record a failure, and send the seeds at its URL on to their fallbacks."""
        seeds = [] if row.stale else self._scopes.seeds_at(row.url)
        for each in seeds:
            if each.typed and each.id in self._seeds:
                self._fall_back(each, row, error)
        all_left = seeds and not self._scopes.seeds_at(row.url)
        state = State.UNREACHABLE if all_left else error.state
        self._batch.settle(row, seed, state, error.cause, error.detail)

    def _fall_back(self, seed: StoredSeed, row: FrontierRow, error: FetchError) -> None:
        if seed.id not in self._fallbacks:
            self._fallbacks[seed.id] = Fallbacks(urls_to_try(seed.typed or "")[1:])
        fallbacks = self._fallbacks[seed.id]
        url = fallbacks.after(error)
        if fallbacks.error is error:
            self._reported_rows[seed.id] = row
        if url:
            self._move(seed, self._links.link(url, seed, 0))
        elif (reported := self._reported_rows[seed.id]).url != row.url and fallbacks.error:
            first = fallbacks.error
            self._scopes.move(seed, reported.url)
            self._batch.final_urls.append((reported.url, seed.id))
            self._batch.settle(reported, seed, first.state, first.cause, first.detail)

    def _move(self, seed: StoredSeed, link: Link) -> None:
        self._scopes.move(seed, link.url)
        self._seeds_moved = True
        self._batch.moved_seeds.append(link._replace(seed_id=seed.id, depth=0))

    def _drop_links(self, opened: OpenRow, urls: set[str]) -> None:
        opened.new_links = [k for k in opened.new_links if (k.request_url or k.url) not in urls]
        self._links.forget(urls)

    def _redirect(self, seed: StoredSeed, row: FrontierRow, target: str) -> None:
        link = self._links.link(target, seed, row.depth, row.kind, row.hops + 1)
        movers = self._scopes.seeds_at(row.url)
        if not (movers or self._may_redirect(seed, row, link.url)):
            raise FetchError(State.SKIPPED, "redirect out of scope", link.url)
        self.commit()  # The earlier hops of a loop must be in the store to be seen.
        if returns := self._table.leads_to(link.url, row.url):
            self._n_returns[link.url] += 1
        check_redirect(link.url, row.hops, self._n_returns[link.url])
        if movers:
            for mover in movers:
                self._move(mover, link)
            self._look_for_sitemaps(seed)
        else:
            (self._batch.returns if returns else self._batch.links).append(link)
        self._batch.settle(row, seed, State.REDIRECTED, detail=link.url)

    def _may_redirect(self, seed: StoredSeed, row: FrontierRow, target: str) -> bool:
        if row.kind == SITEMAP:
            return bare_host(row.url) == bare_host(target)
        if seed.gives_few_pages:
            path = path_in_section(target, site_name(seed))
            return path is not None and not is_never_telling(path)
        return self._scopes.holds(seed, target)

    def _finish(self, opened: OpenRow, stored: bool, n_requests: int) -> None:
        self._queues.finish(opened.seed, opened.row, stored, n_requests)
        self._uncommitted.append(opened)
        if len(self._uncommitted) >= BATCH_VISITS:
            self.commit()

    def commit(self) -> None:
        if not (self._uncommitted or self._pace.new_pauses) and self._batch == Batch():
            return
        batch, self._batch = self._batch, Batch()
        self._write(batch)
        self._pace.new_pauses.clear()
        for opened in self._uncommitted:
            self._queues.committed(opened.seed, opened.row)
        self._uncommitted.clear()
        self._queues.wake(batch.seed_ids())

    def _write(self, batch: Batch) -> None:
        self._table.commit(batch, self._pace.new_pauses)

"""Crawling from seeds into a store, and going on where an earlier run stopped."""

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from webclf.crawler.options import Options
from webclf.crawler.scope import CLASH, Scopes
from webclf.crawler.spider import run_spider
from webclf.crawler.walk import Walk
from webclf.errors import InputError
from webclf.labels import Labels
from webclf.progress import progress
from webclf.store.connection import transaction
from webclf.store.database import Store
from webclf.store.frontier import Frontier, State
from webclf.store.seeds import labels_by_url, read_options, read_seeds, save_crawl
from webclf.store.status import Cause, SeedStatus, read_causes, read_seed_statuses

_SEEDS_LISTED = 20


@dataclass(frozen=True)
class CrawlResult:
    """Where the crawl's seeds stand, counting earlier runs too."""

    new_pages: int
    seeds: list[SeedStatus]
    failures: list[Cause]

    @property
    def pages(self) -> int:
        return sum(seed.pages for seed in self.seeds)

    @property
    def waiting(self) -> int:
        return sum(seed.waiting for seed in self.seeds)

    @property
    def failed_seeds(self) -> list[SeedStatus]:
        return [seed for seed in self.seeds if seed.failed]

    def notes(self) -> list[str]:
        """Return what a user should hear besides the number of pages."""
        failed = self.failed_seeds
        notes = [f"No pages from {seed.url}: {seed.outcome}." for seed in failed[:_SEEDS_LISTED]]
        if len(failed) > _SEEDS_LISTED:
            notes.append(f"No pages from {len(failed) - _SEEDS_LISTED:,} more seeds.")
        if self.failures:
            causes = ", ".join(f"{each.cause} ({each.count:,})" for each in self.failures[:5])
            notes.append(f"Failed URLs: {causes}. `webclf status` has the details.")
        if self.waiting:
            notes.append(
                f"URLs still waiting: {self.waiting:,}. "
                "Raise --max-pages, --pages-per-seed or --depth to fetch them."
            )
        return notes


def crawl(
    seeds: Sequence[tuple[str, str | None]],
    db: str | os.PathLike[str],
    *,
    refresh: bool = False,
    retry: bool = False,
    **options: Any,
) -> CrawlResult:
    """Crawl from (URL, label) pairs into the store `db`. Without seeds, resume all of its crawls.

    `options` are the fields of `Options`. One that is missing or None keeps the value with which
    these seeds were last crawled. `refresh` fetches stored pages again, if they have changed,
    and `retry` tries every failed or skipped URL again.
    """
    given = {name: value for name, value in options.items() if value is not None}
    Options(**given)  # Bad options and seeds are refused before any file is made.
    labels_by_url(seeds)
    if not seeds and not Path(db).exists():
        raise InputError(f"There is no crawl to resume in {db}. Name a URL or a file of seeds.")

    with Store.open(db, create=bool(seeds)) as store, _one_crawl_at_a_time(store.path):
        n_before = store.count_pages()
        groups = [list(seeds)] if seeds else _stored_crawls(store)
        crawl_ids = [_crawl_group(store, group, given, refresh, retry) for group in groups]
        result = CrawlResult(
            new_pages=store.count_pages() - n_before,
            seeds=read_seed_statuses(store, crawl_ids),
            failures=[c for c in read_causes(store, crawl_ids) if c.state != State.SKIPPED],
        )
        with_scope = {seed.url for seed in read_seeds(store.connection) if seed.has_scope}

    for seed in result.seeds:
        if seed.outcome.startswith(CLASH) and seed.url in with_scope:
            raise InputError(
                f"The seed {seed.url} ({seed.label}) gives {seed.outcome}. "
                "Remove it, or give both one label. The pages fetched so far are kept."
            )
    if len(result.failed_seeds) == len(result.seeds):
        first, *others = result.seeds
        rest = " No other seed gave any either: see `webclf status`." if others else ""
        raise InputError(f"No pages from {first.url}: {first.outcome}.{rest}")
    return result


@contextmanager
def _one_crawl_at_a_time(path: Path) -> Iterator[None]:
    """A second crawl waits, since two would each allow a host its full rate."""
    lock = FileLock(f"{path.resolve()}-lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        warnings.warn(f"Another crawl is using {path}. Waiting for it to end.", stacklevel=4)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _stored_crawls(store: Store) -> list[list[tuple[str, str | None]]]:
    groups: dict[int, list[tuple[str, str | None]]] = {}
    for seed in read_seeds(store.connection):
        groups.setdefault(seed.crawl_id, []).append((seed.url, seed.label))
    if not groups:
        raise InputError(f"{store.path} has no seeds. Name a URL or a file of seeds.")
    return list(groups.values())


def _crawl_group(
    store: Store,
    typed: list[tuple[str, str | None]],
    given: dict[str, Any],
    refresh: bool,
    retry: bool,
) -> int:
    """Crawl seeds that share options and a page budget, and return the crawl's id."""
    frontier = Frontier(store.connection)
    with transaction(store.connection) as connection:
        known = read_seeds(connection)
        spellings = Labels(store.labels())
        labels = labels_by_url((url, spellings.tidy(label)) for url, label in typed)
        last_crawl = max((seed.crawl_id for seed in known if seed.url in labels), default=0)
        chosen = read_options(connection).get(last_crawl, {}) | given
        options = Options(**chosen)
        crawl_id = save_crawl(connection, labels, chosen | {"allow_private": False})
        known = read_seeds(connection)
        seeds = [seed for seed in known if seed.crawl_id == crawl_id]
        if refresh:
            frontier.mark_stale(crawl_id, options.depth)
        frontier.reopen(crawl_id, seeds, retry)
        scopes = Scopes(known)  # If two seeds clash, nothing above is kept.
    frontier.reassign(scopes.owner)

    with progress("Crawling", options.max_pages) as advance:
        if not refresh:
            stored = frontier.pages_by_seed()
            advance(sum(stored.get(seed.id, 0) for seed in seeds))
        walk = Walk(frontier, scopes, seeds, options, advance)
        try:
            run_spider(walk.run, list(labels), options, frontier.pauses())
        finally:
            if walk.seeds_moved:
                frontier.reassign(scopes.owner)
    return crawl_id

"""Crawling from seeds into a store, and going on where an earlier run stopped."""

import os
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from webclf.crawler.browser import prepare_rendering
from webclf.crawler.crawl_frontier import CrawlFrontier
from webclf.crawler.errors import JUDGED_AFRESH
from webclf.crawler.guard import Guard
from webclf.crawler.options import STEERING_OPTIONS, CrawlOptions
from webclf.crawler.pace import Pace
from webclf.crawler.repair import queue_shells, repair
from webclf.crawler.result import CrawlResult
from webclf.crawler.runner import SpiderThread, load_middlewares
from webclf.crawler.scope import Scopes
from webclf.crawler.scorer import Scorer
from webclf.crawler.steered_frontier import SteeredFrontier
from webclf.errors import InputError
from webclf.files import exclusive
from webclf.labels import Labels
from webclf.page import Label, as_label
from webclf.progress import progress
from webclf.store.connection import transaction
from webclf.store.database import Store, spelling_for
from webclf.store.frontier import FrontierTable
from webclf.store.removal import restore_seeds
from webclf.store.seeds import (
    StoredSeed,
    TypedSeed,
    read_options,
    read_seeds,
    save_crawl,
    seeds_by_key,
)
from webclf.store.states import State
from webclf.store.status import (
    read_causes,
    read_seed_statuses,
    read_wanted_share,
)
from webclf.store.steering import (
    SteeringTable,
    drop_unused_examples,
    examples_digest,
    save_examples,
)
from webclf.threads import result_of


def crawl(
    seeds: str | Iterable[str | tuple[str, Collection[str] | None]],
    db: str | os.PathLike[str],
    *,
    multi_label: bool | None = None,
    refresh: bool = False,
    retry: bool = False,
    allow_private: bool = False,
    render: bool = False,
    middlewares: Sequence[type | str] = (),
    examples: bytes | None = None,
    make_scorer: Callable[[bytes], Scorer] | None = None,
    **options: Any,
) -> CrawlResult:
    """Crawl from addresses or (address, label) pairs into `db`. Without any, resume its crawls.

    A label may be a list of several. With `multi_label`, so is a text such as `news; sport`.
    `options` are the fields of `CrawlOptions`. One that is missing or None keeps its value from
    these seeds' last crawl. `refresh` fetches stored pages again, if they have changed,
    and `retry` tries every failed or skipped URL again. `allow_private` opens private addresses,
    `render` opens script shells in a browser, and `middlewares` are Scrapy downloader middlewares,
    as classes or import paths. These three are never remembered, since a store may come from
    someone else.

    The store keeps `examples`, from which `make_scorer` makes what steers the crawl. Without
    `make_scorer` the crawl is plain, even if the last one was steered.
    """
    given = {name: value for name, value in options.items() if value is not None}
    if examples:
        given["examples"] = examples_digest(examples)
    asked = CrawlOptions(**given)  # Bad options and seeds are refused before any file is made.
    if not Path(db).exists():
        asked.check_together()
    named = [seeds] if isinstance(seeds, str) else seeds
    pairs = _read_labels([(s, None) if isinstance(s, str) else s for s in named], db, multi_label)
    seeds_by_key(pairs)
    classes = load_middlewares(middlewares)
    if not pairs and not Path(db).exists():
        raise InputError(f"There is no crawl to resume in {db}. Name a URL or a file of seeds.")
    if render:
        prepare_rendering()

    with (
        Store.open(db, create=bool(pairs)) as store,
        # Two crawls at once would each allow a host its full rate.
        exclusive(store.lock_path, f"Another crawl is using {store.path}"),
    ):
        n_before = store.count_pages()
        table = FrontierTable(store)
        groups = [seeds_by_key(pairs, store.connection)] if pairs else _stored_crawls(store)
        crawl_ids: list[int] = []
        disputed: list[str] = []
        n_shells = 0
        for group in groups:
            own, scopes, chosen = _open_crawl(
                table, group, given, examples, bool(make_scorer), refresh, retry
            )
            if not crawl_ids:  # Any sooner, a damaged page would pass for an unfinished refresh.
                repair(store)
            guard = Guard((seed.url for seed in own), allow_private)
            if render:
                queue_shells(store, own[0].crawl_id)
            make_frontier: Callable[..., CrawlFrontier] = CrawlFrontier
            if make_scorer and chosen.examples:
                steering = SteeringTable(store, own[0].crawl_id, chosen.examples)
                scorer = make_scorer(steering.examples())
                make_frontier = partial(SteeredFrontier, steering, scorer, guard)
            make_frontier = partial(make_frontier, table, scopes, own, chosen, render)
            n_shells += _run(table, own, chosen, make_frontier, guard, classes, refresh, render)
            crawl_ids.append(own[0].crawl_id)
            disputed += [seed.url for seed in own if seed.label != scopes.label_of(seed)]
        result = CrawlResult(
            new_pages=store.count_pages() - n_before,
            seeds=read_seed_statuses(store, crawl_ids),
            failures=[c for c in read_causes(store, crawl_ids) if c.state != State.SKIPPED],
            disputed=disputed,
            n_shells=0 if render else n_shells,
            wanted_share=read_wanted_share(store, crawl_ids),
        )

    if len(result.failed_seeds) == len(result.seeds) and not chosen.overview:
        first, *others = result.seeds
        rest = " No other seed gave any either: see `webclf status`." if others else ""
        raise InputError(f"No pages from {first.url}: {first.outcome}.{rest}")
    return result


def _read_labels(
    typed: Sequence[tuple[str, Any]], db: str | os.PathLike[str], multi_label: bool | None
) -> list[tuple[str, Label | None]]:
    """Return the seeds with their labels checked, and spelt as in the store."""
    pairs = [(url, as_label(label)) for url, label in typed]
    labels = spelling_for(db, multi_label) if any(label for _, label in pairs) else Labels()
    labels.check((label, f"The seed {url}") for url, label in pairs)
    return [(url, labels.read(label)) for url, label in pairs]


def _stored_crawls(store: Store) -> list[dict[str, TypedSeed]]:
    groups: dict[int, dict[str, TypedSeed]] = {}
    for seed in read_seeds(store.connection):
        typed = TypedSeed(seed.url, seed.label, seed.typed)
        groups.setdefault(seed.crawl_id, {})[seed.url] = typed
    if not groups:
        raise InputError(f"{store.path} has no seeds. Name a URL or a file of seeds.")
    return list(groups.values())


def _open_crawl(
    table: FrontierTable,
    group: dict[str, TypedSeed],
    given: dict[str, Any],
    examples: bytes | None,
    may_steer: bool,
    refresh: bool,
    retry: bool,
) -> tuple[list[StoredSeed], Scopes, CrawlOptions]:
    """Save and queue seeds that share options and a page budget. Return what their crawl needs."""
    with transaction(table.connection) as connection:
        last_crawl = max((s.crawl_id for s in read_seeds(connection) if s.url in group), default=0)
        last = read_options(connection).get(last_crawl, {})
        chosen = {k: v for k, v in last.items() if may_steer or k not in STEERING_OPTIONS} | given
        options = CrawlOptions(**chosen)
        options.check_together()
        crawl_id = save_crawl(connection, group, chosen)
        if examples:
            save_examples(connection, examples)
        drop_unused_examples(connection)
        restore_seeds(connection, group)
        known = read_seeds(connection)
        seeds = [seed for seed in known if seed.crawl_id == crawl_id]
        if refresh:
            table.mark_stale(crawl_id, options.max_depth)
        table.reopen(crawl_id, seeds, retry, JUDGED_AFRESH)
        scopes = Scopes(known)  # If two seeds clash, nothing above is kept.
    table.reassign(scopes.owner, scopes.label_of)
    return seeds, scopes, options


def _run(
    table: FrontierTable,
    seeds: list[StoredSeed],
    options: CrawlOptions,
    make_frontier: Callable[[Pace, Callable[[], None]], CrawlFrontier],
    guard: Guard,
    middlewares: list[type],
    refresh: bool,
    render: bool,
) -> int:
    """Crawl until nothing is left to do, and return the number of plain shells stored."""
    title, total = ("Sites", len(seeds)) if options.overview else ("Crawling", options.max_pages)
    with progress(title, total) as advance:
        if not (refresh or options.overview):
            stored = table.pages_by_seed()
            advance(sum(stored.get(seed.id, 0) for seed in seeds))
        pace = Pace(options.delay, table.pauses())
        frontier = make_frontier(pace, advance)
        frontier.prepare()
        spider = SpiderThread(frontier, pace, guard, options.user_agent, middlewares, render)
        try:
            result_of(spider.ended)
        finally:
            spider.stop()
            frontier.follow_moves()
    return frontier.n_shells

"""Deleting seeds and pages from a store. Each function works inside the caller's transaction."""

import json
from collections.abc import Callable, Collection, Iterable
from typing import Any

from sqlalchemy import Connection, Executable, bindparam, delete, insert, select, update

from webclf.store.seeds import StoredSeed, read_options
from webclf.store.states import State
from webclf.store.steering import drop_unused_examples
from webclf.store.tables import crawls, examples, frontier, pages, seeds

OwnerOf = Callable[[str, int], StoredSeed | None]
"""Given a URL and its seed's id, returns the remaining seed whose scope holds it."""


def delete_with_pages(
    connection: Connection,
    gone: Collection[StoredSeed],
    page_ids: Collection[int],
    owner_of: OwnerOf,
    steered: StoredSeed | None,
) -> None:
    """Delete seeds and pages, and keep the remaining seeds from fetching their URLs again.

    `steered` is any remaining seed of a steered crawl, which might reach any of the pages.
    """
    seed_urls = {seed.id: seed.url for seed in gone}
    named = connection.execute(select(pages.c.id, pages.c.url, pages.c.seed_id))
    urls = {url: seed_id for page_id, url, seed_id in named if page_id in page_ids and url}
    strays = dict.fromkeys(urls, steered)
    queued = connection.execute(select(frontier.c.url, frontier.c.seed_id))
    urls |= {url: seed_id for url, seed_id in queued if seed_id in seed_urls or url in urls}
    removed = [
        {"url": url, "seed_id": owner.id, "detail": seed_urls.get(seed_id)}
        for url, seed_id in urls.items()
        if (owner := owner_of(url, seed_id) or strays.get(url))
    ]
    _for_each(connection, delete(frontier).where(frontier.c.url == bindparam("key")), urls)
    _for_each(connection, delete(pages).where(pages.c.id == bindparam("key")), page_ids)
    _delete_seeds(connection, gone)
    if removed:
        as_removed = insert(frontier).values(kind="page", depth=0, hops=0, state=State.REMOVED)
        connection.execute(as_removed, removed)


def ban_sites(connection: Connection, sites: Collection[str]) -> None:
    """Keep steered crawls, which no scope confines, away from these sites or hosts."""
    for crawl_id, options in read_options(connection).items():
        if sites and options.get("examples"):
            options["removed_sites"] = sorted({*sites, *options.get("removed_sites", ())})
            its_row = update(crawls).where(crawls.c.id == crawl_id)
            connection.execute(its_row.values(options=json.dumps(options)))


def restore_seeds(connection: Connection, urls: Iterable[str]) -> None:
    """Let the pages that were removed with these seeds be fetched again."""
    removed = select(frontier.c.id, frontier.c.detail).where(frontier.c.state == State.REMOVED)
    named = set(urls)
    ids = [row_id for row_id, seed_url in connection.execute(removed) if seed_url in named]
    _for_each(connection, delete(frontier).where(frontier.c.id == bindparam("key")), ids)


def delete_without_pages(
    connection: Connection, gone: Collection[StoredSeed], owner_of: OwnerOf
) -> None:
    """Delete seeds, and take from their pages the labels that came from them.

    A URL that is also in the scope of a remaining seed with the same label passes to that seed.
    """
    for seed in gone:
        for table in (frontier, pages):
            rows = select(table.c.id, table.c.url).where(table.c.seed_id == seed.id)
            moves = [
                {"key": row_id, "seed_id": owner.id}
                for row_id, url in connection.execute(rows)
                if (owner := owner_of(url, seed.id)) and owner.label == seed.label
            ]
            if moves:
                connection.execute(update(table).where(table.c.id == bindparam("key")), moves)
        left = update(pages).where(pages.c.seed_id == seed.id)
        from_seed = left.where(pages.c.label_source == "seed")
        connection.execute(from_seed.values(label=None, label_source=None))
        connection.execute(left.values(seed_id=None))
    _delete_seeds(connection, gone)


def clear_seed_labels(connection: Connection, seed_ids: Iterable[int]) -> None:
    """Leave seeds without a label. The next crawl passes that on to their pages."""
    unlabel = update(seeds).where(seeds.c.id == bindparam("key")).values(label=None)
    _for_each(connection, unlabel, seed_ids)


def _delete_seeds(connection: Connection, gone: Collection[StoredSeed]) -> None:
    ids = [seed.id for seed in gone]
    _for_each(connection, delete(frontier).where(frontier.c.seed_id == bindparam("key")), ids)
    _for_each(connection, delete(seeds).where(seeds.c.id == bindparam("key")), ids)
    connection.execute(delete(crawls).where(crawls.c.id.not_in(select(seeds.c.crawl_id))))
    drop_unused_examples(connection)
    # Links have their priorities from pages that may be gone, so a steered crawl ranks them anew.
    connection.execute(update(examples).values(steering=None))


def _for_each(connection: Connection, statement: Executable, keys: Iterable[Any]) -> None:
    """Run a statement for each key. An IN list would pass older SQLite's limit of 999 values."""
    if rows := [{"key": key} for key in keys]:
        connection.execute(statement, rows)

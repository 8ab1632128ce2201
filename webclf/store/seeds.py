"""The seeds that a store remembers, and the options with which they were last crawled."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, delete, exists, func, insert, select
from sqlalchemy.dialects.sqlite import insert as upsert

from webclf.errors import InputError
from webclf.store.connection import transaction
from webclf.store.database import Store
from webclf.store.tables import crawls, frontier, seeds
from webclf.urls import MAX_URL_LENGTH, normalise


@dataclass(slots=True, eq=False)
class StoredSeed:
    id: int
    url: str
    final_url: str
    """Where its redirects have led so far."""
    label: str | None
    crawl_id: int
    has_scope: bool
    """False for an entry of a plain list, which labels its own page and no other."""


def labels_by_url(typed: Iterable[tuple[str, str | None]]) -> dict[str, str | None]:
    """Return each seed's normalised URL and its label, without repeats."""
    labels: dict[str, str | None] = {}
    for typed_url, label in typed:
        url = normalise(typed_url)
        if url is None:
            raise InputError(
                f"{typed_url[:200]!r} is not an http or https address "
                f"of at most {MAX_URL_LENGTH:,} characters."
            )
        if label and labels.get(url) not in (None, label):
            raise InputError(
                f"The seed {url} has two labels, {labels[url]!r} and {label!r}. Keep one."
            )
        labels[url] = label or labels.get(url)
    return labels


def add_seeds(
    store: Store, typed: Iterable[tuple[str, str | None]], options: Mapping[str, Any]
) -> int:
    """Remember the seeds that are new, for a later crawl with `options`. Return their number."""
    labels = labels_by_url(typed)
    with transaction(store.connection) as connection:
        for url in connection.scalars(select(seeds.c.url)):
            labels.pop(url, None)
        if labels:
            save_crawl(connection, labels, options)
    return len(labels)


def save_crawl(
    connection: Connection, labels: Mapping[str, str | None], options: Mapping[str, Any]
) -> int:
    """Make these seeds one crawl, and return its id. A seed without a label keeps its old one."""
    new_crawl = insert(crawls).values(options=json.dumps(options))
    crawl_id = connection.execute(new_crawl).lastrowid
    new = upsert(seeds)
    connection.execute(
        new.on_conflict_do_update(
            index_elements=["url"],
            set_={"label": func.coalesce(new.excluded.label, seeds.c.label), "crawl_id": crawl_id},
        ),
        [
            {"url": url, "final_url": url, "label": label, "crawl_id": crawl_id}
            for url, label in labels.items()
        ],
    )
    connection.execute(delete(crawls).where(crawls.c.id.not_in(select(seeds.c.crawl_id))))
    return crawl_id


def read_options(connection: Connection) -> dict[int, dict[str, Any]]:
    """Return the options that were given to each crawl, oldest first."""
    rows = connection.execute(select(crawls).order_by(crawls.c.id))
    return {row.id: json.loads(row.options) for row in rows}


def read_seeds(connection: Connection) -> list[StoredSeed]:
    options = read_options(connection)
    has_links = exists().where(frontier.c.seed_id == seeds.c.id, frontier.c.depth > 0)
    return [
        StoredSeed(id_, url, final_url, label, crawl, linked or options[crawl].get("depth") != 0)
        for id_, url, final_url, label, crawl, linked in connection.execute(
            select(seeds, has_links).order_by(seeds.c.id)
        )
    ]

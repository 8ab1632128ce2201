"""The frontier: every URL that a crawl has met, and what became of it.

These statements run for each page and link, so they go to the driver as plain SQL.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import Connection

from webclf.page import Page
from webclf.store.connection import transaction
from webclf.store.records import Record, content_columns, page_from, storable
from webclf.store.seeds import StoredSeed


class State(StrEnum):
    WAITING = "waiting"
    STORED = "stored"
    STALE = "stale"
    """Stored, and waiting to be refreshed."""
    REDIRECTED = "redirected"
    SKIPPED = "skipped"
    DEFERRED = "deferred"
    """Failed for a cause that may pass. The next run tries again."""
    FAILED = "failed"


# These skips follow from the options and seeds, so each run judges them afresh.
EXCLUDED, OUT_OF_SCOPE = "excluded", "out of scope"


class Link(NamedTuple):
    url: str
    seed_id: int
    depth: int
    kind: str = "page"
    """Or "sitemap"."""
    hops: int = 0
    """The redirects, or nested sitemaps, that led here."""


class Visit(NamedTuple):
    """A frontier row whose turn has come."""

    id: int
    url: str
    depth: int
    kind: str
    hops: int
    stale: bool


@dataclass
class Batch:
    """Changes that commit together."""

    outcomes: list[tuple[str, str | None, str | None, int, int]] = field(default_factory=list)
    pages: list[dict[str, Any]] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    moved_seeds: list[tuple[StoredSeed, int]] = field(default_factory=list)
    """Each with the number of redirects that it has followed."""

    def settle(
        self, visit: Visit, seed: StoredSeed, state: State, cause: str = "", detail: str = ""
    ) -> None:
        self.outcomes.append((state, cause or None, storable(detail) or None, seed.id, visit.id))

    def seed_ids(self) -> set[int]:
        """Return the seeds whose rows this batch changes."""
        return (
            {seed_id for _, _, _, seed_id, _ in self.outcomes}
            | {link.seed_id for link in self.links}
            | {seed.id for seed, _ in self.moved_seeds}
        )

    def store(self, visit: Visit, seed: StoredSeed, record: Record) -> None:
        self.settle(visit, seed, State.STORED)
        self.pages.append(
            {"url": visit.url, "label": seed.label, "seed_id": seed.id, **content_columns(record)}
        )


_SETTLE = "UPDATE frontier SET state = ?, cause = ?, detail = ?, seed_id = ? WHERE id = ?"
_NEW_ROW = """
    INSERT INTO frontier (url, seed_id, depth, kind, hops, state) VALUES (?, ?, ?, ?, ?, 'waiting')
    ON CONFLICT (url) DO UPDATE SET depth = excluded.depth"""
_ADD_LINK = f"{_NEW_ROW} WHERE excluded.depth < depth"
_ADD_SEED = f"""{_NEW_ROW}, seed_id = excluded.seed_id, hops = excluded.hops, kind = 'page',
        cause = NULL, detail = NULL, state = iif(state IN ('stored', 'stale'), state, 'waiting')"""
_FROM_SEED = "coalesce(label_source, 'seed') = 'seed'"
_STORE_PAGE = f"""
    INSERT INTO pages (url, origin, label, label_source, seed_id,
        fetched_at, status, content_type, digest, size, headers, body)
    VALUES (:url, '', :label, iif(:label IS NULL, NULL, 'seed'), :seed_id,
        :fetched_at, :status, :content_type, :digest, :size, :headers, :body)
    ON CONFLICT (url) DO UPDATE SET
        (seed_id, fetched_at, status, content_type, digest, size, headers, body) =
        (:seed_id, :fetched_at, :status, :content_type, :digest, :size, :headers, :body),
        label = iif({_FROM_SEED}, :label, label),
        label_source = iif({_FROM_SEED}, excluded.label_source, label_source)"""
_IN_CRAWL = "seed_id IN (SELECT id FROM seeds WHERE crawl_id = :crawl)"
_HAS_PAGE = "EXISTS (SELECT 1 FROM pages WHERE url = frontier.url AND seed_id IS NOT NULL)"


class Frontier:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._execute = connection.exec_driver_sql

    def _execute_many(self, statement: str, rows: list[Any]) -> None:
        if rows:
            self._execute(statement, rows)

    def commit(self, batch: Batch, pauses: Mapping[str, float]) -> None:
        """Write pages, their links and their frontier rows in one transaction."""
        with transaction(self._connection):
            self._execute_many(_STORE_PAGE, batch.pages)
            self._execute_many(_SETTLE, batch.outcomes)
            self._execute_many(_ADD_LINK, batch.links)
            self._plant(batch.moved_seeds)
            self._execute_many("REPLACE INTO pauses VALUES (?, ?)", list(pauses.items()))

    def _plant(self, seeds: list[tuple[StoredSeed, int]]) -> None:
        self._execute_many(
            "UPDATE seeds SET final_url = ? WHERE id = ?",
            [(seed.final_url, seed.id) for seed, _ in seeds],
        )
        self._execute_many(
            _ADD_SEED, [Link(seed.final_url, seed.id, 0, hops=hops) for seed, hops in seeds]
        )

    def reopen(self, crawl_id: int, seeds: list[StoredSeed], retry: bool) -> None:
        """Queue the seeds, and what deserves another try, inside the caller's transaction."""
        dead_ends = set(
            self._execute(
                "SELECT url FROM frontier WHERE depth = 0 AND state IN ('failed', 'skipped')"
            ).scalars()
        )
        self._execute(
            f"""UPDATE frontier
            SET state = iif({_HAS_PAGE}, 'stale', 'waiting'), cause = NULL, detail = NULL
            WHERE {_IN_CRAWL} AND state IN ('deferred', 'failed', 'skipped')
            AND (:retry OR state = 'deferred' OR cause IN ('{EXCLUDED}', '{OUT_OF_SCOPE}')
                OR depth = 0)""",
            {"crawl": crawl_id, "retry": retry},
        )
        for seed in seeds:
            if seed.final_url in dead_ends:  # Its redirects may lead somewhere better by now.
                seed.final_url = seed.url
        self._plant([(seed, 0) for seed in seeds])

    def mark_stale(self, crawl_id: int, max_depth: int) -> None:
        """Queue a crawl's pages to be fetched again, unless an earlier refresh is unfinished."""
        within = f"WHERE {_IN_CRAWL} AND depth <= :depth"
        values = {"crawl": crawl_id, "depth": max_depth}
        unfinished = f"SELECT 1 FROM frontier {within} AND state = 'stale' LIMIT 1"
        if not self._execute(unfinished, values).first():
            self._execute(
                f"""UPDATE frontier SET state = 'stale', cause = NULL, detail = NULL
                {within} AND (state = 'stored' OR {_HAS_PAGE})""",
                values,
            )

    def reassign(self, owner_of: Callable[[str, int], StoredSeed | None]) -> None:
        """Give each URL to the seed that now holds it, and each page that seed's label."""
        rows = self._execute(
            f"""SELECT frontier.id, frontier.url, frontier.seed_id,
                pages.id, pages.seed_id, label, {_FROM_SEED}
            FROM frontier LEFT JOIN pages ON pages.url = frontier.url AND pages.seed_id IS NOT NULL
            WHERE kind = 'page'"""
        )
        row_moves, page_moves, labels = [], [], []
        for row_id, url, seed_id, page_id, page_seed_id, label, from_seed in rows:
            owner = owner_of(url, seed_id)
            new_id, new_label = (owner.id, owner.label) if owner else (seed_id, None)
            if new_id != seed_id:
                row_moves.append((new_id, row_id))
            if page_id and new_id != page_seed_id:
                page_moves.append((new_id, page_id))
            if page_id and from_seed and new_label != label:
                labels.append((new_label, new_label and "seed", page_id))
        with transaction(self._connection):
            self._execute_many("UPDATE frontier SET seed_id = ? WHERE id = ?", row_moves)
            self._execute_many("UPDATE pages SET seed_id = ? WHERE id = ?", page_moves)
            self._execute_many(
                f"UPDATE pages SET label = ?, label_source = ? WHERE id = ? AND {_FROM_SEED}",
                labels,
            )

    def next_visits(self, seed_id: int, state: State, max_depth: int, limit: int) -> list[Visit]:
        """Return a seed's first rows in one state, breadth-first."""
        rows = self._execute(
            """SELECT id, url, depth, kind, hops, state = 'stale' FROM frontier
            WHERE seed_id = ? AND state = ? AND depth <= ? ORDER BY depth, id LIMIT ?""",
            (seed_id, state, max_depth, limit),
        )
        return list(map(Visit._make, rows.all()))

    def leads_to(self, start: str, end: str) -> bool:
        """Tell whether the recorded redirects from `start` reach `end`."""
        found = self._execute(
            """WITH RECURSIVE chain (url) AS (
                VALUES (?) UNION
                SELECT detail FROM frontier JOIN chain USING (url) WHERE state = 'redirected')
            SELECT 1 FROM chain WHERE url = ?""",
            (start, end),
        )
        return found.first() is not None

    def stored_headers(self, url: str) -> dict[str, str]:
        """Return a stored page's headers, with their names in lower case."""
        headers = self._execute("SELECT headers FROM pages WHERE url = ?", (url,)).scalar()
        return {name.lower(): value for name, value in json.loads(headers or "[]")}

    def stored_page(self, url: str) -> Page | None:
        row = self._execute("SELECT * FROM pages WHERE url = ? AND seed_id", (url,)).first()
        return page_from(row) if row else None

    def seeds_with_links(self) -> set[int]:
        return set(self._execute("SELECT DISTINCT seed_id FROM frontier WHERE depth > 0").scalars())

    def pages_by_seed(self) -> dict[int, int]:
        rows = self._execute("SELECT seed_id, count(*) FROM pages GROUP BY seed_id")
        return dict(rows.all())

    def pauses(self) -> dict[str, float]:
        """Return the Unix time until which each host asked to be left alone."""
        return dict(self._execute("SELECT host, until FROM pauses").all())

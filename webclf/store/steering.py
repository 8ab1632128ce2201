"""What a steered crawl keeps in the store: its examples, and the priorities of its links."""

import hashlib
import struct
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple

from sqlalchemy import Connection

from webclf.batching import evenly_spaced
from webclf.errors import InputError
from webclf.page import Page
from webclf.store.connection import transaction
from webclf.store.database import JUNK, Store
from webclf.store.frontier import IN_CRAWL, ROW_COLUMNS, URGENT, FrontierRow, select_in

PARENT = struct.Struct("<Iff")
"""One entry of a row's `parents`: a page's id in the frontier, its link's weight, and its score."""

_IS_RANKED = f"state = 'waiting' AND priority > 0 AND priority < {URGENT}"
_EVIDENCE = "frontier.url, depth, coalesce(anchor, ''), coalesce(parents, x'')"


class LinkEvidence(NamedTuple):
    """What is known of a link before it is followed."""

    url: str
    depth: int
    anchor: str = ""
    parents: bytes = b""


class KnownLink(NamedTuple):
    evidence: LinkEvidence
    request_url: str | None
    priority: float | None


class Candidate(NamedTuple):
    """A row that may be visited next."""

    row: FrontierRow
    seed_id: int
    priority: float


class FollowedLink(NamedTuple):
    """A link that has been followed."""

    evidence: LinkEvidence
    score: float
    """That of its page, or 0 if it gave none."""


def examples_digest(examples: bytes) -> str:
    """Return the name under which a store keeps these packed examples."""
    return hashlib.sha256(examples).hexdigest()[:32]


def save_examples(connection: Connection, examples: bytes) -> None:
    """Keep examples under their digest, inside the caller's transaction."""
    digest = examples_digest(examples)
    connection.exec_driver_sql(
        "INSERT OR IGNORE INTO examples (digest, content) VALUES (?, x'')", (digest,)
    )
    connection.exec_driver_sql(
        "UPDATE examples SET content = ?2 WHERE digest = ?1 AND content != ?2", (digest, examples)
    )


def drop_unused_examples(connection: Connection) -> None:
    """Delete the examples that no crawl's options name."""
    connection.exec_driver_sql(
        "DELETE FROM examples WHERE NOT EXISTS (SELECT 1 FROM crawls WHERE instr(options, digest))"
    )


class SteeringTable:
    """The store as one steered crawl sees it. The frontier has priorities for one at a time."""

    def __init__(self, store: Store, crawl_id: int, digest: str) -> None:
        self._store, self._digest = store, digest
        self._crawl = {"crawl": crawl_id}
        self._execute = store.connection.exec_driver_sql

    def examples(self) -> bytes:
        query = "SELECT CAST(content AS BLOB) FROM examples WHERE digest = ?"
        content: bytes = self._execute(query, (self._digest,)).scalar() or b""
        if examples_digest(content) != self._digest:
            raise InputError(
                f"The examples kept in {self._store.path} are damaged. Name them again with --like."
            )
        return content

    # Starting a run.

    def is_ranked_for(self, steering: str) -> bool:
        """Tell whether the priorities hold for these settings, and come from all the pages."""
        found = self._execute(
            f"""SELECT 1 FROM examples WHERE digest = :digest AND steering = :steering
            AND NOT EXISTS (SELECT 1 FROM pages WHERE {IN_CRAWL} AND score IS NULL)""",
            self._crawl | {"digest": self._digest, "steering": steering},
        )
        return found.first() is not None

    def forget_ranking(self) -> None:
        with transaction(self._store.connection):
            self._execute("UPDATE examples SET steering = NULL WHERE steering IS NOT NULL")
            self._execute(
                """UPDATE frontier SET priority = NULL, host = NULL, anchor = NULL, parents = NULL
                WHERE priority IS NOT NULL"""
            )

    def mark_ranked_for(self, steering: str) -> None:
        self._write("UPDATE examples SET steering = ? WHERE digest = ?", [(steering, self._digest)])

    def release_held_back(self) -> None:
        """Let the links that an earlier run's limits held back be judged by this one's."""
        self._write(
            "UPDATE frontier SET priority = -priority WHERE state = 'waiting' AND priority < ?",
            [(0,)],
        )

    # Pages.

    def page_urls(self) -> Iterator[str]:
        yield from self._execute(f"SELECT url FROM pages WHERE {IN_CRAWL}", self._crawl).scalars()

    def sample_pages(self, size: int) -> Iterator[Page]:
        """Yield up to `size` of the crawl's pages, evenly spread over its course, but no junk."""
        query = f"""SELECT id FROM pages WHERE {IN_CRAWL} AND label_source IS NOT '{JUNK}'
            ORDER BY id"""
        ids = self._execute(query, self._crawl).scalars().all()
        return self._store.intact_pages(evenly_spaced(ids, size))

    def crawled_rows(self) -> Iterator[tuple[FrontierRow, int]]:
        """Yield the rows of all crawls' pages, with their seeds' ids."""
        condition = "EXISTS (SELECT 1 FROM pages WHERE url = frontier.url AND seed_id)"
        for rows in self._in_batches(f"{ROW_COLUMNS}, seed_id", condition):
            yield from ((FrontierRow(*row[:-1]), row[-1]) for row in rows)

    # Links.

    def known_links(self, urls: Sequence[str]) -> dict[str, KnownLink]:
        query = f"SELECT {_EVIDENCE}, request_url, priority FROM frontier WHERE url"
        return {
            row[0]: KnownLink(LinkEvidence(*row[:4]), *row[4:])
            for row in select_in(self._store.connection, query, urls)
        }

    def unranked_links(self) -> Iterator[list[LinkEvidence]]:
        """Yield the crawl's links that no stored page has, such as those from sitemaps."""
        condition = f"priority IS NULL AND state != 'stored' AND +{IN_CRAWL}"
        for rows in self._in_batches(f"id, {_EVIDENCE}", condition):
            yield [LinkEvidence(*row[1:]) for row in rows]

    def best_links(self, limit: int) -> list[tuple[LinkEvidence, float]]:
        """Return the waiting links of the highest priorities, with those priorities."""
        rows = self._execute(
            f"""SELECT {_EVIDENCE}, priority FROM frontier INDEXED BY frontier_by_priority
            WHERE {_IS_RANKED} ORDER BY priority DESC LIMIT ?""",
            (limit,),
        )
        return [(LinkEvidence(*row[:-1]), row[-1]) for row in rows.all()]

    def waiting_links(self, row_ids: Sequence[int]) -> list[tuple[LinkEvidence, float]]:
        """Return those of these rows that are waiting links, with their priorities."""
        query = f"SELECT {_EVIDENCE}, priority FROM frontier NOT INDEXED WHERE {_IS_RANKED} AND id"
        rows = select_in(self._store.connection, query, row_ids)
        return [(LinkEvidence(*row[:-1]), row[-1]) for row in rows]

    def last_id(self) -> int:
        return self._execute("SELECT max(id) FROM frontier").scalar() or 0

    def set_priorities(self, rows: list[tuple[float, str, str]]) -> None:
        """Write each (priority, host, URL)."""
        self._write("UPDATE frontier SET priority = ?, host = ? WHERE url = ?", rows)

    def recent_visits(self, limit: int) -> list[int]:
        """Return the frontier's ids for the crawl's last pages, oldest first."""
        rows = self._execute(
            f"""SELECT frontier.id FROM pages CROSS JOIN frontier USING (url)
            WHERE pages.{IN_CRAWL} ORDER BY pages.id DESC LIMIT {limit}""",
            self._crawl,
        )
        return list(rows.scalars())[::-1]

    def outcomes(self, row_ids: Sequence[int]) -> dict[int, FollowedLink]:
        """Return what links led to. One that redirected is left out until its target is stored."""
        query = f"""SELECT frontier.id, {_EVIDENCE}, coalesce(score, 0)
            FROM frontier LEFT JOIN pages
                ON pages.url = CASE state WHEN 'redirected' THEN detail ELSE frontier.url END
            WHERE (state != 'redirected' OR score IS NOT NULL) AND frontier.id"""
        return {
            row[0]: FollowedLink(LinkEvidence(*row[1:5]), row[5])
            for row in select_in(self._store.connection, query, row_ids)
        }

    # The queue.

    def stale_rows(self, max_depth: int, limit: int) -> list[Candidate]:
        rows = self._execute(
            f"""SELECT {ROW_COLUMNS}, seed_id FROM frontier
            WHERE {IN_CRAWL} AND state = 'stale' AND depth <= :depth LIMIT :limit""",
            self._crawl | {"depth": max_depth, "limit": limit},
        )
        return [Candidate(FrontierRow(*row[:-1]), row[-1], URGENT) for row in rows.all()]

    def candidates(self, limit: int, busy_hosts: set[str]) -> Iterator[Candidate]:
        """Yield those of the `limit` best rows whose hosts are not, by then, in `busy_hosts`."""
        query = f"""SELECT host, {ROW_COLUMNS}, seed_id, priority
            FROM frontier INDEXED BY frontier_by_priority
            WHERE state = 'waiting' AND priority > 0 ORDER BY priority DESC LIMIT ?"""
        with closing(self._execute(query, (limit,))) as rows:
            for row in rows:
                if row[0] not in busy_hosts:
                    yield Candidate(FrontierRow(*row[1:-2]), *row[-2:])

    def hold_back(self, row_ids: list[int]) -> None:
        """Take rows out of the queue for this run."""
        self._write(
            "UPDATE frontier SET priority = -priority WHERE id = ?", [(id_,) for id_ in row_ids]
        )

    def _in_batches(self, columns: str, condition: str) -> Iterator[Sequence[Any]]:
        """Yield rows, whose first column is the id, so that the caller may write in between."""
        query = f"""SELECT {columns} FROM frontier WHERE id > :last AND {condition}
            ORDER BY id LIMIT 1000"""
        last_id = 0
        while rows := self._execute(query, self._crawl | {"last": last_id}).all():
            yield rows
            last_id = rows[-1][0]

    def _write(self, statement: str, rows: list[Any]) -> None:
        if rows:
            with transaction(self._store.connection):
                self._execute(statement, rows)

"""The frontier: every URL that a crawl has met, and what became of it.

These statements run for each page and link, so they go to the driver as plain SQL.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import Connection

from webclf.page import Label
from webclf.store.connection import transaction
from webclf.store.database import Store
from webclf.store.records import Record, content_columns, label_text, storable
from webclf.store.seeds import StoredSeed
from webclf.store.states import State, describe
from webclf.store.tables import KEY_VERSION

URGENT = 1.0
"""In a steered crawl, the priority of seeds and sitemaps. That of any link is lower."""
ROW_COLUMNS = "id, url, coalesce(request_url, ''), depth, kind, hops, state = 'stale'"
"""Those of a `FrontierRow`."""

_MAX_VARIABLES = 999  # In one statement, before SQLite 3.32.


class Link(NamedTuple):
    """A URL to queue."""

    url: str
    """Its key."""
    request_url: str | None
    """How it is requested; empty if as its key. None leaves what the store knows."""
    seed_id: int
    depth: int
    kind: str = "page"
    """Or "sitemap"."""
    hops: int = 0
    """The redirects, or nested sitemaps, that led here."""


class FrontierRow(NamedTuple):
    """A row whose turn has come."""

    id: int
    url: str
    request_url: str
    depth: int
    kind: str
    hops: int
    stale: bool


@dataclass
class Batch:
    """Changes that commit together."""

    outcomes: list[tuple[int, str, str | None, str | None, int, str]] = field(default_factory=list)
    pages: list[dict[str, Any]] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    returns: list[Link] = field(default_factory=list)
    """URLs that redirected, and to which redirects have led back."""
    moved_seeds: list[Link] = field(default_factory=list)
    final_urls: list[tuple[str, int]] = field(default_factory=list)
    """Of seeds that go back to a URL which has had its turn, with their ids."""
    links_left_out: list[tuple[bool, str]] = field(default_factory=list)
    """Whether a stored page has links that a full crawl would queue, and its URL."""
    ranked: list[tuple[Any, ...]] = field(default_factory=list)
    """A steered crawl's links: the fields of a `Link`, then priority, host, anchor and parents."""
    urgent: list[tuple[str, str]] = field(default_factory=list)
    """The host and URL of each row that such a crawl takes before any link."""
    scores: list[tuple[float, str]] = field(default_factory=list)
    """New scores for stored pages, with their URLs."""

    def settle(
        self, row: FrontierRow, seed: StoredSeed, state: State, cause: str = "", detail: str = ""
    ) -> None:
        self.outcomes.append(
            (seed.id, state, cause or None, storable(detail) or None, row.id, row.request_url)
        )

    def store(
        self, row: FrontierRow, seed: StoredSeed, label: Label | None, record: Record
    ) -> None:
        self.settle(row, seed, State.STORED)
        known = {"url": row.url, "seed_id": seed.id, "source": label and "seed", "score": None}
        self.pages.append(known | {"label": label_text(label)} | content_columns(record))

    def seed_ids(self) -> set[int]:
        """Return the seeds whose rows this batch changes."""
        links = (*self.links, *self.returns, *self.moved_seeds)
        return {outcome[0] for outcome in self.outcomes} | {link.seed_id for link in links}


# A refusal is of one spelling. If a plainer one was found meanwhile, the row goes on waiting.
_SETTLE = """UPDATE frontier SET (seed_id, state, cause, detail) = (?1, ?2, ?3, ?4)
    WHERE id = ?5 AND (?2 NOT IN ('skipped', 'failed') OR coalesce(request_url, '') = ?6)"""
_NEW_ROW = f"""
    INSERT INTO frontier (url, request_url, seed_id, depth, kind, hops, state, key_version)
    VALUES (?, ?, ?, ?, ?, ?, 'waiting', {KEY_VERSION}) ON CONFLICT (url) DO UPDATE SET"""
_ADD_LINK = f"{_NEW_ROW} depth = excluded.depth WHERE excluded.depth < depth"
_PREFER_PLAIN = """
    UPDATE frontier SET request_url = '', state = 'waiting', cause = NULL, detail = NULL
    WHERE url = ? AND request_url != '' AND depth > 0
    AND state IN ('waiting', 'skipped', 'failed')"""
_REQUEUE = f"""{_NEW_ROW} depth = min(depth, excluded.depth),
    seed_id = excluded.seed_id, hops = excluded.hops, kind = excluded.kind,
    request_url = coalesce(excluded.request_url, request_url), cause = NULL, detail = NULL,
    state = CASE WHEN state IN ('stored', 'stale') THEN state ELSE 'waiting' END"""
_RANK_LINK = f"""
    INSERT INTO frontier
        (url, request_url, seed_id, depth, kind, hops, priority, host, anchor, parents,
        state, key_version)
    VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, 'waiting', {KEY_VERSION})
    ON CONFLICT (url) DO UPDATE SET depth = min(depth, ?4), host = ?8, anchor = ?9, parents = ?10,
        priority = CASE priority WHEN {URGENT} THEN {URGENT} ELSE ?7 END"""
_MOVE_SEED = "UPDATE seeds SET final_url = ? WHERE id = ?"
_FROM_SEED = "coalesce(label_source, 'seed') = 'seed'"
# A steered crawl strays from its seeds, so a page that it scored never gains their label.
_TAKES_LABEL = "(label_source = 'seed' OR label_source IS NULL AND coalesce(:score, score) IS NULL)"
_CONTENT = "fetched_at, status, content_type, digest, size, not_found, rendered, headers, body"
_CONTENT_VALUES = ":" + _CONTENT.replace(" ", " :")
_STORE_PAGE = f"""
    INSERT INTO pages (url, origin, label, label_source, seed_id, score, {_CONTENT})
    VALUES (:url, '', CASE WHEN :score IS NULL THEN :label END,
        CASE WHEN :score IS NULL THEN :source END, :seed_id, :score, {_CONTENT_VALUES})
    ON CONFLICT (url) DO UPDATE SET (seed_id, {_CONTENT}) = (:seed_id, {_CONTENT_VALUES}),
        score = coalesce(:score, score),
        label = CASE WHEN {_TAKES_LABEL} THEN :label ELSE label END,
        label_source = CASE WHEN {_TAKES_LABEL} THEN :source ELSE label_source END"""
IN_CRAWL = "seed_id IN (SELECT id FROM seeds WHERE crawl_id = :crawl)"
_HAS_PAGE = "EXISTS (SELECT 1 FROM pages WHERE url = frontier.url AND seed_id IS NOT NULL)"


def select_in(connection: Connection, query: str, values: Sequence[Any]) -> Iterator[Any]:
    """Yield the rows of a query that ends with a column, where that is one of `values`."""
    for start in range(0, len(values), _MAX_VARIABLES):
        some = tuple(values[start : start + _MAX_VARIABLES])
        yield from connection.exec_driver_sql(
            f"{query} IN ({','.join('?' * len(some))})", some
        ).all()


class FrontierTable:
    """The queries and writes by which a crawl keeps its frontier and its pages."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.connection: Connection = store.connection
        self._execute = store.connection.exec_driver_sql

    def _execute_many(self, statement: str, rows: list[Any]) -> None:
        if rows:
            self._execute(statement, rows)

    def commit(self, batch: Batch, pauses: Mapping[str, float]) -> None:
        """Write pages, their links and their frontier rows in one transaction."""
        with transaction(self.connection):
            self._execute_many(_STORE_PAGE, batch.pages)
            self._execute_many(_SETTLE, batch.outcomes)
            self._execute_many(_ADD_LINK, batch.links)
            self._execute_many(_PREFER_PLAIN, [(k.url,) for k in batch.links if not k.request_url])
            self._execute_many(_REQUEUE, batch.returns)
            self._queue_seeds(batch.moved_seeds)
            self._execute_many(_MOVE_SEED, batch.final_urls)
            self._execute_many(
                "UPDATE frontier SET links_left_out = ? WHERE url = ?", batch.links_left_out
            )
            self._execute_many(_RANK_LINK, batch.ranked)
            self._execute_many(
                f"UPDATE frontier SET priority = {URGENT}, host = ? WHERE url = ?", batch.urgent
            )
            self._execute_many("UPDATE pages SET score = ? WHERE url = ?", batch.scores)
            self._execute_many("REPLACE INTO pauses VALUES (?, ?)", list(pauses.items()))

    def _queue_seeds(self, links: list[Link]) -> None:
        self._execute_many(_MOVE_SEED, [(link.url, link.seed_id) for link in links])
        self._execute_many(_REQUEUE, links)

    def reopen(
        self, crawl_id: int, seeds: list[StoredSeed], retry: bool, causes: Sequence[str]
    ) -> None:
        """Queue a crawl's seeds and deferred URLs, inside the caller's transaction.

        Also queue the URLs that gave no page for one of `causes`, or with `retry` for any.
        Seeds that gave no page start afresh, but in an overview only for those same reasons.
        """
        rows = self._execute(
            f"""SELECT url, state, cause FROM frontier WHERE depth = 0
            AND (state IN ('failed', 'skipped') OR (state = 'deferred' AND NOT {_HAS_PAGE}))"""
        )
        dead_ends = {url: (state, cause) for url, state, cause in rows.all()}
        self._execute_many(
            f"""UPDATE frontier SET cause = NULL, detail = NULL,
                state = CASE WHEN {_HAS_PAGE} THEN 'stale' ELSE 'waiting' END
            WHERE {IN_CRAWL} AND state IN ('deferred', 'failed', 'skipped')
            AND (:retry OR state = 'deferred' OR cause = :cause)""",
            [{"crawl": crawl_id, "retry": retry, "cause": cause} for cause in causes],
        )
        links = []
        for seed in seeds:
            if seed.final_url in dead_ends:
                state, cause = dead_ends[seed.final_url]
                if seed.overview and not (retry or state == State.DEFERRED or cause in causes):
                    continue
                seed.final_url = seed.url  # Its redirects may lead somewhere better by now.
            links.append(Link(seed.final_url, None, seed.id, 0))
        self._queue_seeds(links)

    def not_rendered(self, crawl_id: int) -> list[str]:
        """Return the URLs of a crawl's pages whose scripts have not been run."""
        query = f"SELECT url FROM pages WHERE {IN_CRAWL} AND rendered IS NULL"
        return list(self._execute(query, {"crawl": crawl_id}).scalars())

    def fetch_again(self, urls: Iterable[str]) -> None:
        """Queue crawled pages whose stored copies will not do."""
        with transaction(self.connection):
            self._execute_many(
                "UPDATE frontier SET state = 'stale' WHERE url = ? AND state = 'stored'",
                [(url,) for url in urls],
            )

    def lacks_request_urls(self) -> bool:
        """Tell whether there are rows from release 0.1, which kept only keys."""
        lacking = "SELECT 1 FROM frontier WHERE key_version = 1 AND request_url IS NULL LIMIT 1"
        return self._execute(lacking).first() is not None

    def fill_request_urls(self, by_key: Mapping[str, str]) -> None:
        """Give each row that lacks one its request URL. Any other key stands for itself."""
        with transaction(self.connection):
            self._execute_many(
                """UPDATE frontier SET request_url = ?2
                WHERE url = ?1 AND request_url IS NULL AND depth > 0""",
                list(by_key.items()),
            )
            self._execute("UPDATE frontier SET request_url = '' WHERE request_url IS NULL")

    def mark_stale(self, crawl_id: int, max_depth: int) -> None:
        """Queue a crawl's pages to be fetched again, unless an earlier refresh is unfinished."""
        within = f"WHERE {IN_CRAWL} AND depth <= :depth"
        values = {"crawl": crawl_id, "depth": max_depth}
        unfinished = f"SELECT 1 FROM frontier {within} AND state = 'stale' LIMIT 1"
        if not self._execute(unfinished, values).first():
            self._execute(
                f"""UPDATE frontier SET state = 'stale', cause = NULL, detail = NULL
                {within} AND (state = 'stored' OR {_HAS_PAGE})""",
                values,
            )

    def reassign(
        self,
        owner_of: Callable[[str, int], StoredSeed | None],
        label_of: Callable[[StoredSeed], Label | None],
    ) -> None:
        """Give each URL to the seed that now holds it, and each page that seed's label.

        The pages that a steered crawl has scored stay as they are, unless a seed labelled them.
        """
        rows = self._execute(
            f"""SELECT frontier.id, frontier.url, frontier.seed_id,
                pages.id, pages.seed_id, label, {_FROM_SEED}
            FROM frontier LEFT JOIN pages ON pages.url = frontier.url AND pages.seed_id IS NOT NULL
            WHERE kind = 'page' AND (score IS NULL OR label_source = 'seed')"""
        )
        row_moves, page_moves, labels = [], [], []
        text_of = cache(lambda seed: label_text(label_of(seed)))
        for row_id, url, seed_id, page_id, page_seed_id, label, from_seed in rows:
            owner = owner_of(url, seed_id)
            new_id, new_label = (owner.id, text_of(owner)) if owner else (seed_id, None)
            if new_id != seed_id:
                row_moves.append((new_id, row_id))
            if page_id and new_id != page_seed_id:
                page_moves.append((new_id, page_id))
            if page_id and from_seed and new_label != label:
                labels.append((new_label, new_label and "seed", page_id))
        with transaction(self.connection):
            self._execute_many("UPDATE frontier SET seed_id = ? WHERE id = ?", row_moves)
            self._execute_many("UPDATE pages SET seed_id = ? WHERE id = ?", page_moves)
            self._execute_many(
                f"UPDATE pages SET label = ?, label_source = ? WHERE id = ? AND {_FROM_SEED}",
                labels,
            )

    def next_rows(
        self, seed_id: int, state: State, max_depth: int, limit: int
    ) -> list[FrontierRow]:
        """Return a seed's first rows in one state, breadth-first."""
        rows = self._execute(
            f"""SELECT {ROW_COLUMNS} FROM frontier WHERE seed_id = ? AND state = ? AND depth <= ?
            ORDER BY depth, id LIMIT ?""",
            (seed_id, state, max_depth, limit),
        )
        return list(map(FrontierRow._make, rows.all()))

    def without_known(self, links: Sequence[Link]) -> list[Link]:
        """Return the links that are new, or that have a shorter path or a plainer spelling."""
        query = "SELECT url, depth, request_url FROM frontier WHERE url"
        rows = select_in(self.connection, query, [link.url for link in links])
        known = {url: (depth, request_url) for url, depth, request_url in rows}
        return [
            link
            for link in links
            if (row := known.get(link.url)) is None
            or link.depth < row[0]
            or (row[1] and not link.request_url)
        ]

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

    def stored_record(self, url: str) -> Record | None:
        """Return a crawled page, unless it is missing or damaged."""
        page_id = self._execute("SELECT id FROM pages WHERE url = ? AND seed_id", (url,)).scalar()
        return self._store.intact_record(page_id) if page_id else None

    def outcome(self, url: str) -> tuple[str, str]:
        """Return a URL's state, and that or its cause in words."""
        found = self._execute("SELECT state, cause, detail FROM frontier WHERE url = ?", (url,))
        state, cause, detail = found.first() or (State.WAITING, None, None)
        return state, describe(state, cause, detail)

    def with_links_left_out(self) -> list[tuple[str, int, int]]:
        """Return the URL, seed id and depth of each page of which only a few links were queued."""
        rows = self._execute("SELECT url, seed_id, depth FROM frontier WHERE links_left_out")
        return [(url, seed_id, depth) for url, seed_id, depth in rows.all()]

    def seeds_with_links(self) -> set[int]:
        return set(self._execute("SELECT DISTINCT seed_id FROM frontier WHERE depth > 0").scalars())

    def pages_by_seed(self) -> dict[int, int]:
        rows = self._execute("SELECT seed_id, count(*) FROM pages GROUP BY seed_id")
        return dict(rows.all())

    def pauses(self) -> dict[str, float]:
        """Return the Unix time until which each host asked to be left alone."""
        return dict(self._execute("SELECT host, until FROM pauses").all())

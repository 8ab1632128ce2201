"""What a store holds, what is waiting and what went wrong."""

import math
from collections import Counter
from dataclasses import dataclass

from sqlalchemy import ColumnElement, bindparam, case, func, select

from webclf.labels import members
from webclf.page import Label, Page
from webclf.sites import is_other_domain, site_of
from webclf.store.database import Store
from webclf.store.states import State, describe
from webclf.store.tables import frontier, pages, seeds

WANTED_SCORE = 0.5
"""The score from which a page counts as wanted."""

_N_PERIODS, _FEWEST_PER_PERIOD = 10, 10
_QUEUED = (State.WAITING, State.STALE)
_PROBLEMS = (State.FAILED, State.DEFERRED, State.SKIPPED)


@dataclass(frozen=True)
class SeedStatus:
    """What one seed has given so far."""

    url: str
    final_url: str
    label: Label | None
    state: str
    """That of the page at `final_url`."""
    outcome: str
    pages: int
    waiting: int
    moved: bool
    """Whether `final_url` is on another registered domain."""

    @property
    def failed(self) -> bool:
        return self.state in _PROBLEMS and not self.pages


@dataclass(frozen=True)
class Cause:
    """The URLs that gave no page for one reason."""

    state: str
    cause: str
    count: int
    example: str
    detail: str | None


@dataclass(frozen=True)
class Period:
    """A run of scored pages, in the order in which they were first fetched."""

    pages: int
    wanted: int
    share: float
    until: str | None
    """When the last of them was fetched, in UTC."""


@dataclass(frozen=True)
class Status:
    """All that `status` shows but the stand-ins, for which pages must be parsed."""

    pages: int
    unlabelled: int
    labels: dict[str, int]
    label_sources: dict[str, int]
    sites: dict[str, int]
    waiting: int
    failures: list[Cause]
    skipped: list[Cause]
    seeds: list[SeedStatus]
    wanted_share: list[Period]


def read_status(store: Store) -> Status:
    labels: Counter[str] = Counter()
    sources: Counter[str] = Counter()
    sites: Counter[str] = Counter()
    n_pages = 0
    for entry in store.entries():
        n_pages += 1
        if entry.label:
            labels.update(members(entry.label))
            sources[entry.label_source or ""] += 1
        if site := site_of(Page(b"", url=entry.url, group=entry.group)):
            sites[site] += 1
    causes, statuses = read_causes(store), read_seed_statuses(store)
    return Status(
        pages=n_pages,
        unlabelled=n_pages - sources.total(),
        labels=dict(labels.most_common()),
        label_sources=dict(sources.most_common()),
        sites=dict(sites.most_common()),
        waiting=sum(seed.waiting for seed in statuses),
        failures=[cause for cause in causes if cause.state != State.SKIPPED],
        skipped=[cause for cause in causes if cause.state == State.SKIPPED],
        seeds=statuses,
        wanted_share=read_wanted_share(store),
    )


def _in_crawls(crawl_ids: list[int]) -> ColumnElement[bool]:
    # Written into the statement, since SQLite before 3.32 binds at most 999 values.
    return seeds.c.crawl_id.in_(bindparam("crawl_ids", crawl_ids, literal_execute=True))


def read_wanted_share(store: Store, crawl_ids: list[int] | None = None) -> list[Period]:
    """Return the pages that steered crawls have scored, in up to ten periods of equal size."""
    scored = select(pages.c.id, pages.c.score, pages.c.fetched_at).where(pages.c.score.is_not(None))
    if crawl_ids is not None:
        scored = scored.join(seeds).where(_in_crawls(crawl_ids))
    n_pages = store.connection.execute(select(func.count()).select_from(scored.subquery())).scalar()
    if not n_pages:
        return []
    n_periods = min(_N_PERIODS, math.ceil(n_pages / _FEWEST_PER_PERIOD))
    period = func.ntile(n_periods).over(order_by=pages.c.id).label("period")
    row = scored.add_columns(period).subquery().c
    n_wanted = func.count(case((row.score >= WANTED_SCORE, 1)))
    query = select(func.count(), n_wanted, func.max(row.fetched_at)).group_by(row.period)
    return [
        Period(n, wanted, wanted / n, until)
        for n, wanted, until in store.connection.execute(query.order_by(row.period))
    ]


def read_causes(store: Store, crawl_ids: list[int] | None = None) -> list[Cause]:
    """Return the reasons for which URLs gave no page, the commonest first."""
    row = frontier.c
    # Beside min(), SQLite takes a bare column from the row that has the minimum.
    query = (
        select(row.state, row.cause, func.count(), func.min(row.url), row.detail)
        .where(row.state.in_(_PROBLEMS))
        .group_by(row.state, row.cause)
        .order_by(func.count().desc(), row.cause)
    )
    if crawl_ids is not None:
        query = query.join(seeds).where(_in_crawls(crawl_ids))
    return [Cause(*found) for found in store.connection.execute(query)]


def read_seed_statuses(store: Store, crawl_ids: list[int] | None = None) -> list[SeedStatus]:
    queued = frontier.alias()
    n_pages = select(func.count()).where(pages.c.seed_id == seeds.c.id)
    n_waiting = select(func.count()).where(
        queued.c.seed_id == seeds.c.id, queued.c.state.in_(_QUEUED)
    )
    query = (
        select(seeds, frontier.c.state, frontier.c.cause, frontier.c.detail)
        .add_columns(n_pages.label("pages"), n_waiting.label("waiting"))
        .outerjoin(frontier, frontier.c.url == seeds.c.final_url)
        .order_by(seeds.c.id)
    )
    if crawl_ids is not None:
        query = query.where(_in_crawls(crawl_ids))
    statuses = []
    for row in store.connection.execute(query):
        state = row.state or State.WAITING
        outcome = describe(state, row.cause, row.detail)
        if row.final_url != row.url:
            outcome += f" (moved to {row.final_url})"
        waiting = row.waiting if row.state else 1
        counts = row.pages, waiting
        moved = is_other_domain(row.url, row.final_url)
        statuses.append(
            SeedStatus(row.url, row.final_url, row.label, state, outcome, *counts, moved)
        )
    return statuses

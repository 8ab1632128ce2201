"""Reading a store's labels and addresses without its pages, from indexes."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, select

from webclf.labels import count_members
from webclf.page import Label
from webclf.store.database import JUNK
from webclf.store.tables import group_labels, label_names, pages, seeds

_HAS_SOURCE = pages.c.label_source > ""  # Unlike IS NOT NULL, this is a range of the index.
_COUNTS_AS_GROUP = group_labels.c.id.not_in(select(pages.c.id).where(_HAS_SOURCE))


class OwnLabel(NamedTuple):
    """What was said of one page by itself. Junk has a source and no label."""

    label: Label | None
    source: str | None


class LabelCounts(NamedTuple):
    names: list[str]
    """Every label: those that are listed, in that order, and then the others by name."""
    own: Counter[str]
    n_pages: int
    n_labelled: int
    n_junk: int
    multi_label: bool


def count_labels(connection: Connection) -> LabelCounts:
    """Count the pages by their own labels."""
    by_source = pages.c.label_source, pages.c.label
    query = select(*by_source, func.count()).where(_HAS_SOURCE).group_by(*by_source)
    rows = connection.execute(query).all()
    own = [(label, size) for _, label, size in rows if label]
    every = own + [(label, 0) for label in connection.scalars(select(seeds.c.label).distinct())]
    listed = connection.scalars(select(label_names.c.name).order_by(label_names.c.id)).all()
    return LabelCounts(
        names=list(dict.fromkeys([*listed, *sorted(count_members(every), key=str.casefold)])),
        own=count_members(own),
        n_pages=connection.execute(select(func.count()).select_from(pages)).scalar_one(),
        n_labelled=sum(size for _, size in own),
        n_junk=sum(size for source, _, size in rows if source == JUNK),
        multi_label=any(isinstance(label, tuple) for label, _ in every),
    )


def read_label_names(connection: Connection) -> list[str]:
    return count_labels(connection).names


def read_own_labels(connection: Connection) -> dict[int, OwnLabel]:
    """Return the pages that have a label of their own or are junk, by id."""
    query = select(pages.c.id, pages.c.label, pages.c.label_source).where(_HAS_SOURCE)
    return {id_: OwnLabel(label, source) for id_, label, source in connection.execute(query).all()}


def read_own_label(connection: Connection, page_id: int) -> OwnLabel | None:
    """Return a page's label and its source, or None if there is no such page."""
    query = select(pages.c.label, pages.c.label_source).where(pages.c.id == page_id)
    row = connection.execute(query).first()
    return OwnLabel(*row) if row else None


def read_group_labels(connection: Connection) -> dict[int, Label]:
    """Return the labels that groups gave, by id, for pages that have none and are not junk."""
    rows: Any = connection.execute(select(group_labels).where(_COUNTS_AS_GROUP)).all()
    return dict(rows)


def read_group_label(connection: Connection, page_id: int) -> Label | None:
    return connection.scalar(select(group_labels.c.label).where(group_labels.c.id == page_id))


def read_page_ids(connection: Connection) -> list[int]:
    """Return the id of every page, in no order."""
    return list(connection.scalars(select(pages.c.id)).all())


def stream_unlabelled_ids(connection: Connection) -> Iterator[int]:
    """Yield the ids of the pages that have no label of their own and are not junk."""
    yield from connection.scalars(select(pages.c.id).where(pages.c.label_source.is_(None)))


def read_addresses(connection: Connection) -> dict[int, str]:
    """Return each page's URL or, without one, its origin."""
    with_url: Any = select(pages.c.id, pages.c.url).where(pages.c.url.is_not(None))
    without = select(pages.c.id, pages.c.origin).where(pages.c.url.is_(None))
    rows: Any = connection.execute(with_url.union_all(without)).all()
    return dict(rows)

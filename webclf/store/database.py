"""The store: pages and their labels in one SQLite file."""

import os
import sqlite3
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, Self

from sqlalchemy import (
    Boolean,
    Connection,
    LargeBinary,
    Row,
    bindparam,
    cast,
    exists,
    func,
    insert,
    select,
    update,
)

from webclf.errors import InputError
from webclf.labels import Labels, combined, members
from webclf.page import Label, Page
from webclf.store.connection import connect, transaction
from webclf.store.records import (
    DamagedPageError,
    Record,
    content_columns,
    record_from,
    storable,
    storable_label,
)
from webclf.store.tables import frontier, label_names, pages, seeds
from webclf.urls import bare_host

DAMAGED = "damaged in the store (import or crawl it again)"
JUNK = "junk"
"""The `label_source` of a page that a person has ruled out. It has no label."""
MARKED_AS_JUNK = "marked as junk"

_LABEL_COLUMNS = ("label", "label_source", "imported_seed")
_BATCH_PAGES = 500
_BATCH_BYTES = 16 * 2**20

_KNOWN = select(*(column for column in pages.c if column.name not in ("headers", "body")))
# An entry of a plain list, from which no link was followed, labels a page and not a directory.
_LABELLED_BY_SCOPE = (
    (seeds.c.id == pages.c.seed_id)
    & (pages.c.label_source == "seed")
    & exists().where(frontier.c.seed_id == seeds.c.id, frontier.c.depth > 0)
)
# As bytes, since the driver would fail on a value that damage has made into invalid text.
_WHOLE = _KNOWN.add_columns(
    *(cast(pages.c[name], LargeBinary).label(name) for name in ("headers", "body")),
    seeds.c.url.label("seed_url"),
    seeds.c.final_url.label("seed_final_url"),
).select_from(pages.outerjoin(seeds, _LABELLED_BY_SCOPE))
_BY_ID = _WHOLE.where(pages.c.id == bindparam("page_id"))
_SAME_URL = _KNOWN.where(pages.c.url == bindparam("url"))
# Origins change when a folder moves, and labels when a manifest is corrected. Either may differ.
# With a plain IS NULL, SQLite would walk the URL index, past every page that has no URL.
_SAME_BODY = (
    _KNOWN.where(pages.c.digest == bindparam("digest"), func.coalesce(pages.c.url, "") == "")
    .where(
        (pages.c.origin == bindparam("origin"))
        | pages.c.label.is_not_distinct_from(bindparam("label"))
        | (pages.c.label_source == "manual")
        | (pages.c.label_source == JUNK)
        | bindparam("any_label", type_=Boolean)
    )
    .order_by(pages.c.origin != bindparam("origin"))
    .limit(1)
)
_INSERT = insert(pages)
_UPDATE = update(pages).where(pages.c.id == bindparam("page_id"))


@dataclass
class Added:
    """What `Store.add_pages` did with the pages that it was given."""

    added: int = 0
    updated: int = 0
    unchanged: int = 0
    relabelled: int = 0
    """The times that a page came again with another label, which replaced the one before."""


class _GivenLabels:
    """The labels that pages have been given so far by rows that may repeat a page."""

    def __init__(self, to_combine: dict[int, Label | None] | None) -> None:
        self.combines = to_combine is not None
        self.by_id = {} if to_combine is None else to_combine
        self.fewer: set[int] = set()
        """Pages that have been given only some of their stored labels. The others may yet come."""


class Entry(NamedTuple):
    """A page's name and label, without its body."""

    id: int
    url: str
    origin: str
    label: Label | None
    label_source: str | None
    group: str | None
    seed_id: int | None
    status: int | None

    @property
    def name(self) -> str:
        """What to call the page in messages."""
        return self.url or self.origin or f"page {self.id}"


class Store:
    """An open store. Use `Store.open` in a `with` block."""

    def __init__(self, path: Path, connection: Connection) -> None:
        self.path = path
        self.connection = connection

    @classmethod
    def open(cls, path: str | os.PathLike[str], create: bool = False) -> Self:
        """Open a store, bringing an older one up to date. `create` allows a new one."""
        return cls(Path(path), connect(Path(path), create))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.close()

    def freeze_view(self) -> None:
        """Make all further reads see the store as the next one does, even during a crawl."""
        self.connection.exec_driver_sql("BEGIN")

    def count_pages(self, labelled: bool = False) -> int:
        query = select(func.count()).select_from(pages)
        if labelled:
            query = query.where(pages.c.label.is_not(None))
        return self.connection.execute(query).scalar_one()

    def spelling(self, multi_label: bool | None = None) -> Labels:
        """Return what reads new labels for this store, knowing those of its pages and seeds."""
        found = (
            label
            for table in (pages, seeds)
            for label in self.connection.scalars(select(table.c.label).order_by(table.c.id))
        )
        listed = self.connection.scalars(select(label_names.c.name)).all()
        return Labels(filter(None, chain(listed, found)), multi_label)

    def id_range(self) -> range:
        """Return a range that holds every page's id. Its slices partition the store."""
        first, last = (
            self.connection.scalar(select(end(pages.c.id))) for end in (func.min, func.max)
        )
        return range(0) if first is None or last is None else range(first, last + 1)

    def pages(self, ids: range | None = None, labelled: bool = False) -> Iterator[Page]:
        """Stream pages in the order of their ids, with a warning for each damaged one."""
        return (record.page for record in self.records(ids, labelled))

    def records(self, ids: range | None = None, labelled: bool = False) -> Iterator[Record]:
        """Stream what `pages` does, with each page's headers and time."""
        for item in self.read(ids, labelled):
            if isinstance(item, Record):
                yield item
            else:
                warnings.warn(f"Skipped {item.name!r}: {DAMAGED}.", stacklevel=2)

    def read(self, ids: range | None = None, labelled: bool = False) -> Iterator[Record | Entry]:
        """Stream each page's record or, if it is damaged, only its entry."""
        wanted = [pages.c.id >= ids.start, pages.c.id < ids.stop] if ids is not None else []
        if labelled:
            wanted.append(pages.c.label.is_not(None))
        last_id = 0
        with _until_corruption():
            for row in self.connection.execute(_WHOLE.where(*wanted).order_by(pages.c.id)):
                yield _record_or_none(row) or _entry_from(row)
                last_id = row.id
            return
        rest = _KNOWN.where(*wanted, pages.c.id > last_id).order_by(pages.c.id)
        for row in self.connection.execute(rest):
            yield self.intact_record(row.id) or _entry_from(row)

    @property
    def lock_path(self) -> Path:
        """The file that keeps a crawl apart from another, and from whatever deletes rows."""
        return Path(f"{self.path.resolve()}-lock")

    def outlines(self) -> Iterator[tuple[Page, str]]:
        """Stream every page without its body, with a text that changes if its contents do."""
        columns = (c for c in _WHOLE.selected_columns if c.name not in ("headers", "body"))
        for row in self.connection.execute(_WHOLE.with_only_columns(*columns).order_by(pages.c.id)):
            known = row.url, row.label, row.site_group, row.content_type, row.origin, row.id
            page = Page(b"", *known, label_source=row.label_source, seed=_labelling_seed(row))
            yield page, repr((row.digest, row.url, row.content_type, row.origin, row.not_found))

    def entries(self) -> Iterator[Entry]:
        """Stream every page's name and label, without reading bodies."""
        yield from map(_entry_from, self.connection.execute(_KNOWN.order_by(pages.c.id)))

    def page(self, page_id: int) -> Page | None:
        """Return one page, or None, with a warning, if it is damaged."""
        found = list(self.pages(range(page_id, page_id + 1)))
        return found[0] if found else None

    def intact_pages(self, ids: Iterable[int]) -> Iterator[Page]:
        """Stream the pages with these ids, without those that are gone or damaged."""
        return (record.page for record in map(self.intact_record, ids) if record)

    def intact_record(self, page_id: int) -> Record | None:
        """Return one page's record, or None if it is gone or damaged."""
        with _until_corruption():
            row = self.connection.execute(_BY_ID, {"page_id": page_id}).first()
            return _record_or_none(row) if row else None
        return None

    def set_labels(self, labels: Mapping[int, Label | None]) -> int:
        """Label pages by id, and return how many changed. No crawl or import undoes this."""
        if not labels:
            return 0
        relabel = _UPDATE.where(pages.c.label.is_distinct_from(bindparam("new_label"))).values(
            label=bindparam("new_label"), label_source="manual"
        )
        confirm = _UPDATE.values(label_source="manual")
        with transaction(self.connection) as connection:
            rows = [{"page_id": id_, "new_label": label} for id_, label in labels.items()]
            changed = connection.execute(relabel, rows).rowcount
            connection.execute(confirm, [{"page_id": id_} for id_ in labels])
        return changed

    def add_pages(
        self, items: Iterable[Page | Record], to_combine: dict[int, Label | None] | None = None
    ) -> Added:
        """Add or update pages. Doing it again changes nothing.

        A page is known by its URL or, without one, by its body. An older capture never
        replaces a newer one, unless that is damaged, and a manual label stays.
        With `to_combine`, a page that comes again gains labels. It keeps them from call to call.
        """
        result, given = Added(), _GivenLabels(to_combine)
        for batch in _batches(items):
            with transaction(self.connection):
                for row in batch:
                    self._add(row, result, given)
        if given.fewer:
            with transaction(self.connection) as connection:
                rows = [{"page_id": id_, "label": given.by_id[id_]} for id_ in given.fewer]
                connection.execute(_UPDATE.values(label_source="import", imported_seed=None), rows)
            result.updated += len(rows)
            result.unchanged -= len(rows)
        return result

    def _add(self, row: dict[str, Any], result: Added, given: _GivenLabels) -> None:
        query = _SAME_URL if row["url"] else _SAME_BODY
        known = self.connection.execute(query, row | {"any_label": given.combines}).first()
        if known is None:
            given.by_id[self.connection.execute(_INSERT, row).lastrowid] = row["label"]
            result.added += 1
            return
        earlier = given.by_id.get(known.id)
        if given.combines:
            row["label"] = combined(earlier, row["label"])
            row["label_source"] = row["label"] and "import"
        elif earlier and row["label"] not in (None, earlier):
            result.relabelled += 1
        given.by_id[known.id] = row["label"] or earlier
        given.fewer.discard(known.id)
        changes = _changes(known, row, damaged=not self.intact_record(known.id))
        is_fewer = given.combines and set(members(row["label"])) < set(members(known.label))
        if is_fewer and changes.keys() == set(_LABEL_COLUMNS):
            given.fewer.add(known.id)
            result.unchanged += 1
        elif changes:
            self.connection.execute(_UPDATE, {"page_id": known.id, **changes})
            result.updated += 1
        else:
            result.unchanged += 1


def spelling_for(db: str | os.PathLike[str], multi_label: bool | None = None) -> Labels:
    """Return `Store.spelling` for a store that may be yet to be made."""
    if not (os.path.isfile(db) and os.path.getsize(db)):
        return Labels(multi_label=multi_label)
    with Store.open(db) as store:
        return store.spelling(multi_label)


@contextmanager
def _until_corruption() -> Iterator[None]:
    """End the block quietly where the file itself is broken, as it may be within one long body."""
    try:
        yield
    except InputError as error:
        if getattr(error.__cause__, "sqlite_errorcode", None) != sqlite3.SQLITE_CORRUPT:
            raise


def _record_or_none(row: Row[Any]) -> Record | None:
    try:
        return record_from(row, _labelling_seed(row))
    except DamagedPageError:
        return None


def _labelling_seed(row: Row[Any]) -> str:
    """Return the URL whose scope labelled a page. A root that stays on its host keeps it all."""
    if row.label_source == "import":
        return row.imported_seed or ""
    is_root = row.seed_url and row.seed_url.count("/") == 3 and row.seed_url.endswith("/")
    stays = is_root and bare_host(row.seed_url) == bare_host(row.seed_final_url)
    return (row.seed_url if stays else row.seed_final_url) or ""


def _entry_from(row: Row[Any]) -> Entry:
    labels = row.label, row.label_source, row.site_group
    return Entry(row.id, row.url or "", row.origin, *labels, row.seed_id, row.status)


def _batches(items: Iterable[Page | Record]) -> Iterator[list[dict[str, Any]]]:
    """Prepare rows outside the transaction, so that a slow source holds no lock."""
    batch, n_bytes = [], 0
    for item in items:
        record = item if isinstance(item, Record) else Record(item)
        page = record.page
        batch.append(
            {
                "url": storable(page.url) or None,
                "origin": storable(page.origin),
                "label": storable_label(page.label),
                "label_source": "import" if page.label else None,
                "imported_seed": storable(page.seed) if page.label and page.seed else None,
                "site_group": storable(page.group) if page.group else None,
                **content_columns(record),
            }
        )
        n_bytes += len(page.body)
        if len(batch) >= _BATCH_PAGES or n_bytes >= _BATCH_BYTES:
            yield batch
            batch, n_bytes = [], 0
    if batch:
        yield batch


def _changes(known: Row[Any], row: dict[str, Any], damaged: bool) -> dict[str, Any]:
    """Return the columns of `row` that should replace those of the stored page."""
    names = []
    older = known.fetched_at and row["fetched_at"] and row["fetched_at"] < known.fetched_at
    if damaged or (row["digest"] != known.digest and not older):
        names += ["origin", "fetched_at", "status", "content_type"]
        names += ["digest", "size", "not_found", "rendered", "headers", "body"]
    if row["label"] not in (None, known.label) and known.label_source not in ("manual", JUNK):
        names += _LABEL_COLUMNS
    if row["site_group"] not in (None, known.site_group):
        names.append("site_group")
    return {name: row[name] for name in names}

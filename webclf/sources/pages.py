"""Pages from any source, as a stream."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TypeVar, cast

from webclf.errors import InputError
from webclf.labels import Labels
from webclf.page import Page
from webclf.sheets import FilePath
from webclf.sources.jsonl import read_jsonl
from webclf.sources.kinds import archive_kind, kind_of
from webclf.sources.loose import Listed, list_folder, read_file, read_manifest
from webclf.sources.skips import NOT_A_PAGE, Skip, SkipLog
from webclf.store.records import Record

Item = Page | Record | Skip
AnyItem = TypeVar("AnyItem", bound=Item)

_NO_PAGES = {
    "bookmarks": "holds bookmarks, not pages. Run `webclf import` on it, and then `webclf crawl`",
    "urls": "lists addresses, and has no column named path, html or text. Run `webclf crawl` on it",
    "svmlight": "holds numbers, not pages",
    "table": "has no column named path, html or text",
}


def read_items(path: FilePath) -> Iterator[Item]:
    """Yield what a source holds, with labels as they were typed."""
    match kind := kind_of(path):
        case "store":
            return read_store(path)
        case "folder":
            return read_listed(list_folder(path))
        case "manifest":
            return read_manifest(path)
        case "jsonl":
            return read_jsonl(path)
        case "warc":
            from webclf.sources.warc import read_warc

            return read_warc(path)
        case "page":
            return iter([read_file(os.fspath(path))])
    raise InputError(f"{path} {_NO_PAGES[kind]}.")


def read_store(path: FilePath, ids: range | None = None) -> Iterator[Record]:
    from webclf.store.database import Store  # SQLAlchemy is slow to import.

    with Store.open(path) as store:
        yield from store.records(ids)


def read_listed(files: Iterable[Listed]) -> Iterator[Item]:
    for path, label in files:
        if archive_kind(path) is None:
            yield read_file(path, label=label)
        elif path.lower().endswith(".json"):  # Among saved pages, this is a site's own data.
            yield Skip(path, NOT_A_PAGE, label)
        else:
            for item in read_items(path):
                yield _relabel(item, _label_of(item) or label)


def _label_of(item: Item) -> str | None:
    return item.page.label if isinstance(item, Record) else item.label


def _relabel(item: Item, label: str | None) -> Item:
    if label == _label_of(item):
        return item
    if isinstance(item, Record):
        return replace(item, page=replace(item.page, label=label))
    return item._replace(label=label) if isinstance(item, Skip) else replace(item, label=label)


def tidy_labels(items: Iterable[AnyItem], labels: Labels) -> Iterator[AnyItem]:
    return (cast(AnyItem, _relabel(item, labels.tidy(_label_of(item)))) for item in items)


def as_entries(items: Iterable[Item]) -> Iterator[Page | Skip]:
    return (item.page if isinstance(item, Record) else item for item in items)


def read_entries(path: FilePath) -> Iterator[Page | Skip]:
    """Yield, in order, each page of a source or the reason why it could not be read."""
    labels = Labels()
    yield from as_entries(tidy_labels(read_items(path), labels))
    labels.warn_of_typos()


def read_pages(path: FilePath, skipped: Callable[[Skip], None] | None = None) -> Iterator[Page]:
    """Stream the pages of a store, a manifest, a folder, JSON Lines, a WARC file or one page.

    What cannot be read is passed to `skipped`, or else summed up in a warning at the end.
    """
    log = SkipLog()
    for entry in read_entries(path):
        if isinstance(entry, Skip):
            (log if skipped is None else skipped)(entry)
        else:
            yield entry
    for line in log.lines():
        warnings.warn(line, stacklevel=2)

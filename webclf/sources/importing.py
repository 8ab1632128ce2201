"""Copying any source into a store."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain

from webclf.errors import InputError
from webclf.labels import Labels
from webclf.page import Page
from webclf.progress import progress
from webclf.sheets import FilePath
from webclf.sources.bookmarks import read_bookmarks
from webclf.sources.kinds import kind_of
from webclf.sources.pages import read_items, tidy_labels
from webclf.sources.skips import Skip, SkipLog
from webclf.store.database import Added, Store
from webclf.store.records import Record
from webclf.store.seeds import add_seeds


@dataclass
class Imported:
    pages: Added = field(default_factory=Added)
    bookmarks: int = 0
    """Bookmarks hold no pages, so they become seeds for the next crawl."""
    new_bookmarks: int = 0
    skipped: SkipLog = field(default_factory=SkipLog)


def _labels_of(store: Store) -> Labels:
    return Labels(entry.label for entry in store.entries() if entry.label)


def import_source(path: FilePath, db: FilePath) -> Imported:
    """Add a source to the store `db`, which is made if need be. Doing it again changes nothing."""
    result = Imported()

    def nothing_in_it(what: str) -> InputError:
        return InputError(" ".join([f"{path} holds no {what}.", *result.skipped.lines()]))

    if kind_of(path) == "bookmarks":
        if not (seeds := read_bookmarks(path, result.skipped)):
            raise nothing_in_it("web addresses")
        with Store.open(db, create=True) as store:
            labels = _labels_of(store)
            seeds = [seed._replace(label=labels.tidy(seed.label)) for seed in seeds]
            result.bookmarks = len(seeds)
            result.new_bookmarks = add_seeds(store, seeds, options={"depth": 0})
        return result

    def readable() -> Iterator[Page | Record]:
        with progress("Importing") as advance:
            for item in read_items(path):
                advance()
                if isinstance(item, Skip):
                    result.skipped(item)
                else:
                    yield item

    # Reading one page first means that a wrong file leaves no empty store behind.
    items = readable()
    if (first := next(items, None)) is None:
        raise nothing_in_it("pages")
    with Store.open(db, create=True) as store:
        labels = _labels_of(store)
        result.pages = store.add_pages(tidy_labels(chain([first], items), labels))
    labels.warn_of_typos()
    return result

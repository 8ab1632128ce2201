"""Taking seeds, sites and pages out of a store."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from webclf.crawler.scope import Scopes
from webclf.errors import InputError
from webclf.files import exclusive
from webclf.labelling.lookup import PageIndex, loose_url
from webclf.page import Page
from webclf.sheets import FilePath
from webclf.sites import site_of
from webclf.sources.seeds import Seed
from webclf.store import removal
from webclf.store.cache_file import delete_caches
from webclf.store.connection import transaction
from webclf.store.database import Entry, Store
from webclf.store.seeds import StoredSeed, read_seeds, seeds_by_key
from webclf.urls import absolute, host_of
from webclf.wording import listed


class Removal(NamedTuple):
    """What one name stands for in a store."""

    name: str
    kind: str
    """Seed, site or page."""
    seeds: list[StoredSeed]
    pages: list[Entry]


def remove(db: FilePath, names: str | Sequence[str]) -> list[Removal]:
    """Delete what each name stands for, and return it. If one matches nothing, nothing goes."""
    names = [names] if isinstance(names, str) else names
    with _editing(db) as store:
        contents = _Contents(store)
        found = [contents.select(name) for name in dict.fromkeys(names)]
        if unknown := [repr(each.name) for each in found if not (each.seeds or each.pages)]:
            raise InputError(
                f"{db} has no seed, site or page {listed(unknown)}, so nothing was removed. "
                "`webclf status` lists its seeds and sites."
            )
        gone = {seed for each in found for seed in each.seeds}
        page_ids = {page.id for each in found for page in each.pages}
        kept = [seed for seed in contents.seeds if seed not in gone]
        steered = next((seed for seed in kept if seed.steered), None)
        removal.delete_with_pages(store.connection, gone, page_ids, Scopes(kept).owner, steered)
        removal.ban_sites(store.connection, [*filter(None, map(contents.site_named, names))])
    delete_caches(db)
    return found


def match_seeds(db: FilePath, rows: Sequence[Seed], earlier: Collection[str] | None) -> list[str]:
    """Bring a store's seeds in line with a sheet, keeping all pages. Return the seeds dropped.

    Only those among `earlier`, the URLs that the sheet once held, are dropped; None means any.
    """
    with _editing(db) as store:
        connection = store.connection
        seeds, wanted = read_seeds(connection), seeds_by_key(rows, connection)
        gone = {seed for seed in seeds if seed.url not in wanted}
        if earlier is not None:
            once_wanted = seeds_by_key(((url, None) for url in earlier), connection)
            gone = {seed for seed in gone if seed.url in once_wanted}
        remaining = Scopes(seed for seed in seeds if seed not in gone)
        removal.delete_without_pages(connection, gone, remaining.owner)
        blank = (seed.id for seed in seeds if seed.url in wanted and not wanted[seed.url].label)
        removal.clear_seed_labels(connection, blank)
        removal.restore_seeds(connection, wanted)
    return [seed.url for seed in seeds if seed in gone]


@contextmanager
def _editing(db: FilePath) -> Iterator[Store]:
    """Open a store for one transaction, once no crawl is using the rows that it will delete."""
    with (
        Store.open(db) as store,
        exclusive(store.lock_path, f"A crawl is using {db}"),
        transaction(store.connection),
    ):
        yield store


class _Contents:
    """A store's seeds and pages, by the names that a user may type."""

    def __init__(self, store: Store) -> None:
        self.seeds = read_seeds(store.connection)
        self._index = PageIndex(store)
        self._seeds_named: defaultdict[str | None, list[StoredSeed]] = defaultdict(list)
        self._site_seeds: defaultdict[str, list[StoredSeed]] = defaultdict(list)
        for seed in self.seeds:
            urls = (seed.url, seed.final_url)
            for name in {*urls, *map(loose_url, urls)} - {None}:
                self._seeds_named[name].append(seed)
            for name in _site_names(seed.url) | _site_names(seed.final_url):
                self._site_seeds[name].append(seed)
        self._site_pages: defaultdict[str, list[Entry]] = defaultdict(list)
        self._seed_pages: defaultdict[int | None, list[Entry]] = defaultdict(list)
        for page in self._index.entries:
            self._seed_pages[page.seed_id].append(page)
            for name in _site_names(page.url) | ({page.group} if page.group else set()):
                self._site_pages[name].append(page)

    def select(self, name: str) -> Removal:
        """Take a name with no path for a site, and a URL for a seed if it is one, else a page."""
        if site := self.site_named(name):
            seeds = self._site_seeds.get(site, [])
            pages = [*self._site_pages.get(site, []), *self._pages_of(seeds)]
            return Removal(name, "site", seeds, list(dict.fromkeys(pages)))
        url = loose_url(name)
        page = self._index.find(name)
        seeds = self._seeds_named.get(name) or self._seeds_named.get(url, [])
        if not seeds and not page:
            seeds = self._seeds_named.get(f"{url}/", [])
        if seeds:
            return Removal(name, "seed", seeds, self._pages_of(seeds))
        if url and (left := self._left_by_dropped_seed(url)):
            return Removal(name, "seed", [], left)
        return Removal(name, "page", [], [page] if page else [])

    def site_named(self, name: str) -> str | None:
        """Return the site or host of the store that a name stands for, if it is one."""
        url = loose_url(name)
        host = url.partition("/")[0] if url and "/" not in name else ""
        known = (s for s in (name, host) if s in self._site_pages or s in self._site_seeds)
        return next(known, None)

    def _pages_of(self, seeds: list[StoredSeed]) -> list[Entry]:
        return [page for seed in seeds for page in self._seed_pages[seed.id]]

    def _left_by_dropped_seed(self, directory: str) -> list[Entry]:
        """Return the crawled pages that have no seed any more, if they start at this directory."""
        if not directory.endswith("/"):
            return []
        crawled = (page for page in self._seed_pages[None] if page.status and not page.origin)
        left = {page: page.url.partition("://")[2] for page in crawled}
        if any(url != directory and directory.startswith(url) for url in left.values()):
            return []
        return [page for page, url in left.items() if url.startswith(directory)]


def _site_names(url: str) -> set[str]:
    """Return a URL's site and its host."""
    host = host_of(found) if (found := absolute(url)) else ""
    return {site_of(Page(b"", url)) or "", host} - {""}

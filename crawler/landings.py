"""What became of each address that was crawled."""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from webclf.crawler.scope import site_name
from webclf.errors import InputError
from webclf.store.database import Store
from webclf.store.frontier import FrontierTable
from webclf.store.keys import stored_key
from webclf.store.seeds import read_seeds, typed_seed
from webclf.store.states import State


@dataclass(frozen=True, slots=True)
class Landing:
    """Where an address led, and what it gave."""

    url: str = ""
    """Where it landed, or failed. Empty if it is no address, or no seed of the store."""
    site: str = ""
    """The same for all addresses that landed on one site or section, and for no others."""
    moved: bool = False
    """Whether `url` is on another registered domain than the address."""
    failure: str | None = None
    """Why it has no page, as `cause` or `cause: detail`."""
    page_ids: tuple[int, ...] = ()
    """Its stored pages, beginning with the one at `url`."""


def read_landings(db: str | os.PathLike[str], addresses: Iterable[str]) -> list[Landing]:
    """Return a landing for each address, as it was typed for `crawl`, in the same order."""
    with Store.open(db) as store:
        landings = _Landings(store)
        return [landings.of(address) for address in addresses]


class _Landings:
    def __init__(self, store: Store) -> None:
        self._table = FrontierTable(store)
        self._seeds = {seed.url: seed for seed in read_seeds(store.connection)}
        self._sites = {seed.id: site_name(seed) for seed in self._seeds.values()}
        self._page_at: dict[str, int] = {}
        self._pages_of_site: defaultdict[str, list[int]] = defaultdict(list)
        for page in store.entries():
            if page.seed_id:
                self._page_at[page.url] = page.id
                self._pages_of_site[self._sites[page.seed_id]].append(page.id)

    def of(self, address: str) -> Landing:
        try:
            typed = typed_seed(address)
        except InputError as error:
            return Landing(failure=f"invalid address: {error}")
        seed = self._seeds.get(stored_key(self._table.connection, typed.url))
        if seed is None:
            return Landing(failure="not crawled")
        if seed.typed and not typed.typed:  # Only its namesake without a scheme may fall back.
            state, failure = self._table.outcome(seed.url)
            if state == State.UNREACHABLE:
                return Landing(seed.url, seed.url, failure=failure)
        site, first = self._sites[seed.id], self._page_at.get(seed.final_url)
        others = (page_id for page_id in self._pages_of_site.get(site, ()) if page_id != first)
        page_ids = (first, *others) if first else tuple(others)
        reason = None if page_ids else self._table.outcome(seed.final_url)[1]
        return Landing(seed.final_url, site, seed.moved, reason, page_ids)

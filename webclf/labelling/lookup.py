"""Finding a stored page by what a person or a spreadsheet calls it."""

from functools import cached_property

from webclf.errors import InputError
from webclf.store.database import Entry, Store
from webclf.urls import complete_url, normalise


class PageIndex:
    """Finds a page by its id, its URL in any spelling or, if it has none, its origin."""

    def __init__(self, store: Store) -> None:
        self.entries = list(store.entries())
        self._exact = {entry.name: entry for entry in self.entries}
        self._exact |= {str(entry.id): entry for entry in self.entries}

    @cached_property
    def _loose(self) -> dict[str | None, Entry]:
        return {loose_url(entry.url): entry for entry in self.entries if entry.url}

    def find(self, name: str) -> Entry | None:
        if exact := self._exact.get(name) or self._exact.get(name.removesuffix(".0")):
            return exact
        key = loose_url(name)
        return self._loose.get(key) if key else None


def loose_url(typed: str) -> str | None:
    """Return an address normalised and without its scheme, or None if it is not one."""
    try:
        normal = normalise(complete_url(typed))
    except InputError:
        return None
    return normal and normal.partition("://")[2]

"""Which seed a URL belongs to.

A seed's scope is its host, port and directory, taken after its own redirects, unless those
only lead deeper into the directory that was typed. Where seeds with different labels share a
directory, as /news and /sport do, each has only its own path.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from webclf.crawler.errors import FetchError
from webclf.errors import InputError
from webclf.store.seeds import StoredSeed
from webclf.store.states import State

Group = dict[int, StoredSeed]
"""Seeds by id."""

CLASH = "two labels for one scope"

_INDEX_PAGE = re.compile(r"/((index|default)\.\w+)?$", re.IGNORECASE)


def _path(url: str) -> str:
    """Return a key's host and path, without any escapes but those of slashes."""
    return unquote(url.partition("://")[2].partition("?")[0].replace("%2F", "%252F"), "latin-1")


def _scope_path(seed: StoredSeed, final_url: str) -> str:
    """Return the path that gives a seed its scope, if its redirects end at `final_url`."""
    final = _path(final_url)
    if final_url == seed.url or "?" in seed.url:
        return final
    typed = _INDEX_PAGE.sub("", _path(seed.url))
    directory = final.partition("/")[0] + "".join(typed.partition("/")[1:]) + "/"
    return directory if final.startswith(directory) else final


def _directory(path: str) -> str:
    return path[: path.rindex("/") + 1]


def _enclosing(path: str) -> Iterator[str]:
    """Yield host/a/b, host/a/, host/a and host/."""
    while "/" in path:
        yield path
        path = path[:-1] if path.endswith("/") else _directory(path)


class Scopes:
    def __init__(self, seeds: Iterable[StoredSeed]) -> None:
        self._at_url: defaultdict[str, Group] = defaultdict(dict)
        self._at_path: defaultdict[str, Group] = defaultdict(dict)
        self._in_directory: defaultdict[str, Group] = defaultdict(dict)
        # A directory that was contested as typed stays so: when /sport moves to /sport/,
        # /news must not inherit the rest of the site.
        self._claims: defaultdict[str, set[str | None]] = defaultdict(set)
        for seed in seeds:
            if seed.has_scope and (rival := self._rival(seed, seed.final_url)):
                raise InputError(
                    f"The seeds {rival.url} ({rival.label}) and {seed.url} ({seed.label}) cover "
                    "the same pages. Give them one label, or fetch just them with --depth 0."
                )
            self._add(seed)

    def _groups(self, seed: StoredSeed) -> list[Group]:
        groups = [self._at_url[seed.final_url]]
        if seed.has_scope:
            path = _scope_path(seed, seed.final_url)
            groups += [self._at_path[path], self._in_directory[_directory(path)]]
        return groups

    def _add(self, seed: StoredSeed) -> None:
        for group in self._groups(seed):
            group[seed.id] = seed
        if seed.has_scope:
            for path in (_path(seed.url), _scope_path(seed, seed.final_url)):
                self._claims[_directory(path)].add(seed.label)

    def _rival(self, seed: StoredSeed, url: str) -> StoredSeed | None:
        """Return a seed with another label that would have the same scope as `seed` at `url`."""
        groups = [self._at_url.get(url, {})]
        if seed.has_scope:
            groups.append(self._at_path.get(_scope_path(seed, url), {}))
        for group in groups if seed.label else ():
            others = (o for o in group.values() if o.has_scope >= seed.has_scope and o is not seed)
            other = next((other for other in others if other.label), None)
            if other and other.label != seed.label:
                return other
        return None

    def _contested(self, directory: str) -> bool:
        return len(self._claims.get(directory, ())) > 1

    def seeds_at(self, url: str) -> list[StoredSeed]:
        return list(self._at_url.get(url, {}).values())

    def move(self, seeds: list[StoredSeed], target: str) -> None:
        """Follow a redirect of the page at which these seeds are."""
        for seed in seeds:
            if rival := self._rival(seed, target):
                detail = f"it redirects to {target}, where {rival.url} ({rival.label}) is"
                raise FetchError(State.FAILED, CLASH, detail)
        for seed in seeds:
            for group in self._groups(seed):
                del group[seed.id]
            seed.final_url = target
            self._add(seed)

    def holds(self, seed: StoredSeed, url: str) -> bool:
        own, path = _scope_path(seed, seed.final_url), _path(url)
        directory = _directory(own)
        if own == directory or not self._contested(directory):
            return path.startswith(directory)
        return path == own or path.startswith(own + "/")

    def owner(self, url: str, finder_id: int) -> StoredSeed | None:
        """Return the most specific seed that holds `url`. Among equals, the finder keeps it."""
        for group in self._candidates(url):
            if group:
                finder = group.get(finder_id)
                if finder and finder.label:
                    return finder
                labelled = (seed for seed in group.values() if seed.label)
                return next(labelled, finder or next(iter(group.values())))
        return None

    def _candidates(self, url: str) -> Iterator[Group | None]:
        yield self._at_url.get(url)
        for path in _enclosing(_path(url)):
            contested = self._contested(_directory(path))
            yield (self._at_path if contested else self._in_directory).get(path)

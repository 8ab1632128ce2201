"""Which seed a URL belongs to.

A seed's scope is its host, port and directory, taken after its own redirects. Where seeds with
different labels share a directory, as /news and /sport do, each has only its own path.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from webclf.crawler.problem import Problem
from webclf.errors import InputError
from webclf.urls import host_of

if TYPE_CHECKING:
    from webclf.store.seeds import StoredSeed

Group = dict[int, "StoredSeed"]
"""Seeds by id."""

MAX_REDIRECTS = 10
CLASH = "two labels for one scope"


def check_redirect(target: str, allowed: bool, hops: int, loops: bool) -> None:
    """Raise the reason, if there is one, not to follow a redirect."""
    if not allowed:
        raise Problem("skipped", "redirect out of scope", target)
    if loops:
        raise Problem("failed", "redirect loop", target)
    if hops >= MAX_REDIRECTS:
        raise Problem("failed", "too many redirects", f"more than {MAX_REDIRECTS}")


def seed_may_move(url: str, target: str) -> bool:
    """A seed may move within its host, to or from `www`, and between http and https."""
    return host_of(url).removeprefix("www.") == host_of(target).removeprefix("www.")


def _path(url: str) -> str:
    return url.partition("://")[2].partition("?")[0]


def _directory(path: str) -> str:
    return path[: path.rindex("/") + 1]


def _enclosing(path: str) -> Iterator[str]:
    """Yield host/a/b, host/a/, host/a and host/."""
    while "/" in path:
        yield path
        path = path[:-1] if path.endswith("/") else _directory(path)


class Scopes:
    def __init__(self, seeds: Iterable["StoredSeed"]) -> None:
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

    def _groups(self, seed: "StoredSeed") -> list[Group]:
        groups = [self._at_url[seed.final_url]]
        if seed.has_scope:
            path = _path(seed.final_url)
            groups += [self._at_path[path], self._in_directory[_directory(path)]]
        return groups

    def _add(self, seed: "StoredSeed") -> None:
        for group in self._groups(seed):
            group[seed.id] = seed
        if seed.has_scope:
            for url in (seed.url, seed.final_url):
                self._claims[_directory(_path(url))].add(seed.label)

    def _rival(self, seed: "StoredSeed", url: str) -> "StoredSeed | None":
        """Return a seed with another label that would have the same scope as `seed` at `url`."""
        group = self._at_path.get(_path(url)) if seed.has_scope else self._at_url.get(url)
        if not group or not seed.label:
            return None
        labelled = (other for other in group.values() if other.label and other is not seed)
        other = next(labelled, None)
        return other if other and other.label != seed.label else None

    def _contested(self, directory: str) -> bool:
        return len(self._claims.get(directory, ())) > 1

    def seeds_at(self, url: str) -> list["StoredSeed"]:
        return list(self._at_url.get(url, {}).values())

    def move(self, seeds: list["StoredSeed"], target: str) -> None:
        """Follow a redirect of the page at which these seeds are."""
        for seed in seeds:
            if rival := self._rival(seed, target):
                detail = f"it redirects to {target}, where {rival.url} ({rival.label}) is"
                raise Problem("failed", CLASH, detail)
        for seed in seeds:
            for group in self._groups(seed):
                del group[seed.id]
            seed.final_url = target
            self._add(seed)

    def holds(self, seed: "StoredSeed", url: str) -> bool:
        own, path = _path(seed.final_url), _path(url)
        directory = _directory(own)
        if own == directory or not self._contested(directory):
            return path.startswith(directory)
        return path == own or path.startswith(own + "/")

    def owner(self, url: str, finder_id: int) -> "StoredSeed | None":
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

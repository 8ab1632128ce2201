"""Which seed a URL belongs to.

A seed's scope is its host, port and directory, taken after its own redirects, unless those
only lead deeper into the directory that was typed. Where seeds with different labels share a
directory, as /news and /sport do, each has only its own path.

A seed that gives only a few pages has a section for its scope: a whole site if it is at a home
page, and else what lies beneath its own path. So a profile does not stand for its platform.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from webclf.errors import InputError
from webclf.labels import as_cell
from webclf.page import Label
from webclf.store.seeds import StoredSeed
from webclf.urls import bare_host

SeedsByRank = dict[tuple[bool, bool], dict[int, StoredSeed]]
"""Seeds by their `_rank`, and then by id."""

_INDEX_PAGE = re.compile(r"/((index|default)\.\w+)?$", re.IGNORECASE)
# Languages are listed, since any other two letters may well be a profile's name.
_HOME_PAGE = re.compile(
    r"(/(ar|cs|da|de|el|en|es|fi|fr|he|hu|it|ja|ko|nl|no|pl|pt|ro|ru|sv|tr|uk|us|zh)([-_]\w\w)?)?"
    r"(/(index|default|home)(\.\w+)?)?/?",
    re.IGNORECASE,
)
# A field that names a language, or the site that sent the visitor.
_PICKS_NO_PAGE = re.compile(r"(lang\w*|locale|hl|ref|referr?er|from|source|redirect\w*)=|$")


def _path(url: str) -> str:
    """Return a key's host and path, without any escapes but those of slashes."""
    return unquote(url.partition("://")[2].partition("?")[0].replace("%2F", "%252F"), "latin-1")


def _is_home(url: str) -> bool:
    return bool(_HOME_PAGE.fullmatch("/" + _path(url).partition("/")[2]))


def section_of(url: str) -> str:
    """Return the directory that a page heads, without scheme or `www`.

    A page that a query picks heads nothing, so its section is its own address.
    """
    if not all(_PICKS_NO_PAGE.match(field) for field in url.partition("?")[2].split("&")):
        return url.partition("://")[2].removeprefix("www.")
    if _is_home(url):
        return bare_host(url) + "/"
    return _INDEX_PAGE.sub("", _path(url)).removeprefix("www.") + "/"


def _scope_path(seed: StoredSeed) -> str:
    """Return the path that gives a seed its scope."""
    final = _path(seed.final_url)
    if seed.final_url == seed.url or "?" in seed.url:
        return final
    typed = _INDEX_PAGE.sub("", _path(seed.url))
    if "/" not in typed and not _stays_at_home(seed) and not _is_home(seed.final_url):
        return _INDEX_PAGE.sub("", final) + "/"  # As from acme.host.com to host.com/acme.
    directory = final.partition("/")[0] + "".join(typed.partition("/")[1:]) + "/"
    return directory if final.startswith(directory) else final


def _stays_at_home(seed: StoredSeed) -> bool:
    """Tell whether a seed has landed on the host that was typed, or on a subdomain of it."""
    return f".{bare_host(seed.final_url)}".endswith(f".{bare_host(seed.url)}")


def site_name(seed: StoredSeed) -> str:
    """Return a name that seeds share when they have landed on the same site or section."""
    if not seed.has_scope:
        return seed.final_url
    if not seed.gives_few_pages:
        return _scope_path(seed).removeprefix("www.")
    is_whole_site = section_of(seed.url) == bare_host(seed.url) + "/" and _stays_at_home(seed)
    return bare_host(seed.final_url) + "/" if is_whole_site else section_of(seed.final_url)


def path_in_section(url: str, section: str) -> str | None:
    """Return the rest of a URL below a section, or None if it is not below it."""
    path = _path(url).removeprefix("www.")
    if path.startswith(section):
        return url.split("/", 2 + section.count("/"))[-1]
    return None


def _rank(seed: StoredSeed) -> tuple[bool, bool]:
    """Return what decides between seeds that hold the same pages."""
    return seed.is_crawled_in_full, bool(seed.label)


def _directory(path: str) -> str:
    return path[: path.rindex("/") + 1]


def _enclosing(path: str) -> Iterator[str]:
    """Yield host/a/b, host/a/, host/a and host/."""
    while "/" in path:
        yield path
        path = path[:-1] if path.endswith("/") else _directory(path)


class Scopes:
    """An index of seeds by their scopes, which follows them as they are redirected."""

    def __init__(self, seeds: Iterable[StoredSeed]) -> None:
        self._at_url: defaultdict[str, SeedsByRank] = defaultdict(dict)
        self._at_path: defaultdict[str, SeedsByRank] = defaultdict(dict)
        self._in_directory: defaultdict[str, SeedsByRank] = defaultdict(dict)
        self._in_section: defaultdict[str, SeedsByRank] = defaultdict(dict)
        # A directory that was contested as typed stays so: when /sport moves to /sport/,
        # /news must not inherit the rest of the site.
        self._claims: defaultdict[str, set[Label | None]] = defaultdict(set)
        self._labels: defaultdict[tuple[str, bool], Counter[Label]] = defaultdict(Counter)
        """Of the seeds at each site and each URL. Those without a scope are counted apart."""
        self._steered: dict[int, StoredSeed] = {}
        as_typed: dict[str, StoredSeed] = {}
        for seed in seeds:
            if seed.label and seed.is_crawled_in_full and seed.final_url == seed.url:
                rival = as_typed.setdefault(_path(seed.url), seed)
                if rival.label != seed.label:
                    raise InputError(
                        f"The seeds {rival.url} ({as_cell(rival.label)}) and "
                        f"{seed.url} ({as_cell(seed.label)}) "
                        "cover the same pages. Give them one label, or fetch just them with "
                        "--depth 0."
                    )
            self._add(seed)
            if seed.steered:
                self._steered[seed.id] = seed

    def _groups(self, seed: StoredSeed) -> list[SeedsByRank]:
        groups = [self._at_url[seed.final_url]]
        if seed.is_crawled_in_full:
            path = _scope_path(seed)
            groups += [self._at_path[path], self._in_directory[_directory(path)]]
        elif seed.has_scope and not seed.steered:
            groups.append(self._in_section[site_name(seed)])
        return groups

    def _label_counts(self, seed: StoredSeed) -> list[Counter[Label]]:
        return [self._labels[place, seed.has_scope] for place in {site_name(seed), seed.final_url}]

    def _add(self, seed: StoredSeed) -> None:
        for group in self._groups(seed):
            group.setdefault(_rank(seed), {})[seed.id] = seed
        if seed.label:
            for counts in self._label_counts(seed):
                counts[seed.label] += 1
        if seed.is_crawled_in_full:
            for path in (_path(seed.url), _scope_path(seed)):
                self._claims[_directory(path)].add(seed.label)

    def _remove(self, seed: StoredSeed) -> None:
        for group in self._groups(seed):
            del group[_rank(seed)][seed.id]
            if not group[_rank(seed)]:
                del group[_rank(seed)]
        if seed.label:
            for counts in self._label_counts(seed):
                counts -= Counter([seed.label])

    def _contested(self, directory: str) -> bool:
        return len(self._claims.get(directory, ())) > 1

    def label_of(self, seed: StoredSeed) -> Label | None:
        """Return the label of a seed's pages: none if a seed with another has landed there too."""
        if seed.label and all(len(counts) == 1 for counts in self._label_counts(seed)):
            return seed.label
        return None

    def seeds_at(self, url: str) -> list[StoredSeed]:
        return [seed for equals in self._at_url.get(url, {}).values() for seed in equals.values()]

    def move(self, seed: StoredSeed, target: str) -> None:
        self._remove(seed)
        seed.final_url = target
        self._add(seed)

    def holds(self, seed: StoredSeed, url: str) -> bool:
        """Tell whether a URL is in the scope of a seed that is crawled in full."""
        own, path = _scope_path(seed), _path(url)
        directory = _directory(own)
        if own == directory or not self._contested(directory):
            return path.startswith(directory)
        return path == own or path.startswith(own + "/")

    def owner(self, url: str, finder_id: int) -> StoredSeed | None:
        """Return the most specific seed that holds `url`. Among equals, the finder keeps it.

        A steered seed keeps what it has found and no other seed holds, and takes from none.
        """
        for group in self._candidates(url):
            if group:
                equals = group[max(group)]
                if not (seed := equals.get(finder_id) or next(iter(equals.values()))).steered:
                    return seed
        return self._steered.get(finder_id)

    def _candidates(self, url: str) -> Iterator[SeedsByRank | None]:
        yield self._at_url.get(url)
        for path in _enclosing(_path(url)):
            contested = self._contested(_directory(path))
            yield (self._at_path if contested else self._in_directory).get(path)
        for path in _enclosing(_path(url).removeprefix("www.")):
            yield self._in_section.get(path)

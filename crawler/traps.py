"""Noticing a site that serves one page at every path, so that its relative links never end."""

from collections.abc import Iterator

_REMEMBERED_PAGES = 2**16


class Traps:
    def __init__(self) -> None:
        self._seen: set[int] = set()

    def endless_links(self, url: str, body: bytes, links: list[str]) -> set[str]:
        """Return a page's links into subdirectories, if it repeats a page from higher up.

        It repeats one that has the same body, or two that have the same several such links:
        the page may show the time, or its own address.
        """
        directory = url[: url.partition("?")[0].rindex("/") + 1]
        start = len(directory)
        deeper = {link for link in links if "/" in link[start:] and link.startswith(directory)}
        if not deeper:
            return deeper
        same_body, same_links = hash(body), hash(frozenset(link[start:] for link in deeper))
        repeats = self._count(same_body, directory) >= 1 or (
            len(deeper) > 1 and self._count(same_links, directory) >= 2
        )
        if len(self._seen) > _REMEMBERED_PAGES:
            self._seen.clear()
        self._seen |= {hash((same_body, directory)), hash((same_links, directory))}
        return deeper if repeats else set()

    def _count(self, fingerprint: int, directory: str) -> int:
        return sum(hash((fingerprint, above)) in self._seen for above in _parents(directory))


def _parents(directory: str) -> Iterator[str]:
    while directory.count("/") > 3:
        directory = directory[: directory.rindex("/", 0, -1) + 1]
        yield directory

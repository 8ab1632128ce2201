"""Noticing a site that serves one page at every path, so that its relative links never end."""

_REMEMBERED = 2**17


class Traps:
    def __init__(self) -> None:
        self._seen: set[int] = set()

    def endless_links(self, url: str, body: bytes, links: list[str]) -> set[str]:
        """Return a page's links to deeper directories, if it repeats pages from higher up.

        It does if a parent directory has the same body, or any two higher levels have. As the page
        may show the time or its address, the same several links in two parents count too.
        """
        folders = url.partition("?")[0].split("/")[:-1]
        level = len(folders)
        deeper = {link for link in links if link.partition("?")[0].count("/") > level}
        if not deeper:
            return deeper
        *parents, directory = ("/".join(folders[:end]) + "/" for end in range(3, level + 1))
        below = frozenset(link[len(directory) :] for link in deeper if link.startswith(directory))
        repeats = (
            self._count(body, parents) >= 1
            or self._count(body, list(range(level))) >= 2
            or (len(below) > 1 and self._count(below, parents) >= 2)
        )
        if len(self._seen) > _REMEMBERED:
            self._seen.clear()
        self._seen.update(map(hash, [(body, directory), (body, level), (below, directory)]))
        return deeper if repeats else set()

    def _count(self, trait: object, places: list[str] | list[int]) -> int:
        return sum(hash((trait, place)) in self._seen for place in places)

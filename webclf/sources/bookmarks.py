"""The bookmark file that browsers export, as seeds labelled by their folders."""

from collections.abc import Callable
from html.parser import HTMLParser

from webclf.errors import InputError
from webclf.sheets import FilePath, open_text, read_lines
from webclf.sources.seeds import Seed, complete_url, distinct_seeds
from webclf.sources.skips import Skip

_BUILT_IN_MARKS = {"personal_toolbar_folder", "unfiled_bookmarks_folder"}
_BUILT_IN_NAMES = {"other bookmarks", "mobile bookmarks", "bookmarks menu", "favorites"}


class _Links(HTMLParser):
    """Follows the tags as they come, since the format closes too few of them to make a tree."""

    def __init__(self) -> None:
        super().__init__()
        self.links: list[tuple[str, str | None]] = []
        self._labels: list[str | None] = [None]
        self._heading = ""
        self._in_heading = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        if tag == "h3":
            self._heading, self._in_heading = "", _BUILT_IN_MARKS.isdisjoint(attributes)
        elif tag == "dl":
            name, self._heading = self._heading.strip(), ""
            own = name and name.lower() not in _BUILT_IN_NAMES
            self._labels.append(name if own else self._labels[-1])
        elif tag == "a" and (address := attributes.get("href")):
            self.links.append((address, self._labels[-1]))

    def handle_endtag(self, tag: str) -> None:
        if tag == "h3":
            self._in_heading = False
        elif tag == "dl" and len(self._labels) > 1:
            self._labels.pop()

    def handle_data(self, data: str) -> None:
        if self._in_heading:
            self._heading += data


def read_bookmarks(path: FilePath, skipped: Callable[[Skip], None]) -> list[Seed]:
    """Return each web address with the name of the innermost folder that the user made for it."""
    parser = _Links()
    with open_text(path) as text:
        for line in read_lines(text, path):
            parser.feed(line)
    seeds = []
    for address, label in parser.links:
        try:
            seeds.append(Seed(complete_url(address), label))
        except InputError:
            skipped(Skip(address[:100], "not a web address", label))
    return distinct_seeds(seeds)

"""From what is typed after `predict` or `explain` to pages, one entry for each input."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path

from webclf.errors import InputError
from webclf.model.prediction import DeadLink
from webclf.page import Page
from webclf.sheets import suffix_of
from webclf.sources.kinds import HTML_SUFFIXES, kind_of
from webclf.sources.pages import read_entries
from webclf.sources.seeds import complete_url, read_addresses
from webclf.sources.skips import Skip

# The crawler holds the bodies of one round in memory.
_URLS_A_ROUND = 1000
_URL_START = re.compile(r"[a-z][a-z\d+.-]*://|www\.", re.IGNORECASE)

Entry = Page | Skip | DeadLink


def is_url(argument: str) -> bool:
    """A bare `name.zip` could be a file or a host, and a mistyped file must not be fetched."""
    return bool(_URL_START.match(argument)) and not os.path.exists(argument)


def check_inputs(arguments: Sequence[str]) -> None:
    for argument in arguments:
        if argument != "-" and not is_url(argument) and not os.path.exists(argument):
            raise InputError(f"{argument}: no such file. A URL begins with https:// or http://.")


def read_inputs(
    arguments: Sequence[str],
    delay: float,
    at_most: int | None = None,
    *,
    allow_private: bool = False,
    skip: int = 0,
) -> Iterator[Entry]:
    """Yield pages from URLs, files, lists and stores, in order. The first `skip` are left out."""
    expanded = (item for argument in arguments for item in _expand(argument))
    items = islice(islice(expanded, skip, None), at_most)
    for are_addresses, run in groupby(items, key=lambda item: isinstance(item, str)):
        if are_addresses:
            while addresses := [str(address) for address in islice(run, _URLS_A_ROUND)]:
                yield from _fetch(addresses, delay, allow_private)
        else:
            yield from (item for item in run if not isinstance(item, str))


def _expand(argument: str) -> Iterable[Entry | str]:
    """Return the argument's pages, and as strings the addresses that have yet to be fetched."""
    if is_url(argument):
        return [argument]
    path = Path("/dev/stdin" if argument == "-" else argument)
    if argument != "-" and kind_of(path) != "urls":
        return read_entries(path)
    return (entry for line in read_addresses(path) for entry in _expand_line(line, path.parent))


def _expand_line(line: str, folder: Path) -> Iterable[Entry | str]:
    if suffix_of(line) in HTML_SUFFIXES and "://" not in line:
        for path in (folder / line, Path(line)):
            if os.path.isfile(path):
                return (
                    replace(entry, origin=line) if isinstance(entry, Page) else entry
                    for entry in read_entries(path)
                )
    return [line]


def _fetch(addresses: list[str], delay: float, allow_private: bool) -> Iterator[Entry]:
    from webclf.crawler.fetch import fetch_pages

    urls, faults = {}, {}
    for typed in addresses:
        try:
            urls[typed] = complete_url(typed)
        except InputError as fault:
            faults[typed] = str(fault) if typed else "no URL"
    results = fetch_pages(list(urls.values()), delay=delay, allow_private=allow_private)
    fetched = dict(zip(urls, results, strict=True))
    for typed in addresses:
        if typed in faults:
            yield DeadLink(typed, faults[typed], "")
        elif page := fetched[typed].page:
            yield replace(page, origin=typed)
        else:
            yield DeadLink(typed, fetched[typed].failure or "", urls[typed])

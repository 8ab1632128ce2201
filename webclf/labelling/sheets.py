"""Sheets for people to fill in: which pages to put on them, and reading them back."""

import random
import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from webclf.errors import InputError
from webclf.files import replacing
from webclf.labels import Labels
from webclf.page import Page
from webclf.sheets import read_sheet, write_sheet
from webclf.sources.seeds import complete_url
from webclf.store.database import Store
from webclf.urls import normalise
from webclf.wording import counted, listed

_EXCERPT = 300


class Suspect(NamedTuple):
    id: int
    current: str
    suggested: str
    why: str


def sample(store: Store, size: int, seed: int = 0, unlabelled_first: bool = False) -> list[int]:
    """Return the ids of pages drawn at random, in random order."""
    entries = list(store.entries())
    if not entries:
        raise InputError(f"{store.path} holds no pages.")
    random.Random(seed).shuffle(entries)
    if unlabelled_first:
        entries.sort(key=lambda entry: (entry.label is not None, entry.label_source == "manual"))
    return [entry.id for entry in entries[:size]]


def write_label_sheet(store: Store, chosen: Sequence[int] | Sequence[Suspect], path: Path) -> None:
    """Write a row for each page, with `label` left empty. Only suspects show any other label."""
    from webclf.features.html.fields import (
        read_fields,  # Reading a sheet back need not wait for numba.
    )

    hints = Suspect._fields[1:] if chosen and isinstance(chosen[0], Suspect) else ()

    def rows() -> Iterator[tuple[Any, ...]]:
        for item in chosen:
            page_id, *shown = item if isinstance(item, Suspect) else (item,)
            page = page_by_id(store, page_id)
            fields = read_fields(page)
            excerpt = " ".join(fields.text[: 4 * _EXCERPT].split())[:_EXCERPT]
            yield page_id, page.url, "", *shown, fields.title[:_EXCERPT], excerpt

    # Without the byte-order mark, Excel reads UTF-8 as the local code page.
    with (
        replacing(path) as scratch,
        scratch.open("w", encoding="utf-8-sig", errors="replace", newline="") as stream,
    ):
        write_sheet(stream, ("id", "url", "label", *hints, "title", "excerpt"), rows())


def holds_labels(path: Path) -> bool:
    """Whether this is a sheet that someone has filled in, or a file that might be one."""
    if not path.is_file() or not path.stat().st_size:
        return False
    try:
        return any(row.cells["label"] for row in read_sheet(path, ["label"]))
    except InputError:
        return True


def read_label_sheet(store: Store, path: Path) -> dict[int, str]:
    """Return the labels that were filled in, by page id."""
    rows = []
    for line, cells in read_sheet(path, ["url", "id"], ["label"]):
        if "label" not in cells:
            raise InputError(f"{path} has no column named 'label'.")
        if cells["label"]:
            rows.append((f"line {line}", cells.get("url") or cells.get("id", ""), cells["label"]))
    if not rows:
        raise InputError(f"{path} has nothing in its label column. Fill it in, and save it.")
    return match_labels(store, rows)


def match_labels(store: Store, rows: Iterable[tuple[str, str, str]]) -> dict[int, str]:
    """Turn (where it was typed, URL or id, label) into labels by id, in the store's spelling."""
    index = _Index(store)
    spelling = Labels(entry.label for entry in index.entries if entry.label)
    labels: dict[int, str] = {}
    missing = []
    for where, name, typed in rows:
        page_id = index.find(name)
        if page_id is None:
            missing.append(f"{name!r} ({where})")
        elif (label := spelling.tidy(typed)) and labels.setdefault(page_id, label) != label:
            raise InputError(
                f"{name} is labelled both {labels[page_id]!r} and {label!r} ({where}). Keep one."
            )
    lacks = f"{store.path} does not hold {counted(len(missing), 'page')}: {listed(missing)}."
    if not labels:
        raise InputError(lacks if missing else "The label is empty.")
    if missing:
        warnings.warn(lacks, stacklevel=2)
    spelling.warn_of_typos()
    return labels


def page_by_id(store: Store, page_id: int) -> Page:
    (page,) = store.pages(range(page_id, page_id + 1))
    return page


class _Index:
    """Finds a page by its id, or by its URL as a person or a spreadsheet may have respelt it."""

    def __init__(self, store: Store) -> None:
        self.entries = list(store.entries())
        self._exact = {str(entry.id): entry.id for entry in self.entries}
        self._exact |= {entry.url: entry.id for entry in self.entries if entry.url}

    @cached_property
    def _loose(self) -> dict[str | None, int]:
        return {_respelt(entry.url): entry.id for entry in self.entries if entry.url}

    def find(self, name: str) -> int | None:
        if exact := self._exact.get(name) or self._exact.get(name.removesuffix(".0")):
            return exact
        key = _respelt(name)
        return self._loose.get(key) if key else None


def _respelt(url: str) -> str | None:
    try:
        normal = normalise(complete_url(url))
    except InputError:
        return None
    return normal and normal.partition("://")[2]

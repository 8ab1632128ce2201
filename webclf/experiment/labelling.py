"""Sheets for people to fill in: which pages to put on them, and reading them back."""

import random
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from webclf.errors import InputError
from webclf.experiment.evaluation import encode, evaluate_pages
from webclf.features.fields import read_fields
from webclf.files import replacing
from webclf.labels import Labels
from webclf.model.dataset import load_pages
from webclf.model.fitted import PageModel
from webclf.model.metrics import Scores, score
from webclf.model.settings import Settings
from webclf.model.splits import make_splits
from webclf.model.training import train
from webclf.model.wording import counted, listed
from webclf.page import Page
from webclf.sheets import read_sheet, write_sheet
from webclf.sources.seeds import complete_url
from webclf.store.database import Store
from webclf.store.urls import normalise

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


def find_suspects(store: Store, limit: int, settings: Settings) -> list[Suspect]:
    """Return duplicates whose labels conflict, then the most confident held-out disagreements.

    A label that a person has already set is not questioned again, unless it is in a conflict.
    """
    entries = {entry.url or str(entry.id): entry for entry in store.entries()}
    pages = (replace(record.page, origin=str(record.id)) for record in store.records(labelled=True))
    data = load_pages(pages, settings)
    found = {}
    for number, rows in enumerate(data.conflicts(), 1):
        for entry in (entries[data.names[row]] for row in rows):
            found[entry.id] = Suspect(entry.id, entry.label or "", "", f"conflict {number}")
    splits = make_splits(data, settings.folds, settings.seed, test_all=True)
    for mistake in train(data, settings, splits=splits).mistakes():
        entry = entries[mistake.name]
        if entry.label_source != "manual":
            why = f"{mistake.confidence:.0%} confidence"
            found.setdefault(entry.id, Suspect(entry.id, mistake.label, mistake.predicted, why))
    return list(found.values())[:limit]


def write_label_sheet(store: Store, chosen: Sequence[int] | Sequence[Suspect], path: Path) -> None:
    """Write a row for each page, with `label` left empty. Only suspects show any other label."""
    hints = Suspect._fields[1:] if chosen and isinstance(chosen[0], Suspect) else ()

    def rows() -> Iterator[tuple[Any, ...]]:
        for item in chosen:
            page_id, *shown = item if isinstance(item, Suspect) else (item,)
            page = _page(store, page_id)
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


def score_audit(
    store: Store, truth: dict[int, str], model: PageModel | None = None
) -> tuple[Scores, list[str]]:
    """Score a model, or else the store's own labels, against a filled-in sheet. Also give notes.

    The pages were drawn one by one from the store, so the intervals speak of the whole store.
    """
    if model is not None:
        pages = (replace(_page(store, page_id), label=label) for page_id, label in truth.items())
        evaluation = evaluate_pages(model, pages, by_site=False)
        seen = evaluation.overlap.identical
        overlap = [f"The model was trained on {seen:,} of these pages."] if seen else []
        return evaluation.scores, evaluation.notes + overlap

    audited = [entry for entry in store.entries() if entry.id in truth and entry.label]
    if not audited:
        raise InputError("None of these pages has a stored label. To audit a model, add --model.")
    if all(entry.label_source == "manual" and entry.label == truth[entry.id] for entry in audited):
        raise InputError("This sheet has been read into the store, so it can only agree with it.")
    stored, classes = encode([entry.label or "" for entry in audited], [])
    y, classes = encode([truth[entry.id] for entry in audited], classes)
    left = len(truth) - len(audited)
    notes = [f"Left out {counted(left, 'page')} with no stored label."] if left else []
    return score(y, stored, classes), notes


def _page(store: Store, page_id: int) -> Page:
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

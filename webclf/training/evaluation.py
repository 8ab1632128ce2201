"""Score a trained model on labelled data, and say how much of that data it had already seen."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from webclf.errors import InputError
from webclf.labels import Labels
from webclf.model.fitted import Hashes, Model, PageModel, TableModel, hash_rows, hash_sites
from webclf.model.prediction import BATCH
from webclf.model.scores import UNUSABLE, Scores, score
from webclf.page import Page
from webclf.progress import progress
from webclf.sites import site_of
from webclf.sources.pages import read_entries
from webclf.sources.skips import NOT_A_PAGE, Skip, SkipLog
from webclf.sources.tables import is_table, read_table
from webclf.training.splits import number_units
from webclf.wording import counted, listed

# With fewer, the spread between sites cannot be told.
_MIN_SITES = 5


class Overlap(NamedTuple):
    identical: int
    """Rows or pages that the model was trained on."""
    same_site: int
    """Other pages from the sites that it was trained on."""


@dataclass(frozen=True)
class Evaluation:
    scores: Scores
    overlap: Overlap
    unseen: Scores | None
    """The scores without the overlap, if there is some and that leaves anything."""
    interval_over: str
    """What the intervals take to be drawn at random: sites, pages or rows."""
    notes: list[str]

    def as_json(self) -> dict[str, Any]:
        return self.scores.as_json() | {
            "interval_over": self.interval_over,
            "overlap": self.overlap._asdict(),
            "unseen": self.unseen and self.unseen.summary(),
        }


def evaluate(
    model: Model,
    source: str | os.PathLike[str],
    target: str | None = None,
    n_jobs: int | None = None,
) -> Evaluation:
    """Score a model on any source. A labelled page that is unusable or unreadable is an error."""
    check_fits(model, source, target)
    if isinstance(model, PageModel):
        return evaluate_pages(model, read_entries(source), n_jobs)
    assert isinstance(model, TableModel)
    X, y, _ = read_table(source, target, regress=model.classes_ is None, columns=model.columns)
    if y is None:
        raise InputError(f"{source} has no column {model.columns.target!r} to compare with.")
    values = model.decision_values(X, n_jobs).values
    hashes = hash_rows(X)
    predicted = values[:, 0] if model.classes_ is None else values.argmax(axis=1)
    nowhere = np.zeros(len(y), bool)
    units = np.unique(hashes, return_inverse=True)[1]
    return _compare(model, y, predicted, units, np.isin(hashes, model.seen), nowhere, "rows")


def check_fits(model: Model, source: str | os.PathLike[str], target: str | None = None) -> None:
    if isinstance(model, PageModel) and is_table(source, target):
        raise InputError(f"The model was trained on pages, and {source} is a numeric table.")
    if isinstance(model, TableModel) and not is_table(source, target or model.columns.target):
        raise InputError(f"The model was trained on a numeric table, and {source} is not one.")


def evaluate_pages(
    model: PageModel,
    entries: Iterable[Page | Skip],
    n_jobs: int | None = None,
    by_site: bool = True,
) -> Evaluation:
    labels: list[str | None] = []
    sites: list[str | None] = []
    unread: list[str] = []
    skipped = SkipLog()
    n_unlabelled = 0

    def labelled_pages(advance: Any) -> Iterator[Page]:
        nonlocal n_unlabelled
        for entry in entries:
            advance()
            if isinstance(entry, Skip):
                skipped(entry)
                if entry.label and entry.reason != NOT_A_PAGE:
                    unread.append(entry.label)
            elif entry.label:
                labels.append(entry.label)
                sites.append(site_of(entry))
                yield entry
            else:
                n_unlabelled += 1

    with progress("Evaluating") as advance:
        predicted, hashes = _judge(model, labelled_pages(advance), n_jobs)
    notes = skipped.lines()
    if not labels:
        raise InputError(" ".join(["There is no labelled page to evaluate on.", *notes[:2]]))
    if n_unlabelled:
        notes.append(f"Left out {counted(n_unlabelled, 'page')} with no label.")

    predicted = np.pad(predicted, (0, len(unread)), constant_values=UNUSABLE)
    hashes = np.pad(hashes, (0, len(unread)))
    sites += [None] * len(unread)
    if n_unusable := int((predicted == UNUSABLE).sum()):
        notes.append(f"Counted as wrong: {counted(n_unusable, 'page')}, unusable or unreadable.")
    by_site = by_site and len(set(sites) - {None}) >= _MIN_SITES
    units = number_units(sites, hashes) if by_site else np.arange(len(sites))
    identical = np.isin(hashes, model.seen) & (predicted != UNUSABLE)
    same_site = np.isin(hash_sites(sites), model.seen_sites) & ~identical
    over = "sites" if by_site else "pages"
    evaluation = _compare(model, labels + unread, predicted, units, identical, same_site, over)
    return replace(evaluation, notes=notes + evaluation.notes)


def _judge(
    model: PageModel, pages: Iterator[Page], n_jobs: int | None
) -> tuple[NDArray[np.intp], Hashes]:
    """Return the pages' predicted codes and fingerprints, holding one batch at a time."""
    predicted, hashes = [], []
    while True:
        X, fingerprints = model.patterns(islice(pages, BATCH), n_jobs)
        values, usable = model.decide_rows(X, n_jobs)
        predicted.append(np.where(usable, values.argmax(axis=1), UNUSABLE))
        hashes.append(fingerprints)
        if len(values) < BATCH:
            return np.concatenate(predicted), np.concatenate(hashes)


def _compare(
    model: Model,
    truth: Any,
    predicted: NDArray[Any],
    units: NDArray[np.intp],
    identical: NDArray[np.bool_],
    same_site: NDArray[np.bool_],
    interval_over: str,
) -> Evaluation:
    y, classes, notes = truth, None, []
    if model.classes_ is not None:
        y, classes = encode(truth, [str(label) for label in model.classes_.tolist()])
        if strange := [repr(label) for label in classes[len(model.classes_) :]]:
            notes.append(f"The model has no label {listed(strange)}: those count as wrong.")
    new = ~(identical | same_site)
    return Evaluation(
        score(y, predicted, classes, units),
        Overlap(int(identical.sum()), int(same_site.sum())),
        score(y[new], predicted[new], classes, units[new]) if 0 < new.sum() < len(y) else None,
        interval_over,
        notes,
    )


def encode(labels: Iterable[str], known: list[str]) -> tuple[NDArray[np.intp], list[str]]:
    """Return codes for labels however they are spelt, and `known` with any new ones after it."""
    spelling = Labels(known)
    codes = {label: code for code, label in enumerate(known)}
    tidy = (label if label in codes else spelling.tidy(str(label)) or "" for label in labels)
    return np.array([codes.setdefault(label, len(codes)) for label in tidy], np.intp), list(codes)

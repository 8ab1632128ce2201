"""Score a trained model on labelled data, and say how much of that data it had already seen."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from webclf.errors import InputError
from webclf.labels import members
from webclf.model.fitted import Model, TableModel, hash_rows, hash_sites
from webclf.model.label_sets import as_objects, from_indicator
from webclf.model.page_model import PageModel
from webclf.model.scores import Scores
from webclf.model.several_labels import SeveralLabels, has_several
from webclf.model.targets import OneLabel
from webclf.page import Page
from webclf.progress import track
from webclf.sources.kinds import kind_of
from webclf.sources.pages import read_entries
from webclf.sources.skips import NOT_A_PAGE, Skip, SkipLog
from webclf.sources.tables import is_table, read_table
from webclf.training.census import Census
from webclf.training.selection import join_repeats, page_keys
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
    multi_label: bool | None = None,
) -> Evaluation:
    """Score a model on any source. A labelled page that is unusable or unreadable is an error.

    `multi_label` splits a sheet's cells at `;`. By default it does for a model of several labels.
    """
    check_fits(model, source, target)
    join = bool(multi_label)
    if multi_label is None and isinstance(model.target, SeveralLabels):
        # Other sources can list a page's labels, so a copy there is a page of its own.
        multi_label, join = True, kind_of(source) in ("manifest", "folder")
    if isinstance(model, PageModel):
        return evaluate_pages(model, read_entries(source, multi_label), n_jobs, join=join)
    assert isinstance(model, TableModel)
    regress = model.target.task == "regress"
    X, y, _ = read_table(
        source, target, regress=regress, columns=model.columns, multi_label=multi_label
    )
    if y is None:
        raise InputError(f"{source} has no column {model.columns.target!r} to compare with.")
    predicted, hashes = model.target.decide(model.decide(X, n_jobs)), hash_rows(X)
    units, nowhere = np.unique(hashes, return_inverse=True)[1], np.zeros(len(y), bool)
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
    join: bool = False,
) -> Evaluation:
    """Score a model on labelled pages, of which it holds a batch at a time.

    With `join`, a page that is listed once for each of its labels is scored once, on all of them.
    """
    census, batches = Census(), []
    pages = census.labelled(_blank_where_unread(track(entries, "Evaluating"), census.skipped))
    while len(corpus := model.read(islice(pages, model.batch_size), n_jobs)):
        decisions = model.decide(corpus, n_jobs)
        given = as_objects(page.label for page in corpus.pages)
        found = model.target.decide(decisions), decisions.usable
        batches.append((given, corpus.sites, corpus.fingerprints, page_keys(corpus), *found))
    notes = census.notes()
    if not batches:
        raise InputError(" ".join(["There is no labelled page to evaluate on.", *notes[:2]]))

    labels, *columns = map(np.concatenate, zip(*batches, strict=True))
    if join:
        labels, repeats = join_repeats(columns[2], labels)
        labels, columns = labels[~repeats], [column[~repeats] for column in columns]
    sites, fingerprints, _, codes, usable = columns
    if n_unusable := int((~usable).sum()):
        notes.append(f"Counted as wrong: {counted(n_unusable, 'page')}, unusable or unreadable.")
    by_site = by_site and len(set(sites) - {None}) >= _MIN_SITES
    units = number_units(sites.tolist(), fingerprints) if by_site else np.arange(len(sites))
    identical = np.isin(fingerprints, model.seen) & usable
    same_site = np.isin(hash_sites(sites), model.seen_sites) & ~identical
    over = "sites" if by_site else "pages"
    evaluation = _compare(model, labels, codes, units, identical, same_site, over)
    return replace(evaluation, notes=notes + evaluation.notes)


def _blank_where_unread(entries: Iterable[Page | Skip], skipped: SkipLog) -> Iterator[Page]:
    """Let an empty page stand for a labelled one that could not be read, which is an error."""
    for entry in entries:
        if isinstance(entry, Page):
            yield entry
            continue
        skipped(entry)
        if entry.label and entry.reason != NOT_A_PAGE:
            yield Page(b"", label=entry.label)


def _compare(
    model: Model,
    truth: Any,
    predicted: NDArray[Any],
    units: NDArray[np.intp],
    identical: NDArray[np.bool_],
    same_site: NDArray[np.bool_],
    interval_over: str,
) -> Evaluation:
    target, notes = model.target, []
    if isinstance(target, OneLabel) and has_several(truth):
        predicted = from_indicator(target.indicator(predicted))
        target = SeveralLabels(target.classes)
        if n_several := sum(len(members(label)) > 1 for label in truth):
            notes.append(
                f"The model gives one label, so it misses some on {counted(n_several, 'page')} "
                "with several. To give several, train it on such pages."
            )
    y, target = target.encode(truth)
    if strange := [repr(label) for label in target.names[len(model.target.names) :]]:
        notes.append(f"The model has no label {listed(strange)}: those count as wrong.")
    new = ~(identical | same_site)
    return Evaluation(
        target.score(y, predicted, units),
        Overlap(int(identical.sum()), int(same_site.sum())),
        target.score(y[new], predicted[new], units[new]) if 0 < new.sum() < len(y) else None,
        interval_over,
        notes,
    )

"""Labelled pages or rows, read once, from which each fold makes its own patterns."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from webclf.errors import InputError
from webclf.features.counts import Counts, count_terms
from webclf.features.options import FeatureOptions
from webclf.features.weighting import Weighting
from webclf.model.decision import DecisionFunction
from webclf.model.fitted import Model, PageModel, TableModel, has_terms, hash_rows, hash_sites
from webclf.model.scaling import Scale
from webclf.page import Page
from webclf.progress import progress
from webclf.sites import site_of
from webclf.sources.pages import read_pages
from webclf.sources.skips import SkipLog
from webclf.sources.tables import Columns, is_table, read_table
from webclf.training.settings import Settings
from webclf.training.splits import Rows
from webclf.wording import counted, listed

# Beyond this share of nonzero cells, a table is smaller and faster as a dense array.
_DENSE_ENOUGH = 0.6
# Among fewer pages, a word that only one of them has may be all that there is to learn from.
_FEW_PAGES = 50


class Patterns(NamedTuple):
    encoder: Any
    """What was fitted to the training rows: a Weighting or a Scale."""
    train: Any
    test: Any


@dataclass(kw_only=True, repr=False)
class Dataset(ABC):
    kind: ClassVar[str]

    y: NDArray[Any]
    """Codes into `classes`, or the targets of a regression."""
    classes: NDArray[Any] | None
    names: Sequence[str]
    sites: Sequence[str | None]
    fingerprints: NDArray[np.uint64]
    """Equal for duplicates."""
    notes: list[str] = field(default_factory=list)
    """What the user should hear about: pages left out, and conflicts."""

    def __len__(self) -> int:
        return len(self.y)

    @property
    @abstractmethod
    def nbytes(self) -> int:
        """About the size of one fold's patterns."""

    @abstractmethod
    def patterns(
        self, train: Rows | None = None, test: Rows | None = None, n_threads: int | None = None
    ) -> Patterns:
        """Fit to the `train` rows alone (all rows by default), and encode both sides."""

    @abstractmethod
    def usable(self, X: Any) -> NDArray[np.bool_]:
        """Which patterns give a model anything to go on."""

    @abstractmethod
    def model(self, encoder: Any, svm: DecisionFunction, **details: Any) -> Model:
        """Join an encoder and a svm that were fitted to all rows."""

    def conflicts(self) -> list[Rows]:
        """Return the sets of duplicates whose labels disagree."""
        order = np.argsort(self.fingerprints, kind="stable")
        hashes, y = self.fingerprints[order], self.y[order]
        disputed = np.unique(hashes[1:][(hashes[1:] == hashes[:-1]) & (y[1:] != y[:-1])])
        ends = zip(
            hashes.searchsorted(disputed), hashes.searchsorted(disputed, "right"), strict=True
        )
        return sorted((order[start:stop] for start, stop in ends), key=lambda rows: rows[0])


@dataclass(kw_only=True, repr=False)
class PageDataset(Dataset):
    kind = "pages"

    classes: NDArray[Any]
    counts: Counts

    @property
    def nbytes(self) -> int:
        return 8 * len(self.counts.terms)

    def patterns(
        self, train: Rows | None = None, test: Rows | None = None, n_threads: int | None = None
    ) -> Patterns:
        rows = np.arange(len(self)) if train is None else train
        counts = self.counts[rows]
        weighting = Weighting.fit(counts, [self.sites[row] for row in rows], self.y[rows].tolist())
        held_out = None if test is None else weighting.transform(self.counts[test], n_threads)
        return Patterns(weighting, weighting.transform(counts, n_threads), held_out)

    def usable(self, X: Any) -> NDArray[np.bool_]:
        return has_terms(X)

    def model(self, encoder: Weighting, svm: DecisionFunction, **details: Any) -> Model:
        sites = np.sort(hash_sites(set(self.sites) - {None}))
        return PageModel(weighting=encoder, svm=svm, seen_sites=sites, **details)


@dataclass(kw_only=True, repr=False)
class TableDataset(Dataset):
    kind = "table"

    X: Any
    columns: Columns
    scaled: bool

    @property
    def nbytes(self) -> int:
        return 12 * self.X.size

    def patterns(
        self, train: Rows | None = None, test: Rows | None = None, n_threads: int | None = None
    ) -> Patterns:
        X = self.X if train is None else self.X[train]
        scale = Scale.fit(X) if self.scaled else Scale()
        held_out = None if test is None else scale.transform(self.X[test])
        return Patterns(scale, scale.transform(X), held_out)

    def usable(self, X: Any) -> NDArray[np.bool_]:
        return np.ones(X.shape[0], bool)

    def model(self, encoder: Scale, svm: DecisionFunction, **details: Any) -> Model:
        return TableModel(scale=encoder, columns=self.columns, svm=svm, **details)


def load_dataset(
    source: str | os.PathLike[str] | Iterable[Page],
    settings: Settings | None = None,
    target: str | None = None,
) -> Dataset:
    """Read the labelled rows of any source. `target` names a numeric CSV's column to predict."""
    settings = settings or Settings()
    skipped = SkipLog()
    if isinstance(source, str | os.PathLike):
        if is_table(source, target):
            return _load_table(source, settings, target)
        source = read_pages(source, skipped)
    if settings.task == "regress" or settings.scale:
        option = "--scale" if settings.scale else "--task regress"
        raise InputError(f"{option} is for numeric tables, and the source holds pages.")
    return load_pages(source, settings, skipped=skipped)


def load_pages(
    pages: Iterable[Page],
    settings: Settings,
    labels: NDArray[Any] | None = None,
    skipped: SkipLog | None = None,
) -> PageDataset:
    """Count the terms of the pages as they stream by. `labels` replaces the pages' own."""
    names, sites, own_labels = [], [], []
    n_read = 0

    def labelled() -> Iterator[Page]:
        nonlocal n_read
        with progress("Reading pages") as advance:
            for n_read, page in enumerate(pages, 1):
                advance()
                if page.label or labels is not None:
                    names.append(page.name or f"page {n_read}")
                    sites.append(site_of(page))
                    own_labels.append(page.label)
                    yield page

    counts = count_terms(labelled(), settings.features or FeatureOptions(), settings.n_jobs)
    notes = list(skipped.lines()) if skipped else []
    if not n_read:
        raise InputError(" ".join(["There are no pages to train on.", *notes[:2]]))
    if not names:
        raise InputError(
            f"None of the {counted(n_read, 'page')} has a label. Give the seeds or the manifest "
            "a label column, or see `webclf label --help`."
        )
    if labels is None:
        labels = np.array(own_labels)
    elif labels.shape != (n_read,):
        raise InputError(f"Got {counted(n_read, 'page')} and labels of shape {labels.shape}.")
    if n_read > len(names):
        notes.append(f"Left out {counted(n_read - len(names), 'page')} with no label.")
    if unusable := [names[row] for row in np.flatnonzero(~counts.usable)]:
        notes.append(f"Left out {counted(len(unusable), 'page')} with no text: {listed(unusable)}.")

    kept = np.flatnonzero(counts.usable)
    if settings.features is None and len(kept) < _FEW_PAGES:
        counts = replace(counts, options=replace(counts.options, min_df=1))
    classes, y = _encode(labels[kept], "page with text")
    if lost := [repr(label) for label in np.setdiff1d(labels, classes).tolist()]:
        notes.append(f"No page with text is left for {listed(lost)}.")
    data = PageDataset(
        y=y,
        classes=classes,
        names=[names[row] for row in kept],
        sites=[sites[row] for row in kept],
        fingerprints=counts.fingerprints[kept],
        counts=counts[kept],
    )
    data.notes = notes + _describe_conflicts(data) + _describe_lone_labels(classes, y)
    return data


def _load_table(path: str | os.PathLike[str], settings: Settings, target: str | None) -> Dataset:
    regress = settings.task == "regress"
    X, y, columns = read_table(path, target, regress=regress)
    assert y is not None
    classes, y = (None, y) if regress else _encode(y, "row")
    if classes is not None and len(classes) > 20 and _are_measurements(classes, len(y)):
        raise InputError(
            f"The target of {path} has {len(classes):,} different numbers, such as {classes[0]}. "
            "To predict a number, add --task regress."
        )
    fingerprints = hash_rows(X)
    if sparse.issparse(X) and X.nnz > _DENSE_ENOUGH * X.shape[0] * X.shape[1]:
        X = X.toarray()
    return TableDataset(
        y=y,
        classes=classes,
        names=[f"row {number}" for number in range(1, len(y) + 1)],
        sites=[None] * len(y),
        fingerprints=fingerprints,
        notes=[] if classes is None else _describe_lone_labels(classes, y),
        X=X,
        columns=columns,
        scaled=settings.scale,
    )


def _are_measurements(classes: NDArray[Any], n_rows: int) -> bool:
    """Tell numbers that measure something from numbers that name classes."""
    try:
        numbers = classes.astype(np.float64)
    except ValueError:
        return False
    return bool((numbers % 1).any()) or len(classes) ** 2 > 25 * n_rows


def _encode(labels: NDArray[Any], row: str) -> tuple[NDArray[Any], Rows]:
    classes, y = np.unique(labels, return_inverse=True)
    if not len(classes):
        raise InputError(f"There is no labelled {row} to train on.")
    if len(classes) == 1:
        raise InputError(
            f"Every {row} has the label {classes.tolist()[0]!r}. "
            "Training needs at least two labels: add examples of another."
        )
    return classes, y


def _describe_conflicts(data: PageDataset, limit: int = 10) -> list[str]:
    conflicts = data.conflicts()
    notes = []
    for rows in conflicts[:limit]:
        one_for_each_label = rows[np.sort(np.unique(data.y[rows], return_index=True)[1])]
        copies = [f"{data.names[row]} ({data.classes[data.y[row]]})" for row in one_for_each_label]
        notes.append(f"Conflict: the same page has different labels: {listed(copies)}.")
    if len(conflicts) > limit:
        notes.append(
            f"And {counted(len(conflicts) - limit, 'more conflict')}: "
            "in a store, `webclf label --suspects` lists them all."
        )
    return notes


def _describe_lone_labels(classes: NDArray[Any], y: Rows) -> list[str]:
    lone = [repr(label) for label in classes[np.bincount(y) == 1].tolist()]
    return [f"One example is too few to both learn and test {listed(lone)}."] if lone else []

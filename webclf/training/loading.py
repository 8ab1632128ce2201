"""From a source to a dataset."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from webclf.errors import InputError
from webclf.features.corpus import Corpus, read_corpus
from webclf.features.options import FeatureOptions
from webclf.model.fitted import hash_rows, hash_sites
from webclf.model.targets import Number, OneLabel, Target
from webclf.page import Page
from webclf.progress import track
from webclf.sources.pages import read_entries
from webclf.sources.skips import Skip
from webclf.sources.tables import is_table, read_table
from webclf.training.census import Census, describe_lone_labels
from webclf.training.dataset import LocalDataset, PageDataset, TableDataset
from webclf.training.selection import Selection
from webclf.training.settings import Settings
from webclf.wording import counted

# Beyond this share of nonzero cells, a table is smaller and faster as a dense array.
_DENSE_ENOUGH = 0.6


def load_dataset(
    source: str | os.PathLike[str] | Iterable[Page],
    settings: Settings | None = None,
    target: str | None = None,
) -> LocalDataset:
    """Read the labelled rows of any source. `target` names a numeric CSV's column to predict."""
    settings = settings or Settings()
    entries: Iterable[Page | Skip]
    if not isinstance(source, str | os.PathLike):
        entries = source
    elif is_table(source, target):
        return _load_table(source, settings, target)
    else:
        entries = read_entries(source)
    if settings.task == "regress" or settings.scale:
        option = "--scale" if settings.scale else "--task regress"
        raise InputError(f"{option} is for numeric tables, and the source holds pages.")
    return load_pages(entries, settings)


def load_pages(
    entries: Iterable[Any], settings: Settings, labels: NDArray[Any] | None = None
) -> PageDataset:
    """Parse pages as they stream by. `labels` replaces their own."""
    census = Census()
    pages = track(entries, "Reading pages")
    pages = census.labelled(pages) if labels is None else pages
    corpus = read_corpus(pages, settings.features, settings.n_jobs)
    if labels is None:
        labels = np.array([page.label for page in corpus.pages], object)
    elif labels.shape != (len(corpus),):
        raise InputError(f"Got {counted(len(corpus), 'page')} and labels of shape {labels.shape}.")
    selection = Selection.of(corpus, labels)
    census += Census.of(corpus.names, labels.tolist(), selection.reasons(corpus, labels))
    return page_dataset(corpus, labels, selection, census, settings.features)


def page_dataset(
    corpus: Corpus,
    labels: NDArray[Any],
    selection: Selection,
    census: Census,
    features: FeatureOptions | None,
) -> PageDataset:
    """Join pages and their labels. `census` may be of more pages, of which these are a sample."""
    target, names = census.target(), corpus.names
    rows = np.flatnonzero(selection.reasons(corpus, labels) == "")
    y = target.classes.searchsorted(labels[rows].tolist())
    # In an order of their own, so that neither folds nor fits follow the order of a crawl.
    urls = hash_sites(page.url for page in corpus.pages[rows])
    order = np.lexsort((y, urls, corpus.fingerprints[rows]))
    rows, y, corpus = rows[order], y[order], corpus[rows[order]]
    data = PageDataset(
        target=target,
        y=y,
        names=[names[row] for row in rows],
        sites=corpus.sites.tolist(),
        fingerprints=corpus.fingerprints,
        features=None if features else FeatureOptions(min_df=None),
        corpus=corpus,
        rows=rows,
        stand_ins=selection.taught(corpus, y, target),
    )
    data.notes = census.notes() + selection.notes() + data.describe_conflicts()
    return data


def _load_table(path: Any, settings: Settings, column: str | None) -> TableDataset:
    regress = settings.task == "regress"
    X, y, columns = read_table(path, column, regress=regress)
    assert y is not None
    target: Target = Number()
    notes = []
    if not regress:
        target = OneLabel.of(y, "row")
        classes, y = target.classes, target.classes.searchsorted(y)
        if len(classes) > 20 and _are_measurements(classes, len(y)):
            raise InputError(
                f"The target of {path} has {len(classes):,} different numbers, such as "
                f"{classes[0]}. To predict a number, add --task regress."
            )
        notes = describe_lone_labels(dict(zip(classes.tolist(), np.bincount(y), strict=True)))
    is_dense = sparse.issparse(X) and X.nnz > _DENSE_ENOUGH * X.shape[0] * X.shape[1]
    return TableDataset(
        target=target,
        y=y,
        names=[f"row {number}" for number in range(1, len(y) + 1)],
        sites=[None] * len(y),
        fingerprints=hash_rows(X),
        notes=notes,
        X=X.toarray() if is_dense else X,
        columns=columns,
    )


def _are_measurements(classes: NDArray[Any], n_rows: int) -> bool:
    """Tell numbers that measure something from numbers that name classes."""
    try:
        numbers = classes.astype(np.float64)
    except ValueError:
        return False
    return bool((numbers % 1).any()) or len(classes) ** 2 > 25 * n_rows

"""From a source to a dataset."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from webclf.errors import InputError
from webclf.features.corpus import Corpus, read_corpus
from webclf.features.html.main_text import main_text
from webclf.features.options import FeatureOptions
from webclf.model.fitted import hash_rows, hash_sites
from webclf.model.label_sets import as_objects
from webclf.model.several_labels import target_of
from webclf.model.targets import Number, OneLabel, Target
from webclf.page import Page
from webclf.progress import track
from webclf.sources.kinds import kind_of
from webclf.sources.pages import read_entries
from webclf.sources.skips import Skip
from webclf.sources.tables import is_table, read_table
from webclf.training.census import Census, describe_lone_labels
from webclf.training.dataset import LocalDataset, PageDataset, TableDataset
from webclf.training.few_labels.pool import MAX_PAGES, PageSample, Pool, Teaching
from webclf.training.group_labels import weigh_group_labels, with_group_labels
from webclf.training.label_limits import check_label_count, check_solver_limits, within_label_limit
from webclf.training.second_reading import KeptPages
from webclf.training.selection import Selection, join_repeats, page_keys
from webclf.training.settings import Settings
from webclf.wording import counted

# Beyond this share of nonzero cells, a table is smaller and faster as a dense array.
_DENSE_ENOUGH = 0.6


def load_dataset(
    source: str | os.PathLike[str] | Iterable[Page],
    settings: Settings | None = None,
    target: str | None = None,
    teaching: Teaching | None = None,
) -> LocalDataset:
    """Read the labelled rows of any source and, given `teaching`, a pool of its unlabelled pages.

    `target` names a numeric CSV's column to predict.
    """
    settings = settings or Settings()
    entries: Iterable[Page | Skip]
    if not isinstance(source, str | os.PathLike):
        entries = source
    elif is_table(source, target):
        if teaching and (teaching.encoder or teaching.names):
            raise InputError(f"--encoder and --names are for pages, and {source} holds numbers.")
        check_solver_limits(table := _load_table(source, settings, target), settings)
        return table
    else:
        entries = read_entries(source, settings.multi_label)
        if teaching and kind_of(source) == "store":
            entries = with_group_labels(entries, source)
    if settings.task == "regress" or settings.scale:
        option = "--scale" if settings.scale else "--task regress"
        raise InputError(f"{option} is for numeric tables, and the source holds pages.")
    check_solver_limits(data := load_pages(entries, settings, teaching=teaching), settings)
    return data


def load_pages(
    entries: Iterable[Any],
    settings: Settings,
    labels: NDArray[Any] | None = None,
    teaching: Teaching | None = None,
) -> PageDataset:
    """Parse pages as they stream by. `labels` replaces their own; None, NaN and "" mean none."""
    census, sample = Census(), PageSample(settings.seed)
    texts: list[str] = []
    given: list[Any] = []

    def pages() -> Iterator[Page]:
        n_labelled = 0
        found = track(entries, "Reading pages")
        found = found if labels is None else _relabelled(found, labels, given)
        for page in within_label_limit(census.labelled(found, sample.add if teaching else None)):
            n_labelled += 1
            yield page
        if teaching and (size := teaching.pool_size(n_labelled, sample.n_seen)):
            yield from track(sample.take(size), "Reading unlabelled pages", size)

    def keep_text(page: Page) -> Page:
        if teaching and teaching.encoder and len(texts) < MAX_PAGES:
            texts.append(main_text(page))
        return page

    # Only folds can tell whether a second reading does better.
    kept = None if settings.features or settings.folds == 0 else KeptPages()
    stream = map(keep_text, kept.keep(pages()) if kept else pages())
    corpus = read_corpus(stream, settings.features, settings.n_jobs)
    known = as_objects(page.label or None for page in corpus.pages)
    known[: len(given)] = as_objects(given)
    data = corpus_dataset(corpus, known, settings, census, teaching, texts.__getitem__)
    return replace(data, profile=kept.profile, kept_pages=kept) if kept else data


def _relabelled(pages: Iterable[Any], labels: NDArray[Any], given: list[Any]) -> Iterator[Page]:
    """Yield the pages with these labels as text, and add the labels as they are to `given`."""
    count, values = 0, labels.tolist() if labels.ndim == 1 else []
    for count, page in enumerate(pages, 1):
        if count <= len(values):
            yield (page := replace(page, label=values[count - 1]))
            if page.label:
                given.append(values[count - 1])
    if labels.shape != (count,):
        raise InputError(f"Got {counted(count, 'page')} and labels of shape {labels.shape}.")


def corpus_dataset(
    corpus: Corpus,
    labels: NDArray[np.object_],
    settings: Settings,
    census: Census,
    teaching: Teaching | None,
    text_of: Callable[[int], str],
) -> PageDataset:
    """Make a dataset of parsed pages. Those whose label is None become its pool.

    `census` has the pages that were skipped, and the number of the source's unlabelled ones.
    `text_of` gives the `main_text` of a row, for an encoder.
    """
    labelled = np.array([label is not None for label in labels], bool)
    pages, labels = corpus[labelled], labels[labelled]
    repeats = np.zeros(len(pages), bool)
    if settings.multi_label:
        labels, repeats = join_repeats(page_keys(pages), labels)
    selection = Selection.of(pages, labels)
    reasons = selection.reasons(pages, labels, repeats)
    census += Census.of(pages.names, labels.tolist(), reasons)
    teaching = (teaching or Teaching()).spelt_as(census.kept)
    rows = teaching.pool_rows(corpus, labelled, settings.seed)
    if not len(rows):
        notes = teaching.explain_no_pool(census)
        data = page_dataset(pages, labels, reasons, selection, census, settings)
        return replace(data, notes=data.notes + notes)

    n_unlabelled = census.n_unlabelled
    if census.sizes or teaching.names:  # Else they are what the refusal has to tell of.
        census.n_unlabelled = 0
    data = page_dataset(pages, labels, reasons, selection, census, settings, teaching.names)
    scale = max(n_unlabelled / (min(len(corpus), MAX_PAGES) - len(pages)), 1)
    rows = np.concatenate([np.flatnonzero(labelled)[data.rows], rows])
    encoder = teaching.encoder
    embeddings = encoder.embed_texts(map(text_of, rows.tolist()), len(rows)) if encoder else None
    return replace(data, pool=Pool(corpus[rows], teaching, embeddings, scale))


def page_dataset(
    corpus: Corpus,
    labels: NDArray[Any],
    reasons: NDArray[np.object_],
    selection: Selection,
    census: Census,
    settings: Settings,
    named: Collection[str] = (),
) -> PageDataset:
    """Join pages and their labels. `census` may be of more pages, of which these are a sample.

    `reasons` are those of `selection`. The `named` labels are learnt even if no page has them.
    """
    target, names = census.target(named, bool(settings.multi_label)), corpus.names
    check_label_count(target.names, census.sizes.total(), "page")
    rows = np.flatnonzero(reasons == "")
    y = target.codes(labels[rows].tolist())
    # In an order of their own, so that neither folds nor fits follow the order of a crawl.
    urls = hash_sites(page.url for page in corpus.pages[rows])
    order = np.lexsort((np.unique(y, return_inverse=True)[1], urls, corpus.fingerprints[rows]))
    rows, y, corpus = rows[order], y[order], corpus[rows[order]]
    data = PageDataset(
        target=target,
        y=y,
        names=[names[row] for row in rows],
        sites=corpus.sites.tolist(),
        fingerprints=corpus.fingerprints,
        features=None if settings.features else FeatureOptions(min_df=None),
        corpus=corpus,
        rows=rows,
        stand_ins=selection.taught(corpus, y, target),
    )
    weigh_group_labels(data)
    data.notes += census.notes() + selection.notes() + data.describe_conflicts()
    keys = page_keys(corpus)
    if not settings.multi_label and ((keys[1:] == keys[:-1]) & (y[1:] != y[:-1])).any():
        data.notes.append(
            "To give a page all the labels that it is listed with, add --multi-label."
        )
    return data


def _load_table(path: Any, settings: Settings, column: str | None) -> TableDataset:
    regress = settings.task == "regress"
    X, y, columns = read_table(path, column, regress=regress, multi_label=settings.multi_label)
    assert y is not None
    target: Target = Number()
    notes = []
    if not regress:
        target = target_of(set(y.tolist()), "row")
        classes, y = target.classes, target.codes(y.tolist())
        sizes = target.indicator(y).sum(axis=0)
        if isinstance(target, OneLabel) and len(classes) > 20 and _are_measurements(classes, sizes):
            raise InputError(
                f"The target of {path} has {len(classes):,} different numbers, such as "
                f"{classes[0]}. To predict a number, add --task regress."
            )
        check_label_count(target.names, len(y), "row")
        notes = describe_lone_labels(dict(zip(classes.tolist(), sizes, strict=True)))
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


def _are_measurements(classes: NDArray[Any], sizes: NDArray[Any]) -> bool:
    """Tell numbers that measure something from numbers that name classes of these sizes."""
    try:
        numbers = classes.astype(np.float64)
    except ValueError:
        return False
    # Classes are numbered from 0 or 1 with few gaps, and measurements have lone extremes.
    numbered = numbers.min() in (0, 1) and numbers.max() < 1.1 * len(numbers) and sizes.min() > 1
    return bool((numbers % 1).any() or (len(classes) ** 2 > 25 * sizes.sum() and not numbered))

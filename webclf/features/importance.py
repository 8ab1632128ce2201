"""Which terms a model keeps, and how much each one counts."""

import numpy as np
from numpy.typing import NDArray

from webclf.errors import InputError
from webclf.features.boilerplate import count_template_pages
from webclf.features.compiled import Integers
from webclf.features.evidence import TextProfile
from webclf.features.frequencies import Frequencies
from webclf.features.leaks import find_leaks
from webclf.features.text.terms import FIELD_SHIFT
from webclf.jit import loop

# A term goes if more than this share of its pages have it from their site's template.
_MAX_TEMPLATE_SHARE = 0.2
# Templates stay if they are this much of the first field, since nothing else is there to learn.
_NEARLY_ALL = 0.95
# Each term is taken to be on this many more pages, spread evenly, so that rare ones look neutral.
_PRIOR_PAGES = 4
_IDF_POWER, _CONCENTRATION_POWER = 0.5, 0.4
# Labels of up to this many pages keep all their singletons, and from twice as many, none.
_SMALL_LABEL, _TINY_LABEL_FACTOR = 25, 8
_MAX_SINGLETON_WEIGHTS = 2**24
# A label's lead in using a term is taken for chance up to this.
_CHANCE_LOG_RATIO = 0.5
_RARE_PAGES = 4


class NoSharedTerms(InputError):
    """The pages are too few, or too unlike, to give a vocabulary."""


def choose_terms(seen: Frequencies, template_pages: NDArray[np.int32] | None) -> Integers:
    """Return the terms to keep, in the order of their keys."""
    options = seen.options
    terms = np.flatnonzero(seen.pages >= (options.min_df or 2))
    if options.min_df is None:
        terms = np.concatenate([terms, _useful_singletons(seen)])
    terms = terms[~find_leaks(seen.vocabulary.keys[terms], options, seen.seeds)]
    if not len(terms):
        raise NoSharedTerms(
            f"No term is on {options.min_df or 2} or more of the {seen.by_cell.sizes.sum()} usable "
            "pages. Add pages that have text."
        )
    terms = terms[np.argsort(seen.vocabulary.keys[terms])]
    if options.drop_templates:
        pages = seen.pages[terms]
        if template_pages is None:
            template_pages = count_template_pages(seen.by_cell)
        dropped = template_pages[terms] > _MAX_TEMPLATE_SHARE * pages
        fields = seen.vocabulary.keys[terms] >> FIELD_SHIFT
        first = fields == fields[0]
        if np.average(dropped[first], weights=pages[first]) < _NEARLY_ALL:
            terms = terms[~dropped]
    if len(terms) > options.max_features:
        commonest = np.argsort(-seen.pages[terms], kind="stable")[: options.max_features]
        terms = terms[np.sort(commonest)]
    return terms


def _useful_singletons(seen: Frequencies) -> Integers:
    """Return terms that are on one page only, where that is too few pages to expect more.

    Their share falls evenly as labels grow, so that no one page more makes a leap. Beside large
    labels they only harm one that is not tiny: its own pages are then too easy to tell apart.
    """
    counts, classes = seen.by_cell, seen.cells_by_label
    sizes = np.array([counts.sizes[rows].sum() for rows in classes])
    usual = np.minimum(sizes @ sizes / max(sizes.sum(), 1), _TINY_LABEL_FACTOR * sizes)
    by_cell, shares = np.zeros(len(counts.cells)), np.zeros(len(seen.pages))
    for rows, share in zip(classes, np.minimum(2 - usual / _SMALL_LABEL, 1), strict=True):
        by_cell[rows] = np.maximum(by_cell[rows], share)
    terms_of = counts.document_counts
    for cell in np.flatnonzero(by_cell):
        shares[terms_of.indices[terms_of.indptr[cell] : terms_of.indptr[cell + 1]]] = by_cell[cell]
    terms = np.flatnonzero((seen.pages == 1) & (shares > 0))
    budget = _MAX_SINGLETON_WEIGHTS / max(len(classes) * shares[terms].sum(), 1)
    draws = seen.vocabulary.keys[terms] % 1009 / 1009
    return terms[draws < shares[terms] * min(budget, 1)]


def weigh_terms(seen: Frequencies, terms: Integers) -> tuple[NDArray[np.float32], TextProfile]:
    """Return each term's importance, and the profile of those that are of the first field.

    Importance is idf = 1 + log((1 + n) / (1 + df)), or with K labels idf^0.5 concentration^0.4.
    Concentration is 1 - H(p) / log K, where p_k is proportional to the share of label k's pages
    that hold the term: near 0 for a term that all labels use alike, and 1 for one label's.
    """
    counts, classes, n_pages = seen.by_cell, seen.cells_by_label, seen.by_cell.sizes.sum()
    idf = 1 + np.log((1 + n_pages) / (1 + seen.pages[terms]))
    n_text = int(np.searchsorted(seen.vocabulary.keys[terms], 1 << FIELD_SHIFT))
    profile = TextProfile.blank(n_text)
    if len(classes) < 2:
        return idf.astype(np.float32), profile

    columns = np.full(len(seen.pages), -1, np.int32)
    columns[terms] = np.arange(len(terms))
    # Every label adds its prior to every term. The loop adds only what differs from that.
    prior, by_term = _PRIOR_PAGES / n_pages, np.zeros((len(terms), 3))
    by_term[:, :2] = len(classes) * prior, len(classes) * prior * np.log(prior)
    held, top_labels = counts.document_counts, np.zeros(len(terms), np.int32)
    pages, used = np.zeros((2, len(terms) + 1), np.int32)
    _sum_shares(
        held.data, held.indices.astype(np.int32, copy=False), held.indptr.astype(np.int64),
        counts.sizes, np.concatenate(classes), np.cumsum([len(rows) for rows in classes]),
        columns, prior, by_term, top_labels, pages, used, np.empty(n_pages + 1),
    )  # fmt: skip
    total, weighted_logs, top = by_term.T
    profile.labels[:], top = top_labels[:n_text], top[:n_text]
    entropy = np.log(total) - weighted_logs / total
    concentration = np.maximum(1 - entropy / np.log(len(classes)), 1e-4)

    others = np.maximum(total[:n_text] - len(classes) * prior - top, 0) / (len(classes) - 1)
    half_a_page = 0.5 * len(classes) / n_pages
    log_ratio = np.log((top + half_a_page) / (others + half_a_page))
    profile.strengths[:] = np.maximum(log_ratio - _CHANCE_LOG_RATIO, 0) ** 2
    profile.rare[:] = seen.pages[terms[:n_text]] <= _RARE_PAGES
    if not seen.options.label_weights:
        return idf.astype(np.float32), profile
    return (idf**_IDF_POWER * concentration**_CONCENTRATION_POWER).astype(np.float32), profile


@loop
def _sum_shares(
    counts: NDArray[np.int32],
    terms: NDArray[np.int32],
    starts: Integers,
    sizes: Integers,
    cells: Integers,
    label_ends: Integers,
    columns: NDArray[np.int32],
    prior: float,
    by_term: NDArray[np.float64],
    top_labels: NDArray[np.int32],
    pages: NDArray[np.int32],
    used: NDArray[np.int32],
    gains: NDArray[np.float64],
) -> None:
    """For each term, add up p and p log p over the labels that use it, and find the largest share.

    A share is of a label's pages that hold the term, and p is that plus `prior`. The last three
    arrays are scratch, and `pages` starts as zeros.
    """
    first = 0
    for label in range(len(label_ends)):
        n_used, size, last = 0, 0, label_ends[label]
        for at in range(first, last):
            cell = cells[at]
            size += sizes[cell]
            for entry in range(starts[cell], starts[cell + 1]):
                column = columns[terms[entry]]
                if column >= 0:
                    used[n_used] = column
                    n_used += pages[column] == 0
                    pages[column] += counts[entry]
        for n_pages in range(size + 1):
            p = n_pages / size + prior
            gains[n_pages] = p * np.log(p) - prior * np.log(prior)
        for at in range(n_used):
            column = used[at]
            share = pages[column] / size
            by_term[column, 0] += share
            by_term[column, 1] += gains[pages[column]]
            if share > by_term[column, 2]:
                by_term[column, 2], top_labels[column] = share, label
            pages[column] = 0
        first = last

"""Which terms a model keeps, and how much each one counts."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from webclf.errors import InputError
from webclf.features.boilerplate import count_template_pages
from webclf.features.compiled import Integers
from webclf.features.frequencies import Frequencies
from webclf.features.text.terms import FIELD_SHIFT

# A term goes if more than this share of its pages have it from their site's template.
_MAX_TEMPLATE_SHARE = 0.2
# Templates stay if they are this much of the first field, since nothing else is there to learn.
_NEARLY_ALL = 0.95
# Each term is taken to be on this many more pages, spread evenly, so that rare ones look neutral.
_PRIOR_PAGES = 4
_IDF_POWER, _CONCENTRATION_POWER = 0.5, 0.4


class NoSharedTerms(InputError):
    """The pages are too few, or too unlike, to give a vocabulary."""


def choose_terms(seen: Frequencies, template_pages: NDArray[np.int32] | None) -> Integers:
    """Return the terms to keep, in the order of their keys."""
    options = seen.options
    terms = np.flatnonzero(seen.pages >= options.min_df)
    if not len(terms):
        raise NoSharedTerms(
            f"No term is on {options.min_df} or more of the {seen.by_cell.sizes.sum()} usable "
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


def weigh_terms(seen: Frequencies, terms: Integers) -> NDArray[np.float32]:
    """Return idf = 1 + log((1 + n) / (1 + df)), or with labels idf^0.5 * concentration^0.4."""
    idf = 1 + np.log((1 + seen.by_cell.sizes.sum()) / (1 + seen.pages[terms]))
    rows_of = defaultdict(list)
    for row, cell in enumerate(seen.by_cell.cells):
        if cell.label is not None:
            rows_of[cell.label].append(row)
    if len(rows_of) < 2:
        return idf.astype(np.float32)
    concentration = _concentration(seen, terms, [rows_of[key] for key in sorted(rows_of, key=str)])
    return (idf**_IDF_POWER * concentration**_CONCENTRATION_POWER).astype(np.float32)


def _concentration(
    seen: Frequencies, terms: Integers, classes: list[list[int]]
) -> NDArray[np.float64]:
    """Return 1 - H(p) / log K: near 0 for a term that all K classes use alike, 1 for one class.

    p_k is proportional to the share of class k's pages that hold the term.
    """
    document_counts = seen.by_cell.document_counts[:, terms]
    total, weighted_logs = np.zeros((2, len(terms)))
    for rows in classes:
        pages = np.asarray(document_counts[rows].sum(axis=0)).ravel()
        share = pages / seen.by_cell.sizes[rows].sum() + _PRIOR_PAGES / seen.by_cell.sizes.sum()
        total += share
        weighted_logs += share * np.log(share)
    entropy = np.log(total) - weighted_logs / total
    return np.maximum(1 - entropy / np.log(len(classes)), 1e-4)

"""Find the terms that belong to sites' templates, from which a model would learn only the site."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

# Among fewer pages, a term can be on most of them by chance.
_MIN_SITE_PAGES = 5


class Cell(NamedTuple):
    """Pages that are counted together: those of one label, in one large site or in none."""

    site: str | None
    label: Any


def large_sites(sites: Iterable[str | None]) -> frozenset[str]:
    """Return the sites whose templates can be found. A lone site's template gives nothing away."""
    sizes = Counter(sites)
    if len(sizes) < 2:
        return frozenset()
    return frozenset(site for site, size in sizes.items() if site and size >= _MIN_SITE_PAGES)


def count_template_pages(
    cells: Sequence[Cell], sizes: NDArray[np.int64], document_counts: csr_matrix
) -> NDArray[np.int32]:
    """For each term, count the pages that hold it as a part of their site's template.

    `document_counts[c, t]` is how many of the `sizes[c]` pages of cell c hold term t. A term is in
    a site's template if it is on most pages of the site's largest label and on most of its other
    pages: one that follows the label within a site is content.
    """
    rows_of = defaultdict(list)
    for row, cell in enumerate(cells):
        if cell.site is not None:
            rows_of[cell.site].append(row)
    found, elsewhere = np.zeros((2, document_counts.shape[1]), np.int32)

    def entries(row: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        span = slice(*document_counts.indptr[row : row + 2])
        return document_counts.indices[span], document_counts.data[span]

    for rows in rows_of.values():
        largest, *others = sorted(rows, key=lambda row: (-sizes[row], str(cells[row].label)))
        for terms, pages in map(entries, others):
            elsewhere[terms] += pages
        terms, pages = entries(largest)
        common = 2 * pages > sizes[largest]
        if others:
            common &= 2 * elsewhere[terms] > sizes[others].sum()
        found[terms[common]] += pages[common] + elsewhere[terms[common]]
        for terms, _ in map(entries, others):
            elsewhere[terms] = 0
    return found

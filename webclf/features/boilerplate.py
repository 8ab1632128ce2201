"""Find the terms that belong to sites' templates, from which a model would learn only the site."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix, vstack

# Among fewer pages, a term can be on most of them by chance.
_MIN_SITE_PAGES = 5


class Cell(NamedTuple):
    """Pages that are counted together: those of one label, in one large site or in none."""

    site: str | None
    label: Any


def number_cells(cells: Iterable[Cell]) -> tuple[list[Cell], NDArray[np.int64]]:
    """Return the distinct cells, and the position among them of each one given."""
    numbers: dict[Cell, int] = {}
    positions = np.array([numbers.setdefault(cell, len(numbers)) for cell in cells], np.int64)
    return list(numbers), positions


@dataclass(frozen=True)
class CellCounts:
    """`document_counts[c, t]` of the `sizes[c]` pages of `cells[c]` hold term t."""

    cells: list[Cell]
    sizes: NDArray[np.int64]
    document_counts: csr_matrix

    @classmethod
    def total(cls, parts: Sequence["CellCounts"]) -> "CellCounts":
        """Add up counts over the same terms."""
        cells, rows = number_cells(cell for part in parts for cell in part.cells)
        ones, shape = np.ones(len(rows), np.int32), (len(cells), len(rows))
        adder = csr_matrix((ones, (rows, np.arange(len(rows)))), shape)
        sizes = adder @ np.concatenate([part.sizes for part in parts])
        return cls(cells, sizes, adder @ vstack([part.document_counts for part in parts], "csr"))

    def renumbered(self, numbers: NDArray[np.int32], n_terms: int) -> "CellCounts":
        """Give term t the number `numbers[t]`, or drop it if that is negative."""
        counts, kept = self.document_counts, np.flatnonzero(numbers >= 0)
        if len(kept) < len(numbers):
            counts, numbers = counts[:, kept], numbers[kept]
        arrays = counts.data, numbers[counts.indices], counts.indptr
        return replace(self, document_counts=csr_matrix(arrays, (len(self.cells), n_terms)))

    def __getitem__(self, rows: NDArray[np.intp]) -> "CellCounts":
        cells = [self.cells[row] for row in rows]
        return CellCounts(cells, self.sizes[rows], self.document_counts[rows])

    def __sizeof__(self) -> int:  # Dask decides by this what to move, and what to spill to disk.
        return 8 * self.document_counts.nnz


def large_sites(sites: Iterable[str | None]) -> frozenset[str]:
    """Return the sites whose templates can be found. A lone site's template gives nothing away."""
    sizes = Counter(sites)
    if len(sizes) < 2:
        return frozenset()
    return frozenset(site for site, size in sizes.items() if site and size >= _MIN_SITE_PAGES)


def count_template_pages(counts: CellCounts) -> NDArray[np.int32]:
    """For each term, count the pages that hold it as a part of their site's template.

    A term is in a site's template if it is on most pages of the site's largest label and on most
    of its other pages: one that follows the label within a site is content.
    """
    cells, sizes, document_counts = counts.cells, counts.sizes, counts.document_counts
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

"""Counting template terms when a site's pages lie in many partitions.

The counts for each site are far too many for one worker, so sites are dealt into groups, and each
group is added up by itself.
"""

import operator
from dataclasses import dataclass
from itertools import chain, repeat
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix, vstack

from webclf.cluster.reading import add_up
from webclf.features.boilerplate import Cell, count_template_pages, large_sites
from webclf.features.compiled import Integers
from webclf.features.frequencies import Frequencies
from webclf.features.text.vocabulary import KeyIndex
from webclf.remote import submit_near

PAGES_PER_GROUP = 50_000


@dataclass(frozen=True)
class Piece:
    """One partition's cells of one group of sites, over the terms that `repeated_keys` gives."""

    cells: list[Cell]
    sizes: Integers
    document_counts: csr_matrix

    def __sizeof__(self) -> int:  # Dask decides by this what to move, and what to spill to disk.
        return 8 * self.document_counts.nnz


def repeated_keys(total: Frequencies) -> Integers:
    """A term of one page is in no template, and most terms are of one page."""
    return total.vocabulary.keys[total.pages > 1]


def deal(by_site: Frequencies, keys: Integers, n_groups: int) -> list[Piece]:
    columns = KeyIndex(keys, len(keys)).find(by_site.vocabulary.keys)
    kept = by_site.document_counts[:, np.flatnonzero(columns >= 0)]
    document_counts = csr_matrix(
        (kept.data, columns[columns >= 0][kept.indices], kept.indptr), (kept.shape[0], len(keys))
    )
    groups = np.array([crc32(ascii(cell.site).encode()) % n_groups for cell in by_site.cells])
    has_site = np.array([cell.site is not None for cell in by_site.cells], bool)
    chosen = (np.flatnonzero(has_site & (groups == group)) for group in range(n_groups))
    return [
        Piece([by_site.cells[row] for row in rows], by_site.sizes[rows], document_counts[rows])
        for rows in chosen
    ]


def count_in_groups(client: Any, dealt: list[Any], n_groups: int) -> Any:
    """Return the future of each repeated term's template pages, from the futures of `deal`."""
    counts = []
    for group in range(n_groups):
        pieces = [submit_near(client, None, "piece", operator.itemgetter(group), d) for d in dealt]
        counts.append(submit_near(client, None, "templates", _count_group, *pieces))
    return add_up(client, operator.add, counts)


def _count_group(*pieces: Piece) -> NDArray[np.int32]:
    given = [cell for piece in pieces for cell in piece.cells]
    numbers: dict[Cell, int] = {}
    rows = [numbers.setdefault(cell, len(numbers)) for cell in given]
    adder = csr_matrix(
        (np.ones(len(rows), np.int32), (rows, range(len(rows)))), (len(numbers), len(rows))
    )
    sizes = adder @ np.concatenate([piece.sizes for piece in pieces])
    document_counts = adder @ vstack([piece.document_counts for piece in pieces], format="csr")
    # Other groups hold other sites, so a site that is alone here is not alone.
    large = large_sites(chain([None], *map(repeat, (cell.site for cell in numbers), sizes)))
    cells = [Cell(site if site in large else None, label) for site, label in numbers]
    return count_template_pages(cells, sizes, document_counts)

"""Counting template terms when a site's pages lie in many partitions.

The counts for each site are far too many for one worker, so sites are dealt into groups, and each
group is added up by itself.
"""

import operator
from dataclasses import replace
from itertools import chain, repeat
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from webclf.features.boilerplate import Cell, CellCounts, count_template_pages, large_sites
from webclf.features.compiled import Integers
from webclf.features.frequencies import Frequencies
from webclf.features.text.vocabulary import KeyIndex
from webclf.remote import add_up, submit_near

PAGES_PER_GROUP = 50_000


def repeated_keys(total: Frequencies) -> Integers:
    """Return the terms that are on several pages, since only those can be in a template."""
    return total.vocabulary.keys[total.pages > 1]


def deal(by_site: Frequencies, keys: Integers, n_groups: int) -> list[CellCounts]:
    """Split one partition's counts of the terms `keys` between the groups of sites."""
    columns = KeyIndex(keys, len(keys)).find(by_site.vocabulary.keys)
    counts = by_site.by_cell.renumbered(columns, len(keys))
    groups = [crc32(ascii(site).encode()) % n_groups if site else -1 for site, _ in counts.cells]
    return [counts[np.flatnonzero(np.equal(groups, group))] for group in range(n_groups)]


def count_in_groups(client: Any, dealt: list[Any], n_groups: int) -> Any:
    """Return the future of each repeated term's template pages, from the futures of `deal`."""
    counts = []
    for group in range(n_groups):
        pieces = [submit_near(client, None, "piece", operator.itemgetter(group), d) for d in dealt]
        counts.append(submit_near(client, None, "templates", _count_group, *pieces))
    return add_up(client, operator.add, counts)


def _count_group(*pieces: CellCounts) -> NDArray[np.int32]:
    counts = CellCounts.total(pieces)
    # Other groups hold other sites, so a site that is alone here is not alone.
    large = large_sites(
        chain([None], *map(repeat, (site for site, _ in counts.cells), counts.sizes))
    )
    cells = [Cell(site if site in large else None, label) for site, label in counts.cells]
    return count_template_pages(replace(counts, cells=cells))

"""All that weighting needs to know about the training pages, in a form that adds up."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from webclf.features.compiled import Integers, loop
from webclf.features.counts import Counts
from webclf.features.options import FeatureOptions
from webclf.features.vocabulary import Vocabulary

NO_SITE, MANY_SITES = 0, 1


@dataclass(frozen=True)
class Frequencies:
    options: FeatureOptions
    vocabulary: Vocabulary
    n_pages: int
    pages: NDArray[np.int32]
    """For each term, how many pages hold it."""
    site: NDArray[np.uint32]
    """For each term, NO_SITE, MANY_SITES, or a hash of the only site that holds it."""

    @classmethod
    def of(
        cls,
        counts: Counts,
        sites: Sequence[str | None] | None = None,
        labels: Sequence[Any] | None = None,
    ) -> "Frequencies":
        """Sum over the usable pages. `sites` and `labels` have one entry for each page."""
        page_sites = np.zeros(len(counts), np.uint32)
        if sites is not None:
            page_sites[:] = [
                crc32(ascii(str(site)).encode()) | 2 if site else NO_SITE for site in sites
            ]
        n_terms = len(counts.vocabulary.keys)
        pages, site = np.zeros(n_terms, np.int32), np.zeros(n_terms, np.uint32)
        kept = counts[counts.usable]
        _add_pages(kept.terms, kept.starts, kept.ends, page_sites[counts.usable], pages, site)
        return cls(counts.options, counts.vocabulary, len(kept), pages, site)

    def __add__(self, other: "Frequencies") -> "Frequencies":
        both = self.vocabulary.followed_by(other.vocabulary)
        _, first, merged = np.unique(both.keys, return_index=True, return_inverse=True)
        ours, theirs = np.split(merged, [len(self.pages)])
        pages, site = np.zeros(len(first), np.int32), np.zeros(len(first), np.uint32)
        pages[ours], site[ours] = self.pages, self.site
        pages[theirs] += other.pages
        known = site[theirs]
        agree = (known == other.site) | (known == NO_SITE) | (other.site == NO_SITE)
        site[theirs] = np.where(agree, known | other.site, MANY_SITES)
        return Frequencies(
            self.options, both.take(first), self.n_pages + other.n_pages, pages, site
        )


@loop
def _add_pages(
    terms: NDArray[np.int32],
    starts: Integers,
    ends: Integers,
    page_sites: NDArray[np.uint32],
    pages: NDArray[np.int32],
    site: NDArray[np.uint32],
) -> None:
    for page in range(len(starts)):
        here = page_sites[page]
        for entry in range(starts[page], ends[page]):
            term = terms[entry]
            pages[term] += 1
            if here != NO_SITE and site[term] != here:
                site[term] = here if site[term] == NO_SITE else MANY_SITES

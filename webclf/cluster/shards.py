"""A partition's counted pages, which stay on a worker, and the census that the client gets."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from webclf.features.counts import Counts, count_terms
from webclf.features.options import FeatureOptions
from webclf.labels import Labels
from webclf.model.fitted import Hashes, hash_sites
from webclf.page import Page
from webclf.sites import site_of
from webclf.sources.pages import as_entries
from webclf.sources.partitions import Partition
from webclf.sources.skips import Skip, SkipLog

# Sites are hashed into this many units, so that the census does not grow with them.
N_UNITS = 1024


@dataclass
class Census:
    """By label as each partition spells it, in the order in which the labels came."""

    spellings: Counter[str] = field(default_factory=Counter)
    by_unit: dict[str, NDArray[np.intp]] = field(default_factory=dict)
    """The usable pages in each unit."""
    sites: dict[str, set[str]] = field(default_factory=dict)
    """Up to two of the label's sites."""
    n_unlabelled: int = 0
    n_unusable: int = 0
    n_without_site: int = 0
    skipped: SkipLog = field(default_factory=SkipLog)

    def update(self, other: "Census") -> None:
        self.spellings.update(other.spellings)
        for label, pages in other.by_unit.items():
            self.by_unit[label] = self.by_unit.get(label, 0) + pages
            self.sites[label] = set(sorted(self.sites.get(label, set()) | other.sites[label])[:2])
        self.n_unlabelled += other.n_unlabelled
        self.n_unusable += other.n_unusable
        self.n_without_site += other.n_without_site
        self.skipped.update(other.skipped)


@dataclass(frozen=True)
class Shard:
    """The labelled, usable pages of one partition."""

    counts: Counts
    labels: NDArray[np.object_]
    sites: NDArray[np.object_]
    units: NDArray[np.intp]
    census: Census

    def codes(self, code_of: dict[str, int]) -> NDArray[np.intp]:
        return np.array([code_of[label] for label in self.labels], np.intp)

    def __sizeof__(self) -> int:  # Dask decides by this what to move, and what to spill to disk.
        vocabulary = sum(array.nbytes for array in self.counts.vocabulary)
        return 5 * len(self.counts.terms) + vocabulary + 200 * len(self.labels)


def count_partition(part: Partition, options: FeatureOptions) -> Shard:
    census, tidier = Census(), Labels()
    all_labels, all_sites = [], []

    def labelled() -> Iterator[Page]:
        for entry in as_entries(part()):
            label = tidier.tidy(entry.label)
            if isinstance(entry, Skip):
                census.skipped(entry)
            elif not label:
                census.n_unlabelled += 1
            else:
                all_labels.append(label)
                all_sites.append(site_of(entry))
                yield entry

    counts = count_terms(labelled(), options, n_jobs=1)
    labels, sites = (np.array(each, object)[counts.usable] for each in (all_labels, all_sites))
    counts = counts[counts.usable]
    hashes = hash_sites(sites)
    units = (np.where(hashes, hashes, counts.fingerprints) % N_UNITS).astype(np.intp)
    census.spellings = tidier.counts
    census.n_unusable = len(all_labels) - len(labels)
    census.n_without_site = int((hashes == 0).sum())
    for label in set(labels):
        census.by_unit[label] = np.bincount(units[labels == label], minlength=N_UNITS)
        census.sites[label] = set(sorted(set(sites[labels == label]) - {None})[:2])
    return Shard(counts, labels, sites, units, census)


MAX_SEEN = 10**6


class Seen(NamedTuple):
    """What a model remembers of its pages and sites, so that `evaluate` can find overlap."""

    pages: Hashes
    sites: Hashes

    @classmethod
    def of(cls, shard: Shard) -> "Seen":
        sites = hash_sites(set(shard.sites) - {None})
        return cls(np.unique(shard.counts.fingerprints)[:MAX_SEEN], np.sort(sites)[:MAX_SEEN])

    def merge(self, other: "Seen") -> "Seen":
        return Seen(*(np.union1d(a, b)[:MAX_SEEN] for a, b in zip(self, other, strict=True)))

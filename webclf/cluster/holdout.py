"""Choosing whole sites to hold out, from a census rather than from a list of all pages."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from webclf.cluster.shards import N_UNITS, Shard
from webclf.wording import counted

# The client scores about this many held-out pages at most, however many there are.
MAX_SCORED = 50_000


@dataclass(frozen=True)
class Holdout:
    units: NDArray[np.bool_]
    one_site: NDArray[np.bool_]
    """For each class. Holding out its only site would leave nothing to learn, so pages are."""
    n_folds: int
    stride: int
    """One in this many held-out pages is scored."""

    @classmethod
    def choose(
        cls, by_unit: NDArray[np.intp], one_site: NDArray[np.bool_], n_folds: int, seed: int
    ) -> "Holdout":
        """Take about one page in `n_folds`. `by_unit` has a row for each class."""
        pages = by_unit[~one_site]
        totals, sizes = pages.sum(axis=1), pages.sum(axis=0)
        units, held = np.zeros(N_UNITS, bool), np.zeros_like(totals)
        for unit in np.random.default_rng(seed).permutation(N_UNITS):
            after = held + pages[:, unit]
            if after.sum() * n_folds <= totals.sum() and (2 * after <= totals).all():
                units[unit], held = True, after
        if not held.any():  # Every site is large: take the smallest that no label needs.
            spare = np.flatnonzero((sizes > 0) & (pages < totals[:, None]).all(axis=0))
            units[spare[np.argsort(sizes[spare])[:1]]] = True
        n_held = sizes[units].sum() + by_unit[one_site].sum() / n_folds
        return cls(units, one_site, n_folds, max(1, math.ceil(n_held / MAX_SCORED)))

    def rows(self, shard: Shard, y: NDArray[np.intp]) -> NDArray[np.bool_]:
        by_page = shard.counts.fingerprints % self.n_folds == 0
        return np.where(self.one_site[y], by_page, self.units[shard.units])

    def describe(self, n_scored: int, n_pages: int, n_without_site: int) -> tuple[str, bool]:
        """Return what a score means, and whether it is one for unseen sites."""
        split = f"one split of {counted(n_scored, 'held-out page')}"
        if self.one_site.any():
            cause = "some labels' pages come from one site"
        elif 2 * n_without_site >= n_pages:
            cause = f"{n_without_site:,} of {n_pages:,} pages have no URL or group"
        else:
            return f"Measured on unseen sites: {split}.", True
        return f"Accuracy on new sites cannot be measured: {cause}. Measured on {split}.", False

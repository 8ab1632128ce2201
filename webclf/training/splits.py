"""Folds that tell the truth: whole sites are held out, and no duplicate is on both sides."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from webclf.errors import InputError
from webclf.training.dataset import PAGES, Dataset, Rows
from webclf.wording import counted, listed

DEFAULT_FOLDS = 5
# Once this much has been tested, further folds would cost much and tell little.
ENOUGH_ROWS, ENOUGH_UNITS = 25_000, 100


class Fold(NamedTuple):
    train: Rows
    test: Rows


@dataclass(frozen=True)
class Splits:
    folds: list[Fold]
    """No row is tested twice. Empty if there is too little data to hold any out."""
    units: Rows
    """For each row, the number of what was held out whole: its site, or it and its duplicates."""
    by_site: bool
    measured: str
    """What a score on these folds means, as a sentence."""

    @property
    def tested(self) -> Rows:
        """The rows that the folds test, fold after fold."""
        return np.concatenate([np.arange(0), *(fold.test for fold in self.folds)])


def make_splits(
    data: Dataset, folds: int | None = None, seed: int = 0, test_all: bool = False
) -> Splits:
    """Split by site as far as the labels allow. `folds=None` makes up to five; 0 makes none.

    Unless `test_all`, a site that holds most of the pages is always trained on, and a large data
    set gets only as many of the five as it needs.
    """
    strata = data.target.strata(data.y)
    one_site = _labels_within_one_site(strata, data.sites)
    held_sites = [
        None if stratum in one_site else site
        for stratum, site in zip(strata.tolist(), data.sites, strict=True)
    ]
    units = number_units(held_sites, data.fingerprints)
    giant = None if test_all or folds == 0 else _giant_site(strata, held_sites)
    rows = np.flatnonzero([site != giant for site in held_sites]) if giant else np.arange(len(data))
    strata, tested_units = strata[rows], np.unique(units[rows], return_inverse=True)[1]
    if giant and not tested_units.any():
        return _split_two_sites(data, rows, giant)
    n_folds = _count_folds(data, strata, tested_units, folds, has_giant=bool(giant))
    if n_folds < 2:
        cause = "cross-validation is off" if folds == 0 else "there is too little to hold out"
        return Splits([], units, False, f"Nothing was measured: {cause}.")

    rng = np.random.default_rng(seed)
    fold_of = _assign_folds(strata, tested_units, n_folds, rng)[tested_units]
    made: list[Fold] = []
    for fold in range(n_folds):
        if (
            folds is None
            and not test_all
            and _is_enough(fold_of < fold, strata, tested_units, made)
        ):
            break
        test = rows[fold_of == fold]
        if len(test):
            made.append(_fold_testing(data, test))
    tested_sites = [held_sites[row] for fold in made for row in fold.test]
    by_site = not one_site and 2 * tested_sites.count(None) < len(tested_sites)
    measured = _describe(data, tested_sites, one_site, len(made))
    if len(tested_sites) < len(rows):
        measured += f" {len(tested_sites):,} of the {len(rows):,} were enough to score."
    if giant:
        measured += f" {giant!r} holds most of the pages, so it is always trained on, not scored."
    return Splits(made, units, by_site, measured)


def _fold_testing(data: Dataset, test: Rows) -> Fold:
    # Joining every two sites that share a page would let one "Not found" page join them all.
    return Fold(np.flatnonzero(~np.isin(data.fingerprints, data.fingerprints[test])), test)


def _split_two_sites(data: Dataset, test: Rows, giant: str) -> Splits:
    measured = (
        f"Measured on one unseen site, {data.sites[test[0]]!r}, so the interval says nothing of "
        f"others. {giant!r} holds most of the pages, so it is always trained on, not scored."
    )
    units = number_units([None] * len(data), data.fingerprints)
    return Splits([_fold_testing(data, test)], units, True, measured)


def number_units(sites: Sequence[str | None], fingerprints: NDArray[np.uint64]) -> Rows:
    """Number the sites from 0. A row without one is a unit with its duplicates."""
    numbers: dict[str | int, int] = {}
    keys = zip(sites, fingerprints.tolist(), strict=True)
    return np.array(
        [numbers.setdefault(site or mark, len(numbers)) for site, mark in keys], np.intp
    )


def _labels_within_one_site(strata: Rows, sites: Sequence[str | None]) -> set[int]:
    """Return the labels whose pages are all on one site.

    Holding out such a label's site would leave nothing to learn the label from.
    """
    sites_of = defaultdict(set)
    for stratum, site in zip(strata.tolist(), sites, strict=True):
        if site:
            sites_of[stratum].add(site)
    return {stratum for stratum, found in sites_of.items() if len(found) == 1}


def _giant_site(strata: Rows, sites: list[str | None]) -> str | None:
    """Return a site with over half of the rows (3/4, of two sites), if the rest has every label.

    Held out, it would decide the score, by a model with a fraction of the real one's data.
    """
    sizes = Counter(site for site in sites if site)
    if len(sizes) < 2 or max(sizes.values()) <= len(sites) * (0.5 if len(sizes) > 2 else 0.75):
        return None
    giant = sizes.most_common(1)[0][0]
    elsewhere = strata[[site != giant for site in sites]]
    return giant if len(np.unique(elsewhere)) == len(np.unique(strata)) else None


def _count_folds(
    data: Dataset, strata: Rows, units: Rows, asked: int | None, has_giant: bool
) -> int:
    n_units = int(units.max()) + 1
    if asked is None:
        pairs = np.unique(strata * n_units + units)
        can_learn = has_giant or np.bincount(pairs // n_units).max() > 1
        return min(DEFAULT_FOLDS, n_units) if can_learn else 0
    if asked > n_units:
        things = "sites or distinct pages" if data.defaults is PAGES else "distinct rows"
        raise InputError(
            f"Cannot make {asked} folds: there are only {n_units} {things} to hold out. "
            "Add more, or use fewer folds."
        )
    return asked


def _is_enough(tested: NDArray[np.bool_], strata: Rows, units: Rows, made: list[Fold]) -> bool:
    return (
        len(made) >= 2
        and int(tested.sum()) >= ENOUGH_ROWS
        and len(np.unique(units[tested])) >= ENOUGH_UNITS
        and len(np.unique(strata[tested])) == len(np.unique(strata))
    )


def _assign_folds(strata: Rows, units: Rows, n_folds: int, rng: np.random.Generator) -> Rows:
    """Return each unit's fold, so that every fold gets a like share of every label."""
    sizes = np.bincount(units)
    totals = np.bincount(strata)
    by_unit = np.argsort(units, kind="stable")
    starts = np.cumsum(sizes) - sizes
    shuffled = rng.permutation(len(sizes))
    fold_of = np.empty(len(sizes), np.intp)

    # Largest first, each unit joins the fold that has least of its labels.
    shares = np.zeros((n_folds, len(totals)))
    for unit in sorted(shuffled[sizes[shuffled] > 1], key=lambda unit: -sizes[unit]):
        rows = by_unit[starts[unit] : starts[unit] + sizes[unit]]
        share = np.bincount(strata[rows], minlength=len(totals)) / totals
        fold_of[unit] = np.lexsort((shares.sum(axis=1), shares @ share))[0]
        shares[fold_of[unit]] += share

    # Single rows, which may be millions, are dealt like cards, a label at a time.
    singles = shuffled[sizes[shuffled] == 1]
    single_strata = strata[by_unit[starts[singles]]]
    for stratum in np.unique(single_strata):
        dealt = singles[single_strata == stratum]
        emptiest_first = np.lexsort((shares.sum(axis=1), shares[:, stratum]))
        fold_of[dealt] = np.resize(emptiest_first, len(dealt))
        shares[:, stratum] += np.bincount(fold_of[dealt], minlength=n_folds) / totals[stratum]
    return fold_of


def _describe(data: Dataset, held_sites: list[str | None], one_site: set[int], n_folds: int) -> str:
    if data.defaults is not PAGES:
        return f"Measured on held-out rows, in {n_folds} folds with duplicates kept together."
    n_sites = len(set(held_sites) - {None})
    n_alone = held_sites.count(None)
    if one_site:
        labels = listed([repr(data.target.names[stratum]) for stratum in sorted(one_site)])
        if not n_sites:
            return (
                "Accuracy on new sites cannot be measured: each label's pages come from one site. "
                f"Measured instead on held-out pages of the same sites, in {n_folds} folds; "
                "expect less on new sites."
            )
        return (
            f"Accuracy on new sites cannot be measured for labels with one site ({labels}). "
            "Measured instead on held-out pages of that site for those, and on held-out sites "
            f"for the others, in {n_folds} folds."
        )
    if 2 * n_alone >= len(held_sites):
        return (
            f"Accuracy on new sites cannot be measured: {n_alone:,} of {len(held_sites):,} pages "
            f"have no URL or group. Measured instead on held-out pages, in {n_folds} folds."
        )
    alone = f", and {counted(n_alone, 'page')} with no URL or group" if n_alone else ""
    return f"Measured on unseen sites: {n_folds} folds over {n_sites:,} sites{alone}."

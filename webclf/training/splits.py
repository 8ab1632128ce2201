"""Folds that tell the truth: whole sites are held out, and no duplicate is on both sides."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from webclf.errors import InputError
from webclf.model.fitted import hash_sites
from webclf.training.dataset import PAGES, Dataset, Rows
from webclf.wording import counted, listed

DEFAULT_FOLDS = 5
# Once this much has been tested, further folds would cost much and tell little.
ENOUGH_ROWS, ENOUGH_UNITS = 25_000, 100
# Each tested row keeps a value for every label at every C, so many labels allow fewer rows.
MAX_TESTED_VALUES = 2**25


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
    if data.weak is not None:
        return _split_around_weak_rows(data, data.weak, folds, seed, test_all)
    strata, labels = data.target.strata(data.y), data.target.indicator(data.y)
    one_site, within_site = _labels_within_one_site(labels, data.sites)
    held_sites = [
        None if within else site for within, site in zip(within_site, data.sites, strict=True)
    ]
    units = number_units(held_sites, data.fingerprints)
    giant = None if test_all or folds == 0 else _giant_site(labels, held_sites)
    rows = np.flatnonzero([site != giant for site in held_sites]) if giant else np.arange(len(data))
    strata, labels = strata[rows], labels[rows]
    tested_units = np.unique(units[rows], return_inverse=True)[1]
    if giant and not tested_units.any():
        return _split_two_sites(data, rows, giant)
    n_folds = _count_folds(data, labels, tested_units, folds, has_giant=bool(giant))
    if n_folds < 2:
        cause = "cross-validation is off" if folds == 0 else "there is too little to hold out"
        return Splits([], units, False, f"Nothing was measured: {cause}.")

    rng = np.random.default_rng(seed)
    fold_of = _assign_folds(strata, labels, tested_units, n_folds, rng)[tested_units]
    made: list[Fold] = []
    room = MAX_TESTED_VALUES // len(data.target.names)
    for fold in range(n_folds):
        if (
            folds is None
            and not test_all
            and _is_enough(fold_of < fold, labels, tested_units, made)
        ):
            break
        test = rows[fold_of == fold]
        room -= len(test)
        if room < 0 and not test_all:
            if not made:
                made.append(_fold_testing(data, _whole_units(test, units, len(test) + room)))
            break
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


def _split_around_weak_rows(
    data: Dataset, weak: NDArray[np.bool_], folds: int | None, seed: int, test_all: bool
) -> Splits:
    """Split the other rows. A fold trains on the weak ones too, unless it holds out their site."""
    own, units = np.flatnonzero(~weak), np.zeros(len(data), np.intp)
    if not len(own):
        return Splits([], units, False, "Nothing was measured: only groups have labels.")
    sites = np.array(data.sites, object)
    alone = replace(
        data,
        y=data.y[own],
        sites=sites[own].tolist(),
        fingerprints=data.fingerprints[own],
        weak=None,
    )
    splits = make_splits(alone, folds, seed, test_all)
    units[own], units[weak] = splits.units, splits.units.max() + 1
    made = []
    for train, test in splits.folds:
        held_out = {*sites[own[test]]} - {*sites[own[train]], None} if splits.by_site else set()
        rows, test = _fold_testing(data, own[test])
        made.append(Fold(rows[[site not in held_out for site in sites[rows]]], test))
    return replace(splits, folds=made, units=units)


def _whole_units(rows: Rows, units: Rows, most: int) -> Rows:
    """Return the rows of as many of their units as fit in `most` rows, and of one at least."""
    numbers = np.unique(units[rows], return_inverse=True)[1]
    n_units = max(int(np.bincount(numbers).cumsum().searchsorted(most, "right")), 1)
    return rows[numbers < n_units]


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
        [numbers.setdefault(site or fingerprint, len(numbers)) for site, fingerprint in keys],
        np.intp,
    )


def count_sites(labels: csr_array, sites: Sequence[str | None]) -> Rows:
    """Return the number of sites that have each label. `labels` has a row for each page."""
    known = np.flatnonzero(np.fromiter(map(bool, sites), bool, len(sites)))
    numbers = np.unique(hash_sites(filter(None, sites)), return_inverse=True)[1]
    return (_sum_by_unit(labels[known], numbers) > 0).sum(axis=0)


def _sum_by_unit(labels: csr_array, units: Rows) -> csr_array:
    """Return how many rows of each unit have each label."""
    shape = units.max(initial=0) + 1, len(units)
    return csr_array((np.ones(len(units)), (units, np.arange(len(units)))), shape) @ labels


def _labels_within_one_site(
    labels: csr_array, sites: Sequence[str | None]
) -> tuple[set[int], list[bool]]:
    """Return the labels whose site cannot be held out whole, and which pages are held out singly.

    Holding out a label's only site would leave nothing to learn the label from. But a page stays
    with its site if it has a label to test there: one that other sites have, and some pages lack.
    """
    one_site = count_sites(labels, sites) == 1
    testable = ~one_site & (labels.sum(axis=0) < labels.shape[0])
    singly = (labels @ one_site) & ~(labels @ testable)
    return set(np.flatnonzero(one_site & (singly @ labels)).tolist()), singly.tolist()


def _count_labels(labels: csr_array) -> int:
    return len(np.unique(labels.indices))


def _giant_site(labels: csr_array, sites: list[str | None]) -> str | None:
    """Return a site with over half of the rows (3/4, of two sites), if the rest has every label.

    Held out, it would decide the score, by a model with a fraction of the real one's data.
    """
    sizes = Counter(site for site in sites if site)
    if len(sizes) < 2 or max(sizes.values()) <= len(sites) * (0.5 if len(sizes) > 2 else 0.75):
        return None
    giant = sizes.most_common(1)[0][0]
    elsewhere = labels[np.flatnonzero([site != giant for site in sites])]
    return giant if _count_labels(elsewhere) == _count_labels(labels) else None


def _count_folds(
    data: Dataset, labels: csr_array, units: Rows, asked: int | None, has_giant: bool
) -> int:
    n_units = int(units.max()) + 1
    if asked is None:
        can_learn = has_giant or (_sum_by_unit(labels, units) > 0).sum(axis=0).max() > 1
        return min(DEFAULT_FOLDS, n_units) if can_learn else 0
    if asked > n_units:
        things = "sites or distinct pages" if data.defaults is PAGES else "distinct rows"
        raise InputError(
            f"Cannot make {asked} folds: there are only {n_units} {things} to hold out. "
            "Add more, or use fewer folds."
        )
    return asked


def _is_enough(tested: NDArray[np.bool_], labels: csr_array, units: Rows, made: list[Fold]) -> bool:
    return (
        len(made) >= 2
        and int(tested.sum()) >= ENOUGH_ROWS
        and len(np.unique(units[tested])) >= ENOUGH_UNITS
        and _count_labels(labels[np.flatnonzero(tested)]) == _count_labels(labels)
    )


def _assign_folds(
    strata: Rows, labels: csr_array, units: Rows, n_folds: int, rng: np.random.Generator
) -> Rows:
    """Return each unit's fold, so that every fold gets a like share of every label."""
    sizes = np.bincount(units)
    totals, counts = np.maximum(labels.sum(axis=0), 1), _sum_by_unit(labels, units)
    by_unit = np.argsort(units, kind="stable")
    starts = np.cumsum(sizes) - sizes
    shuffled = rng.permutation(len(sizes))
    fold_of = np.empty(len(sizes), np.intp)

    # Largest first, each unit joins the fold that has least of its labels.
    shares = np.zeros((n_folds, len(totals)))
    for unit in sorted(shuffled[sizes[shuffled] > 1], key=lambda unit: -sizes[unit]):
        span = slice(*counts.indptr[unit : unit + 2])
        its = counts.indices[span]
        share = counts.data[span] / totals[its]
        fold_of[unit] = np.lexsort((shares.sum(axis=1), shares[:, its] @ share))[0]
        shares[fold_of[unit], its] += share

    # Single rows, which may be millions, are dealt like cards, a label at a time.
    singles = shuffled[sizes[shuffled] == 1]
    single_strata = strata[by_unit[starts[singles]]]
    for stratum in np.unique(single_strata):
        dealt = singles[single_strata == stratum]
        emptiest_first = np.lexsort((shares.sum(axis=1), shares[:, stratum]))
        fold_of[dealt] = np.resize(emptiest_first, len(dealt))
        places, its = counts[dealt].nonzero()
        added = csr_array((np.ones(len(its)), (fold_of[dealt][places], its)), shares.shape)
        shares += added.toarray() / totals
    return fold_of


def _describe(data: Dataset, held_sites: list[str | None], one_site: set[int], n_folds: int) -> str:
    folds = counted(n_folds, "fold")
    if data.defaults is not PAGES:
        return f"Measured on held-out rows, in {folds} with duplicates kept together."
    n_sites = len(set(held_sites) - {None})
    n_alone = held_sites.count(None)
    if one_site:
        labels = listed([repr(data.target.names[stratum]) for stratum in sorted(one_site)])
        if not n_sites:
            return (
                "Accuracy on new sites cannot be measured: each label's pages come from one site. "
                f"Measured instead on held-out pages of the same sites, in {folds}; "
                "expect less on new sites."
            )
        return (
            f"Accuracy on new sites cannot be measured for labels with one site ({labels}). "
            "Measured instead on held-out pages of that site for those, and on held-out sites "
            f"for the others, in {folds}."
        )
    if 2 * n_alone >= len(held_sites):
        return (
            f"Accuracy on new sites cannot be measured: {n_alone:,} of {len(held_sites):,} pages "
            f"have no URL or group. Measured instead on held-out pages, in {folds}."
        )
    alone = f", and {counted(n_alone, 'page')} with no URL or group" if n_alone else ""
    return f"Measured on unseen sites: {folds} over {n_sites:,} sites{alone}."

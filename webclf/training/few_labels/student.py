"""The student: the usual SVM, fitted to the labelled pages and to the teacher's labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from webclf.model.calibration import Floats
from webclf.model.fitted import Model
from webclf.model.targets import Decisions, Target
from webclf.training.backend import FoldOutputs, LocalBackend
from webclf.training.dataset import PageDataset, Rows
from webclf.training.few_labels.teacher import Teacher, label_shares
from webclf.training.settings import Settings
from webclf.training.splits import Fold, make_splits
from webclf.training.validation import cross_validate

# A teacher's labels are too noisy for a larger C, and too many for the choice to matter much.
STUDENT_C = 1.0
_LABELLED_WEIGHT = 3.0
# Labels are balanced to this power, and not fully, since small classes have the worst guesses.
_BALANCE = 0.75
_LEAST_FACTOR = 0.1


@dataclass(frozen=True)
class StudentBackend(LocalBackend):
    """Each fit has the teacher label the pool anew, from only the labels that the fit may see."""

    data: PageDataset
    teacher: Teacher

    def fit_path(self, fold: Fold, settings: Settings, grid: Sequence[float]) -> FoldOutputs:
        sites = self.data.sites
        held_out = {sites[row] for row in fold.test} - {sites[row] for row in fold.train} - {None}
        taught = self._taught(fold.train, settings)
        pool = [row for row in range(len(sites), len(taught)) if taught.sites[row] not in held_out]
        rows = np.array([*fold.train, *pool], np.intp)
        return LocalBackend(taught).fit_path(Fold(rows, fold.test), settings, grid)

    def fit(self, settings: Settings, C: float) -> Model:
        data = self.data
        taught = self._taught(np.arange(len(data)), settings)
        model: Any = LocalBackend(taught).fit(settings, C)
        # An audit may score the pool's pages, since nobody has told the model their labels.
        info = model.info | {"rows": len(data), "unlabelled": len(taught) - len(data)}
        svm = model.svm.shifted(_offsets_for_new_sites(taught, settings, C))
        return replace(data.model(model.weighting, svm), info=info)

    def _taught(self, known: Rows, settings: Settings) -> PageDataset:
        """Return the labelled pages, then the pool with the labels that `known` leads to."""
        data, kept = self.data, self.teacher.within_reach(known)
        kept[: len(data)] = True
        corpus = self.teacher.pool.corpus[kept]
        chances, target = self.teacher.probabilities(known), data.target
        further = self.teacher.further_labels(known, chances)
        unlabelled = np.flatnonzero(kept)[len(data) :]
        named = np.setdiff1d(self.teacher.taught(known), target.learnt(data.y[known]))
        guesses, margins = _guesses(target, chances[unlabelled], further[unlabelled], named)
        y, weights = np.concatenate([data.y, guesses]), np.zeros(len(corpus))
        weights[known] = _LABELLED_WEIGHT * (1 if data.weights is None else data.weights[known])
        # A doubtful guess weighs next to nothing, so the student stays in doubt about that page.
        weights[len(data) :] = margins + 1e-3
        if settings.balanced is None:
            shares = label_shares(target, y)
            scale = np.maximum(shares @ (weights @ shares), 1) ** -_BALANCE
            weights *= scale / np.average(scale, weights=weights)
        return replace(
            data,
            y=y,
            weights=weights,
            weak=None,
            corpus=corpus,
            sites=self.teacher.pool.corpus.sites[kept].tolist(),
            fingerprints=corpus.fingerprints,
        )


def _offsets_for_new_sites(taught: PageDataset, settings: Settings, C: float) -> Floats | None:
    """Return the class offsets that best give held-out sites the labels that they were taught.

    A student tells its own pages partly by their sites' terms, which a new site lacks, and so it
    errs there toward some classes. A few labels cannot measure that, but a whole pool's guesses
    can. The pool's own answers hardly change, since they lie beyond the margin.
    """
    # Where the trainer fits offsets to held-out labels, these would be added twice.
    if settings.folds == 0 or len(set(taught.sites) - {None}) < 2 or taught.fits_offsets:
        return None
    taught, settings = (
        replace(taught, pool=None),
        replace(settings, balanced=bool(settings.balanced)),
    )
    splits = make_splits(taught, seed=settings.seed)
    if not splits.folds:
        return None
    return cross_validate(taught, LocalBackend(taught), settings, [C], splits)[C].offsets


def tempered(model: Any, pool_values: Floats, accuracy: float) -> Model:
    """Return the model with its mean confidence on the pool held down to its accuracy there.

    A student is surer of the pages that it was fitted to than of held-out ones, and those are the
    pages that it will be asked about first.
    """
    from scipy.optimize import brentq

    def excess(factor: float) -> float:
        target = replace(model.target, inverse_temperature=factor * sharpness)
        return float(target.confidences(pool_values).mean()) - accuracy

    sharpness, for_sites = model.target.inverse_temperature, model.site_inverse_temperature
    if sharpness is None or excess(1) <= 0:
        return model
    factor = _LEAST_FACTOR if excess(_LEAST_FACTOR) >= 0 else brentq(excess, _LEAST_FACTOR, 1)
    target = replace(model.target, inverse_temperature=factor * sharpness)
    return replace(model, target=target, site_inverse_temperature=for_sites and factor * for_sites)


def _guesses(
    target: Target, chances: Floats, further: NDArray[np.bool_], named: Rows
) -> tuple[NDArray[Any], Floats]:
    """Return each page's likeliest label with its `further` ones, and their lead over the others.

    Each `named` class gets at least its best page.
    """
    best, usable = chances.argmax(axis=1), np.ones(len(chances), bool)
    values = np.where(further, 0.5, -1.0)
    values[np.arange(len(best)), best] = 1
    given = target.indicator(target.decide(Decisions(values, usable))).toarray()
    margins = chances.sum(axis=1, where=given) - (chances * ~given).max(axis=1)

    for code in np.setdiff1d(named, best):
        can_be_spared = np.bincount(best)[best] > 1
        row = np.where(can_be_spared, chances[:, code], -1).argmax()
        best[row], values[row, code] = code, 2
    return target.decide(Decisions(values, usable)), margins

"""The student: the usual SVM, fitted to the labelled pages and to the teacher's labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from webclf.model.calibration import Floats, probabilities
from webclf.model.fitted import Model
from webclf.training.backend import FoldOutputs, LocalBackend
from webclf.training.dataset import PageDataset, Rows
from webclf.training.few_labels.teacher import Teacher
from webclf.training.settings import Settings
from webclf.training.splits import Fold

# A teacher's labels are too noisy for a larger C, and too many for the choice to matter much.
STUDENT_C = 1.0
_LABELLED_WEIGHT = 3.0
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
        return replace(data.model(model.weighting, model.svm), info=info)

    def _taught(self, known: Rows, settings: Settings) -> PageDataset:
        """Return the labelled pages, then the pool with the labels that `known` leads to."""
        data, kept = self.data, self.teacher.within_reach(known)
        kept[: len(data)] = True
        corpus = self.teacher.pool.corpus[kept]
        chances = self.teacher.probabilities(known)[kept][len(data) :]
        guesses = _guesses(chances, np.setdiff1d(self.teacher.taught(known), data.y[known]))
        second, first = np.sort(chances, axis=1)[:, -2:].T
        y, weights = np.concatenate([data.y, guesses]), np.zeros(len(corpus))
        # A doubtful guess weighs next to nothing, so the student stays in doubt about that page.
        weights[known], weights[len(data) :] = _LABELLED_WEIGHT, (first - second) ** 2 + 1e-3
        if settings.balanced is None:  # Halfway, since small classes have the worst guesses.
            scale = np.maximum(np.bincount(y, weights)[y], 1) ** -0.5
            weights *= scale / np.average(scale, weights=weights)
        return replace(
            data,
            y=y,
            weights=weights,
            corpus=corpus,
            sites=self.teacher.pool.corpus.sites[kept].tolist(),
            fingerprints=corpus.fingerprints,
        )


def tempered(model: Any, pool_values: Floats, accuracy: float) -> Model:
    """Return the model with its mean confidence on the pool held down to its accuracy there.

    A student is surer of the pages that it was fitted to than of held-out ones, and those are the
    pages that it will be asked about first.
    """
    from scipy.optimize import brentq

    def excess(factor: float) -> float:
        confidences = probabilities(pool_values, factor * sharpness).max(axis=1)
        return float(confidences.mean()) - accuracy

    sharpness, for_sites = model.target.inverse_temperature, model.site_inverse_temperature
    if sharpness is None or excess(1) <= 0:
        return model
    factor = _LEAST_FACTOR if excess(_LEAST_FACTOR) >= 0 else brentq(excess, _LEAST_FACTOR, 1)
    target = replace(model.target, inverse_temperature=factor * sharpness)
    return replace(model, target=target, site_inverse_temperature=for_sites and factor * for_sites)


def _guesses(chances: Floats, named: Rows) -> Rows:
    """Return each page's likeliest class, but give each `named` class at least its best page."""
    guesses = chances.argmax(axis=1)
    for code in np.setdiff1d(named, guesses):
        can_be_spared = np.bincount(guesses)[guesses] > 1
        guesses[np.where(can_be_spared, chances[:, code], -1).argmax()] = code
    return guesses

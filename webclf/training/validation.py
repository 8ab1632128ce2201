"""Cross-validation: what each C answers for rows that it was not trained on."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from webclf.errors import InputError
from webclf.model.calibration import RULED_OUT, Floats, fit_offsets
from webclf.model.decision import DecisionFunction, for_each_class
from webclf.model.scores import UNUSABLE, Scores, score
from webclf.progress import progress
from webclf.threads import count_threads, map_threads
from webclf.training.dataset import Dataset
from webclf.training.settings import Settings
from webclf.training.splits import DEFAULT_FOLDS, Fold, Rows, Splits

# Telling one C from the next needs less precision than the model that is kept.
FOLD_TOL = 1e-2
# Folds run side by side only while their patterns fit in about this much memory.
_FOLD_BYTES = 2**29


class Trial(NamedTuple):
    """The held-out results at one C, for the rows `Splits.tested`."""

    scores: Scores
    predicted: NDArray[Any]
    values: Floats
    offsets: Floats | None = None
    """What to add to each class's intercept. `values` and `scores` allow for it."""


def cross_validate(
    data: Dataset, settings: Settings, grid: Sequence[float], splits: Splits
) -> dict[float, Trial]:
    from sklearn.exceptions import ConvergenceWarning

    n_threads = count_threads(settings.n_jobs)
    side_by_side = max(1, min(n_threads, len(splits.folds), _FOLD_BYTES // max(data.nbytes, 1)))

    def run(fold: Fold) -> tuple[Floats, NDArray[np.bool_]]:
        result = _walk_path(data, settings, grid, fold, n_threads // side_by_side)
        advance()
        return result

    # A C that does not converge is scored as it stands. The fit that is kept still warns.
    with (
        progress("Cross-validating", total=len(splits.folds)) as advance,
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        paths, usable_parts = zip(*map_threads(run, splits.folds, side_by_side), strict=True)
    y, units = data.y[splits.tested], splits.units[splits.tested]
    usable = np.concatenate(usable_parts)
    folds = np.repeat(np.arange(len(paths)), [len(fold.test) for fold in splits.folds])
    if len(paths) == 1:  # Offsets must still be scored on pages that they were not fitted to.
        folds = units % DEFAULT_FOLDS

    trials = {}
    for C, values in zip(grid, np.concatenate(paths, axis=1), strict=True):
        if data.classes is None:
            trials[C] = Trial(score(y, values[:, 0], None, units), values[:, 0], values)
        elif data.kind == "pages":
            trials[C] = score_with_offsets(values, usable, y, data.classes, units, folds)
        else:
            trials[C] = _score_labels(values, usable, y, data.classes, units)
    return trials


def score_with_offsets(
    values: Floats,
    usable: NDArray[np.bool_],
    y: Rows,
    classes: NDArray[Any],
    units: Rows,
    folds: Rows,
) -> Trial:
    """Score held-out values, with an offset for each class if that does better.

    One-vs-rest problems are solved apart, so their values are not quite on one scale. Each fold
    is scored with offsets fitted to the other folds, never to its own labels.
    """
    plain = _score_labels(values, usable, y, classes, units)
    if (plain.predicted == y)[usable].all():
        return plain
    shifted = values.copy()
    for fold in np.unique(folds):
        others = usable & (folds != fold)
        shifted[folds == fold] += fit_offsets(values[others], y[others])
    trial = _score_labels(shifted, usable, y, classes, units)
    if trial.scores.selection_score <= plain.scores.selection_score:
        return plain
    return trial._replace(offsets=fit_offsets(values[usable], y[usable]))


def _score_labels(
    values: Floats, usable: NDArray[np.bool_], y: Rows, classes: NDArray[Any], units: Rows
) -> Trial:
    predicted = np.where(usable, values.argmax(axis=1), UNUSABLE)
    return Trial(score(y, predicted, classes, units), predicted, values)


def _walk_path(
    data: Dataset, settings: Settings, grid: Sequence[float], fold: Fold, n_threads: int
) -> tuple[Floats, NDArray[np.bool_]]:
    """Return values by C, test row and class, and which rows are usable.

    Each fit starts from the one before.
    """
    n_outputs = 1 if data.classes is None else len(data.classes)
    values = np.full((len(grid), len(fold.test), n_outputs), RULED_OUT)
    y = data.y[fold.train]
    learnt = np.zeros(1, np.intp) if data.classes is None else np.unique(y)
    if data.classes is not None and len(learnt) < 2:
        values[:, :, learnt] = 0
        return values, np.full(len(fold.test), len(learnt) == 1)
    try:
        _, X, X_test = data.patterns(*fold, n_threads=n_threads)
    except InputError:  # The fold's few pages share no term.
        return values, np.zeros(len(fold.test), bool)

    estimator = settings.estimator(data, warm_start=True, tol=FOLD_TOL, n_jobs=n_threads)
    for step, C in enumerate(grid):
        estimator.set_params(C=C).fit(X, y)
        found = DecisionFunction.from_estimator(estimator, X.dtype).values(X_test, n_threads)
        values[step][:, learnt] = found if data.classes is None else for_each_class(found)
    return values, data.usable(X_test)

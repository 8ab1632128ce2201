"""Pick C on honest folds, calibrate on what they held out, then fit to everything."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from webclf import __version__
from webclf.errors import InputError
from webclf.model.calibration import fit_sharpness, probabilities
from webclf.model.dataset import Dataset
from webclf.model.fitted import Model
from webclf.model.machine import Machine, for_each_class
from webclf.model.metrics import UNUSABLE, Scores, score
from webclf.model.settings import Settings
from webclf.model.splits import Fold, Rows, Splits, make_splits
from webclf.progress import progress
from webclf.threads import count_threads, map_threads

# Telling one C from the next needs less precision than the model that is kept.
_FOLD_TOL = 1e-2
# Folds run side by side only while their patterns fit in about this much memory.
_FOLD_BYTES = 2**29
# The decision value of a label that a fold's training side lacks.
_RULED_OUT = -1e6


class HeldOut(NamedTuple):
    """Each tested row's answer from the fold that did not train on it."""

    rows: Rows
    predicted: NDArray[Any]
    confidence: NDArray[np.float64] | None


class Mistake(NamedTuple):
    name: str
    label: str
    predicted: str
    confidence: float
    row: int


class FoldResult(NamedTuple):
    values: NDArray[np.float64]
    """Decision values by C, held-out row and class."""
    usable: NDArray[np.bool_]


@dataclass(frozen=True)
class Training:
    model: Model
    solver: str
    C: float
    scores: Scores | None
    """Cross-validated, at C."""
    measured: str
    path: dict[float, Scores]
    notes: list[str]
    held_out: HeldOut | None = None
    data: Dataset | None = None

    def as_json(self) -> dict[str, Any]:
        tried = [{"C": C, **scores.values} for C, scores in self.path.items()]
        scores = self.scores.as_json() if self.scores else None
        return self.model.info | {"scores": scores, "path": tried}

    def mistakes(self, limit: int | None = None) -> list[Mistake]:
        """The held-out answers that disagree with their label, most confident first."""
        if self.data is None or self.data.classes is None or self.held_out is None:
            return []
        names, y, classes = self.data.names, self.data.y, self.data.classes.tolist()
        answers = zip(*(np.asarray(part).tolist() for part in self.held_out), strict=True)
        wrong = [
            Mistake(names[row], classes[y[row]], classes[predicted], confidence, row)
            for row, predicted, confidence in answers
            if predicted not in (y[row], UNUSABLE)
        ]
        return sorted(wrong, key=lambda mistake: -mistake.confidence)[:limit]


def train(
    data: Dataset,
    settings: Settings | None = None,
    grid: Sequence[float] | None = None,
    splits: Splits | None = None,
) -> Training:
    """Train a model. `grid` and `splits` replace the values of C and folds of `settings`."""
    settings = settings or Settings()
    grid = sorted(set(settings.grid(data) if grid is None else grid))
    splits = splits or make_splits(data, settings.folds, settings.seed)
    path: dict[float, Scores] = {}
    C, held_out, sharpness = grid[len(grid) // 2], None, None

    with progress("Training", total=len(splits.folds) + 1) as advance:
        if splits.folds:
            values, usable = _cross_validate(data, settings, grid, splits, advance)
            y, units = data.y[splits.tested], splits.units[splits.tested]
            answers = [_answers(data, at_C, usable) for at_C in values]
            path = {
                tried: score(y, predicted, data.classes, units)
                for tried, predicted in zip(grid, answers, strict=True)
            }
            C = best_of(path)
            best = grid.index(C)
            confidence = None
            if data.classes is not None and usable.any():
                sharpness = fit_sharpness(values[best, usable], (answers[best] == y)[usable])
                confidence = probabilities(values[best], sharpness).max(axis=1)
            held_out = HeldOut(splits.tested, answers[best], confidence) if usable.any() else None

        encoder, X, _ = data.patterns(n_threads=settings.n_jobs)
        estimator = settings.estimator(data, C=C).fit(X, data.y)

    info = {
        "webclf": __version__,
        "solver": settings.solver_name,
        "C": C,
        "parameters": replace(settings, n_jobs=None).parameters(data),
        "rows": len(data),
        "objective": float(estimator.objective_),
        "duality_gap": float(estimator.duality_gap_),
        "converged": bool(estimator.converged_),
        "measured": splits.measured,
        "by_site": splits.by_site,
        "scores": path[C].summary() if path else None,
    }
    model = data.model(
        encoder,
        Machine.from_estimator(estimator, X.dtype),
        classes_=data.classes,
        sharpness=sharpness,
        info=info,
        seen=np.unique(data.fingerprints),
    )
    solver = settings.solver_name
    return Training(
        model, solver, C, path.get(C), splits.measured, path, data.notes, held_out, data
    )


def best_of(path: dict[float, Scores]) -> float:
    """Return the best C. A tie, as when every C gets everything right, goes to the middle."""
    middle = len(path) // 2
    ranked = [(scores.merit, -abs(i - middle), C) for i, (C, scores) in enumerate(path.items())]
    return max(ranked)[2]


def score_fold(
    data: Dataset, settings: Settings, grid: Sequence[float], fold: Fold, n_threads: int
) -> FoldResult:
    """Walk up the grid on one fold's training side, each fit starting from the last."""
    n_outputs = 1 if data.classes is None else len(data.classes)
    values = np.full((len(grid), len(fold.test), n_outputs), _RULED_OUT)
    nothing_learnt = FoldResult(values, np.zeros(len(fold.test), bool))
    if not len(fold.train):
        return nothing_learnt
    y = data.y[fold.train]
    learnt = np.zeros(1, np.intp) if data.classes is None else np.unique(y)
    if data.classes is not None and len(learnt) == 1:
        values[:, :, learnt] = 0
        return FoldResult(values, np.ones(len(fold.test), bool))

    try:
        _, X, X_test = data.patterns(*fold, n_threads=n_threads)
    except InputError:  # The fold's few pages share no term.
        return nothing_learnt
    estimator = settings.estimator(data, warm_start=True, tol=_FOLD_TOL, n_jobs=n_threads)
    for step, C in enumerate(grid):
        estimator.set_params(C=C).fit(X, y)
        found = Machine.from_estimator(estimator, X.dtype).values(X_test, n_threads)
        values[step][:, learnt] = found if data.classes is None else for_each_class(found)
    return FoldResult(values, data.usable(X_test))


def _cross_validate(
    data: Dataset, settings: Settings, grid: Sequence[float], splits: Splits, advance: Any
) -> FoldResult:
    """Return the held-out values of the rows `splits.tested`."""
    from sklearn.exceptions import ConvergenceWarning

    n_threads = count_threads(settings.n_jobs)
    side_by_side = max(1, min(n_threads, len(splits.folds), _FOLD_BYTES // max(data.nbytes, 1)))

    def run(fold: Fold) -> FoldResult:
        result = score_fold(data, settings, grid, fold, n_threads // side_by_side)
        advance()
        return result

    # A C that does not converge is scored as it stands. The fit that is kept still warns.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        results = map_threads(run, splits.folds, side_by_side)
    values = np.concatenate([result.values for result in results], axis=1)
    return FoldResult(values, np.concatenate([result.usable for result in results]))


def _answers(data: Dataset, values: NDArray[np.float64], usable: NDArray[np.bool_]) -> NDArray[Any]:
    if data.classes is None:
        return values[:, 0]
    return np.where(usable, values.argmax(axis=1), UNUSABLE)

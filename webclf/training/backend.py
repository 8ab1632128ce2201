"""Where the fitting happens. The trainer asks a backend for held-out values and a final fit."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from webclf.features.evidence import Evidence
from webclf.model.calibration import Floats
from webclf.model.decision import DecisionFunction
from webclf.model.fitted import Model
from webclf.model.several_labels import SeveralLabels
from webclf.model.targets import LabelTarget
from webclf.threads import count_threads, map_threads
from webclf.training.dataset import LocalDataset, PageDataset, Rows
from webclf.training.one_vs_rest import FEW_LABELS, OneVsRest
from webclf.training.settings import Settings
from webclf.training.splits import Fold

Result = TypeVar("Result")

# Telling one C from the next needs less precision than the model that is kept.
TOL, FOLD_TOL = 1e-3, 1e-2
# Folds run side by side only while their matrices fit in about this much memory.
_FOLD_BYTES = 2**29


class FoldOutputs(NamedTuple):
    """What the fits to one fold's training rows give for its test rows."""

    learnt: Rows
    """The columns of decision values that those training rows teach."""
    outputs: Iterable[Floats]
    """For each C in turn, a row for each test row and a column for each problem."""
    usable: NDArray[np.bool_]
    evidence: Evidence


class Backend(Protocol):
    def map_folds(
        self, task: Callable[[Fold, Settings], Result], folds: list[Fold], settings: Settings
    ) -> list[Result]:
        """Call `task` for each fold, as many at once as pays, each with its share of threads."""

    def fit_path(self, fold: Fold, settings: Settings, grid: Sequence[float]) -> FoldOutputs:
        """Fit at each rising C to a gap of FOLD_TOL, each fit starting from the one before."""

    def fit(self, settings: Settings, C: float) -> Model:
        """Fit to all rows. The model's `info` says how near the optimum it is."""

    def read_again(self, settings: Settings) -> tuple[PageDataset, "Backend"]:
        """Return the same pages with the features of `settings`, and a backend for them."""


@dataclass(frozen=True)
class LocalBackend:
    """The estimators, in this process's threads."""

    data: LocalDataset

    def map_folds(
        self, task: Callable[[Fold, Settings], Result], folds: list[Fold], settings: Settings
    ) -> list[Result]:
        from sklearn.exceptions import ConvergenceWarning

        n_threads = count_threads(settings.n_jobs)
        at_once = max(1, min(n_threads, len(folds), _FOLD_BYTES // max(self.data.nbytes, 1)))
        shared = replace(settings, n_jobs=n_threads // at_once)
        # A C that does not converge is scored as it stands. The fit that is kept still warns.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return map_threads(lambda fold: task(fold, shared), folds, at_once)

    def fit_path(self, fold: Fold, settings: Settings, grid: Sequence[float]) -> FoldOutputs:
        _, X, X_test, usable, evidence = self.data.matrices(*fold, settings)
        learnt = self.data.target.learnt(self.data.y[fold.train])
        if in_blocks := self._one_vs_rest(X, fold.train, settings, FOLD_TOL):
            return FoldOutputs(learnt, in_blocks.held_out(X_test, grid), usable, evidence)
        estimator, outputs = settings.estimator(self.data, warm_start=True, tol=FOLD_TOL), []
        for C in grid:
            estimator.set_params(C=C).fit(X, *self._truth(fold.train))
            svm = DecisionFunction.from_estimator(estimator, X.dtype)
            outputs.append(svm.values(X_test, count_threads(settings.n_jobs)))
        return FoldOutputs(learnt, outputs, usable, evidence)

    def fit(self, settings: Settings, C: float) -> Model:
        return self.fit_rows(np.arange(len(self.data)), settings, C)

    def fit_rows(self, rows: Rows, settings: Settings, C: float) -> Model:
        """Fit to some rows. The model's `svm` has problems only for the labels that they have."""
        data = self.data
        transformer, X, *_ = data.matrices(rows, np.arange(0), settings)
        tol = FOLD_TOL if settings.solver_name == "pegasos" else TOL  # As the estimators' own.
        if in_blocks := self._one_vs_rest(X, rows, settings, tol):
            svm, info = in_blocks.fit(C)
        else:
            estimator = settings.estimator(data, C=C).fit(X, *self._truth(rows))
            svm = DecisionFunction.from_estimator(estimator, X.dtype)
            info = {
                "objective": float(estimator.objective_),
                "duality_gap": float(estimator.duality_gap_),
                "converged": bool(estimator.converged_),
            }
        return replace(data.model(transformer, svm), info={"rows": len(rows), **info})

    def read_again(self, settings: Settings) -> tuple[PageDataset, Backend]:
        data = self.data
        assert isinstance(data, PageDataset) and data.kept_pages and settings.features
        corpus = data.kept_pages.read(data.rows, settings.features, settings.n_jobs)
        data = replace(data, corpus=corpus)
        return data, LocalBackend(data)

    def _truth(self, rows: Rows) -> tuple[NDArray[Any], Floats | None]:
        """Return these rows' y and weights."""
        return self.data.y[rows], None if self.data.weights is None else self.data.weights[rows]

    def _one_vs_rest(self, X: Any, rows: Rows, settings: Settings, tol: float) -> OneVsRest | None:
        """Return the rows' problems, unless an estimator can solve and hold them all at once."""
        target, parameters = self.data.target, settings.parameters(self.data)
        many = target.n_problems > FEW_LABELS and parameters.get("multi_class") != "ovo"
        if not (many or isinstance(target, SeveralLabels)):
            return None
        assert isinstance(target, LabelTarget)
        problems = target.problems(*self._truth(rows), "class_weight" in parameters)
        return OneVsRest(self.data, X, problems, settings, tol)

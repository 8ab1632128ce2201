"""One fold's fits along rising C, each starting from the last."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from webclf.estimators.base import SVM
from webclf.solvers.gram import Gram
from webclf.solvers.monitor import Iterate


class Path(NamedTuple):
    estimator: SVM
    Cs: list[float]
    train: np.ndarray
    test: np.ndarray


class Outcome(NamedTuple):
    """One fit of a path. `scores` holds what the scorer gave for "test" and perhaps "train"."""

    scores: dict[str, Any]
    fit_time: float
    score_time: float
    gap: float
    tol: float


@dataclass
class Walker:
    """The data that all paths share.

    Held-out rows stay in the problem with no weight. Folds therefore copy nothing and share one
    kernel matrix, and the solver's own outputs are the held-out decision values.
    """

    X: Any
    y: np.ndarray
    weights: np.ndarray | None
    scorer: Callable[..., Any]
    needs_model: bool
    """Whether the scorer may want more of an estimator than its predictions."""
    score_train: bool
    _grams: dict[tuple, Gram] = field(default_factory=dict)

    def gram(self, estimator: SVM, weights: np.ndarray) -> Gram:
        key = estimator.kernel, estimator.fit_intercept, estimator.cache_size
        if key not in self._grams:
            self._grams[key] = estimator._gram(estimator._samples(self.X), weights)
        shared = self._grams[key]
        return replace(shared, kernel=estimator._gram(shared.samples, weights).kernel)

    def walk(self, path: Path, n_threads: int) -> list[Outcome]:
        weights = np.bincount(path.train, minlength=self.y.size).astype(float)
        if self.weights is not None:
            weights *= self.weights
        gram = replace(self.gram(path.estimator, weights), n_threads=n_threads)
        parts = {"test": path.test, **({"train": path.train} if self.score_train else {})}
        starts: list[Iterate | None] = []
        outcomes = []
        for C in path.Cs:
            began, model = perf_counter(), copy(path.estimator)
            model.C = C
            problems = model._pose(self.y, weights)
            solutions = model._solve_all(gram, problems, starts or [None] * len(problems), began)
            starts = [solution.point for solution in solutions]
            fitted = perf_counter()
            if self.needs_model:
                model.n_features_in_ = self.X.shape[1]
                model._keep(self.X, gram, solutions)
                inputs = self.X
            else:
                inputs = np.array([s.point.outputs + s.intercept for s in solutions]).T  # type: ignore[operator]
                model.__dict__["_decide"] = lambda values: values
            scores = {name: self._score(model, inputs, rows) for name, rows in parts.items()}
            gap = max(solution.gap for solution in solutions)
            outcomes.append(
                Outcome(scores, fitted - began, perf_counter() - fitted, gap, model.tol)
            )
        return outcomes

    def _score(self, model: SVM, inputs: Any, rows: np.ndarray) -> Any:
        weighted = {} if self.weights is None else {"sample_weight": self.weights[rows]}
        return self.scorer(model, inputs[rows], self.y[rows], **weighted)

"""One fold's fits along rising C, each starting from the last."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import validate_data

from webclf.estimators.base import SVM, Shortfall, worst_shortfall
from webclf.estimators.tasks import Classifier, best_classes, squeeze_values
from webclf.jit import clock
from webclf.solvers.gram import Gram
from webclf.solvers.monitor import Iterate, Solution


class FoldPath(NamedTuple):
    """An estimator to fit on one fold at each of these rising C."""

    estimator: SVM
    Cs: list[float]
    train: np.ndarray
    test: np.ndarray


class ScoredFit(NamedTuple):
    """One fit of a path. `scores` holds what the scorer gave for "test" and perhaps "train"."""

    scores: dict[str, Any]
    fit_time: float
    score_time: float
    shortfall: Shortfall | None


class _ScoreClassifier(ClassifierMixin, BaseEstimator):
    """Stands in for a classifier before a scorer: its input is the scores themselves."""

    def __init__(self, classes: np.ndarray) -> None:
        self.classes = self.classes_ = classes

    def decision_function(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def predict(self, scores: np.ndarray) -> np.ndarray:
        return best_classes(scores, self.classes_)


class _ValueRegressor(RegressorMixin, BaseEstimator):
    """Stands in for a regressor before a scorer: its input is the predictions themselves."""

    def predict(self, values: np.ndarray) -> np.ndarray:
        return values


@dataclass
class PathFitter:
    """Fits and scores paths on the data that they all share.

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
    given: tuple[Any, Any] | None = None
    """X and y as the user gave them, if a scorer is to see a data frame or a series."""
    _grams: dict[tuple, Gram] = field(default_factory=dict)

    def gram(self, estimator: SVM, weights: np.ndarray) -> Gram:
        """Return the estimator's kernel matrix, on inner products shared with other paths."""
        key = estimator.kernel, estimator.fit_intercept, estimator.cache_size
        if key not in self._grams:
            self._grams[key] = estimator._gram(estimator._samples(self.X), weights)
        shared = self._grams[key]
        return replace(shared, kernel=estimator._gram(shared.samples, weights).kernel)

    def fit_path(self, path: FoldPath, n_threads: int) -> list[ScoredFit]:
        """Fit and score at each C of the path."""
        weights = np.bincount(path.train, minlength=self.y.size).astype(float)
        if self.weights is not None:
            weights *= self.weights
        gram = replace(self.gram(path.estimator, weights), n_threads=n_threads)
        parts = {"test": path.test, **({"train": path.train} if self.score_train else {})}
        starts: list[Iterate | None] = []
        scored = []
        for C in path.Cs:
            began, model = clock(), copy(path.estimator)
            model.C = C
            problems = model._make_problems(self.y, weights)
            solutions = model._solve_all(gram, problems, starts or [None] * len(problems), began)
            starts = [solution.point for solution in solutions]
            fitted = clock()
            predictor, inputs = self._predictor(model, gram, solutions)
            scores = {name: self._score(predictor, inputs, rows) for name, rows in parts.items()}
            shortfall = worst_shortfall(solutions, model.tol)
            scored.append(ScoredFit(scores, fitted - began, clock() - fitted, shortfall))
        return scored

    def _predictor(self, model: SVM, gram: Gram, solutions: list[Solution]) -> tuple[Any, Any]:
        """Return what a scorer is to call, and its input for every row."""
        # A pair's problem has no outputs for the rows of other classes.
        if self.needs_model or model._by_pairs:
            X = self.given[0] if self.given else self.X
            validate_data(model, X, skip_check_array=True)
            model._store_solutions(self.X, gram, solutions)
            return model, X
        values = np.array([s.point.outputs for s in solutions]).T
        inputs = squeeze_values(values + np.array([s.intercept for s in solutions]))
        classifies = isinstance(model, Classifier)
        return _ScoreClassifier(model.classes_) if classifies else _ValueRegressor(), inputs

    def _score(self, model: Any, inputs: Any, rows: np.ndarray) -> Any:
        weighted = {} if self.weights is None else {"sample_weight": self.weights[rows]}
        if self.given:
            X, y = _safe_indexing(inputs, rows), _safe_indexing(self.given[1], rows)
            return self.scorer(model, X, y, **weighted)
        return self.scorer(model, inputs[rows], self.y[rows], **weighted)

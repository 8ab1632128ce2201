"""How labels and targets become problems, and decision values become predictions."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from webclf.errors import InputError
from webclf.estimators.base import SVM, Problems
from webclf.estimators.inputs import RULES, check_labels, check_targets, one_of
from webclf.solvers.loss import Problem, classification, regression


def squeeze_values(values: np.ndarray) -> np.ndarray:
    """Return a single column of decision values as a vector, as scikit-learn does."""
    return values[:, 0] if values.shape[1] == 1 else values


def best_classes(scores: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return the class with each row's highest score. A vector scores the second of two."""
    return classes[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)]


class Classifier(ClassifierMixin, SVM):
    """One problem for two classes, and one for each class against the rest for more."""

    _rules = RULES | {"loss": one_of("hinge", "squared_hinge")}
    class_weight: Any

    def _check_target(self, y: Any, count: int) -> np.ndarray:
        return check_labels(y, count)

    def _make_problems(self, y: np.ndarray, weights: np.ndarray) -> Problems:
        # A row of zero weight is as good as absent, and so is a class of such rows.
        self._set_classes(y if weights.all() else y[weights > 0])
        return self._one_vs_rest(y, weights)

    def _set_classes(self, labels: Any) -> None:
        classes = np.sort(np.unique_values(labels))
        if classes.size < 2:
            raise InputError(
                f"A classifier needs two classes or more, but y has one class: {classes[0]}."
            )
        self.classes_ = classes

    def _one_vs_rest(self, y: np.ndarray, weights: np.ndarray) -> Problems:
        costs = self.C * weights
        if self.class_weight is not None:
            codes = np.minimum(np.searchsorted(self.classes_, y), self.classes_.size - 1)
            costs *= self._class_weights(codes, weights)[codes]
        squared, intercept = self.loss == "squared_hinge", bool(self.fit_intercept)

        def against_rest(label: Any) -> Problem:
            return classification(y == label, costs, squared, intercept)

        positives = self.classes_[1:] if self.classes_.size == 2 else self.classes_
        return [partial(against_rest, label) for label in positives]

    def _class_weights(self, codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
        if self.class_weight == "balanced":
            totals = np.bincount(codes, weights, self.classes_.size)
            return totals.sum() / (totals.size * totals)
        labels = self.classes_.tolist()
        unknown = [label for label in self.class_weight if label not in labels]
        # A fold may lack a class, so extra keys are a mistake only if some class has none.
        if unknown and any(label not in self.class_weight for label in labels):
            raise InputError(f"class_weight names {unknown[0]!r}, but the classes are {labels}.")
        factors = np.array([self.class_weight.get(label, 1) for label in labels], float)
        if not (np.isfinite(factors).all() and factors.min() >= 0 and factors.any()):
            raise InputError(f"class_weight must be finite, not negative, not all 0: {factors}.")
        return factors

    def decision_function(self, X: Any) -> np.ndarray:
        """Return a score for each class; for two classes, the second one's alone."""
        return squeeze_values(self._decision_values(X))

    def predict(self, X: Any) -> np.ndarray:
        """Return the class with the highest score."""
        return best_classes(self.decision_function(X), self.classes_)


class Regressor(RegressorMixin, SVM):
    """One problem, whose loss ignores errors of up to `epsilon`."""

    _rules = RULES | {"loss": one_of("epsilon_insensitive", "squared_epsilon_insensitive")}
    epsilon: float

    def _check_target(self, y: Any, count: int) -> np.ndarray:
        return check_targets(y, count)

    def _make_problems(self, y: np.ndarray, weights: np.ndarray) -> Problems:
        squared, intercept = self.loss == "squared_epsilon_insensitive", bool(self.fit_intercept)
        return [partial(regression, y, self.C * weights, self.epsilon, squared, intercept)]

    def predict(self, X: Any) -> np.ndarray:
        """Return the fitted function's values."""
        return self._decision_values(X)[:, 0]

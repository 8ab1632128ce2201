"""How labels and targets become problems, and decision values become predictions."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from webclf.errors import InputError
from webclf.estimators.base import SVM, ProblemMakers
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

    def _make_problems(self, y: np.ndarray, weights: np.ndarray) -> ProblemMakers:
        # A row of zero weight is as good as absent, and so is a class of such rows.
        self._set_classes(y if weights.all() else y[weights > 0])
        return self._class_problems(*self._codes_and_costs(y, weights))

    def _set_classes(self, labels: Any) -> None:
        classes = np.sort(np.unique_values(labels))
        if classes.size < 2:
            raise InputError(
                f"A classifier needs two classes or more, but y has one class: {classes[0]}."
            )
        self.classes_ = classes

    def _codes_and_costs(self, y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's position in `classes_`, or one past its end, and each row's C."""
        n_classes, costs = self.classes_.size, self._costs(weights)
        codes = self.classes_.searchsorted(y)
        if not weights.all():
            codes[self.classes_.take(codes, mode="clip") != y] = n_classes
        self.class_weight_ = np.ones(n_classes)
        if self.class_weight is not None:
            self.class_weight_ = self._class_weights(codes, weights)
            costs *= self.class_weight_.take(codes, mode="clip")
        return codes, costs

    def _class_problems(self, codes: np.ndarray, costs: np.ndarray) -> ProblemMakers:
        """Return the problem of each class against the rest; of two classes, the second one's."""
        squared, intercept = self.loss == "squared_hinge", bool(self.fit_intercept)

        def against_rest(code: int) -> Problem:
            return classification(codes == code, costs, squared, intercept)

        positives = range(self.classes_.size) if self.classes_.size > 2 else [1]
        return [partial(against_rest, code) for code in positives]

    def _class_weights(self, codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
        if self.class_weight == "balanced":
            totals = np.bincount(codes, weights, self.classes_.size)[: self.classes_.size]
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

    _rules = RULES | {
        "loss": one_of("epsilon_insensitive", "squared_epsilon_insensitive", "squared_error")
    }
    # `coef_` is a vector in LinearSVR and SGDRegressor, but a matrix of one row in SVR.
    _flat_coef = True
    epsilon: float

    def _check_target(self, y: Any, count: int) -> np.ndarray:
        return check_targets(y, count)

    def _make_problems(self, y: np.ndarray, weights: np.ndarray) -> ProblemMakers:
        squared, intercept = self.loss == "squared_epsilon_insensitive", bool(self.fit_intercept)
        costs, epsilon = self._costs(weights), self.epsilon
        if self.loss == "squared_error":  # SGDRegressor's, which is half the squared residual.
            costs, epsilon, squared = costs / 2, 0.0, True
        return [partial(regression, y, costs, epsilon, squared, intercept)]

    def _store_weights(self, weights: list[Any], shift: np.ndarray | None) -> None:
        super()._store_weights(weights, shift)
        if self._flat_coef:
            self.coef_ = self.coef_[0]

    def predict(self, X: Any) -> np.ndarray:
        """Return the fitted function's values."""
        return self._decision_values(X)[:, 0]

"""Probabilities by Platt's method: a sigmoid of the classes' scores, fitted on held-out rows."""

from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, log_softmax
from sklearn.base import clone

from webclf.estimators.inputs import draw_seed

_FOLDS = 5


class Sigmoid(NamedTuple):
    """One rising function for all classes, so that it cannot reorder them."""

    slope: float
    offset: float

    def log_probabilities(self, scores: np.ndarray) -> np.ndarray:
        """Return a column for each class. A single column of scores is for the second of two."""
        logits = self.slope * scores + self.offset
        logits = np.hstack((-logits, logits)) if logits.shape[1] == 1 else logits
        return log_softmax(log_expit(logits), axis=1)


def calibrate(model: Any, X: Any, y: np.ndarray, weights: np.ndarray) -> Sigmoid:
    """Return the sigmoid for a fitted `SMOClassifier`, by cross-validation."""
    rows = np.random.default_rng(draw_seed(model.random_state)).permutation(weights.nonzero()[0])
    rows = rows[y[rows].argsort(kind="stable")]  # Dealing them out in turn then stratifies.
    fitter = clone(model).set_params(probability=False, verbose=False)
    scores, right, row_weights = [], [], []
    for fold in range(_FOLDS):
        test, kept = rows[fold::_FOLDS], weights.copy()
        kept[test] = 0
        if test.size and np.unique(y[kept > 0]).size > min(model.classes_.size - 1, 2):
            held_out = fitter.fit(X, y, kept)._class_scores(X)[test]
            scores.append(held_out.ravel())
            right.append((y[test, None] == fitter.classes_[-held_out.shape[1] :]).ravel())
            row_weights.append(weights[test].repeat(held_out.shape[1]))
    if not scores:
        return Sigmoid(1.0, 0.0)
    return _fit_sigmoid(*map(np.concatenate, (scores, right, row_weights)))


def _fit_sigmoid(scores: np.ndarray, right: np.ndarray, weights: np.ndarray) -> Sigmoid:
    """Minimise the log loss against targets just inside 0 and 1, which keep the slope finite."""
    n_right, n_wrong = right.sum(), (~right).sum()
    targets = np.where(right, (n_right + 1) / (n_right + 2), 1 / (n_wrong + 2))
    mean, spread, shares = scores.mean(), scores.std() or 1.0, weights / weights.sum()
    standard = (scores - mean) / spread

    def loss_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        logits = point[0] * standard + point[1]
        slopes = shares * (expit(logits) - targets)
        loss = shares @ ((1 - targets) * logits - log_expit(logits))
        return loss, np.array([slopes @ standard, slopes.sum()])

    bounds = [(1e-6, None), (None, None)]
    slope, offset = minimize(loss_and_gradient, [1.0, 0.0], jac=True, bounds=bounds).x
    return Sigmoid(slope / spread, offset - slope * mean / spread)

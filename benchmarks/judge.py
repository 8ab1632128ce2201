"""The one function that scores every solver's result, in float64."""

from typing import Any

import numpy as np

from benchmarks.rivals import Case, Model, lay_out

EPSILON = 0.1


def objective(case: Case, model: Model, X: Any, y: np.ndarray) -> float:
    """Return |w|^2 / 2 + C * loss, summed over the one-against-rest problems."""
    weights = model.weights.astype(float)
    if case.gamma is None:
        X = lay_out(X, "double")
        w = weights if model.support is None else weights @ X[model.support]
        norm, outputs = (w * w).sum(), X[:, : w.shape[1]] @ w.T
    else:
        outputs = _gaussian_outputs(lay_out(X, "dense double"), model.support, weights, case.gamma)
        norm = (outputs[model.support] * weights.T).sum()
    outputs = outputs + model.intercept
    if case.regress:
        excess = abs(y[:, None] - outputs) - EPSILON
    else:
        positives = np.unique(y)[-outputs.shape[1] :]
        excess = 1 - np.where(y[:, None] == positives, 1, -1) * outputs
    return float(norm / 2 + case.C * (np.maximum(excess, 0) ** (1 + case.squared)).sum())


def _gaussian_outputs(X: np.ndarray, support: Any, weights: np.ndarray, gamma: float) -> np.ndarray:
    # With two more columns, one product gives -gamma |x - z|^2.
    norms, ones = (X * X).sum(axis=1, keepdims=True), np.ones((len(X), 1))
    left = np.hstack((X, norms, ones))
    right = gamma * np.hstack((2 * X, -ones, -norms))[support]
    parts = []
    for first in range(0, len(X), 128):
        exponents = left[first : first + 128] @ right.T
        parts.append(np.exp(exponents, out=exponents) @ weights.T)
    return np.vstack(parts)

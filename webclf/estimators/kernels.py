"""An estimator's kernel: its gamma, and the kernels that the solvers do not compute themselves."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import safe_sparse_dot

from webclf.errors import InputError
from webclf.solvers.kernels import Kernel
from webclf.solvers.samples import Samples, inner, squared_norm

# The sigmoid kernel's matrix is held whole: 3.6 GB for this many rows.
_MOST_SIGMOID_ROWS = 30_000


def resolve_kernel(estimator: Any, samples: Samples, weights: np.ndarray) -> Kernel:
    """Return the estimator's named kernel, with gamma as a number."""
    gamma = _resolve_gamma(estimator.gamma, samples, weights)
    return Kernel(estimator.kernel, gamma, int(estimator.degree), float(estimator.coef0))


def _resolve_gamma(gamma: float | str, samples: Samples, weights: np.ndarray) -> float:
    """Return gamma as scikit-learn does, counting a sample as often as its weight says."""
    if gamma == "auto":
        return 1 / samples.width
    if gamma != "scale":
        return float(gamma)
    shares = weights / weights.sum()
    mean, square = samples.combine(shares), inner(shares, samples.norms)
    within = square - squared_norm(mean)
    between = (mean if samples.shift is None else mean + samples.shift).var() * samples.width
    return 1 / (within + between) if within + between > 1e-12 * square else 1.0


def is_held_whole(kernel: Any) -> bool:
    """Tell whether a fit computes this kernel's matrix first, and solves it as precomputed."""
    return callable(kernel) or kernel == "sigmoid"


def sigmoid_values(kernel: Kernel, X: Any, vectors: Any, dtype: Any = np.float64) -> np.ndarray:
    """Return tanh(gamma x.z + coef0) for each row x of X and each vector z."""
    if vectors.shape[0] > _MOST_SIGMOID_ROWS:
        raise InputError(
            f"The sigmoid kernel takes up to {_MOST_SIGMOID_ROWS:,} rows, not "
            f"{vectors.shape[0]:,}. Use kernel='rbf', or fit to a sample."
        )
    values = safe_sparse_dot(
        X.astype(dtype), vectors.astype(dtype, copy=False).T, dense_output=True
    )
    values *= kernel.gamma
    values += kernel.coef0
    return np.tanh(values, out=values)


def call_kernel(function: Any, X: Any, training_rows: Any) -> np.ndarray:
    """Return the checked matrix of a user's kernel, which may take objects of any kind."""
    values = function(X, training_rows)
    values = np.asarray(values.toarray() if sparse.issparse(values) else values, float)
    shape = count_rows(X), count_rows(training_rows)
    if values.shape != shape:
        raise InputError(f"The kernel must return a matrix of shape {shape}, not {values.shape}.")
    return values


def count_rows(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)

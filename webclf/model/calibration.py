"""From decision values to probabilities: softmax(sharpness * values), with one fitted number.

One positive number cannot reorder the classes, so the likeliest is always the predicted one.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def probabilities(values: Floats, sharpness: float) -> Floats:
    weights = np.exp(sharpness * (values - values.max(axis=1, keepdims=True)))
    return weights / weights.sum(axis=1, keepdims=True)


def fit_sharpness(values: Floats, right: NDArray[np.bool_]) -> float:
    """Make the top probability of held-out `values` the chance that the answer is `right`."""
    from scipy.optimize import minimize_scalar  # Slow to import, and `predict` has no need of it.

    # Platt's softened targets: a few right answers do not prove certainty.
    n_right, n_wrong = right.sum(), (~right).sum()
    target = np.where(right, (n_right + 1) / (n_right + 2), 1 / (n_wrong + 2))

    def log_loss(log_sharpness: float) -> float:
        top = probabilities(values, np.exp(log_sharpness)).max(axis=1).clip(max=1 - 1e-12)
        return -float(target @ np.log(top) + (1 - target) @ np.log1p(-top))

    return float(np.exp(minimize_scalar(log_loss, bounds=(-4, 8), options={"xatol": 1e-3}).x))

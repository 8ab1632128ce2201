"""Checking what an estimator is given.

scikit-learn's checks take longer than a small fit, so input that is plainly in order skips them.
Finiteness is checked by `Samples`, in a pass that it makes anyway.
"""

from collections.abc import Callable, Hashable
from math import inf
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from webclf.errors import InputError
from webclf.solvers.smo_steps import SELECTIONS
from webclf.solvers.sparse_input import check_sparse

Rule = tuple[str, Callable[[Any], bool]]


def one_of(*names: str) -> Rule:
    """Return the rule that a value is one of these names."""
    wanted = "one of " + ", ".join(names) if len(names) > 1 else names[0]
    return wanted, lambda value: isinstance(value, str) and value in names


def _optional(rule: Rule, *others: Any) -> Rule:
    wanted = " or ".join([rule[0], *map(repr, others)])
    return wanted, lambda value: rule[1](value) or (isinstance(value, Hashable) and value in others)


_POSITIVE: Rule = "a positive number", lambda v: isinstance(v, Real) and 0 < float(v) < inf
_NOT_NEGATIVE: Rule = "a number from 0 up", lambda v: isinstance(v, Real) and 0 <= float(v) < inf
_COUNT: Rule = "a whole number from 1 up", lambda v: isinstance(v, Integral) and int(v) > 0
_FLAG: Rule = "True or False", lambda v: isinstance(v, bool | np.bool_)
_KERNELS = one_of("linear", "rbf", "poly", "sigmoid", "precomputed")

RULES: dict[str, Rule] = {
    "C": (_POSITIVE[0], lambda v: isinstance(v, Real) and float(v) > 0),
    "tol": _POSITIVE,
    "cache_size": _POSITIVE,
    "max_time": _optional(_POSITIVE, None, inf),
    "max_iter": _optional(_COUNT, None, -1),
    "batch_size": _COUNT,
    "epsilon": _NOT_NEGATIVE,
    "gamma": _optional(_NOT_NEGATIVE, "scale", "auto"),
    "degree": _optional(_COUNT, 0),
    "coef0": ("a finite number", lambda v: isinstance(v, Real) and abs(float(v)) < inf),
    "kernel": (f"{_KERNELS[0]} or a function", lambda v: _KERNELS[1](v) or callable(v)),
    "selection": one_of(*SELECTIONS),
    "n_jobs": ("a whole number or None", lambda v: v is None or isinstance(v, Integral)),
    "class_weight": (
        "a dict, 'balanced' or None",
        lambda v: v is None or isinstance(v, dict) or (isinstance(v, str) and v == "balanced"),
    ),
    "multi_class": one_of("ovr"),
    "decision_function_shape": one_of("ovr", "ovo"),
    "probability": _optional(_FLAG, "deprecated"),
    "verbose": _optional(_NOT_NEGATIVE, False, True),
    "penalty": one_of("l2"),
    "dual": _optional(_FLAG, "auto"),
    "intercept_scaling": _POSITIVE,
    "alpha": _optional(_POSITIVE, None),
    "early_stopping": ("False", lambda v: _FLAG[1](v) and not v),
    **dict.fromkeys(
        ("fit_intercept", "shrinking", "warm_start", "history", "projection", "average"), _FLAG
    ),
    "break_ties": _FLAG,
    "handover": _FLAG,
}
PEGASOS_RULES = {"tol": _optional(_POSITIVE, None)}

# The way out, for the values of scikit-learn's that no solver here can honour.
_ADVICE = {
    "penalty": "For another penalty, keep scikit-learn's class.",
    "loss": "For another loss, keep scikit-learn's class; for probabilities, use "
    "CalibratedClassifierCV.",
    "multi_class": "SMOClassifier has one against one. For Crammer and Singer's, keep LinearSVC.",
    "early_stopping": "A fit stops at the optimum, so choose C or alpha with PathSearchCV.",
}


def check_parameters(estimator: Any, rules: dict[str, Rule]) -> None:
    """Raise an error for the first parameter that breaks its rule."""
    for name, value in vars(estimator).items():
        if name in rules and not rules[name][1](value):
            advice = _ADVICE.get(name, "")
            raise InputError(f"{name} must be {rules[name][0]}, not {value!r}. {advice}".strip())


def check_rows(estimator: Any, X: Any, reset: bool) -> Any:
    """Return X as a float array or CSR matrix, and record or compare its width."""
    check_sparse(X)
    plain = type(X) is np.ndarray or (sparse.issparse(X) and X.format == "csr")
    if plain and X.ndim == 2 and X.dtype in (np.float32, np.float64) and min(X.shape) > 0:
        named = hasattr(estimator, "feature_names_in_")
        if not named and (reset or X.shape[1] == estimator.n_features_in_):
            estimator.n_features_in_ = X.shape[1]
            return X
    return validate_data(
        estimator,
        X,
        reset=reset,
        accept_sparse="csr",
        dtype=[np.float64, np.float32],
        ensure_all_finite=False,
    )


def _check_column(y: Any, count: int, **options: Any) -> np.ndarray:
    if y is None:
        raise InputError("fit requires y to be passed, but the target y is None.")
    plain = type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "biufU"
    if not plain or (y.dtype.kind == "f" and not np.isfinite(y).all()):
        y = column_or_1d(check_array(y, ensure_2d=False, input_name="y", **options), warn=True)
    if len(y) != count:
        raise InputError(f"X and y have inconsistent numbers of samples: {count} and {len(y)}.")
    return y


def check_labels(y: Any, count: int) -> np.ndarray:
    """Return y as an array of `count` class labels."""
    y = _check_column(y, count, dtype=None)
    if y.dtype.kind not in "biuU" and not (y.dtype.kind == "f" and (y == np.rint(y)).all()):
        check_classification_targets(y)
    return y


def check_targets(y: Any, count: int) -> np.ndarray:
    """Return y as an array of `count` finite numbers."""
    return _check_column(y, count, dtype=np.float64).astype(np.float64, copy=False)


def check_weights(sample_weight: Any, count: int) -> np.ndarray:
    """Return `count` weights, none negative and not all zero."""
    if sample_weight is None:
        return np.ones(count)
    if isinstance(sample_weight, Real):
        sample_weight = np.full(count, sample_weight)
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (count,):
        raise InputError(f"sample_weight has shape {weights.shape}, but X has {count} rows.")
    if weights.min() < 0:
        raise InputError(f"sample_weight is negative in row {weights.argmin()}: {weights.min()}.")
    if not weights.any():
        raise InputError("Every sample weight is zero. At least one must be positive.")
    return weights


def draw_seed(random_state: Any) -> int:
    """Return a seed for the solvers' own generator."""
    if isinstance(random_state, Integral):
        return int(random_state) % 2**32
    return int(check_random_state(random_state).randint(2**31 - 1))

"""The parameters and attributes that the estimators share, described once for all six."""

from inspect import cleandoc, signature
from textwrap import fill
from typing import TypeVar

Estimator = TypeVar("Estimator", bound=type)

# For each name, its type and its meaning.
_PARAMETERS = {
    "C": ("float", "The weight of the loss against |w|^2 / 2. A larger C regularises less."),
    "class_weight": (
        "dict, 'balanced' or None",
        "Multiplies C for the rows of each class, in every one-vs-rest problem. 'balanced' gives "
        "all classes the same total weight.",
    ),
    "epsilon": ("float", "Errors up to this size cost nothing."),
    "loss": ("str", "The default, or its square: the same name with 'squared_' in front."),
    "fit_intercept": ("bool", "Whether to fit an intercept. It is never penalised."),
    "kernel": (
        "{'linear', 'rbf', 'poly', 'precomputed'}",
        "x.z, exp(-gamma |x - z|^2), (gamma x.z + coef0)^degree, or X itself, which then has a "
        "column for each training row.",
    ),
    "gamma": (
        "float, 'scale' or 'auto'",
        "The coefficient of 'rbf' and 'poly'. 'scale' is 1 / (n_features * X.var()), and 'auto' "
        "is 1 / n_features.",
    ),
    "degree": ("int", "The degree of 'poly'."),
    "coef0": ("float", "The constant term of 'poly'."),
    "cache_size": ("float", "The most memory for cached kernel rows, in MB."),
    "selection": (
        "{'second_order', 'max_violating', 'platt'}",
        "How each step's pair is chosen: by its gain, by its slopes, or by Platt's heuristics.",
    ),
    "shrinking": ("bool", "Whether to set aside samples that stay at a bound."),
    "projection": ("bool", "Whether to keep w inside a ball that holds the optimum."),
    "average": ("bool", "Whether to return an average of the iterates, and not the last."),
    "batch_size": ("int", "The samples in each step."),
    "tol": (
        "float",
        "The largest duality gap at which to stop, as a share of the objective. The gap must also "
        "be within 4 tol of what a model can gain over the best constant.",
    ),
    "max_iter": (
        "int or None",
        "The most iterations for each problem. None sets a limit by the number of rows.",
    ),
    "max_time": ("float or None", "The most seconds for the whole fit, compilation aside."),
    "warm_start": ("bool", "Whether to start from the last fit, if its rows and classes match."),
    "history": ("bool", "Whether to certify after every pass, and keep the values in `history_`."),
    "n_jobs": ("int or None", "Threads; None means all cores. It does not change the model."),
    "random_state": ("int, RandomState or None", "Seeds the order of steps. SMO needs none."),
}

_ATTRIBUTES = {
    "classes_": (
        "ndarray of shape (n_classes,)",
        "The labels. Two classes are one problem; more are one problem each, against the rest.",
    ),
    "coef_": ("ndarray of shape (n_problems, n_features)", "w, if the kernel is linear."),
    "intercept_": ("ndarray of shape (n_problems,)", "The constant of each decision function."),
    "support_": ("ndarray of shape (n_support,)", "The training rows with a dual coefficient."),
    "support_vectors_": (
        "array or sparse matrix of shape (n_support, n_features)",
        "Those rows, if the kernel is 'rbf' or 'poly'.",
    ),
    "dual_coef_": ("ndarray of shape (n_problems, n_support)", "Their signed coefficients."),
    "kernel_": ("Kernel", "The kernel, with gamma resolved."),
    "objective_": ("float", "The primal objective P, summed over problems."),
    "duality_gap_": ("float", "(P - D) / P, the largest over problems. It bounds P's excess."),
    "converged_": (
        "bool",
        "Whether every problem passed both tests of `tol`. If not, `fit` warns.",
    ),
    "n_iter_": ("int", "The most iterations of any problem."),
    "history_": ("list of ndarray", "With `history`, each problem's rows of seconds, P and D."),
    "n_features_in_": ("int", "The number of columns of X."),
    "feature_names_in_": ("ndarray of str", "The names of X's columns, if it had any."),
}

# Attributes that only an estimator with this parameter has.
_REQUIRES = {"classes_": "class_weight", "support_vectors_": "kernel"}


def document(estimator: Estimator) -> Estimator:
    """Add the sections on parameters and attributes to an estimator's docstring."""
    parameters = signature(estimator).parameters
    lines = [cleandoc(estimator.__doc__ or ""), "", "Parameters", "----------"]
    for name, parameter in parameters.items():
        kind, meaning = _PARAMETERS[name]
        lines.append(_entry(name, f"{kind}, default={parameter.default!r}", meaning))
    lines += ["", "Attributes", "----------"]
    for name, (kind, meaning) in _ATTRIBUTES.items():
        if name not in _REQUIRES or _REQUIRES[name] in parameters:
            lines.append(_entry(name, kind, meaning))
    estimator.__doc__ = "\n".join(lines)
    return estimator


def _entry(name: str, kind: str, meaning: str) -> str:
    return f"{name} : {kind}\n" + fill(meaning, 76, initial_indent="    ", subsequent_indent="    ")

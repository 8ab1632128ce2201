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
        "Multiplies C for the rows of each class, in every problem. 'balanced' gives "
        "all classes the same total weight.",
    ),
    "alpha": ("float or None", "If given, C is 1 / (alpha * n_samples), as in scikit-learn's SGD."),
    "multi_class": (
        "str",
        "'ovr' solves a problem for each class against the rest. 'ovo', which only SMO has, "
        "solves one for each pair of classes, and they vote.",
    ),
    "decision_function_shape": (
        "{'ovr', 'ovo'}",
        "Whether `decision_function` gives a column for each class or for each pair.",
    ),
    "break_ties": ("bool", "Whether a tied vote goes to the highest score, not the first class."),
    "probability": ("bool", "Whether to calibrate `predict_proba`, which takes five more fits."),
    "epsilon": ("float", "Errors up to this size cost nothing."),
    "loss": (
        "str",
        "To classify, 'hinge' or 'squared_hinge'. To regress, 'epsilon_insensitive', "
        "'squared_epsilon_insensitive' or 'squared_error', which is half the squared residual.",
    ),
    "fit_intercept": ("bool", "Whether to fit an intercept. It is never penalised."),
    "kernel": (
        "{'linear', 'rbf', 'poly', 'sigmoid', 'precomputed'} or callable",
        "x.z, exp(-gamma |x - z|^2), (gamma x.z + coef0)^degree, tanh(gamma x.z + coef0), X itself "
        "with a column for each training row, or a function of two sets of rows that returns their "
        "matrix. The last three hold the whole matrix in memory.",
    ),
    "gamma": (
        "float, 'scale' or 'auto'",
        "The kernel's coefficient. 'scale' is 1 / (n_features * X.var()), and 'auto' "
        "is 1 / n_features.",
    ),
    "degree": ("int", "The degree of 'poly'."),
    "coef0": ("float", "The constant term of 'poly' and 'sigmoid'."),
    "cache_size": ("float", "The most memory for cached kernel rows, in MB."),
    "selection": (
        "{'second_order', 'max_violating', 'platt'}",
        "How each step's pair is chosen: by its gain, by its slopes, or by Platt's heuristics.",
    ),
    "shrinking": ("bool", "Whether to set aside samples that stay at a bound."),
    "handover": ("bool", "Whether a faster method may take over, as Newton's does on tables."),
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
    "n_jobs": (
        "int or None",
        "Threads. None means all cores, within the limits of OMP_NUM_THREADS, threadpoolctl and "
        "joblib. It does not change the model.",
    ),
    "random_state": ("int, RandomState or None", "Seeds the order of steps, and of folds."),
    "verbose": ("int", "If not 0, print how each problem ended."),
    "penalty": ("{'l2'}", "The only penalty."),
    "early_stopping": ("{False}", "A fit stops by `tol`, and holds no rows out."),
    "intercept_scaling": ("float", "Has no effect, since the intercept is never penalised."),
    **dict.fromkeys(
        ("dual", "shuffle", "learning_rate", "eta0", "power_t", "n_iter_no_change"),
        ("any", "Has no effect: it steers scikit-learn's solver, and not the optimum."),
    ),
    **dict.fromkeys(
        ("validation_fraction", "l1_ratio"),
        ("float", "Has no effect, as in scikit-learn with this penalty and no early stopping."),
    ),
}

_ATTRIBUTES = {
    "classes_": (
        "ndarray of shape (n_classes,)",
        "The labels. Two classes are one problem; more are one for each class, or each pair.",
    ),
    "class_weight_": ("ndarray of shape (n_classes,)", "What multiplies C for each class."),
    "coef_": (
        "ndarray of shape (n_problems, n_features)",
        "w, if the kernel is linear. It is a vector in DCDRegressor and PegasosRegressor.",
    ),
    "intercept_": ("ndarray of shape (n_problems,)", "The constant of each decision function."),
    "support_": ("ndarray of shape (n_support,)", "The training rows with a dual coefficient."),
    "support_vectors_": (
        "array or sparse matrix of shape (n_support, n_features)",
        "Those rows. A callable or precomputed kernel keeps none, nor does linear Pegasos.",
    ),
    "n_support_": ("ndarray of int", "Their number in each class, by which they are grouped."),
    "dual_coef_": (
        "ndarray of shape (n_problems, n_support)",
        "Their signed coefficients. One against one has n_classes - 1 rows, laid out as in SVC.",
    ),
    "kernel_": ("Kernel", "The kernel, with gamma resolved."),
    "objective_": ("float", "The primal objective P, summed over problems."),
    "duality_gap_": ("float", "(P - D) / P, the largest over problems. It bounds P's excess."),
    "converged_": (
        "bool",
        "Whether every problem passed both tests of `tol`. If not, `fit` warns.",
    ),
    "n_iter_": ("int", "The most iterations of any problem. SMOClassifier has an array of all."),
    "fit_status_": ("int", "0 if the fit converged, and otherwise 1."),
    "shape_fit_": ("tuple of int", "The shape of X."),
    "history_": ("list of ndarray", "With `history`, each problem's rows of seconds, P and D."),
    "n_features_in_": ("int", "The number of columns of X."),
    "feature_names_in_": ("ndarray of str", "The names of X's columns, if it had any."),
}

# Attributes that only an estimator with this parameter has.
_REQUIRES = {
    "classes_": "class_weight",
    "class_weight_": "class_weight",
    "support_vectors_": "kernel",
    "n_support_": "selection",
    "fit_status_": "selection",
}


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

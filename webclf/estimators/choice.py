"""Estimators by the name of their solver."""

from typing import Any

from webclf.errors import InputError
from webclf.estimators.dcd import DCDClassifier, DCDRegressor
from webclf.estimators.pegasos import PegasosClassifier, PegasosRegressor
from webclf.estimators.smo import SMOClassifier, SMORegressor

ESTIMATORS: dict[str, dict[str, Any]] = {
    "smo": {"classify": SMOClassifier, "regress": SMORegressor},
    "dcd": {"classify": DCDClassifier, "regress": DCDRegressor},
    "pegasos": {"classify": PegasosClassifier, "regress": PegasosRegressor},
}

# What a solver does without having a parameter for it.
_IMPLIED = {
    "kernel": ("linear",),
    "loss": ("hinge", "epsilon_insensitive"),
    "fit_intercept": (True,),
    "multi_class": ("ovr",),
}


def make_estimator(solver: str, task: str = "classify", **parameters: Any) -> Any:
    """Return a checked, unfitted estimator."""
    if solver not in ESTIMATORS:
        raise InputError(f"Unknown solver {solver!r}. Choose from {', '.join(ESTIMATORS)}.")
    if task not in ESTIMATORS[solver]:
        raise InputError(f"Unknown task {task!r}. Choose classify or regress.")
    estimator = ESTIMATORS[solver][task]()
    for name, value in parameters.items():
        if name in vars(estimator):
            setattr(estimator, name, value)
        elif value not in _IMPLIED.get(name, ()):
            able = [other for other in ESTIMATORS if name in vars(ESTIMATORS[other][task]())]
            advice = f"Use {' or '.join(able)}." if able else f"No solver does, to {task}."
            raise InputError(f"The {solver} solver does not take {name}={value}. {advice}")
    estimator._check_parameters()
    return estimator

"""Estimators that use sequential minimal optimisation."""

from typing import Any

from webclf.estimators.base import SVM
from webclf.estimators.docstrings import document
from webclf.estimators.tasks import Classifier, Regressor
from webclf.solvers.gram import Gram
from webclf.solvers.loss import Problem
from webclf.solvers.monitor import Iterate, Limits, Solution
from webclf.solvers.smo import solve_smo


class _SMO(SVM):
    selection: str
    shrinking: bool

    def _solve(
        self, gram: Gram, problem: Problem, limits: Limits, start: Iterate | None, seed: int
    ) -> Solution:
        return solve_smo(
            gram, problem, limits, start, selection=self.selection, shrinking=self.shrinking
        )


@document
class SMOClassifier(_SMO, Classifier):
    """A kernel SVM with the hinge loss, in place of scikit-learn's `SVC`.

    Solved by sequential minimal optimisation. An iteration is one pair's step.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        class_weight: Any = None,
        kernel: str = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        cache_size: float = 1024,
        selection: str = "second_order",
        shrinking: bool = True,
        tol: float = 1e-3,
        max_iter: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        history: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())


@document
class SMORegressor(_SMO, Regressor):
    """Kernel epsilon-SVR, in place of scikit-learn's `SVR`.

    Solved by sequential minimal optimisation. An iteration is one pair's step.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
        kernel: str = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        cache_size: float = 1024,
        selection: str = "second_order",
        shrinking: bool = True,
        tol: float = 1e-3,
        max_iter: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        history: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

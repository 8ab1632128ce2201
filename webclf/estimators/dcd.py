"""Estimators that use dual coordinate descent."""

from functools import partial
from typing import Any

from webclf.estimators.base import SVM, ProblemMakers, Schedule
from webclf.estimators.docstrings import document
from webclf.estimators.tasks import Classifier, Regressor
from webclf.solvers.dcd import block_size, solve_dcd_block
from webclf.solvers.gram import Gram
from webclf.solvers.monitor import Limits


class _DCD(SVM):
    shrinking: bool
    handover: bool

    def _solver(self, gram: Gram, problems: ProblemMakers, limits: Limits) -> Schedule:
        solve = partial(solve_dcd_block, shrinking=self.shrinking, handover=self.handover)
        return self._schedule(solve, gram, problems)

    def _block_size(self, gram: Gram) -> int:
        # A history times each problem by itself.
        return 1 if self.history else block_size(gram, self.handover)


@document
class DCDClassifier(_DCD, Classifier):
    """A linear SVM with a free intercept, in place of scikit-learn's `LinearSVC`.

    Solved by dual coordinate descent. An iteration is as many steps as there are rows.
    """

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        C: float = 1.0,
        class_weight: Any = None,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        shrinking: bool = True,
        handover: bool = True,
        tol: float = 1e-3,
        max_iter: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        history: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        dual: bool | str = "auto",
        intercept_scaling: float = 1.0,
    ) -> None:
        self._store_parameters(locals())


@document
class DCDRegressor(_DCD, Regressor):
    """Linear epsilon-SVR with a free intercept, in place of scikit-learn's `LinearSVR`.

    Solved by dual coordinate descent. An iteration is as many steps as there are rows.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        shrinking: bool = True,
        handover: bool = True,
        tol: float = 1e-3,
        max_iter: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        history: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        dual: bool | str = "auto",
        intercept_scaling: float = 1.0,
    ) -> None:
        self._store_parameters(locals())

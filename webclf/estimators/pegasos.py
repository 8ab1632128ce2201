"""Estimators that use Pegasos."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from webclf.errors import InputError
from webclf.estimators.base import SVM, ProblemMakers, Schedule
from webclf.estimators.docstrings import document
from webclf.estimators.inputs import PEGASOS_RULES, check_parameters, draw_seed
from webclf.estimators.tasks import Classifier, Regressor
from webclf.solvers.gram import Gram
from webclf.solvers.kernels import Kernel
from webclf.solvers.loss import Problem
from webclf.solvers.monitor import Limits, Solution
from webclf.solvers.pegasos import PegasosOptions, PegasosStream, solve_pegasos
from webclf.solvers.samples import Samples, inner
from webclf.threads import count_threads, map_threads

_if_linear = available_if(lambda estimator: estimator.kernel == "linear")


class _Pegasos(SVM):
    projection: bool
    average: bool
    batch_size: int
    handover: bool
    alpha: float | None

    @property
    def _options(self) -> PegasosOptions:
        return PegasosOptions(bool(self.projection), bool(self.average), int(self.batch_size))

    def _check_parameters(self) -> None:
        check_parameters(self, self._rules | PEGASOS_RULES)

    def _costs(self, weights: np.ndarray) -> np.ndarray:
        if self.alpha is None:
            return super()._costs(weights)
        return weights / (self.alpha * (vars(self).get("_n_streamed") or np.count_nonzero(weights)))

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit until the model is within `tol` of the exact one, or warn and say why it is not."""
        for stale in ("_streams", "_n_streamed"):
            self.__dict__.pop(stale, None)
        return super().fit(X, y, sample_weight)

    def _solver(self, gram: Gram, problems: ProblemMakers, limits: Limits) -> Schedule:
        def solve(
            gram: Gram, block: list[Problem], limits: Limits, starts: list[Any], seed: int
        ) -> list[Solution]:
            settings: Any = {"options": self._options, "seed": seed, "handover": self.handover}
            return [solve_pegasos(gram, block[0], limits, starts[0], **settings)]

        return self._schedule(solve, gram, problems)

    def _fit_chunk(
        self, X: Any, make_problems: Callable[[], ProblemMakers], n_samples: int | None
    ) -> Self:
        """Take one pass over X for each problem, going on from any earlier fit."""
        fitted, first_call = "coef_" in vars(self), "_streams" not in vars(self)
        if first_call:
            if n_samples is not None and n_samples < X.shape[0]:
                raise InputError(f"n_samples is {n_samples}, but this chunk has {X.shape[0]} rows.")
            self._n_streamed = n_samples or (self.shape_fit_[0] if fitted else X.shape[0])
        problems = make_problems()
        if first_call:
            samples, seed = self._samples(X), draw_seed(self.random_state)
            self._shift, self.n_iter_ = samples.shift, self.n_iter_ if fitted else 0
            self._streams = [
                PegasosStream(samples, make_problem(), self._n_streamed, self._options, seed)
                for make_problem in problems
            ]
            for k, w in enumerate(np.atleast_2d(self.coef_) if fitted else ()):
                moved = 0.0 if self._shift is None else inner(w, self._shift)
                self._streams[k].resume(w, self.intercept_[k] + moved, self.n_iter_)
        samples, streams = Samples(X, shift=self._shift), self._streams
        map_threads(
            lambda k: streams[k].fit_chunk(samples, problems[k]()),
            range(len(streams)),
            count_threads(self.n_jobs),
        )
        for stale in ("support_", "dual_coef_", "_layout", "history_"):
            self.__dict__.pop(stale, None)
        self.kernel_, self.n_iter_ = Kernel("linear"), self.n_iter_ + 1
        self.objective_, self.duality_gap_, self.converged_ = np.nan, np.nan, False
        self.intercept_ = np.array([stream.intercept for stream in streams])
        self._store_weights([stream.w for stream in streams], self._shift)
        return self


@document
class PegasosClassifier(_Pegasos, Classifier):
    """An SVM by stochastic subgradient steps, for small C or data that comes in chunks.

    Solved by Pegasos. An iteration is an epoch, and a fit needs epochs in proportion to C.
    """

    def __init__(
        self,
        loss: str = "hinge",
        *,
        C: float = 1.0,
        alpha: float | None = None,
        class_weight: Any = None,
        fit_intercept: bool = True,
        kernel: Any = "linear",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        cache_size: float = 1024,
        projection: bool = True,
        average: bool = True,
        batch_size: int = 1,
        handover: bool = True,
        tol: float | None = 1e-2,
        max_iter: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        history: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        penalty: str = "l2",
        early_stopping: bool = False,
        shuffle: bool = True,
        learning_rate: str = "optimal",
        eta0: float = 0.01,
        power_t: float = 0.5,
        n_iter_no_change: int = 5,
        validation_fraction: float = 0.1,
        l1_ratio: float = 0.15,
    ) -> None:
        self._store_parameters(locals())

    @_if_linear
    def partial_fit(
        self,
        X: Any,
        y: Any,
        classes: Any = None,
        sample_weight: Any = None,
        *,
        n_samples: int | None = None,
    ) -> Self:
        """Take one pass over a chunk. On a new model, the first call names all `classes`.

        `n_samples` is the number of rows in all chunks together, which gives C the meaning that it
        has in `fit`. By default it is the size of the first chunk.
        """
        X, y, weights = self._check(X, y, sample_weight, reset="coef_" not in vars(self))
        if self.class_weight == "balanced":
            raise InputError("class_weight='balanced' needs all the data. Give a dict instead.")
        if "coef_" not in vars(self):
            if classes is None:
                raise InputError("classes must be passed on the first call to partial_fit.")
            self._set_classes(classes)
        unknown = np.setdiff1d(y if classes is None else np.append(y, classes), self.classes_)
        if unknown.size:
            raise InputError(f"Label {unknown[0]} is not among the first call's classes.")
        return self._fit_chunk(
            X, lambda: self._class_problems(*self._codes_and_costs(y, weights)), n_samples
        )


@document
class PegasosRegressor(_Pegasos, Regressor):
    """Epsilon-SVR by stochastic subgradient steps.

    Solved by Pegasos. An iteration is an epoch, and a fit needs epochs in proportion to C.
    """

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        C: float = 1.0,
        alpha: float | None = None,
        epsilon: float = 0.1,
        fit_intercept: bool = True,
        kernel: Any = "linear",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        cache_size: float = 1024,
        projection: bool = True,
        average: bool = True,
        batch_size: int = 1,
        handover: bool = True,
        tol: float | None = 1e-2,
        max_iter: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        history: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        penalty: str = "l2",
        early_stopping: bool = False,
        shuffle: bool = True,
        learning_rate: str = "optimal",
        eta0: float = 0.01,
        power_t: float = 0.5,
        n_iter_no_change: int = 5,
        validation_fraction: float = 0.1,
        l1_ratio: float = 0.15,
    ) -> None:
        self._store_parameters(locals())

    @_if_linear
    def partial_fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, n_samples: int | None = None
    ) -> Self:
        """Take one pass over a chunk, as `PegasosClassifier.partial_fit` does."""
        X, y, weights = self._check(X, y, sample_weight, reset="coef_" not in vars(self))
        return self._fit_chunk(X, lambda: self._make_problems(y, weights), n_samples)

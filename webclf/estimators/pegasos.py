"""Estimators that use Pegasos."""

from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from webclf.errors import InputError
from webclf.estimators.base import SVM, Problems
from webclf.estimators.docstrings import document
from webclf.estimators.inputs import draw_seed
from webclf.estimators.tasks import Classifier, Regressor
from webclf.solvers.gram import Gram
from webclf.solvers.kernels import Kernel
from webclf.solvers.loss import Problem
from webclf.solvers.monitor import Iterate, Limits, Solution
from webclf.solvers.pegasos import PegasosOptions, PegasosStream, solve_pegasos
from webclf.solvers.samples import Samples, inner
from webclf.threads import count_threads, map_threads

_if_linear = available_if(lambda estimator: estimator.kernel == "linear")


class _Pegasos(SVM):
    projection: bool
    average: bool
    batch_size: int

    @property
    def _options(self) -> PegasosOptions:
        return PegasosOptions(bool(self.projection), bool(self.average), int(self.batch_size))

    def _solve(
        self, gram: Gram, problem: Problem, limits: Limits, start: Iterate | None, seed: int
    ) -> Solution:
        return solve_pegasos(gram, problem, limits, start, options=self._options, seed=seed)

    def _store_solutions(self, X: Any, gram: Gram, solutions: list[Solution]) -> None:
        self.__dict__.pop("_streams", None)
        super()._store_solutions(X, gram, solutions)

    def _fit_chunk(self, X: Any, problems: Problems, n_samples: int | None) -> Self:
        """Take one pass over X for each problem, going on from any earlier fit."""
        if "_streams" not in vars(self):
            if n_samples is not None and n_samples < X.shape[0]:
                raise InputError(f"n_samples is {n_samples}, but this chunk has {X.shape[0]} rows.")
            samples, seed = self._samples(X), draw_seed(self.random_state)
            fitted = "coef_" in vars(self)
            n = n_samples or (self._dual_shape[1] if fitted else samples.count)
            self._shift, self.n_iter_ = samples.shift, self.n_iter_ if fitted else 0
            self._streams = [
                PegasosStream(samples, make_problem(), n, self._options, seed)
                for make_problem in problems
            ]
            for k, stream in enumerate(self._streams if fitted else ()):
                moved = 0.0 if self._shift is None else inner(self.coef_[k], self._shift)
                stream.resume(self.coef_[k], self.intercept_[k] + moved, self.n_iter_)
        samples, streams = Samples(X, shift=self._shift), self._streams
        map_threads(
            lambda k: streams[k].fit_chunk(samples, problems[k]()),
            range(len(streams)),
            count_threads(self.n_jobs),
        )
        for stale in ("support_", "dual_coef_", "_dual_shape", "history_"):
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
        *,
        C: float = 1.0,
        class_weight: Any = None,
        loss: str = "hinge",
        fit_intercept: bool = True,
        kernel: str = "linear",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        cache_size: float = 1024,
        projection: bool = True,
        average: bool = True,
        batch_size: int = 1,
        tol: float = 1e-2,
        max_iter: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        history: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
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
        return self._fit_chunk(X, self._one_vs_rest(y, weights), n_samples)


@document
class PegasosRegressor(_Pegasos, Regressor):
    """Epsilon-SVR by stochastic subgradient steps.

    Solved by Pegasos. An iteration is an epoch, and a fit needs epochs in proportion to C.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        kernel: str = "linear",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        cache_size: float = 1024,
        projection: bool = True,
        average: bool = True,
        batch_size: int = 1,
        tol: float = 1e-2,
        max_iter: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        history: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

    @_if_linear
    def partial_fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, n_samples: int | None = None
    ) -> Self:
        """Take one pass over a chunk, as `PegasosClassifier.partial_fit` does."""
        X, y, weights = self._check(X, y, sample_weight, reset="coef_" not in vars(self))
        return self._fit_chunk(X, self._make_problems(y, weights), n_samples)

"""What the six estimators share: fitting their problems, and deciding."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from webclf.errors import InputError
from webclf.estimators.inputs import Rule, check_parameters, check_rows, check_weights, draw_seed
from webclf.jit import clock
from webclf.solvers.expansion import decision_values
from webclf.solvers.gram import Gram
from webclf.solvers.kernels import Kernel
from webclf.solvers.loss import Problem
from webclf.solvers.monitor import Iterate, Limits, Solution, Stop
from webclf.solvers.samples import Samples, inner, squared_norm
from webclf.solvers.warm_start import start_from
from webclf.threads import count_threads, map_threads

# Each is built in the thread that solves it, so that they are not all in memory at once.
Problems = Sequence[Callable[[], Problem]]

_CAUSES = {
    Stop.MAX_ITER: (
        "reached max_iter",
        "Raise max_iter. Unscaled features and a large C need more.",
    ),
    Stop.MAX_TIME: (
        "reached max_time",
        "Raise max_time. Unscaled features and a large C need more.",
    ),
    Stop.ROUNDING: (
        "was stopped by rounding errors",
        "Scale the features and targets, lower C, gamma or degree, or raise tol.",
    ),
}


class SVM(BaseEstimator, ABC):
    """One or more problems over the same samples. Subclasses add a task and a solver."""

    _rules: ClassVar[dict[str, Rule]]
    # Solvers that lack one of these parameters behave as if it had this value.
    kernel = "linear"
    loss = ""
    fit_intercept = True
    cache_size = 0.0

    C: float
    tol: float
    gamma: float | str
    degree: int
    coef0: float
    max_iter: int | None
    max_time: float | None
    history: bool
    warm_start: bool
    n_jobs: int | None
    random_state: Any

    def _store_parameters(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's arguments as they are, as scikit-learn requires."""
        self.__dict__.update((name, value) for name, value in arguments.items() if name != "self")

    @abstractmethod
    def _check_target(self, y: Any, count: int) -> np.ndarray:
        """Return y as a checked array of `count` values."""

    @abstractmethod
    def _make_problems(self, y: np.ndarray, weights: np.ndarray) -> Problems:
        """Return the problems for these targets and sample weights."""

    @abstractmethod
    def _solve(
        self, gram: Gram, problem: Problem, limits: Limits, start: Iterate | None, seed: int
    ) -> Solution:
        """Solve one problem."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit until the model is within `tol` of the exact one, or warn and say why it is not."""
        began = clock()
        X, y, weights = self._check(X, y, sample_weight)
        problems = self._make_problems(y, weights)
        gram = self._gram(self._samples(X), weights)
        solutions = self._solve_all(gram, problems, self._starts(gram, problems), began)
        self._store_solutions(X, gram, solutions)
        if shortfall := worst_shortfall(solutions, self.tol):
            shortfall.warn(type(self).__name__)
        return self

    def _check(
        self, X: Any, y: Any, sample_weight: Any, reset: bool = True
    ) -> tuple[Any, np.ndarray, np.ndarray]:
        """Check the parameters, and return X, y and the weights as checked arrays."""
        check_parameters(self, self._rules)
        X = check_rows(self, X, reset)
        if self.kernel == "precomputed" and X.shape[0] != X.shape[1]:
            raise InputError(f"A precomputed kernel must be a square matrix, not {X.shape}.")
        return X, self._check_target(y, X.shape[0]), check_weights(sample_weight, X.shape[0])

    def _samples(self, X: Any) -> Samples:
        """Return X for the solvers, centred if that changes only the intercept."""
        n_threads = count_threads(self.n_jobs)
        if self.kernel == "precomputed" and sparse.issparse(X):
            X = X.toarray()
        samples = Samples(X, n_threads)
        if self.kernel == "rbf" or (self.kernel == "linear" and self.fit_intercept):
            return samples.centred(n_threads, when_above=0.75)
        return samples

    def _gram(self, samples: Samples, weights: np.ndarray) -> Gram:
        """Return the kernel matrix, with gamma resolved."""
        kernel = Kernel(self.kernel)
        if self.kernel in ("rbf", "poly"):
            gamma = _resolve_gamma(self.gamma, samples, weights)
            kernel = Kernel(self.kernel, gamma, int(self.degree), float(self.coef0))
        budget = self.cache_size * 2**20
        return Gram(samples, kernel, samples.all, budget, count_threads(self.n_jobs))

    def _betas(self) -> np.ndarray:
        """Return `dual_coef_` with a column for every training row."""
        betas = np.zeros(self._dual_shape)
        betas[:, self.support_] = self.dual_coef_
        return betas

    def _starts(self, gram: Gram, problems: Problems) -> list[Iterate | None]:
        """Return each problem's warm start, or None for a cold one."""
        shape = (len(problems), gram.samples.count)
        if not self.warm_start or getattr(self, "_dual_shape", None) != shape:
            return [None] * len(problems)
        betas = self._betas()
        return [
            start_from(gram, make_problem(), beta)
            for make_problem, beta in zip(problems, betas, strict=True)
        ]

    def _solve_all(
        self, gram: Gram, problems: Problems, starts: Sequence[Iterate | None], began: float
    ) -> list[Solution]:
        """Solve every problem: each in a thread of its own, unless they share a cache."""
        seed = draw_seed(self.random_state)
        max_iter = None if self.max_iter == -1 else self.max_iter
        deadline = began + (self.max_time or np.inf)
        at_once = 1 if gram.caches_rows else min(gram.n_threads, len(problems))
        gram = replace(gram, n_threads=gram.n_threads // at_once)

        def solve(k: int, waiting: int, start: Iterate | None) -> Solution:
            # Each problem may use its share of the time left, so that the last gets some too.
            now, turns = clock(), -(-waiting // at_once)
            limits = Limits(self.tol, max_iter, now + (deadline - now) / turns, self.history, now)
            return self._solve(gram, problems[k](), limits, start, seed + k)

        count = len(problems)
        solutions = map_threads(lambda k: solve(k, count - k, starts[k]), range(count), at_once)
        cut_short = [k for k in range(count) if solutions[k].stop is Stop.MAX_TIME]
        while cut_short and clock() < deadline:
            k = cut_short.pop()
            again = solve(k, at_once * (len(cut_short) + 1), solutions[k].point)
            solutions[k] = solutions[k].continued_by(again)
        return solutions

    def _store_solutions(self, X: Any, gram: Gram, solutions: list[Solution]) -> None:
        """Set the fitted attributes."""
        for stale in ("coef_", "support_vectors_", "history_"):
            self.__dict__.pop(stale, None)
        betas = np.array([solution.point.beta for solution in solutions])
        self._dual_shape = betas.shape
        self.kernel_ = gram.kernel
        self.support_ = np.flatnonzero(betas.any(axis=0))
        self.dual_coef_ = betas.take(self.support_, axis=1)
        self.intercept_ = np.array([solution.intercept for solution in solutions])
        self.objective_ = sum(solution.objective for solution in solutions)
        self.duality_gap_ = max(solution.gap for solution in solutions)
        self.converged_ = all(solution.stop is Stop.CONVERGED for solution in solutions)
        self._gap_scale = sum(solution.gap_scale for solution in solutions)
        self.n_iter_ = max(solution.n_iter for solution in solutions)
        if self.history:
            self.history_ = [solution.history for solution in solutions]
        if self.kernel == "linear":
            points, samples = [solution.point for solution in solutions], gram.samples
            weights = [samples.combine(p.beta) if p.w is None else p.w for p in points]
            self._store_weights(weights, samples.shift)
        elif self.kernel != "precomputed":
            self.support_vectors_ = X[self.support_]

    def _store_weights(self, weights: list[Any], shift: np.ndarray | None) -> None:
        """Set `coef_`, and move the intercept back to the uncentred rows."""
        self.coef_ = np.array(weights)
        if shift is not None:
            self.intercept_ -= [inner(w, shift) for w in self.coef_]

    def _decision_values(self, X: Any) -> np.ndarray:
        """Return each problem's decision values as a column."""
        if "intercept_" not in vars(self):
            check_is_fitted(self, "intercept_")
        X, n_threads = check_rows(self, X, reset=False), count_threads(self.n_jobs)
        if self.kernel_.name in ("rbf", "poly"):
            return decision_values(
                self.kernel_, self.support_vectors_, self.dual_coef_, self.intercept_, X, n_threads
            )
        if self.kernel_.name == "linear":
            weights = np.ascontiguousarray(self.coef_, float)
        else:
            weights = self._betas()
        samples = Samples(X, n_threads)
        if len(weights) > 2 and not sparse.issparse(X):
            return X @ weights.T + self.intercept_
        return np.array([samples.dots(w, n_threads) for w in weights]).T + self.intercept_

    def __sklearn_is_fitted__(self) -> bool:
        return "intercept_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags


class Shortfall(NamedTuple):
    """How and why a fit missed its tolerance."""

    gap: float
    tol: float
    stop: Stop

    def warn(self, what: str) -> None:
        """Give a `ConvergenceWarning` about `what`, with the cause and the way out."""
        cause, advice = _CAUSES[self.stop]
        if self.gap > self.tol:
            state = f"above tol={self.tol:g}"
        else:
            state = (
                f"within tol={self.tol:g} but not small beside what the model gains over a "
                "constant, so its predictions may be off"
            )
            advice += " A rare class, an outlier, or a very small C or gamma makes that gain small."
        message = f"{what} {cause} at a duality gap of {self.gap:.3g}, {state}. {advice}"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)


def worst_shortfall(solutions: list[Solution], tol: float) -> Shortfall | None:
    """Return the shortfall of the unconverged problem with the largest gap, if there is one."""
    missed = [Shortfall(s.gap, tol, s.stop) for s in solutions if s.stop is not Stop.CONVERGED]
    return max(missed, key=lambda shortfall: shortfall.gap, default=None)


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

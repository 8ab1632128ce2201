"""What the six estimators share: fitting their problems, and deciding."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from inspect import signature
from itertools import chain
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from webclf.errors import InputError
from webclf.estimators.inputs import Rule, check_parameters, check_rows, check_weights, draw_seed
from webclf.estimators.kernels import (
    call_kernel,
    count_rows,
    is_held_whole,
    resolve_kernel,
    sigmoid_values,
)
from webclf.jit import clock
from webclf.solvers.expansion import Coefficients, Expansion
from webclf.solvers.gram import Gram
from webclf.solvers.kernels import Kernel
from webclf.solvers.loss import Problem
from webclf.solvers.monitor import Iterate, Limits, Solution, Stop
from webclf.solvers.pairs import batches
from webclf.solvers.samples import Samples, even_spans
from webclf.solvers.sparse_input import check_sparse
from webclf.solvers.warm_start import starts_from
from webclf.threads import count_threads, map_threads

# Each is built in the thread that solves it, so that they are not all in memory at once.
ProblemMakers = Sequence[Callable[[], Problem]]
# Solves the block of problems with these numbers, within these limits, from these starts.
BlockSolver = Callable[[Sequence[int], Limits, Sequence[Iterate | None]], list[Solution]]

# With `tol=None`, a fit aims at this gap and does not warn if it ends short of it.
_UNCHECKED_TOL = 1e-2
# With fewer values in X, waking a thread takes longer than the work that it would share.
_FEW_VALUES = 4000
# Stands for an infinite C. Once no sample is inside the margin, a larger one changes nothing.
_HARD_MARGIN = 1e8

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


class Schedule(NamedTuple):
    """A solver, the most problems in one of its blocks, and how many blocks may run at once."""

    solver: BlockSolver
    block_size: int
    at_once: int


class SVM(BaseEstimator, ABC):
    """One or more problems over the same samples. Subclasses add a task and a solver."""

    _rules: ClassVar[dict[str, Rule]]
    # Solvers that lack one of these parameters behave as if it had this value.
    kernel: Any = "linear"
    loss = ""
    fit_intercept = True
    cache_size = 0.0
    # Whether there is a problem for each pair of classes, as opposed to each class or just one.
    _by_pairs = False

    C: float
    tol: float | None
    gamma: float | str
    degree: int
    coef0: float
    max_iter: int | None
    max_time: float | None
    history: bool
    warm_start: bool
    n_jobs: int | None
    random_state: Any
    verbose: int
    n_iter_: Any
    n_support_: np.ndarray

    def _store_parameters(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's arguments as they are, as scikit-learn requires."""
        self.__dict__.update((name, value) for name, value in arguments.items() if name != "self")

    @abstractmethod
    def _check_target(self, y: Any, count: int) -> np.ndarray:
        """Return y as a checked array of `count` values."""

    @abstractmethod
    def _make_problems(self, y: np.ndarray, weights: np.ndarray) -> ProblemMakers:
        """Return the problems for these targets and sample weights."""

    @abstractmethod
    def _solver(self, gram: Gram, problems: ProblemMakers, limits: Limits) -> Schedule:
        """Return the solver of these problems, and how it takes them."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit until the model is within `tol` of the exact one, or warn and say why it is not."""
        began = clock()
        X, y, weights = self._check(X, y, sample_weight)
        problems = self._make_problems(y, weights)
        matrix, kernel = self._kernel_input(X, weights)
        gram = self._gram(self._samples(matrix), weights)
        gram.single_use = len(problems) == 1
        solutions = self._solve_all(gram, problems, self._starts(gram, problems), began)
        self._store_solutions(X, gram, solutions)
        self.kernel_ = kernel or gram.kernel
        if self.verbose:
            self._report(solutions, clock() - began)
        if shortfall := worst_shortfall(solutions, self.tol):
            shortfall.warn(type(self).__name__)
        return self

    def _check(
        self, X: Any, y: Any, sample_weight: Any, reset: bool = True
    ) -> tuple[Any, np.ndarray, np.ndarray]:
        """Check the parameters, and return X, y and the weights as checked arrays."""
        self._check_parameters()
        if callable(self.kernel):
            check_sparse(X)
        else:
            X = check_rows(self, X, reset)
        if self.kernel == "precomputed" and X.shape[0] != X.shape[1]:
            raise InputError(f"A precomputed kernel must be a square matrix, not {X.shape}.")
        count = count_rows(X)
        return X, self._check_target(y, count), check_weights(sample_weight, count)

    def _check_parameters(self) -> None:
        check_parameters(self, self._rules)

    def _costs(self, weights: np.ndarray) -> np.ndarray:
        """Return each sample's C, before any class weights."""
        return (_HARD_MARGIN if np.inf == self.C else self.C) * weights

    def _kernel_input(self, X: Any, weights: np.ndarray) -> tuple[Any, Kernel | None]:
        """Return what the solvers read, and the kernel if it is one that they do not know."""
        if callable(self.kernel):
            return call_kernel(self.kernel, X, X), None
        if self.kernel == "sigmoid":
            kernel = resolve_kernel(self, Samples(X), weights)
            return sigmoid_values(kernel, X, X, np.float32), kernel
        return X, None

    def _samples(self, X: Any) -> Samples:
        """Return X for the solvers, centred if that changes only the intercept."""
        n_threads = self._threads_for(X)
        if self.kernel == "precomputed" and sparse.issparse(X):
            X = X.toarray()
        samples = Samples(X, n_threads)
        if self.kernel == "rbf" or (self.kernel == "linear" and self.fit_intercept):
            return samples.centred(n_threads, when_above=0.75)
        return samples

    def _threads_for(self, X: Any) -> int:
        """Return the threads for one pass over X, without asking where they cannot pay."""
        return count_threads(self.n_jobs) if X.size > _FEW_VALUES else 1

    def _gram(self, samples: Samples, weights: np.ndarray) -> Gram:
        """Return the kernel matrix, with gamma resolved."""
        kernel = Kernel("precomputed" if is_held_whole(self.kernel) else self.kernel)
        if self.kernel in ("rbf", "poly"):
            kernel = resolve_kernel(self, samples, weights)
        budget = self.cache_size * 2**20
        return Gram(samples, kernel, samples.all, budget, count_threads(self.n_jobs))

    def _subsets(self, gram: Gram, count: int) -> list[np.ndarray]:
        """Return the rows of each of `count` problems."""
        return [gram.samples.all] * count

    def _pack(self, betas: list[np.ndarray]) -> np.ndarray:
        """Lay the problems' betas out as `dual_coef_` does, with a column for every row."""
        return np.array(betas)

    def _unpack(self, packed: np.ndarray) -> list[np.ndarray]:
        """Return each problem's beta."""
        return list(packed)

    def _starts(self, gram: Gram, problems: ProblemMakers) -> list[Iterate | None]:
        """Return each problem's beta from the last fit, or None for a cold start."""
        layout = len(problems), gram.samples.count, self._by_pairs
        if not self.warm_start or getattr(self, "_layout", None) != layout:
            return [None] * len(problems)
        packed = np.zeros((len(self.dual_coef_), gram.samples.count))
        packed[:, self.support_] = self.dual_coef_
        return [Iterate(beta) for beta in self._unpack(packed)]

    def _block_size(self, gram: Gram) -> int:
        """Return how many problems on all the samples, such as folds, are best solved together."""
        return 1

    def _schedule(
        self, solve: Callable[..., list[Solution]], gram: Gram, problems: ProblemMakers
    ) -> Schedule:
        """Return the schedule for `solve(gram, problems, limits, starts, seed=...)`."""
        block_size = self._block_size(gram)
        alone = gram.caches_rows or gram.samples.rows.values.size < _FEW_VALUES
        at_once = 1 if alone else min(gram.n_threads, -(-len(problems) // block_size))
        gram = replace(gram, n_threads=gram.n_threads // at_once)
        seed = draw_seed(self.random_state)

        def solver(
            numbers: Sequence[int], limits: Limits, starts: Sequence[Iterate | None]
        ) -> list[Solution]:
            block = [problems[k]() for k in numbers]
            betas = [start.beta for start in starts if start and start.outputs is None]
            starts = starts_from(gram, block, betas) if betas else starts
            return solve(gram, block, limits, starts, seed=seed + numbers[0])

        return Schedule(solver, block_size, at_once)

    def _solve_all(
        self, gram: Gram, problems: ProblemMakers, starts: Sequence[Iterate | None], began: float
    ) -> list[Solution]:
        """Solve every problem, in threads and within `max_time`."""
        tol, max_iter = self.tol or _UNCHECKED_TOL, None if self.max_iter == -1 else self.max_iter
        deadline = began + (self.max_time or np.inf)
        solver, block_size, at_once = self._solver(
            gram, problems, Limits(tol, max_iter, deadline, self.history)
        )

        def share(waiting: int) -> Limits:
            # Each block may use its share of the time left, so that the last gets some too.
            now, turns = clock(), -(-waiting // at_once)
            return Limits(tol, max_iter, now + (deadline - now) / turns, self.history, now)

        count = len(problems)
        blocks = even_spans(count, -(-count // block_size))

        def solve_block(number: int) -> list[Solution]:
            block = blocks[number]
            return solver(block, share(len(blocks) - number), starts[block.start : block.stop])

        solutions = list(chain.from_iterable(map_threads(solve_block, range(len(blocks)), at_once)))
        cut_short = [k for k in range(count) if solutions[k].stop is Stop.MAX_TIME]
        while cut_short and clock() < deadline:
            k = cut_short.pop()
            [again] = solver([k], share(at_once * (len(cut_short) + 1)), [solutions[k].point])
            solutions[k] = solutions[k].continued_by(again)
        return solutions

    def _order_support(self, support: np.ndarray) -> np.ndarray:
        """Return the rows of the support vectors, in the order of `support_`."""
        return support

    def _store_solutions(self, X: Any, gram: Gram, solutions: list[Solution]) -> None:
        """Set the fitted attributes."""
        for stale in ("coef_", "support_vectors_", "history_", "_training_rows"):
            self.__dict__.pop(stale, None)
        points, samples = [solution.point for solution in solutions], gram.samples
        betas = self._pack([point.beta for point in points])
        self._layout = len(solutions), samples.count, self._by_pairs
        self._prepared: dict[str, Any] = {}
        self.kernel_, self.shape_fit_ = gram.kernel, getattr(X, "shape", (samples.count,))
        self.support_ = self._order_support(np.flatnonzero(betas.any(axis=0)))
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
            self._store_linear(gram, points)
        elif callable(self.kernel):
            self._training_rows = X
        elif self.kernel != "precomputed":
            self.support_vectors_ = X[self.support_]

    def _store_linear(self, gram: Gram, points: list[Iterate]) -> None:
        """Set `coef_` from the problems' solutions."""
        samples, subsets = gram.samples, self._subsets(gram, len(points))
        weights = [
            samples.combine(point.beta, rows) if point.w is None else point.w
            for point, rows in zip(points, subsets, strict=True)
        ]
        self._store_weights(weights, samples.shift)

    def _store_weights(self, weights: list[Any], shift: np.ndarray | None) -> None:
        """Set `coef_`, and move the intercept back to the uncentred rows."""
        self.coef_ = np.array(weights)
        if shift is not None:
            self.intercept_ -= np.einsum("ij,j->i", self.coef_, shift)

    def _report(self, solutions: list[Solution], seconds: float) -> None:
        """Print how each problem ended."""
        for number, solution in enumerate(solutions, 1):
            print(
                f"[{type(self).__name__}] problem {number} of {len(solutions)}: "
                f"{solution.n_iter} iterations, objective {solution.objective:.6g}, "
                f"gap {solution.gap:.2g}, {solution.stop.name.lower()}"
            )
        print(f"[{type(self).__name__}] fitted in {seconds:.3g} s")

    def _decision_values(
        self, X: Any, reduce: Callable[[np.ndarray], np.ndarray] = np.asarray
    ) -> np.ndarray:
        """Return each problem's decision values as a column, or what `reduce` makes of them."""
        if "intercept_" not in vars(self):
            check_is_fitted(self, "intercept_")
        if "_training_rows" in vars(self):
            check_sparse(X)
            X = call_kernel(self.kernel, X, self._training_rows)
        else:
            X = check_rows(self, X, reset=False)
        n_kernel_values = self.support_.size if self.kernel_.name == "sigmoid" else 0
        parts = batches(X.shape[0], len(self.intercept_) + n_kernel_values)
        if len(parts) == 1:
            return reduce(self._batch_values(X))
        return np.concatenate([reduce(self._batch_values(X[part])) for part in parts])

    def _batch_values(self, X: Any) -> np.ndarray:
        """Return the decision values of checked rows."""
        name = self.kernel_.name
        if name in ("rbf", "poly") or (name == "linear" and "coef_" not in vars(self)):
            n_threads = count_threads(self.n_jobs) if X.shape[0] > 1 else 1
            return self._expansion().values(X, self.intercept_, n_threads)
        n_threads = self._threads_for(X)
        samples = Samples(X, n_threads)  # This also checks that X is finite.
        if name == "sigmoid":
            kernel_rows = sigmoid_values(self.kernel_, X, self.support_vectors_)
            return self._coefficients().weigh(kernel_rows) + self.intercept_
        if name == "precomputed":
            kernel_rows = (X.toarray() if sparse.issparse(X) else X).take(self.support_, axis=1)
            return self._coefficients().weigh(kernel_rows) + self.intercept_
        weights = np.array(self.coef_, float, copy=None, order="C", ndmin=2)
        if len(weights) > 2 and not sparse.issparse(X):
            return X @ weights.T + self.intercept_
        return np.array([samples.dots(w, n_threads) for w in weights]).T + self.intercept_

    def _coefficients(self) -> Coefficients:
        """Return `dual_coef_` laid out for prediction, which is done at the first call."""
        kept = self._prepared.get("coefficients")
        if kept is None or kept.dual_coef is not self.dual_coef_:
            kept = Coefficients(self.dual_coef_, self.n_support_ if self._by_pairs else None)
            self._prepared.clear()
            self._prepared["coefficients"] = kept
        return kept

    def _expansion(self) -> Expansion:
        """Return the support vectors laid out for prediction, which is done at the first call."""
        coefficients, kept = self._coefficients(), self._prepared.get("expansion")
        if kept is None:
            kept = Expansion(self.kernel_, self.support_vectors_, coefficients)
            self._prepared["expansion"] = kept
        return kept

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what is laid out for prediction, which suits only this processor."""
        return {name: part for name, part in super().__getstate__().items() if name != "_prepared"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Give default values to the parameters that a pickle from an older release lacks."""
        defaults = {name: given.default for name, given in signature(type(self)).parameters.items()}
        super().__setstate__(
            defaults | state | ({"_prepared": {}} if "intercept_" in state else {})
        )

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


def worst_shortfall(solutions: list[Solution], tol: float | None) -> Shortfall | None:
    """Return the shortfall of the unconverged problem with the largest gap, if there is one."""
    if tol is None:
        return None
    missed = [Shortfall(s.gap, tol, s.stop) for s in solutions if s.stop is not Stop.CONVERGED]
    return max(missed, key=lambda shortfall: shortfall.gap, default=None)

"""SMO for many small problems, such as the pairs of one against one.

A small problem takes less time to solve than Python takes to set up and watch the solver. So its
kernel matrix is computed whole, and one compiled call takes the steps and certifies them. A
problem that this does not finish goes on in the general solver.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numba import uint64

from webclf.jit import clock, inline, jit, loop
from webclf.solvers.baseline import Baseline, fit_baseline
from webclf.solvers.gram import Gram
from webclf.solvers.intercept import best_intercept
from webclf.solvers.kernels import Formula, Kernel
from webclf.solvers.loss import Problem, sample_loss
from webclf.solvers.monitor import Iterate, Limits, Solution, Stop
from webclf.solvers.objective import sum_samples
from webclf.solvers.products import apply_kernel
from webclf.solvers.samples import Samples
from webclf.solvers.simd import aligned_empty, padded
from webclf.solvers.smo_steps import Subproblem, prepare, slope_range, take_steps
from webclf.solvers.stopping import gap_scale, relative_gap
from webclf.solvers.warm_start import feasible_start, rescale, start_from

Solver = Callable[[Gram, Problem, Limits, Iterate | None], Solution]

# The most rows of a small problem.
SMALL = 768
# Up to this many samples, copying inner products costs less than laying out each subset.
_FEW_SAMPLES = 1536
_STEPS_PER_SAMPLE = 20
_MOST_ROUNDS = 24
# A round cuts its violation to this share.
_REDUCTION = 0.1
# Below this gap float32 is not worth trying, and below the next the general solver is needed.
_FINEST_SINGLE_GAP = 1e-5
_FINEST_GAP = 1e-9
_NO_HISTORY = np.empty((0, 3))

_gap_scale = inline(gap_scale)


class Subsets:
    """Solves problems on subsets of the samples, which share their inner products."""

    def __init__(
        self, gram: Gram, subsets: list[np.ndarray], limits: Limits, general: Solver, blocks: bool
    ) -> None:
        """Without `blocks`, even small problems go to the `general` solver."""
        self._general, self._subsets = general, subsets
        sizes, n = [rows.size for rows in subsets], gram.members.size
        self._blocks = blocks and not limits.history and limits.tol >= _FINEST_GAP
        self._blocks &= min(sizes) <= SMALL
        self.caches_rows = gram.caches_rows and not (self._blocks and max(sizes) <= SMALL)
        """Whether some problem fills a cache, so that only one may be solved at a time."""
        self._gram, self._products = gram, None
        if not self._blocks:
            return
        exact = gram.needs_double or gram.kernel.name in ("linear", "precomputed")
        if exact or limits.tol < _FINEST_SINGLE_GAP:
            gram = gram.in_float64()
        self._block_gram = gram
        self._rounding = np.finfo(gram.dtype).eps * gram.kernel.sensitivity(gram.samples.norms)
        fits = n * n * np.dtype(gram.dtype).itemsize <= gram.cache_bytes
        pays = gram.caches_rows or (len(subsets) > 1 and n <= _FEW_SAMPLES)
        if fits and pays and max(sizes) <= SMALL and gram.kernel.name != "precomputed":
            key = f"products in {np.dtype(gram.dtype)}"
            if key not in gram.kept:
                gram.kept[key] = replace(gram, kernel=Kernel("linear")).block(gram.samples.all)
            self._products = gram.kept[key]

    def solve(
        self, k: int, problem: Problem, limits: Limits, start: Iterate | None, n_threads: int
    ) -> Solution:
        """Solve the problem on subset k. `start` need hold only a beta."""
        rows, used = self._subsets[k], 0
        if self._blocks and rows.size <= SMALL and clock() < limits.deadline:
            solution = self._solve_block(rows, problem, limits, start)
            if solution.stop is Stop.CONVERGED:
                return solution
            used = solution.n_iter
            # A linear fit has faster ways to a large C than going on from here.
            if self._gram.kernel.name != "linear":
                start = Iterate(solution.point.beta)
        gram = replace(self._own_gram(rows), kernel=self._gram.kernel, n_threads=n_threads)
        if start is not None and start.outputs is None:
            start = start_from(gram, problem, start.beta)
        left = limits.max_iter and limits.max_iter - used
        solution = self._general(gram, problem, limits._replace(max_iter=left), start)
        return solution._replace(n_iter=used + solution.n_iter)

    def _own_gram(self, rows: np.ndarray) -> Gram:
        """Return the kernel matrix of a subset, as samples of their own."""
        gram = self._gram
        if rows is gram.samples.all:
            return gram
        key = f"rows {rows[0]} to {rows[-1]}"
        if own := gram.kept.get(key):
            return own
        X = gram.samples.X
        samples = Samples(X[np.ix_(rows, rows)] if gram.kernel.name == "precomputed" else X[rows])
        own = Gram(samples, gram.kernel, samples.all, gram.cache_bytes)
        if gram.caches_rows:
            # A search comes back for the same cache with each C, fold and gamma. One fit does not.
            total = sum(s.size * (4 * s.size + 16 * samples.row_length) for s in self._subsets)
            gram.kept[key] = own if key in gram.kept and total <= gram.cache_bytes else None
        return own

    def _block(self, rows: np.ndarray) -> np.ndarray:
        """Return the whole kernel matrix of a subset."""
        gram = self._block_gram
        if self._products is None:
            return replace(gram, n_threads=1).block(rows)
        block = aligned_empty((rows.size, padded(rows.size)), gram.dtype)
        _copy_block(self._products, rows, gram.samples.norms, gram.kernel.formula, block)
        return block

    def _solve_block(
        self, rows: np.ndarray, problem: Problem, limits: Limits, start: Iterate | None
    ) -> Solution:
        block, baseline = self._block(rows), fit_baseline(problem)
        beta, outputs = np.zeros(rows.size), np.zeros(rows.size)
        if start is not None:
            beta = feasible_start(problem, baseline, start.beta, self._gram.diagonal[rows])
            _add_rows(block, beta, outputs)
            start = rescale(problem, Iterate(beta, outputs))
            beta[:], outputs[:] = start.beta, start.outputs
        max_steps = _STEPS_PER_SAMPLE * max(rows.size, 100)
        if limits.max_iter:
            max_steps = min(max_steps, limits.max_iter // 2)
        space, rounding = aligned_empty((4, block.shape[1]), block.dtype), self._rounding[rows]
        b, primal, gap, scale, noise, steps = _descend(
            problem, baseline, block, space, rounding, beta, outputs, limits.tol, max_steps
        )
        point, stop = Iterate(beta, outputs, None, noise), Stop.MAX_ITER
        if gap <= limits.tol * min(primal, scale) < np.inf:
            steps, stop = max(steps, 1), Stop.CONVERGED
        return Solution(
            point, b, primal, relative_gap(primal, gap), scale, steps, _NO_HISTORY, stop
        )


@jit
def _copy_block(
    products: np.ndarray, rows: np.ndarray, norms: np.ndarray, formula: Formula, block: np.ndarray
) -> None:
    """Fill `block` with the kernel among these rows, from the inner products of all samples."""
    own_norms = np.zeros(block.shape[1], block.dtype)
    for i in range(rows.size):
        own_norms[i], source, target = norms[rows[i]], products[rows[i]], block[i]
        for j in range(rows.size):
            target[j] = source[uint64(rows[j])]
        for j in range(rows.size, target.size):
            target[j] = 0
    apply_kernel(formula, own_norms[: rows.size], own_norms, np.arange(rows.size), block)


@loop
def _add_rows(block: np.ndarray, weights: np.ndarray, outputs: np.ndarray) -> None:
    """Add weights @ block to `outputs`."""
    for i in range(weights.size):
        weight, row = weights[i], block[i]
        if weight != 0:
            for j in range(outputs.size):
                outputs[j] += weight * row[j]


@jit
def _descend(
    problem: Problem,
    baseline: Baseline,
    block: np.ndarray,
    space: np.ndarray,
    rounding: np.ndarray,
    beta: np.ndarray,
    outputs: np.ndarray,
    tol: float,
    max_steps: int,
) -> tuple[float, float, float, float, float, int]:
    """Improve beta and its outputs in rounds, until they pass both tests of `stopping`.

    Return b, P, P - D, the gap's scale, the outputs' rounding error and the number of steps.
    """
    n, constant_loss = beta.size, 0.0
    space[:] = 0
    sub = Subproblem(space[0], space[1], space[2], space[3], beta, problem)
    for i in range(n):
        sub.diagonal[i] = block[i, i]
        constant_loss += sample_loss(problem, i, problem.target[i] - baseline.intercept)
    prepare(sub)
    slots, last_used, change = np.arange(n), np.zeros(n, np.int64), np.empty(n)
    steps = rounds = 0
    while True:
        w_squared = beta_squared = variance = 0.0
        for i in range(n):
            w_squared += beta[i] * outputs[i]
            beta_squared += beta[i] ** 2
            variance += (beta[i] * rounding[i]) ** 2
        b, noise = best_intercept(problem, outputs), np.sqrt(variance)
        loss, gap = sum_samples(problem, beta, outputs, b, noise)
        primal, gap = w_squared / 2 + loss, gap + noise * np.sqrt(beta_squared)
        # Where the gain is lost in the rounding of P, the general solver must judge.
        scale = _gap_scale(tol, (1 - 1e-12) * constant_loss - primal + gap, baseline.loss, 0.0)
        if gap <= tol * min(primal, scale) or steps >= max_steps or rounds == _MOST_ROUNDS:
            return b, primal, gap, scale, noise, steps

        for i in range(n):
            sub.residual[i], change[i] = problem.target[i] - outputs[i] - b, beta[i]
        low, high = slope_range(sub)
        violation = max(_REDUCTION * (high - low), 0.0)
        steps = take_steps(sub, True, None, block, slots, last_used, violation, steps, max_steps)[0]
        for i in range(n):
            change[i] = beta[i] - change[i]
        _add_rows(block, change, outputs)
        rounds += 1

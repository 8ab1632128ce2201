"""SMO for many small problems, such as the pairs of one against one.

A small problem takes less time to solve than Python takes to set up and watch the solver. So its
kernel matrix is computed whole, and one compiled call takes the steps and certifies them. A
problem that this does not finish goes on in the general solver.
"""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from webclf.jit import clock, inline, jit, loop
from webclf.solvers.baseline import Baseline, fit_baseline
from webclf.solvers.gram import Gram
from webclf.solvers.intercept import best_intercept
from webclf.solvers.kernels import Kernel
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
_SMALL = 768
# Up to this many samples, copying inner products costs less than laying out each subset.
_FEW_SAMPLES = 1536
# Beyond these, the general solver takes over.
_STEPS_PER_SAMPLE = 20
_FEWEST_STEPS = 2000
_MOST_ROUNDS = 24
# A round cuts its violation to this share.
_REDUCTION = 0.1
# Below this gap float32 is not worth trying, and below the next the general solver is needed.
_FINEST_SINGLE_GAP = 1e-5
_FINEST_GAP = 1e-9
_EPSILON = {dtype: float(np.finfo(dtype).eps) for dtype in (np.float32, np.float64)}
_NO_HISTORY = np.empty((0, 3))

_gap_scale = inline(gap_scale)


class Subsets:
    """Solves problems on subsets of the samples, which share their inner products."""

    def __init__(
        self, gram: Gram, subsets: list[np.ndarray], limits: Limits, general: Solver, blocks: bool
    ) -> None:
        """Without `blocks`, even small problems go to the `general` solver."""
        self._gram, self._general, self._subsets = gram, general, subsets
        sizes, n = [rows.size for rows in subsets], gram.members.size
        blocks = blocks and not limits.history and limits.tol >= _FINEST_GAP
        all_small = blocks and max(sizes) <= _SMALL
        self.caches_rows = gram.caches_rows and not all_small
        """Whether some problem fills a cache, so that only one may be solved at a time."""
        self._precisions: list[Any] = []
        if blocks and min(sizes) <= _SMALL:
            exact = gram.needs_double or gram.kernel.name in ("linear", "precomputed")
            single = not exact and limits.tol >= _FINEST_SINGLE_GAP
            self._precisions = [np.float32, np.float64] if single else [np.float64]
            self._sensitivity = gram.kernel.sensitivity(gram.samples.norms)
        pays = gram.caches_rows or (len(subsets) > 1 and n <= _FEW_SAMPLES)
        # There may be a copy in each precision: 12 bytes for each product.
        self._shares_products = all_small and pays and 12 * n * n <= gram.cache_bytes
        row_bytes = 16 * gram.samples.row_length
        own_bytes = sum(size * (4 * size + row_bytes) for size in sizes)
        self._keeps_caches = self.caches_rows and own_bytes <= gram.cache_bytes
        self._lock = threading.Lock()

    def solve(
        self, k: int, problem: Problem, limits: Limits, start: Iterate | None, n_threads: int
    ) -> Solution:
        """Solve the problem on subset k. `start` need hold only a beta."""
        rows, used, latest = self._subsets[k], 0, start
        small = rows.size <= _SMALL and clock() < limits.deadline
        for dtype in self._precisions if small else ():
            max_steps = max(_STEPS_PER_SAMPLE * rows.size, _FEWEST_STEPS) - used
            if limits.max_iter:
                max_steps = min(max_steps, limits.max_iter // 2 - used)
            solution = self._solve_block(rows, dtype, problem, limits.tol, max_steps, latest)
            used, latest = used + solution.n_iter, Iterate(solution.point.beta)
            if solution.stop is Stop.CONVERGED:
                return solution._replace(n_iter=max(used, 1))
            if solution.stop is Stop.MAX_ITER:
                break
        # A linear fit has faster ways to a large C than going on from here.
        start = start if self._gram.kernel.name == "linear" else latest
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
        if self._keeps_caches:
            # A search comes back for the same cache with each C, fold and gamma. One fit does not.
            gram.kept[key] = own if key in gram.kept else None
        return own

    def _products(self, dtype: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return all samples' inner products, and each sample's place in that matrix."""
        gram, key = self._gram, f"products in {dtype.__name__}"
        with self._lock:
            if key not in gram.kept:
                # Samples go in the order in which subsets first name them, to be copied in runs.
                named, firsts = np.concatenate(self._subsets), np.full(gram.members.size, -1)
                firsts[named[::-1]] = np.arange(named.size)[::-1]
                order = firsts.argsort()
                products = replace(gram, kernel=Kernel("linear"), dtype=dtype).block(order)
                gram.kept[key] = products, order.argsort()
        return gram.kept[key]

    def _block(self, rows: np.ndarray, dtype: Any) -> np.ndarray:
        """Return the whole kernel matrix of a subset."""
        gram, given = self._gram, self._gram.kernel.name == "precomputed"
        if not given and not self._shares_products:
            return replace(gram, dtype=dtype, n_threads=1).block(rows)
        block = aligned_empty((rows.size, padded(rows.size)), dtype)
        if given:
            _copy_block(gram.samples.rows.values.reshape(-1, gram.samples.width), rows, block)
            return block
        products, places = self._products(dtype)
        _copy_block(products, places[rows], block)
        if gram.kernel.name != "linear":
            norms = np.zeros(block.shape[1], dtype)
            norms[: rows.size] = gram.samples.norms[rows]
            apply_kernel(gram.kernel.formula, norms, norms, gram.samples.all[: rows.size], block)
        return block

    def _solve_block(
        self,
        rows: np.ndarray,
        dtype: Any,
        problem: Problem,
        tol: float,
        max_steps: int,
        start: Iterate | None,
    ) -> Solution:
        """Solve a small problem in this precision, as far as that and `max_steps` allow."""
        block, baseline = self._block(rows, dtype), fit_baseline(problem)
        beta, outputs = np.zeros(rows.size), np.zeros(rows.size)
        if start is not None:
            beta = feasible_start(problem, baseline, start.beta, self._gram.diagonal[rows])
            _add_rows(block, beta, outputs)
            start = rescale(problem, Iterate(beta, outputs))
            beta[:], outputs[:] = start.beta, start.outputs
        space = aligned_empty((4, block.shape[1]), dtype)
        rounding = self._sensitivity[rows] * _EPSILON[dtype]
        b, primal, gap, scale, noise, steps = _descend(
            problem, baseline, block, space, rounding, beta, outputs, float(tol), max_steps
        )
        stop = Stop.MAX_ITER if steps >= max_steps else Stop.ROUNDING
        stop = Stop.CONVERGED if gap <= tol * min(primal, scale) < np.inf else stop
        point = Iterate(beta, outputs, None, noise)
        return Solution(
            point, b, primal, relative_gap(primal, gap), scale, steps, _NO_HISTORY, stop
        )


@jit
def _copy_block(matrix: np.ndarray, rows: np.ndarray, block: np.ndarray) -> None:
    """Copy these rows and columns of a matrix, a run of neighbouring columns at a time."""
    ends, n_runs = np.empty(rows.size, np.uint64), 0
    for j in range(1, rows.size + 1):
        ends[n_runs] = j
        n_runs += j == rows.size or rows[j] != rows[j - 1] + 1
    for i in range(rows.size):
        source, target, first = matrix[rows[i]], block[i], np.uint64(0)
        for run in range(n_runs):
            column = np.uint64(rows[first])
            for j in range(ends[run] - first):
                target[first + j] = source[column + j]
            first = ends[run]
        for j in range(first, np.uint64(target.size)):
            target[j] = 0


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
        # Steps cannot close a gap that is mostly the allowance for rounding.
        blurred = gap > 10 * sum_samples(problem, beta, outputs, b, 0.0)[1]
        if (
            gap <= tol * min(primal, scale)
            or blurred
            or steps >= max_steps
            or rounds == _MOST_ROUNDS
        ):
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

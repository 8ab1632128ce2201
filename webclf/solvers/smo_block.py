"""SMO for many small problems, such as the pairs of one against one.

A small problem takes less time to solve than Python takes to set up and watch the solver. So its
kernel matrix is computed whole, and one compiled call solves and certifies a whole block of such
problems. A problem that this does not finish goes on in the general solver.
"""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from webclf.jit import LANES, clock, inline, jit, loop
from webclf.solvers.baseline import fit_baseline
from webclf.solvers.gram import Gram
from webclf.solvers.intercept import best_intercept
from webclf.solvers.kernels import Formula, Kernel
from webclf.solvers.loss import Problem, sample_loss
from webclf.solvers.monitor import Iterate, Limits, Solution, Stop
from webclf.solvers.objective import balance, sum_samples
from webclf.solvers.products import apply_kernel
from webclf.solvers.samples import Samples
from webclf.solvers.simd import aligned_empty, padded
from webclf.solvers.smo_steps import Subproblem, prepare, slope_range, take_steps
from webclf.solvers.stopping import gap_scale, relative_gap
from webclf.solvers.warm_start import best_scale, scale_into_box, starts_from, with_allowed_signs

# `solve_smo`, with its options.
Solver = Callable[[Gram, Problem, Limits, Iterate | None, Solution | None], Solution]

# The most rows of a small problem.
_SMALL = 768
# The rows of all the problems in one compiled call, which must not keep Ctrl-C or threads waiting.
_ROWS_PER_CALL = 2048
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
_AS_GIVEN = Kernel("linear").formula
_NO_HISTORY = np.empty((0, 3))

_gap_scale = inline(gap_scale)
_fit_baseline = jit(fit_baseline)


class _Matrix(NamedTuple):
    """Where small problems find their kernel matrices."""

    values: np.ndarray
    places: np.ndarray
    """Each sample's row and column in `values`. If empty, that is the only problem's matrix."""
    formula: Formula
    """What turns those values into the kernel's."""
    norms: np.ndarray
    rounding: np.ndarray
    """The error to expect in each sample's kernel values."""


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
        self.block_size = _ROWS_PER_CALL // max(sizes) if self._shares_products else 1
        """How many problems `solve` may be given at once."""
        row_bytes = 16 * gram.samples.row_length
        own_bytes = sum(size * (4 * size + row_bytes) for size in sizes)
        self._keeps_caches = self.caches_rows and own_bytes <= gram.cache_bytes
        self._lock = threading.Lock()

    def solve(
        self,
        numbers: Sequence[int],
        problems: Sequence[Problem],
        limits: Limits,
        starts: Sequence[Iterate | None],
        n_threads: int,
    ) -> list[Solution]:
        """Solve the problems on the subsets with these numbers. A start need hold only a beta."""
        subsets = [self._subsets[k] for k in numbers]
        tried: list[Solution | None] = [None] * len(subsets)
        if self._precisions and subsets[0].size <= _SMALL and clock() < limits.deadline:
            tried[:] = self._solve_in_rising_precision(subsets, problems, limits, starts)
        return [
            first
            if first and first.stop is Stop.CONVERGED
            else self._finish(rows, problem, limits, start, first, n_threads)
            for rows, problem, start, first in zip(subsets, problems, starts, tried, strict=True)
        ]

    def _solve_in_rising_precision(
        self,
        subsets: Sequence[np.ndarray],
        problems: Sequence[Problem],
        limits: Limits,
        starts: Sequence[Iterate | None],
    ) -> list[Solution]:
        """Solve small problems, and go on in float64 with those that float32's rounding stops."""
        solutions = self._solve_small(subsets, problems, limits, starts, self._precisions[0], 0)
        blurred = [k for k, solution in enumerate(solutions) if solution.stop is Stop.ROUNDING]
        if blurred and len(self._precisions) > 1:
            subsets, problems = [subsets[k] for k in blurred], [problems[k] for k in blurred]
            starts = [solutions[k].point for k in blurred]
            used = max(solutions[k].n_iter for k in blurred)
            again = self._solve_small(subsets, problems, limits, starts, np.float64, used)
            for k, solution in zip(blurred, again, strict=True):
                solutions[k] = solution._replace(n_iter=solutions[k].n_iter + solution.n_iter)
        return solutions

    def _finish(
        self,
        rows: np.ndarray,
        problem: Problem,
        limits: Limits,
        start: Iterate | None,
        tried: Solution | None,
        n_threads: int,
    ) -> Solution:
        """Solve a problem in the general solver, after any first try as a small one."""
        gram = replace(self._own_gram(rows), kernel=self._gram.kernel, n_threads=n_threads)
        used, slow = tried.n_iter if tried else 0, None
        # A linear fit has faster ways to a large C than going on from that try.
        if tried and gram.kernel.name != "linear":
            start = Iterate(tried.point.beta)
            slow = tried._replace(n_iter=0) if tried.stop is Stop.MAX_ITER else None
        if start is not None and start.outputs is None:
            [start] = starts_from(gram, [problem], [start.beta])
        left = limits.max_iter and limits.max_iter - used
        solution = self._general(gram, problem, limits._replace(max_iter=left), start, slow)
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

    def _matrix(self, rows: np.ndarray, dtype: Any) -> _Matrix:
        """Return the source of the kernel matrices of these rows, which may be several subsets."""
        gram, formula = self._gram, _AS_GIVEN
        if gram.kernel.name == "precomputed":
            values, places = gram.samples.rows.values.reshape(-1, gram.samples.width), rows
        elif self._shares_products:
            values, places = self._products(dtype)
            places, formula = places[rows], gram.kernel.formula
        else:
            values, places = replace(gram, dtype=dtype, n_threads=1).block(rows), rows[:0]
        rounding = self._sensitivity[rows] * _EPSILON[dtype]
        return _Matrix(values, places, formula, gram.samples.norms[rows], rounding)

    def _solve_small(
        self,
        subsets: Sequence[np.ndarray],
        problems: Sequence[Problem],
        limits: Limits,
        starts: Sequence[Iterate | None],
        dtype: Any,
        used: int,
    ) -> list[Solution]:
        """Solve small problems in this precision, as far as that and the steps not `used` allow."""
        sizes, rows = [subset.size for subset in subsets], np.concatenate(subsets)
        edges = [0, *accumulate(sizes)]
        target, cost_up, cost_down = map(np.concatenate, list(zip(*problems, strict=True))[:3])
        joined = Problem(target, cost_up, cost_down, *problems[0][3:])
        beta, outputs = np.zeros((2, rows.size))
        if any(starts):
            for start, (first, last) in zip(starts, pairwise(edges), strict=True):
                beta[first:last] = start.beta if start else 0.0
            beta = with_allowed_signs(joined, beta)
        most = max(_STEPS_PER_SAMPLE * max(sizes), _FEWEST_STEPS)
        max_steps = min(most, limits.max_iter // 2 if limits.max_iter else most) - used
        matrix, width, tol = self._matrix(rows, dtype), padded(max(sizes)), float(limits.tol)
        blocks = aligned_empty((max(sizes), width), dtype) if matrix.places.size else matrix.values
        space, results = aligned_empty((5 * width,), dtype), np.empty((len(sizes), 6))
        _solve_each(
            joined,
            np.array(edges),
            matrix,
            blocks.ravel(),
            space,
            beta,
            outputs,
            tol,
            max_steps,
            results,
        )

        solutions = []
        for (first, last), result in zip(pairwise(edges), results.tolist(), strict=True):
            b, primal, gap, scale, noise, steps = result
            stop = Stop.MAX_ITER if steps >= max_steps else Stop.ROUNDING
            if gap <= tol * min(primal, scale) < np.inf:
                stop, steps = Stop.CONVERGED, steps or 1
            point = Iterate(beta[first:last], outputs[first:last], None, noise)
            gap = relative_gap(primal, gap)
            solutions.append(Solution(point, b, primal, gap, scale, int(steps), _NO_HISTORY, stop))
        return solutions


@jit
def _solve_each(
    joined: Problem,
    edges: np.ndarray,
    matrix: _Matrix,
    blocks: np.ndarray,
    space: np.ndarray,
    beta: np.ndarray,
    outputs: np.ndarray,
    tol: float,
    max_steps: int,
    results: np.ndarray,
) -> None:
    """Solve the problems that lie between these edges. Write what `_descend` returns for each.

    `blocks` has room for a kernel matrix, or is the only problem's. `space` is for five rows.
    """
    for k in range(edges.size - 1):
        own, n = slice(edges[k], edges[k + 1]), edges[k + 1] - edges[k]
        width = -(-n // LANES) * LANES
        vectors = space[: 5 * width].reshape(5, width)
        for at in range(5 * width):
            space[at] = 0
        block = blocks[: n * width].reshape(n, width)
        if matrix.places.size:
            _copy_block(matrix.values, matrix.places[own], block)
            for i in range(n):
                vectors[4, i] = matrix.norms[edges[k] + i]
            apply_kernel(matrix.formula, vectors[4], vectors[4], np.arange(n), block)
        target, cost_up, cost_down = joined.target[own], joined.cost_up[own], joined.cost_down[own]
        problem = Problem(
            target, cost_up, cost_down, joined.epsilon, joined.squared, joined.intercept
        )
        result = _descend(
            problem, block, vectors, matrix.rounding[own], beta[own], outputs[own], tol, max_steps
        )
        for column, value in enumerate(result):
            results[k, column] = value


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
    block: np.ndarray,
    space: np.ndarray,
    rounding: np.ndarray,
    beta: np.ndarray,
    outputs: np.ndarray,
    tol: float,
    max_steps: int,
) -> tuple[float, ...]:
    """Improve beta in rounds until it passes both tests of `stopping`, and write its outputs.

    Return b, P, P - D, the gap's scale, the outputs' rounding error and the number of steps.
    """
    n, constant_loss = beta.size, 0.0
    baseline = _fit_baseline(problem)
    balance(beta, rounding, baseline.shares, beta)  # In place. How far w moves is of no use here.
    _add_rows(block, beta, outputs)
    stretch = best_scale(problem, beta, outputs)
    scale_into_box(problem, beta, stretch, beta)
    sub = Subproblem(space[0], space[1], space[2], space[3], beta, problem)
    for i in range(n):
        sub.diagonal[i], outputs[i] = block[i, i], stretch * outputs[i]
        constant_loss += sample_loss(problem, i, problem.target[i] - baseline.intercept)
    prepare(sub)
    slots, last_used, change = np.arange(n), np.zeros(n, np.int64), np.empty(n)
    steps = 0
    rounds = 0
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
            return b, primal, gap, scale, noise, float(steps)

        for i in range(n):
            sub.residual[i], change[i] = problem.target[i] - outputs[i] - b, beta[i]
        low, high = slope_range(sub)
        violation = max(_REDUCTION * (high - low), 0.0)
        steps = take_steps(sub, True, None, block, slots, last_used, violation, steps, max_steps)[0]
        for i in range(n):
            change[i] = beta[i] - change[i]
        _add_rows(block, change, outputs)
        rounds += 1

"""Sequential minimal optimisation, for plain losses with a free intercept.

Second-order selection runs inside a working set whose kernel block stays in the processor's
cache; all outputs then catch up in one pass. Shrinking is the same idea one level up: the samples
that may still move are solved as a problem of their own. The two older selections choose among
all samples, as published, and take kernel rows from a cache.
"""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from webclf.solvers.gram import Gram
from webclf.solvers.intercept import best_intercept
from webclf.solvers.lanes import aligned_empty, padded
from webclf.solvers.loss import Problem, restrict
from webclf.solvers.monitor import Iterate, Limits, Monitor, Solution
from webclf.solvers.objective import certify, sum_samples
from webclf.solvers.row_cache import RowCache
from webclf.solvers.samples import inner, squared_norm
from webclf.solvers.smo_steps import (
    Subproblem,
    largest_violation,
    prepare,
    take_steps,
)
from webclf.solvers.start import climb, rescale
from webclf.solvers.working_set import choose_working_set, find_slopes

T = dict(
    size=512, keep=0.5, inner=0.1, steps=20, slack=0.5, share=0.5, drop=0.1, inflate=0.0, low=1, f=4
)

# Below this gap float32 is not worth trying.
_FINEST_SINGLE_GAP = 1e-5


@dataclass
class _Level:
    """The whole problem, or the part of it that shrinking has left."""

    gram: Gram
    problem: Problem
    beta: np.ndarray
    outputs: np.ndarray
    monitor: Monitor
    shrinking: bool
    noise: float = 0.0
    _kept: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    _block: tuple[np.ndarray, np.ndarray] | None = None

    def subproblem(self, chosen: np.ndarray, b: float) -> Subproblem:
        problem = restrict(self.problem, chosen)
        residual, above, below, diagonal = aligned_empty((4, padded(chosen.size)), self.gram.dtype)
        residual[chosen.size :] = diagonal[chosen.size :] = 0
        # Less b, the residuals that matter are near zero, where float32 is finest.
        residual[: chosen.size] = problem.target - self.outputs[chosen] - b
        diagonal[: chosen.size] = self.gram.diagonal[chosen]
        sub = Subproblem(residual, above, below, diagonal, self.beta[chosen], problem)
        prepare(sub)
        return sub

    def move(self, chosen: np.ndarray, beta: np.ndarray) -> bool:
        """Give the chosen samples a new beta, update all outputs, and tell whether any moved."""
        change = beta - self.beta[chosen]
        moved = np.flatnonzero(change)
        if moved.size:
            self.beta[chosen] = beta
            self.outputs += self.gram.apply(chosen[moved], change[moved])
            self.noise = np.hypot(self.noise, self.gram.noise(chosen[moved], change[moved]))
        return bool(moved.size)

    def advance(self, b: float, gap: float, goal: float) -> bool:
        """Work towards an absolute gap of `goal`, and tell whether anything moved."""
        slopes = find_slopes(self.problem, self.beta, self.outputs, b)
        size = T["size"]
        if self.beta.size <= 1.5 * size:
            return self._solve_block(np.arange(self.beta.size), b)
        if self.shrinking and not self.gram.caches_rows:
            violations = np.maximum(slopes[0], slopes[1])
            worst = violations[violations > 0]
            slack = T["slack"] * np.sqrt(squared_norm(worst) / max(worst.size, 1))
            active = np.flatnonzero(violations >= -slack)
            if 1 < active.size <= T["share"] * self.beta.size:
                if self._solve_part(active, b, gap, max(0.8 * goal, T["drop"] * gap)):
                    return True
        return self._solve_block(choose_working_set(slopes, self._kept, size), b)

    def _solve_part(self, active: np.ndarray, b: float, gap: float, goal: float) -> bool:
        problem, beta, outputs = (
            restrict(self.problem, active),
            self.beta[active],
            self.outputs[active],
        )
        part = _Level(self.gram.among(active), problem, beta, outputs, self.monitor, True)
        total = float(beta.sum())
        for _ in range(10 + active.size // 32):
            if not part.advance(b, gap, goal) or self.monitor.exhausted:
                break
            b = best_intercept(problem, outputs, total)
            gap = sum_samples(problem, beta, outputs, b, 0.0)[1]
            if gap <= goal:
                break
        return self.move(active, beta)

    def _solve_block(self, chosen: np.ndarray, b: float) -> bool:
        if self._block is None or not np.array_equal(self._block[0], chosen):
            self._block = chosen, self.gram.block(chosen)
        sub, slots = self.subproblem(chosen, b), np.arange(chosen.size)
        tolerance = max(T["inner"] * largest_violation(sub), 0.0)
        max_steps = min(T["steps"] * T["size"], self.monitor.iterations_left)
        steps, _, _ = take_steps(
            sub, True, None, self._block[1], slots, slots.copy(), tolerance, 0, max_steps
        )
        self.monitor.n_iter += steps
        # Free samples are the ones that the next set's steps will disturb.
        free = (sub.above == sub.below)[: chosen.size]
        self._kept = chosen[free][: int(T["keep"] * T["size"])]
        return self.move(chosen, sub.beta)

    def step_among_all(self, selection: str, cache: RowCache, b: float) -> bool:
        n, monitor = self.beta.size, self.monitor
        sub = self.subproblem(np.arange(n), b)
        tolerance = max(T["inner"] * largest_violation(sub), 0.0)
        platt = np.zeros(4) if selection == "platt" else None
        steps, max_steps = 0, min(max(n // 4, 1000), 10**8 // n + 1, monitor.iterations_left)
        while True:
            steps, i, j = take_steps(
                sub,
                False,
                platt,
                cache.rows,
                cache.slot_of,
                cache.last_used,
                tolerance,
                steps,
                max_steps,
            )
            if i < 0 or monitor.exhausted:
                break
            cache.fetch(np.array([i, j]), self.gram.store)
        monitor.n_iter += steps
        moved = not np.array_equal(self.beta, sub.beta)
        self.beta[:] = sub.beta
        self.outputs[:] = self.problem.target - b - sub.residual[:n]
        return moved

    def refine(self) -> None:
        """Go on in float64, from freshly computed outputs."""
        self.gram, self._block, self.noise = self.gram.refined(), None, 0.0
        beta, self.beta = self.beta, np.zeros_like(self.beta)
        self.outputs = np.zeros_like(self.outputs)
        self.move(np.arange(beta.size), beta)
        self.monitor.forget()


def solve_smo(
    gram: Gram,
    problem: Problem,
    limits: Limits,
    start: Iterate | None = None,
    *,
    selection: str = "second_order",
    shrinking: bool = True,
) -> Solution:
    """Solve a problem in any kernel. An iteration is a step; `start` must sum to zero."""
    solve = partial(_solve, gram, selection=selection, shrinking=shrinking)
    tall = gram.kernel.name == "linear" and gram.samples.count > gram.samples.width
    if start is None and tall and selection == "second_order":
        return climb(solve, problem, limits, gram.diagonal / T["low"], T["f"])
    return solve(problem, limits, start)


def _solve(
    gram: Gram,
    problem: Problem,
    limits: Limits,
    start: Iterate | None,
    *,
    selection: str,
    shrinking: bool,
) -> Solution:
    n = problem.target.size
    monitor = Monitor(limits, default_max_iter=max(10_000_000, 2000 * n))
    among_all = selection != "second_order"
    if gram.needs_double or among_all or limits.tol < _FINEST_SINGLE_GAP:
        gram = gram.refined()
    cache = gram.new_cache() if among_all else None
    start = rescale(problem, start) if start else Iterate(np.zeros(n), np.zeros(n))
    assert start.outputs is not None
    level = _Level(gram, problem, start.beta, start.outputs, monitor, shrinking, start.noise)

    if start.noise and gram.dtype == np.float64:
        level.refine()

    moved = True
    while True:
        beta, outputs, noise = level.beta, level.outputs, level.noise
        certificate = certify(problem, beta, outputs, inner(beta, outputs), gram.diagonal, noise)
        b, primal, gap = certificate
        goal = limits.tol * primal
        if level.gram.dtype == np.float32:
            doubt = gap - sum_samples(problem, beta, outputs, b, 0.0)[1]
            fell = not primal - gap >= monitor.dual - goal / 4
            if not moved or fell or not (doubt <= goal / 3 or doubt <= gap / 100):
                level.refine()
                T["refined"] = True
                moved = True
                continue
        monitor.record(certificate, Iterate(beta, outputs, None, noise))
        if monitor.finished or not moved:
            return monitor.solution()
        if cache is None:
            moved = level.advance(b, gap, goal)
        else:
            moved = level.step_among_all(selection, cache, b)

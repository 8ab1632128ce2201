"""Dual coordinate descent (Hsieh et al. 2008; Ho and Lin 2012), with a free intercept.

Each step maximises D in one beta_i. The constraint s = sum_i beta_i = 0 is held by the method of
multipliers: steps see the intercept b + rho s, and b takes that value after each epoch.
"""

import os
from typing import NamedTuple

import numpy as np

from webclf.solvers.compile import loop
from webclf.solvers.lanes import prefetch
from webclf.solvers.loss import Problem, box, costs_of, sample_gap, violation
from webclf.solvers.monitor import Iterate, Limits, Monitor, Solution
from webclf.solvers.objective import certify, fill_violations
from webclf.solvers.rows import Rows, add_row, dot, prefetch_row
from webclf.solvers.samples import Samples, inner, squared_norm
from webclf.solvers.shuffle import generator, shuffle
from webclf.solvers.start import rescale

T = dict(slack=3.0, first=1.0, drop=0.1, span=8, goal=1.0, rho=0.1, inflate=0.0, cost=0.0, checks=0)

# Values read in one compiled call: a few tenths of a second, so that Ctrl-C is heard.
_WORK_PER_CALL = 1e8


class Epochs(NamedTuple):
    """Where a run of epochs ended."""

    n_active: int
    b: float
    s: float
    slack: float
    """A sample at a bound is set aside if its slack is more than this."""
    dual: float
    visits: int
    reached: bool


def penalty(norms: np.ndarray) -> float:
    """Return rho."""
    return T["rho"] * float(norms.mean()) or 1.0


@loop
def run_epochs(
    rows: Rows,
    norms: np.ndarray,
    problem: Problem,
    beta: np.ndarray,
    w: np.ndarray,
    active: np.ndarray,
    random: np.ndarray,
    rho: float,
    before: Epochs,
    spread: float,
    goal: float,
    max_visits: int,
    moves_b: bool,
) -> tuple[int, float, float, float, float, int, bool]:
    """Update beta and w over `active`, until the gap seen on the way is below `goal` times D.

    Samples whose slack exceeds `spread` times the typical violation leave `active`.
    """
    count, b, s, slack, dual, visits, reached = before
    max_visits += visits
    reached = False
    while visits < max_visits and not reached:
        shuffle(active[:count], random)
        kept = moved = 0
        gap = squares = 0.0
        for k in range(count):
            later = active[min(k + 8, count - 1)]
            prefetch(rows.starts, later)
            prefetch(problem.target, later)
            prefetch(problem.cost_up, later)
            prefetch(problem.cost_down, later)
            prefetch(beta, later)
            prefetch(norms, later)
            prefetch_row(rows, active[min(k + 3, count - 1)])

            i = active[k]
            old = beta[i]
            residual = problem.target[i] - dot(rows, i, w) - b - rho * s
            steepest = violation(problem, i, residual, old)
            active[kept] = i
            kept += steepest >= -slack
            if steepest > 0:
                lower, upper, diagonal = box(problem, i)
                curvature = max(norms[i] + rho + diagonal, 1e-100)
                slope = residual - diagonal * old
                new = max(old + (slope - problem.epsilon) / curvature, 0.0)
                new += min(old + (slope + problem.epsilon) / curvature, 0.0)
                new = min(max(new, lower), upper)
                step = new - old
                add_row(rows, i, step, w)
                beta[i] = new
                s += step
                dual += step * (slope - 0.5 * curvature * step)
                dual -= problem.epsilon * (abs(new) - abs(old))
                gap += sample_gap(problem, i, residual, old)
                squares += steepest * steepest
                moved += 1
        visits += max(count, 1)
        count = kept
        if moves_b:
            b += rho * s
            dual -= rho * s * s
        slack = spread * np.sqrt(squares / moved) if moved else slack
        reached = gap <= goal * dual or moved == 0
    return count, b, s, slack, dual, visits, reached


def descend(
    samples: Samples,
    problem: Problem,
    beta: np.ndarray,
    w: np.ndarray,
    b: float,
    s: float,
    rho: float,
    epochs: float,
    seed: int,
) -> None:
    """Update beta and w in place for some of a problem's rows, with b held fixed."""
    active = np.flatnonzero(costs_of(problem)).astype(np.uint32)
    state = Epochs(active.size, float(b), float(s), np.inf, 0.0, 0, False)
    visits = int(epochs * active.size)
    run_epochs(samples.rows, samples.norms, problem, beta, w, active, generator(seed), float(rho), state, T["slack"], 0.0, visits, False)


def solve_dcd(
    samples: Samples,
    problem: Problem,
    limits: Limits,
    start: Iterate | None = None,
    *,
    shrinking: bool = True,
    seed: int = 0,
    n_threads: int = 1,
) -> Solution:
    """Solve a linear problem. An iteration is as many steps as there are samples."""
    taking_part = np.flatnonzero(costs_of(problem)).astype(np.uint32)
    n = taking_part.size
    monitor = Monitor(limits, default_max_iter=max(10_000, 30_000_000 // n))
    rho = penalty(samples.norms) if problem.intercept else 0.0
    spread = T["slack"] if shrinking else np.inf
    random = generator(seed)
    violations = np.empty(samples.count)
    active = taking_part.copy()
    state = Epochs(n, 0.0, 0.0, T["first"] * np.inf if shrinking else np.inf, 0.0, 0, False)
    outputs = None
    if start is None:
        beta, w = np.zeros(samples.count), np.zeros(samples.width)
    else:
        beta, outputs, known_w, _ = rescale(problem, start)
        w = samples.combine(beta) if known_w is None else known_w
        state = state._replace(s=float(beta.sum()))
    aim = problem._replace(target=problem.target * (1 + T["inflate"] * limits.tol))

    while True:
        if outputs is not None:
            T["checks"] += 1
            certificate = certify(problem, beta, outputs, squared_norm(w), samples.norms)
            monitor.record(certificate, Iterate(beta, outputs, w))
            if monitor.finished:
                T["cost"] += state.visits / n
                return monitor.solution()
            if not state.visits:
                state = state._replace(b=certificate.intercept)
            if shrinking:
                fill_violations(problem, beta, outputs, state.b + rho * state.s, violations)
                worst = violations[violations > 0]
                slack = spread * np.sqrt(squared_norm(worst) / max(worst.size, 1))
                active = np.flatnonzero(violations >= -slack).astype(np.uint32)
                state = state._replace(n_active=active.size, slack=slack)
            state = state._replace(dual=certificate.primal - certificate.gap)

        goal = max(T["goal"] * min(limits.tol, monitor.gap / 2), T["drop"] * monitor.gap if outputs is not None else 0)
        passes = 1 if limits.history else max(T["span"], monitor.n_iter // 4)
        visits = min(min(passes, monitor.iterations_left) * n, _WORK_PER_CALL / (samples.row_length + 20))
        state = Epochs(
            *run_epochs(
                samples.rows, samples.norms, aim, beta, w, active, random, rho, state, spread, goal, max(int(visits), 1), True
            )
        )
        monitor.n_iter = -(-state.visits // n)
        outputs = samples.dots(w, n_threads)

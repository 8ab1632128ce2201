"""Dual coordinate descent (Hsieh et al. 2008; Ho and Lin 2012), with a free intercept."""

from functools import partial

import numpy as np

from webclf.solvers.dcd_steps import Epochs, Workspace, run_epochs
from webclf.solvers.intercept import best_intercept, multiplier_step
from webclf.solvers.loss import Problem, costs_of
from webclf.solvers.monitor import Iterate, Limits, Monitor, Solution
from webclf.solvers.objective import certify, fill_violations
from webclf.solvers.samples import Samples, squared_norm
from webclf.solvers.shuffle import generator
from webclf.solvers.start import climb, rescale

T = dict(
    slack=0.5,
    hot=2.0,
    hotspan=1.0,
    hotkeep=0.0,
    hotgain=1.0,
    first=np.inf,
    drop=0.0,
    span=8,
    goal=1.0,
    rho=0.1,
    inflate=0.0,
    cost=0.0,
    checks=0,
    b0=1,
    low=0.4,
    f=4,
)

# Values read in one compiled call: a few tenths of a second, so that Ctrl-C is heard.
_WORK_PER_CALL = 1e8


def _workspace(
    samples: Samples, problem: Problem, beta: np.ndarray, w: np.ndarray, rho: float, seed: int
) -> Workspace:
    hot = np.empty(samples.count, np.uint32)
    knobs = np.array([T[k] for k in ("slack", "hot", "hotspan", "hotkeep", "hotgain")], float)
    return Workspace(
        samples.rows, samples.norms, problem, beta, w, rho, generator(seed), hot, knobs
    )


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
    space = _workspace(samples, problem, beta, w, float(rho), seed)
    state = Epochs(active.size, float(b), float(s), np.inf, 0.0, 0)
    run_epochs(space, active, state, True, False, 0.0, int(epochs * active.size))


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
    solve = partial(_solve, samples, shrinking=shrinking, seed=seed, n_threads=n_threads)
    if start is None and samples.count > samples.width:
        return climb(solve, problem, limits, samples.norms / T["low"], T["f"])
    return solve(problem, limits, start)


def _solve(
    samples: Samples,
    problem: Problem,
    limits: Limits,
    start: Iterate | None,
    *,
    shrinking: bool,
    seed: int,
    n_threads: int,
) -> Solution:
    active = np.flatnonzero(costs_of(problem)).astype(np.uint32)
    n = active.size
    monitor = Monitor(limits, default_max_iter=max(10_000, 30_000_000 // n))
    rho = multiplier_step(problem, samples.norms)
    if start is None:
        beta, outputs, w = np.zeros(samples.count), None, np.zeros(samples.width)
    else:
        beta, outputs, known_w, _ = rescale(problem, start)
        w = samples.combine(beta) if known_w is None else known_w
    space = _workspace(samples, problem, beta, w, rho, seed)
    b = (
        best_intercept(problem, beta, 0.0)
        if problem.intercept and start is None and T["b0"]
        else 0.0
    )
    state = Epochs(n, b, float(beta.sum()), float(T["first"]), 0.0, 0)
    violations = np.empty(samples.count)

    while True:
        goal = T["goal"] * limits.tol
        if outputs is not None:
            T["checks"] += 1
            certificate = certify(problem, beta, outputs, squared_norm(w), samples.norms)
            monitor.record(certificate, Iterate(beta, outputs, w))
            if monitor.finished:
                T["cost"] += state.visits / n
                return monitor.solution()
            b = state.b if state.visits else certificate.intercept - rho * state.s
            state = state._replace(b=b, dual=certificate.primal - certificate.gap)
            goal = max(min(goal, monitor.gap / 2), T["drop"] * monitor.gap)
            if shrinking:
                fill_violations(problem, beta, outputs, b + rho * state.s, violations)
                worst = violations[violations > 0]
                typical = float(np.sqrt(squared_norm(worst) / max(worst.size, 1)))
                active = np.flatnonzero(violations >= -T["slack"] * typical).astype(np.uint32)
                state = state._replace(n_active=active.size, typical=typical)

        passes = 1 if limits.history else max(T["span"], monitor.n_iter // 4)
        visits = min(passes, monitor.iterations_left) * n
        visits = min(visits, int(_WORK_PER_CALL / (samples.row_length + 20)) + 1)
        state = Epochs(*run_epochs(space, active, state, shrinking, True, goal, visits))
        monitor.n_iter = max(-(-state.visits // n), monitor.n_iter + 1)
        outputs = samples.dots(w, n_threads)

"""Dual coordinate descent (Hsieh et al. 2008; Ho and Lin 2012), with a free intercept."""

from functools import partial

import numpy as np

from webclf.solvers.baseline import multiplier_step
from webclf.solvers.certificates import certify_by_subgradients
from webclf.solvers.dcd_steps import SLACK, DCDState, Workspace, run_epochs
from webclf.solvers.gram import Gram
from webclf.solvers.handover import epoch_work, solve_with_handover
from webclf.solvers.loss import Problem, costs_of
from webclf.solvers.monitor import Iterate, Limits, Monitor, Solution
from webclf.solvers.objective import certify, fill_violations, make_feasible
from webclf.solvers.samples import Samples, squared_norm
from webclf.solvers.shuffle import generator
from webclf.solvers.stopping import relative_gap
from webclf.solvers.warm_start import rescale, solve_by_continuation

# Values read in one compiled call: a few tenths of a second, so that Ctrl-C is heard.
_WORK_PER_CALL = 1e8
# A check costs about a pass, and on a small problem more for Python's own time.
_PASSES_UNCHECKED = 8
_VISITS_UNCHECKED = 8000


def _workspace(
    samples: Samples, problem: Problem, beta: np.ndarray, w: np.ndarray, rho: float, seed: int
) -> Workspace:
    worst = np.empty(samples.count, np.uint32)
    return Workspace(samples.rows, samples.norms, problem, beta, w, rho, generator(seed), worst)


def run_local_epochs(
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
    state = DCDState(active.size, float(b), float(s), np.inf, 0.0, 0)
    run_epochs(space, active, state, True, False, 0.0, int(epochs * active.size))


def solve_dcd(
    gram: Gram,
    problem: Problem,
    limits: Limits,
    start: Iterate | None = None,
    *,
    shrinking: bool = True,
    seed: int = 0,
    handover: bool = False,
) -> Solution:
    """Solve a linear problem. An iteration is as many steps as there are samples.

    With `handover`, Newton's method takes over where that is faster.
    """
    samples = gram.samples
    if handover:
        alone = partial(solve_dcd, gram, shrinking=shrinking, seed=seed)
        return solve_with_handover(alone, epoch_work(samples), gram, problem, limits, start)
    solve = partial(_solve, gram, shrinking=shrinking, seed=seed)
    if start is None and samples.count > samples.width:
        return solve_by_continuation(solve, problem, limits, samples.norms)
    return solve(problem, limits, start)


def _solve(
    gram: Gram,
    problem: Problem,
    limits: Limits,
    start: Iterate | None,
    *,
    shrinking: bool,
    seed: int,
) -> Solution:
    """Alternate between runs of epochs and certificates until the monitor says to stop."""
    active = np.flatnonzero(costs_of(problem)).astype(np.uint32)
    samples, n = gram.samples, active.size
    monitor = Monitor(gram, problem, limits, default_max_iter=max(10_000, 30_000_000 // n))
    baseline = monitor.baseline
    rho = multiplier_step(problem, baseline, samples.norms)
    if start is None:
        beta, outputs, w = np.zeros(samples.count), None, np.zeros(samples.width)
        b = baseline.intercept
    else:
        beta, outputs, known_w, *_ = rescale(problem, start)
        w, b = samples.combine(beta) if known_w is None else known_w, 0.0
    space = _workspace(samples, problem, beta, w, rho, seed)
    state = DCDState(n, b, float(beta.sum()), np.inf, 0.0, 0)
    fewest_passes = max(_PASSES_UNCHECKED, _VISITS_UNCHECKED // n)
    most_visits = int(_WORK_PER_CALL / (samples.row_length + 20)) + 1

    goal = limits.tol
    while True:
        if outputs is not None:
            feasible, distance = make_feasible(problem, baseline, beta, samples.norms)
            certificate = certify(problem, baseline, feasible, outputs, squared_norm(w), distance)
            monitor.record(certificate, Iterate(beta, outputs, w))
            if monitor.gains_little:
                point, b = Iterate(beta, outputs, w), certificate.intercept
                monitor.record(certify_by_subgradients(gram, problem, baseline, point, b), point)
            if monitor.finished:
                return monitor.solution()
            b = state.b if state.visits else certificate.intercept - rho * state.s
            typical = state.typical
            if shrinking:
                active, typical = _find_active(problem, beta, outputs, b + rho * state.s)
            dual = certificate.primal - certificate.gap
            state = DCDState(active.size, b, state.s, typical, dual, state.visits)
            # The gap seen during a sweep is only an estimate, so each new try aims lower.
            goal = relative_gap(monitor.primal, min(monitor.goal, monitor.gap / 2))

        passes = 1 if limits.history else max(fewest_passes, monitor.n_iter // 4)
        visits = min(min(passes, monitor.iterations_left) * n, most_visits)
        state = DCDState(*run_epochs(space, active, state, shrinking, True, goal, visits))
        monitor.n_iter = max(-(-state.visits // n), monitor.n_iter + 1)
        outputs = samples.dots(w, gram.n_threads)


def _find_active(
    problem: Problem, beta: np.ndarray, outputs: np.ndarray, b: float
) -> tuple[np.ndarray, float]:
    """Return the samples that may soon move, and the typical violation."""
    violations = np.empty(beta.size)
    fill_violations(problem, beta, outputs, b, violations)
    positive = np.maximum(violations, 0)
    typical = (squared_norm(positive) / max(int(np.count_nonzero(violations > 0)), 1)) ** 0.5
    return np.flatnonzero(violations >= -SLACK * typical).astype(np.uint32), typical

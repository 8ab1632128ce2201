"""When the other solvers hand a problem over to Newton's method.

Their steps slow down with C and with unequal scales of the features. Newton's mind neither, but
each solves a system with a row for every feature. Work is estimated from counts, in about
nanoseconds, and never measured, so that a fit can be repeated.
"""

from collections.abc import Callable
from math import log1p

import numpy as np

from webclf.jit import clock
from webclf.solvers.gram import Gram
from webclf.solvers.loss import Problem, costs_of
from webclf.solvers.monitor import Iterate, Limits, Solution, Stop
from webclf.solvers.newton import fit_work, kernel_features, solve_newton
from webclf.solvers.samples import Samples, inner
from webclf.threads import abandoned

# These bound the memory: 70 MB for Newton's system, and 270 MB for a kernel and its factor.
_MOST_FEATURES = 2048
_MOST_KERNEL_ROWS = 4096
# Below this much work, Python's own time in a first try would outweigh what it could save.
_LITTLE_WORK = 5e5
# The first try at factoring a kernel allows for this many features, and each later one for
# this many times the work.
_FIRST_RANK = 64
_GROWTH = 3


def epoch_work(samples: Samples) -> float:
    """Estimate the work of an epoch of DCD or Pegasos."""
    return samples.count * (20 + samples.row_length)


def is_narrow(gram: Gram) -> bool:
    """Tell whether Newton's method can work on the features as they are."""
    samples = gram.samples
    return gram.kernel.name == "linear" and samples.width <= min(2 * samples.count, _MOST_FEATURES)


def solve_with_handover(
    solve: Callable[[Problem, Limits, Iterate | None], Solution],
    iteration_work: float,
    gram: Gram,
    problem: Problem,
    limits: Limits,
    start: Iterate | None,
) -> Solution:
    """Run `solve` for about as long as Newton's method would take, and then go on with that.

    Newton's method starts at once where it is likely to be faster, or where it gave `start`.
    """
    samples, n, narrow = gram.samples, problem.target.size, is_narrow(gram)
    if narrow:
        work = fit_work(problem, samples.width, samples.row_length)
        # About what DCD needs on well-scaled features.
        epochs = 5 + 4 * log1p(inner(costs_of(problem), gram.diagonal) / n)
        if work <= epochs * epoch_work(samples) + _LITTLE_WORK or (start and start.apart):
            return solve_newton(gram, problem, limits, start)
    elif n <= _MOST_KERNEL_ROWS:
        rank = min(n, _FIRST_RANK)
        work = fit_work(problem, rank, rank) + n * n * (8 + samples.row_length / 8)
    else:
        return solve(problem, limits, start)

    def solve_for(work: float, limits: Limits, start: Iterate | None) -> Solution:
        allowed = int(min(work / iteration_work + 1, limits.max_iter or np.inf))
        return solve(problem, limits._replace(max_iter=allowed), start)

    solution = solve_for(work, limits, start)
    while solution.stop in (Stop.MAX_ITER, Stop.ROUNDING) and not abandoned():
        left = limits.max_iter and limits.max_iter - solution.n_iter
        if left is not None and left <= 0:
            break
        point, rest = solution.point, limits._replace(max_iter=left, began=clock())
        if narrow:
            return solution.continued_by(solve_newton(gram, problem, rest, point))
        # A kernel's rank, and so the work of Newton's method, shows only as it is factored.
        work = np.inf if solution.stop is Stop.ROUNDING else _GROWTH * work
        ranks = np.arange(1, min(n, _MOST_FEATURES) + 1)
        most = int(np.count_nonzero(fit_work(problem, ranks, ranks) <= work))
        if features := kernel_features(gram, most):
            return solution.continued_by(solve_newton(gram, problem, rest, point, features))
        if solution.stop is Stop.ROUNDING:
            break
        if most == ranks.size:
            return solution.continued_by(solve(problem, rest, point))
        solution = solution.continued_by(solve_for(work, rest, point))
    return solution

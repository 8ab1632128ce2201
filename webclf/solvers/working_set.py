"""Which samples SMO works on next."""

from typing import NamedTuple

import numpy as np

from webclf.jit import loop
from webclf.solvers.loss import Problem, sample_gap, slope_offsets


class Violations(NamedTuple):
    """How far the samples are from the optimality conditions."""

    slopes: np.ndarray
    """How fast D rises as each beta is raised (row 0) and lowered (row 1)."""
    gap: float
    """P - D at the b given, which need not be the best."""
    typical: float
    """The root mean square of the violations."""


@loop
def _fill_slopes(
    problem: Problem,
    beta: np.ndarray,
    outputs: np.ndarray,
    b: float,
    raised: np.ndarray,
    lowered: np.ndarray,
) -> tuple[float, float]:
    gap = squares = count = 0.0
    for i in range(beta.size):
        lower, upper = -problem.cost_down[i], problem.cost_up[i]
        above, below = slope_offsets(beta[i], lower, upper, problem.epsilon)
        residual = problem.target[i] - outputs[i] - b
        up, down = residual + above, -residual - below
        raised[i], lowered[i] = up, down
        steepest = max(up, down, 0.0)
        gap += sample_gap(problem, i, residual, beta[i])
        squares, count = squares + steepest * steepest, count + (steepest > 0)
    return gap, np.sqrt(squares / max(count, 1.0))


def measure_violations(
    problem: Problem, beta: np.ndarray, outputs: np.ndarray, b: float
) -> Violations:
    """Return the violations at this beta and b."""
    slopes = np.empty((2, beta.size))
    return Violations(slopes, *_fill_slopes(problem, beta, outputs, b, slopes[0], slopes[1]))


def choose_working_set(slopes: np.ndarray, kept: np.ndarray, size: int) -> np.ndarray:
    """Return the steepest samples in each direction, followed by those `kept`, `size` at most.

    `slopes` is overwritten.
    """
    slopes[:, kept] = -np.inf
    parts = []
    for side in slopes:
        count = (size - kept.size) // 2
        level = np.partition(side, -count)[-count]
        steepest = np.flatnonzero(side > level)
        if level > -np.inf:
            # Ties, as at the start, are spread out since neighbouring rows are often alike.
            tied, wanted = np.flatnonzero(side == level), count - steepest.size
            steepest = np.concatenate((steepest, tied[:: tied.size // wanted][:wanted]))
        slopes[1, steepest] = -np.inf
        parts.append(steepest)
    return np.concatenate((*parts, kept))

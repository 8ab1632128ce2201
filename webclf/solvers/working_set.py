"""Which samples SMO works on next."""

import numpy as np

from webclf.solvers.compile import loop
from webclf.solvers.loss import Problem, slope_offsets


@loop
def _fill_slopes(
    problem: Problem, beta: np.ndarray, outputs: np.ndarray, b: float, slopes: np.ndarray
) -> None:
    for i in range(beta.size):
        lower, upper = -problem.cost_down[i], problem.cost_up[i]
        above, below = slope_offsets(beta[i], lower, upper, problem.epsilon)
        residual = problem.target[i] - outputs[i] - b
        slopes[0, i], slopes[1, i] = residual + above, -residual - below


def find_slopes(problem: Problem, beta: np.ndarray, outputs: np.ndarray, b: float) -> np.ndarray:
    """Return how fast D rises as each beta is raised (row 0) and lowered (row 1)."""
    slopes = np.empty((2, beta.size))
    _fill_slopes(problem, beta, outputs, b, slopes)
    return slopes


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

"""Pegasos's steps, for rows of features or of a kernel block."""

from typing import NamedTuple

import numpy as np

from webclf.jit import inline, loop
from webclf.solvers.lanes import prefetch
from webclf.solvers.loss import Problem
from webclf.solvers.rows import Rows, add_row, dot, prefetch_row

# Below this the scale is folded into its vectors, before their values lose precision.
SMALLEST_SCALE = 1e-6


class Clock(NamedTuple):
    """The scalars of a descent. The iterate is `scale * v`, with v = sum_i coefficient_i x_i."""

    elapsed: float
    """In epochs."""
    scale: float
    v_squared: float
    v_sum: float
    """The sum of the coefficients."""
    exposure: float
    """`scale`, summed over time. The summed iterates are `exposure * v - lag`."""


class Rules(NamedTuple):
    tick: float
    """The share of an epoch that one sample is."""
    b: float
    rho: float
    radius_squared: float
    kernelised: bool
    """If so, `rows` are rows of K, and v holds outputs where it would hold features' weights."""


class Tally(NamedTuple):
    """For each sample."""

    coefficient: np.ndarray
    lag: np.ndarray
    pull: np.ndarray
    """Its subgradient in this epoch."""


@inline
def _subgradient(problem: Problem, i: int, residual: float, reach: float) -> float:
    """Return minus the loss's slope in the output. `reach` is how far a unit of it moves that.

    A squared loss takes its slope at the end of the step, which therefore cannot overshoot.
    """
    excess = abs(residual) - problem.epsilon
    cost = problem.cost_up[i] if residual > 0 else problem.cost_down[i]
    size = 2 * cost * excess / (1 + 2 * cost * reach) if problem.squared else cost
    return np.copysign(size, residual) if excess > 0 else 0.0


@loop
def take_steps(
    rows: Rows,
    norms: np.ndarray,
    problem: Problem,
    order: np.ndarray,
    batch: np.ndarray,
    v: np.ndarray,
    tally: Tally,
    rules: Rules,
    clock: Clock,
) -> tuple[int, tuple[float, float, float, float, float]]:
    """Step through `order` in batches the size of the scratch array `batch`.

    Return how far it got, which is short of the end if the scale must be folded, and the clock.
    """
    elapsed, scale, v_squared, v_sum, exposure = clock
    first, last = 0, order.size - 1
    while first <= last and scale > SMALLEST_SCALE:
        size = min(batch.size, order.size - first)
        before, elapsed = elapsed, elapsed + size * rules.tick
        rate = 1 / elapsed
        score = 0.0
        for k in range(size):
            later = order[min(first + k + 8, last)]
            prefetch(rows.starts, later)
            prefetch(problem.target, later)
            prefetch(problem.cost_up, later)
            prefetch(problem.cost_down, later)
            prefetch_row(rows, order[min(first + k + 3, last)])

            i = order[first + k]
            score = v[i] if rules.kernelised else dot(rows, i, v)
            residual = problem.target[i] - scale * (score + rules.rho * v_sum) - rules.b
            batch[k] = _subgradient(problem, i, residual, size * rate * (norms[i] + rules.rho))

        scale *= before / elapsed
        for k in range(size):
            if batch[k] != 0:
                i = order[first + k]
                if size > 1:
                    score = v[i] if rules.kernelised else dot(rows, i, v)
                step = rate * batch[k] / scale
                add_row(rows, i, step, v)
                v_squared += step * (2 * score + step * norms[i])
                v_sum += step
                tally.coefficient[i] += step
                tally.lag[i] += step * exposure
                tally.pull[i] += batch[k]

        if scale * scale * v_squared > rules.radius_squared:
            scale = np.sqrt(rules.radius_squared / v_squared)
        exposure += size * rules.tick * scale
        first += size
    return first, (elapsed, scale, v_squared, v_sum, exposure)


@loop
def fold(tally: Tally, v: np.ndarray, scale: float, exposure: float) -> None:
    """Make the scale 1 and the exposure 0, without changing the iterate or their sum."""
    for i in range(tally.lag.size):
        tally.lag[i] -= exposure * tally.coefficient[i]
        tally.coefficient[i] *= scale
    for feature in range(v.size):
        v[feature] *= scale


@loop
def average_epoch(tally: Tally, rate: float, mean: np.ndarray, dual: np.ndarray) -> None:
    """Move a folded epoch's mean iterate and its subgradients into their running averages."""
    for i in range(mean.size):
        mean[i] += rate * (-tally.lag[i] - mean[i])
        dual[i] += rate * (tally.pull[i] - dual[i])
        tally.lag[i] = tally.pull[i] = 0.0

"""Pegasos's steps, for rows of features or of a kernel block."""

from typing import NamedTuple

import numpy as np

from webclf.jit import inline, loop
from webclf.solvers.loss import Problem
from webclf.solvers.rows import Rows, add_row, dot, prefetch_row
from webclf.solvers.simd import prefetch

# Below this the scale is absorbed into its vectors, before their values lose precision.
SMALLEST_SCALE = 1e-6


class Scalars(NamedTuple):
    """The scalars that steps update. The iterate is `scale * sum_i coefficient_i x_i`."""

    elapsed: float
    """In epochs."""
    scale: float
    v_squared: float
    v_sum: float
    """The sum of the coefficients."""
    scale_sum: float
    """`scale`, summed over time. The summed iterates are `scale_sum * v - correction`."""


class StepConstants(NamedTuple):
    """What stays fixed during a run of steps."""

    epoch_share: float
    """The share of an epoch that one sample is."""
    b: float
    rho: float
    radius_squared: float
    kernelised: bool
    """If so, `rows` are rows of K, and v holds outputs where it would hold features' weights."""


class SampleSums(NamedTuple):
    """What the steps add up for each sample."""

    coefficient: np.ndarray
    correction: np.ndarray
    subgradient: np.ndarray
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
    sums: SampleSums,
    constants: StepConstants,
    scalars: Scalars,
) -> tuple[int, tuple[float, float, float, float, float]]:
    """Step through `order` in batches the size of the scratch array `batch`.

    Return how far it got, which is short of the end if the scale must be absorbed, and the scalars.
    """
    elapsed, scale, v_squared, v_sum, scale_sum = scalars
    first, last = 0, order.size - 1
    while first <= last and scale > SMALLEST_SCALE:
        size = min(batch.size, order.size - first)
        before, elapsed = elapsed, elapsed + size * constants.epoch_share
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
            score = v[i] if constants.kernelised else dot(rows, i, v)
            residual = problem.target[i] - scale * (score + constants.rho * v_sum) - constants.b
            batch[k] = _subgradient(problem, i, residual, size * rate * (norms[i] + constants.rho))

        scale *= before / elapsed
        for k in range(size):
            if batch[k] != 0:
                i = order[first + k]
                if size > 1:
                    score = v[i] if constants.kernelised else dot(rows, i, v)
                step = rate * batch[k] / scale
                add_row(rows, i, step, v)
                v_squared += step * (2 * score + step * norms[i])
                v_sum += step
                sums.coefficient[i] += step
                sums.correction[i] += step * scale_sum
                sums.subgradient[i] += batch[k]

        if scale * scale * v_squared > constants.radius_squared:
            scale = np.sqrt(constants.radius_squared / v_squared)
        scale_sum += size * constants.epoch_share * scale
        first += size
    return first, (elapsed, scale, v_squared, v_sum, scale_sum)


@loop
def absorb_scale(sums: SampleSums, v: np.ndarray, scale: float, scale_sum: float) -> None:
    """Make the scale 1 and the scale_sum 0, without changing the iterate or their sum."""
    for i in range(sums.correction.size):
        sums.correction[i] -= scale_sum * sums.coefficient[i]
        sums.coefficient[i] *= scale
    for feature in range(v.size):
        v[feature] *= scale


@loop
def average_epoch(sums: SampleSums, rate: float, mean: np.ndarray, dual: np.ndarray) -> None:
    """Move an epoch's mean iterate and its subgradients into their running averages."""
    for i in range(mean.size):
        mean[i] += rate * (-sums.correction[i] - mean[i])
        dual[i] += rate * (sums.subgradient[i] - dual[i])
        sums.correction[i] = sums.subgradient[i] = 0.0

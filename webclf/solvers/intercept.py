"""The free intercept: its best value for a given w, in linear time."""

from typing import Any

import numpy as np

from webclf.jit import inline, jit
from webclf.solvers.loss import Problem

# Sums of costs that differ by less than this share are equal but for rounding.
_FLAT = 1e-12


@inline
def _root(
    knots: np.ndarray,
    weights: np.ndarray,
    count: Any,
    squared: bool,
    level: float,
    tilt: float,
    flat: float,
) -> tuple[float, float]:
    """Return the interval on which a rising function of b is zero, or where it jumps past zero.

    The function is `level + tilt b`, plus for each knot below b its weight, or its weight times
    `b - knot` if `squared`. Like quickselect, each round keeps the knots on one side of a pivot.
    """
    low, high, following, level_at_high = -np.inf, np.inf, np.inf, 0.0
    while count > 0:
        a, b, c = knots[count // 4], knots[count // 2], knots[count - 1 - count // 4]
        pivot = max(min(a, b), min(max(a, b), c))
        weight = moment = 0.0
        for k in range(count):
            passed = weights[k] * (knots[k] <= pivot)
            weight += passed
            moment += passed * knots[k]
        next_level, next_tilt = (
            (level - moment, tilt + weight) if squared else (level + weight, 0.0)
        )
        if next_level + next_tilt * pivot < -flat:
            low, level, tilt = pivot, next_level, next_tilt
        else:
            high, following, level_at_high = pivot, high, next_level
        kept = 0
        for k in range(count):
            knot = knots[k]
            knots[np.uint64(kept)], weights[np.uint64(kept)] = knot, weights[k]
            kept += (low < knot) & (knot < high)
            beyond = knot if knot > high else np.inf
            following = beyond if beyond < following else following
        count = kept
    if squared:
        root = min(max(-level / tilt, low), high) if tilt > 0 else low
        return root, root
    return (high, following if level_at_high <= flat else high) if high < np.inf else (low, high)


@jit
def best_intercept(problem: Problem, outputs: np.ndarray) -> float:
    """Return the b of least loss (of an interval, the middle), or 0 if b is not free."""
    if not problem.intercept:
        return 0.0
    knots, weights = np.empty(2 * outputs.size + 1), np.empty(2 * outputs.size + 1)
    count = np.uint64(0)
    level = tilt = mass = 0.0
    last_up, first_down = -np.inf, np.inf
    for i in range(outputs.size):
        up, down = problem.cost_up[i], problem.cost_down[i]
        residual = problem.target[i] - outputs[i]
        low, high = residual - problem.epsilon, residual + problem.epsilon
        knots[count], weights[count] = low, -up if problem.squared else up
        count += np.uint64(up > 0)
        knots[count], weights[count] = high, down
        count += np.uint64(down > 0)
        level -= up * low if problem.squared else up
        tilt += up
        mass += up + down
        last_up = max(last_up, low if up > 0 else -np.inf)
        first_down = min(first_down, high if down > 0 else np.inf)

    if last_up <= first_down:  # Some b has no loss at all.
        low, high = last_up, first_down
    else:
        flat = 0.0 if problem.squared else _FLAT * mass
        low, high = _root(knots, weights, np.int64(count), problem.squared, level, tilt, flat)
    if np.isfinite(low) and np.isfinite(high):
        return (low + high) / 2
    return low if np.isfinite(low) else high if np.isfinite(high) else 0.0

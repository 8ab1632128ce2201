"""SMO's steps: three ways to choose a pair, and one way to move it.

A step raises beta_i and lowers beta_j by the same amount, which keeps their sum. It gains while
D's slope just above beta_i exceeds its slope just below beta_j; the largest such difference is
the violation.
"""

from typing import Any, NamedTuple

import numpy as np

from webclf.jit import LANES, inline, loop
from webclf.solvers.loss import Problem, slope_offsets
from webclf.solvers.simd import (
    full,
    lane_numbers,
    largest,
    load,
    maximum,
    store,
    where_above,
)

SELECTIONS = ("second_order", "max_violating", "platt")

# The entries of the array that holds the state of Platt's loops.
_CURSOR, _FREE_ONLY, _CHANGED, _THRESHOLD = range(4)


class Subproblem(NamedTuple):
    """The samples among which pairs are chosen. The first four arrays are padded to vectors."""

    residual: np.ndarray
    above: np.ndarray
    below: np.ndarray
    diagonal: np.ndarray
    beta: np.ndarray
    problem: Problem


@inline
def _set_offsets(sub: Subproblem, i: int) -> None:
    lower, upper = -sub.problem.cost_down[i], sub.problem.cost_up[i]
    sub.above[i], sub.below[i] = slope_offsets(sub.beta[i], lower, upper, sub.problem.epsilon)


@loop
def prepare(sub: Subproblem) -> None:
    """Fill in the slope offsets, which also keep the padding from being chosen."""
    for i in range(sub.above.size):
        sub.above[i], sub.below[i] = -np.inf, np.inf
    for i in range(sub.beta.size):
        _set_offsets(sub, i)


@inline
def _argmax(best: Any, where: Any) -> tuple[Any, float]:
    """Return the position and the value of the largest of the lanes' own maxima."""
    top = largest(best)
    return np.int64(largest(where_above(full(best, top), best, 0.0, where))), top


@inline
def _steepest(sub: Subproblem, offsets: np.ndarray, sign: float) -> tuple[int, float]:
    """Return where `sign * (residual + offsets)` is largest, and that value."""
    best, where, number = full(offsets, -np.inf), full(offsets, 0.0), lane_numbers(offsets)
    for at in range(0, offsets.size, LANES):
        slope = (load(sub.residual, at) + load(offsets, at)) * sign
        where = where_above(slope, best, number, where)
        best = maximum(slope, best)
        number = number + LANES
    return _argmax(best, where)


@inline
def _best_partner(sub: Subproblem, i: int, top: float, row: np.ndarray) -> tuple[int, float]:
    """Return the j that gains most with i (Fan, Chen and Lin 2005), and the violation."""
    best, where, number = full(row, 0.0), full(row, 0.0), lane_numbers(row)
    widest = full(row, 0.0)
    floor = 1e-7 * abs(sub.diagonal[i]) + 1e-20
    for at in range(0, row.size, LANES):
        rise = maximum(full(row, top) - load(sub.residual, at) - load(sub.below, at), 0.0)
        curvature = maximum(load(sub.diagonal, at) + sub.diagonal[i] - load(row, at) * 2.0, floor)
        gain = rise * rise / curvature
        where = where_above(gain, best, number, where)
        best, widest = maximum(gain, best), maximum(rise, widest)
        number = number + LANES
    return _argmax(best, where)[0], largest(widest)


@inline
def _is_free(sub: Subproblem, i: int) -> bool:
    """Tell whether beta_i is strictly between its bounds, and not 0."""
    return sub.above[i] == sub.below[i]


@inline
def _orient(sub: Subproblem, a: int, b: int, least: float) -> tuple[int, int]:
    """Order a pair as (raised, lowered), or return -1 for both if neither order gains."""
    apart = sub.residual[a] - sub.residual[b]
    if apart + sub.above[a] - sub.below[b] > least:
        return a, b
    return (b, a) if sub.above[b] - sub.below[a] - apart > least else (-1, -1)


@inline
def _platt_pair(
    sub: Subproblem, state: np.ndarray, tolerance: float, steps: int
) -> tuple[int, int]:
    """Choose as Platt (1998) does. Asking again before a step gives the same pair.

    The outer loop sweeps all samples, then the free ones until none changes, for one that
    violates its condition at the current threshold. Its partner is the free sample whose error
    differs most; failing that any free sample, then any sample, from a scattered start.
    """
    n = sub.beta.size
    while True:
        for a in range(np.int64(state[_CURSOR]), n):
            error = sub.residual[a] - state[_THRESHOLD]
            violates = max(error + sub.above[a], -error - sub.below[a]) > tolerance / 2
            if not violates or (state[_FREE_ONLY] and not _is_free(sub, a)):
                continue
            state[_CURSOR] = a
            partner, widest = a, 0.0
            for b in range(n):
                apart = abs(sub.residual[b] + sub.above[b] - sub.residual[a])
                if _is_free(sub, b) and apart > widest:
                    partner, widest = b, apart
            i, j = _orient(sub, a, partner, tolerance / 4)
            for attempt in range(2 * n):
                if i >= 0:
                    break
                b = (steps * 7919 + attempt) % n
                if attempt >= n or _is_free(sub, b):
                    i, j = _orient(sub, a, b, tolerance / 4)
            if i >= 0:
                return i, j
        if not state[_FREE_ONLY] and not state[_CHANGED]:
            return -1, -1
        state[_FREE_ONLY] = state[_CHANGED]
        state[_CURSOR] = state[_CHANGED] = 0


@inline
def _platt_advance(sub: Subproblem, state: np.ndarray, i: int, j: int) -> None:
    """Move past the pair, and set the threshold from it."""
    first, second = sub.residual[i], sub.residual[j]
    threshold = (first + second) / 2
    if _is_free(sub, i) or _is_free(sub, j):
        threshold = first + sub.above[i] if _is_free(sub, i) else second + sub.above[j]
    state[_THRESHOLD], state[_CHANGED] = threshold, 1
    state[_CURSOR] += 1


@inline
def _move_pair(sub: Subproblem, i: int, j: int, row_i: np.ndarray, row_j: np.ndarray) -> None:
    """Take the best step for the pair, and update every residual."""
    beta, problem = sub.beta, sub.problem
    # The slope jumps where a regression's beta changes sign, so a step ends there.
    ceiling = 0.0 if beta[i] < 0 else problem.cost_up[i]
    floor = 0.0 if beta[j] > 0 else -problem.cost_down[j]
    room_i, room_j = ceiling - beta[i], beta[j] - floor
    step = min(room_i, room_j)
    rise = np.float64(sub.residual[i] + sub.above[i]) - (sub.residual[j] + sub.below[j])
    curvature = np.float64(row_i[i]) + row_j[j] - row_i[j] - row_j[i]
    if curvature * step > rise:  # Never so without curvature: D then rises up to the bound.
        step = max(rise, 0.0) / curvature if curvature > 0 else 0.0
    beta[i] = ceiling if step == room_i else min(beta[i] + step, ceiling)
    beta[j] = floor if step == room_j else max(beta[j] - step, floor)
    _set_offsets(sub, i)
    _set_offsets(sub, j)
    for at in range(0, row_i.size, LANES):
        store(sub.residual, at, load(sub.residual, at) - (load(row_i, at) - load(row_j, at)) * step)


@loop
def slope_range(sub: Subproblem) -> tuple[float, float]:
    """Return the lowest slope below a beta and the highest above one. The best b lies between."""
    return -_steepest(sub, sub.below, -1.0)[1], _steepest(sub, sub.above, 1.0)[1]


@loop
def take_steps(
    sub: Subproblem,
    second_order: bool,
    platt: Any,
    rows: np.ndarray,
    slot_of: np.ndarray,
    last_used: np.ndarray,
    tolerance: float,
    steps: int,
    max_steps: int,
) -> tuple[int, int, int]:
    """Step until the violation is within `tolerance`, or a kernel row is not in `rows`.

    `platt` is four zeros for Platt's rule, and otherwise None, which spares compiling it.
    Return the count of steps, and the pair whose rows are needed to go on (-1 for none).
    """
    now = 0
    for used in last_used:
        now = max(now, used)
    while steps < max_steps:
        if platt is not None:
            i, j = _platt_pair(sub, platt, tolerance, steps)
            widest = np.inf if i >= 0 else 0.0
        else:
            i, top = _steepest(sub, sub.above, 1.0)
            if second_order:
                j, widest = _best_partner(sub, i, top, rows[slot_of[i]])
            else:
                j, bottom = _steepest(sub, sub.below, -1.0)
                widest = top + bottom
        if not widest > tolerance:
            break
        if slot_of[i] < 0 or slot_of[j] < 0:
            return steps, i, j
        _move_pair(sub, i, j, rows[slot_of[i]], rows[slot_of[j]])
        if platt is not None:
            _platt_advance(sub, platt, i, j)
        steps += 1
        now += 1
        last_used[slot_of[i]] = last_used[slot_of[j]] = now
    return steps, -1, -1

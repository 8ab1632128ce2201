"""Dual coordinate descent's steps.

Each step maximises D in one beta_i. The constraint s = sum_i beta_i = 0 is held by the method of
multipliers: steps see the intercept b + rho s, and b takes that value after each epoch.
"""

from typing import NamedTuple

import numpy as np

from webclf.jit import inline, loop
from webclf.solvers.loss import Problem, box, sample_gap, violation
from webclf.solvers.rows import Rows, add_row, dot, prefetch_row
from webclf.solvers.shuffle import shuffle
from webclf.solvers.simd import prefetch

# In typical violations: how far from moving a sample may be and stay active, and how large a
# violation earns extra sweeps.
SLACK = 0.5
_WORST = 2.0


class Workspace(NamedTuple):
    """The arrays and constants that DCD's steps read and update."""

    rows: Rows
    norms: np.ndarray
    problem: Problem
    beta: np.ndarray
    w: np.ndarray
    rho: float
    random: np.ndarray
    worst: np.ndarray
    """Scratch space for the samples that violate most."""


class DCDState(NamedTuple):
    """The scalars that one run of epochs hands to the next."""

    n_active: int
    b: float
    s: float
    typical: float
    """The root mean square of the violations."""
    dual: float
    visits: int


@inline
def _step(space: Workspace, i: int, residual: float) -> tuple[float, float]:
    """Move beta_i to its best value. Return the move, and what D gained."""
    problem, old = space.problem, space.beta[i]
    lower, upper, diagonal = box(problem, i)
    curvature = max(space.norms[i] + space.rho + diagonal, 1e-100)
    slope, reach = residual - diagonal * old, 1 / curvature
    new = max(old + (slope - problem.epsilon) * reach, 0.0)
    new += min(old + (slope + problem.epsilon) * reach, 0.0)
    new = min(max(new, lower), upper)
    move = new - old
    add_row(space.rows, i, move, space.w)
    space.beta[i] = new
    return move, move * (slope - 0.5 * curvature * move) - problem.epsilon * (abs(new) - abs(old))


@loop
def _sweep(
    space: Workspace, order: np.ndarray, b: float, s: float, keep_above: float, worst_above: float
) -> tuple[int, int, float, float, float, float]:
    """Step through `order`, shuffled. Samples that violate more than `keep_above` stay at its
    front, and those past `worst_above` go to `space.worst`.

    Return both counts, then s, the gain in D, the gap seen and the typical violation.
    """
    rows, problem, last = space.rows, space.problem, order.size - 1
    shuffle(order, space.random)
    kept = n_worst = moved = 0
    gain = gap = squares = 0.0
    for k in range(order.size):
        later = order[min(k + 8, last)]
        prefetch(rows.starts, later)
        prefetch(problem.target, later)
        prefetch(problem.cost_up, later)
        prefetch(problem.cost_down, later)
        prefetch(space.beta, later)
        prefetch(space.norms, later)
        prefetch_row(rows, order[min(k + 3, last)])

        i = order[k]
        residual = problem.target[i] - dot(rows, i, space.w) - b - space.rho * s
        steepest = violation(problem, i, residual, space.beta[i])
        order[kept] = i
        kept += steepest >= keep_above
        if steepest > 0:
            if steepest > worst_above:
                space.worst[n_worst] = i
                n_worst += 1
            gap += sample_gap(problem, i, residual, space.beta[i])
            move, gained = _step(space, i, residual)
            s, gain = s + move, gain + gained
            squares, moved = squares + steepest * steepest, moved + 1
    return kept, n_worst, s, gain, gap, np.sqrt(squares / max(moved, 1))


@loop
def run_epochs(
    space: Workspace,
    active: np.ndarray,
    before: DCDState,
    shrinking: bool,
    moves_b: bool,
    goal: float,
    max_visits: int,
) -> tuple[int, float, float, float, float, int]:
    """Sweep `active` until the gap seen on the way is below `goal` times D.

    With shrinking, a sample leaves `active` once it rests at a bound. The worst violators also get
    sweeps of their own for as long as those gain more for each step than the last full one:
    near-duplicates with opposite labels have a long way to go, in short steps.
    """
    count, b, s, typical, dual, visits = before
    max_visits += visits
    while visits < max_visits:
        keep_above = -SLACK * typical if shrinking else -np.inf
        worst_above = _WORST * typical if shrinking else np.inf
        size = max(count, 1)
        count, n_worst, s, gain, gap, typical = _sweep(
            space, active[:count], b, s, keep_above, worst_above
        )
        visits, dual, usual = visits + size, dual + gain, gain / size
        done = gap <= goal * dual or typical == 0
        last_visit = min(visits + size, max_visits)
        while n_worst and visits < last_visit and not done:
            size = n_worst
            n_worst, _, s, gain, _, _ = _sweep(space, space.worst[:size], b, s, 0.0, np.inf)
            visits, dual = visits + size, dual + gain
            if gain <= usual * size:
                break
        if moves_b:
            b, dual = b + space.rho * s, dual - space.rho * s * s
        if done:
            break
    return count, b, s, typical, dual, visits

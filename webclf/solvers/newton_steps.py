"""Newton's steps on a smoothed primal.

The loss is smoothed by the method of multipliers. Around a centre c, and with a width h, sample i
answers its residual r_i with

    beta_i = clip(slope_i soft(r_i + h c_i / C_i, eps)),    slope_i = C_i / h, or C_i / (h + 1/2)

for a plain and a squared loss, where soft(u, eps) moves u towards 0 by eps. Newton's method finds
the w and b at which w = sum_i beta_i x_i and sum_i beta_i = 0. That beta is the next centre, and h
shrinks. A squared loss is smooth already, so its h can be 0.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import uint64

from webclf.jit import inline, loop, step
from webclf.solvers.cholesky import add_products, inner_product, solve_in_place
from webclf.solvers.loss import Problem, box, sample_gap, sample_loss
from webclf.solvers.rows import Rows, add_row, column_at, dot

# The width shrinks to this share at each new centre, and to its square after a single step.
_NARROWING = 0.25
# The centre moves once a step gains less than this share of the gap that smoothing causes.
_SOLVED = 0.03
# A line search ends when the slope has fallen to this share.
_FLAT = 0.02
_MOST_TRIALS = 60
# The share of the goal that is spent on keeping samples clear of the margin.
_CLEARANCE = 0.2
# A run ends with w's squared distance from sum_i beta_i x_i below this share of |w|^2 / 2.
_NEAR = 1e-14
# Rows that are sparser than this add to the Hessian value by value.
SPARSE_SHARE = 0.2


class Smoothed(NamedTuple):
    """The smoothed loss, and where each sample is on it."""

    residual: np.ndarray
    shifted: np.ndarray
    """The residual plus h c / C. Steps update it directly, which keeps its small digits."""
    slope: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    beta: np.ndarray
    curvature: np.ndarray
    """The slope where beta is not clipped, and otherwise 0: the sample's weight in the Hessian."""
    beta_change: np.ndarray
    curvature_change: np.ndarray
    output_change: np.ndarray


class System(NamedTuple):
    """Newton's linear system. Its vectors hold a value for each feature, and then one for b."""

    w: np.ndarray
    combined: np.ndarray
    """sum_i beta_i (x_i, 1)."""
    direction: np.ndarray
    ridge: np.ndarray
    hessian: np.ndarray
    factor: np.ndarray
    batch: np.ndarray
    """Scratch space for some rows, as its columns."""
    batch_weights: np.ndarray


class NewtonState(NamedTuple):
    """The scalars that one run of steps hands to the next."""

    width: float
    epsilon: float
    recentre: bool
    """Whether the run ended by itself, so that the next must move the centre first."""


class Goal(NamedTuple):
    """When a run of steps ends: at a gap of `share` times P, plus `slack`."""

    share: float
    slack: float
    clearance: float
    """The least distance at which to keep samples from the margin."""
    norm: float
    """A typical squared norm of a row."""
    spread: float
    """A typical residual."""
    leverage: float
    """If the model is beta and not w, what a unit of distance between the two can add to P."""


@inline
def _answer(loss: Smoothed, i: int, shifted: float, epsilon: float) -> tuple[float, float]:
    """Return sample i's beta and curvature."""
    free = loss.slope[i] * (shifted - min(max(shifted, -epsilon), epsilon))
    beta = min(max(free, loss.lower[i]), loss.upper[i])
    inside = (loss.lower[i] < free) & (free < loss.upper[i]) & (abs(shifted) >= epsilon)
    return beta, loss.slope[i] * inside


@step
def _recentre(problem: Problem, loss: Smoothed, width: float, price: float, least: float) -> float:
    """Smooth the loss around the present beta, and return the epsilon to use.

    At a large C, a residual that rounds to the wrong side of the margin costs more than all of P.
    So the margin is moved out by `least`, or by as much as adds `price` to the gap.
    """
    total = 0.0
    for beta in loss.beta:
        total += abs(beta)
    clearance = max(price / total, least) if total > 0 else 0.0
    for i in range(loss.beta.size):
        up, down = problem.cost_up[i], problem.cost_down[i]
        cost = max(up, down)
        loss.lower[i], loss.upper[i], _ = box(problem, i)
        loss.slope[i] = cost / (width + 0.5 * problem.squared)
        shift = (width * loss.beta[i] + clearance * (up - down)) / cost if cost > 0 else 0.0
        loss.shifted[i] = loss.residual[i] + shift
    return max(problem.epsilon - clearance, 0.0)


@step
def _move(problem: Problem, loss: Smoothed, length: float, epsilon: float) -> tuple:
    """Move the outputs by `length` times their change, and update beta and the curvature.

    Return the sums of the loss, the gap and |beta r|, then the number of samples with curvature,
    and of those that moved to another piece of the loss.
    """
    total = gap = priced = 0.0
    curved = changed = 0
    for i in range(loss.beta.size):
        loss.shifted[i] -= length * loss.output_change[i]
    for i in range(loss.beta.size):
        loss.residual[i] -= length * loss.output_change[i]
    for i in range(loss.beta.size):
        beta, curvature = _answer(loss, i, loss.shifted[i], epsilon)
        old = loss.beta[i]
        jumped = ((curvature == 0) & (beta != old)) | ((epsilon > 0) & (beta * old < 0))
        changed += jumped | (curvature != loss.curvature[i])
        loss.beta_change[i], loss.beta[i] = beta - old, beta
        curved += curvature != 0
        loss.curvature_change[i], loss.curvature[i] = curvature - loss.curvature[i], curvature
    for i in range(loss.beta.size):
        total += sample_loss(problem, i, loss.residual[i])
        gap += sample_gap(problem, i, loss.residual[i], loss.beta[i])
        priced += abs(loss.beta[i] * loss.residual[i])
    return total, gap, priced, curved, changed


@step
def _search_line(loss: Smoothed, epsilon: float, squared: float, descent: float) -> float:
    """Return the length at which the objective stops falling, by Newton's method and bisection.

    `squared` is the direction's squared norm, and `descent` is minus the slope at 0.
    """
    low, high, length = 0.0, np.inf, 1.0
    for _ in range(_MOST_TRIALS):
        slope, bend = length * squared - descent, squared
        for i in range(loss.beta.size):
            change = loss.output_change[i]
            beta, curvature = _answer(loss, i, loss.shifted[i] - length * change, epsilon)
            slope += (loss.beta[i] - beta) * change
            bend += curvature * change * change
        if abs(slope) <= _FLAT * descent:
            break
        low, high = (length, high) if slope < 0 else (low, length)
        length -= slope / bend
        if not low < length < high:
            length = 4 * low if high == np.inf else np.sqrt(low * high) if low else high / 8
    return length


@step
def _add_to_hessian(rows: Rows, weights: np.ndarray, system: System) -> None:
    """Add weight_i (x_i, 1) (x_i, 1)' for each sample."""
    batch, hessian, last, size = system.batch, system.hessian, system.w.size - 1, 0
    scattered = rows.values.size < SPARSE_SHARE * last * (rows.starts.size - 1)
    for i in range(weights.size):
        if weights[i] == 0:
            continue
        start, stop = rows.starts[i], rows.starts[i + 1]
        if scattered:
            hessian[last, last] += weights[i]
            for at in range(start, stop):
                column, value = column_at(rows.columns, at, start), weights[i] * rows.values[at]
                hessian[last, column] += value
                for other in range(start, at + uint64(1)):
                    place = column_at(rows.columns, other, start)
                    hessian[column, place] += value * rows.values[other]
            continue
        for column in range(last if stop - start < last else 0):
            batch[column, size] = 0.0
        for at in range(start, stop):
            batch[column_at(rows.columns, at, start), size] = rows.values[at]
        system.batch_weights[size] = weights[i]
        size += 1
        if size == system.batch_weights.size:
            add_products(batch, system.batch_weights, size, hessian)
            size = 0
    if size:
        add_products(batch, system.batch_weights, size, hessian)


@inline
def _clear(vector: Any) -> None:
    for k in range(vector.size):
        vector[k] = 0.0


@loop
def take_steps(
    rows: Rows,
    problem: Problem,
    loss: Smoothed,
    system: System,
    state: NewtonState,
    goal: Goal,
    max_steps: int,
) -> tuple[int, tuple[float, float, bool]]:
    """Step until the gap seen meets the goal. Return the number of steps, and the state."""
    w, combined, direction = system.w, system.combined, system.direction
    width, epsilon, recentre = state
    last, steps, length, error, fresh = w.size - 1, 0, 0.0, np.inf, True
    steps_here = 2  # Since the centre last moved. An earlier run has taken some.
    while True:
        penalty = inner_product(w, w, last) / 2
        if recentre:
            price = _CLEARANCE * goal.share * penalty
            epsilon = _recentre(problem, loss, width, price, goal.clearance)
            steps_here, length, error, fresh = 0, 0.0, np.inf, True
        total, gap, priced, curved, changed = _move(problem, loss, length, epsilon)
        if fresh:
            _clear(combined)
        scales, balance, rounding = loss.beta if fresh else loss.beta_change, 0.0, 1e-300
        for i in range(loss.beta.size):
            balance, rounding = balance + loss.beta[i], rounding + 1e-12 * abs(loss.beta[i])
            if scales[i] != 0:
                add_row(rows, i, scales[i], combined)
        for column in range(last):
            direction[column] = combined[column] - w[column]
        direction[last] = balance = balance * problem.intercept

        wanted = goal.share * (total + penalty) + goal.slack
        settled = not changed and (curved > 0 or abs(balance) <= rounding)
        distance = inner_product(direction, direction, last) + goal.norm * balance * balance
        before, error = error, distance / 2 + goal.leverage * np.sqrt(distance)
        error += abs(balance) * goal.spread
        # Steps that change no sample's piece only mend rounding errors, as far as they can.
        mended = settled and error > before / 2
        near = distance <= _NEAR * penalty and gap + error <= wanted
        done = steps > 0 and (near or (mended and gap <= wanted))
        if done or steps >= max_steps:
            return steps, (width, epsilon, done)

        descent, solved = 0.0, settled and length == 1 and gap > wanted / 2
        if not solved:
            # A sum that rows have left keeps their rounding errors, so it is often begun again.
            if fresh or changed > curved:
                for column in range(len(system.hessian)):
                    _clear(system.hessian[column])
                fresh = True
            weights = loss.curvature if fresh else loss.curvature_change
            _add_to_hessian(rows, weights, system)
            # With no curvature in b, the line search finds how far it must go.
            system.ridge[last] = 0.0 if curved else max(abs(balance), 1e6 * rounding) / goal.spread
            size = last + problem.intercept
            solve_in_place(system.hessian, system.ridge, system.factor, direction[:size])
            descent = direction[last] * balance
            for column in range(last):
                descent += direction[column] * (combined[column] - w[column])
            # At a large C the gap can dwarf the smoothed objective itself.
            solved = gap > wanted / 2 and descent <= _SOLVED * min(gap, penalty + priced)
        recentre = steps_here > 0 and solved
        if recentre:
            width *= _NARROWING**2 if steps_here == 1 else _NARROWING
            continue

        steps, steps_here, fresh = steps + 1, steps_here + 1, False
        if not 0 <= descent < np.inf:
            return steps, (width, epsilon, True)
        for i in range(loss.beta.size):
            loss.output_change[i] = dot(rows, i, direction) + direction[last]
        length = _search_line(loss, epsilon, inner_product(direction, direction, last), descent)
        for column in range(w.size):
            w[column] += length * direction[column]

"""Classification and regression as one problem, with the loss as data.

Sample i has a target t_i and a residual r_i = t_i - w.x_i - b. With p = 1, or 2 if `squared`:

    P(w, b) = |w|^2 / 2 + sum_i cost_up_i max(0, r_i - eps)^p + cost_down_i max(0, -r_i - eps)^p
    D(beta) = sum_i (t_i beta_i - eps |beta_i| - d_i beta_i^2 / 2) - |sum_i beta_i x_i|^2 / 2

A plain loss has -cost_down_i <= beta_i <= cost_up_i and d_i = 0. A squared loss has no bound on
a side that has a cost, and d_i = 1 / (2 C_i). A free intercept adds sum_i beta_i = 0.

Regression has both costs C_i. Classification has t_i = +-1, eps = 0 and a cost on one side, so
beta_i is the usual y_i alpha_i. A sample with no cost, such as a held-out one, takes no part.
"""

from typing import NamedTuple

import numpy as np

from webclf.jit import inline


class Problem(NamedTuple):
    """The targets, costs and loss of one binary or regression problem."""

    target: np.ndarray
    cost_up: np.ndarray
    cost_down: np.ndarray
    epsilon: float
    squared: bool
    intercept: bool


def classification(
    positive: np.ndarray, costs: np.ndarray, squared: bool = False, intercept: bool = True
) -> Problem:
    """Return the problem of separating the `positive` samples from the others."""
    cost_up = costs * positive
    return Problem(2.0 * positive - 1, cost_up, costs - cost_up, 0.0, squared, intercept)


def regression(
    target: np.ndarray,
    costs: np.ndarray,
    epsilon: float,
    squared: bool = False,
    intercept: bool = True,
) -> Problem:
    """Return the problem of fitting `target` to within `epsilon`."""
    return Problem(np.array(target, float), costs, costs, float(epsilon), squared, intercept)


def restrict(problem: Problem, chosen: np.ndarray) -> Problem:
    """Return the problem on the chosen samples alone."""
    return Problem(
        problem.target[chosen], problem.cost_up[chosen], problem.cost_down[chosen], *problem[3:]
    )


def costs_of(problem: Problem) -> np.ndarray:
    """Return C_i for each sample."""
    return np.maximum(problem.cost_up, problem.cost_down)


@inline
def box(problem: Problem, i: int) -> tuple[float, float, float]:
    """Return the lower and upper bounds of beta_i, and d_i."""
    up, down = problem.cost_up[i], problem.cost_down[i]
    if problem.squared and up + down > 0:
        return -np.inf if down > 0 else 0.0, np.inf if up > 0 else 0.0, 0.5 / max(up, down)
    return -down, up, 0.0


@inline
def sample_loss(problem: Problem, i: int, residual: float) -> float:
    """Return sample i's term of P."""
    excess = max(abs(residual) - problem.epsilon, 0.0)
    cost = problem.cost_up[i] if residual > 0 else problem.cost_down[i]
    return cost * excess * (excess if problem.squared else 1.0)


@inline
def sample_gap(problem: Problem, i: int, residual: float, beta: float) -> float:
    """Return sample i's share of P - D, which is never negative."""
    excess = abs(residual) - problem.epsilon
    cost = problem.cost_up[i] if residual > 0 else problem.cost_down[i]
    aligned = beta if residual > 0 else -beta
    price = 0.0 if excess <= 0 else cost * excess if problem.squared else cost
    # Factored, so that a beta at its bound leaves exactly 0 however large the residual.
    linear = (price - aligned) * excess + problem.epsilon * (abs(beta) - aligned)
    return linear + 0.5 * box(problem, i)[2] * beta * beta


@inline
def sample_gain(problem: Problem, i: int, residual: float, change: float) -> float:
    """Return how much the loss falls if the output rises by `change`, without cancellation."""
    after = residual - change
    excess, excess_after = abs(residual) - problem.epsilon, abs(after) - problem.epsilon
    if excess <= 0 or excess_after <= 0 or (residual > 0) != (after > 0):
        return sample_loss(problem, i, residual) - sample_loss(problem, i, after)
    slope = problem.cost_up[i] if residual > 0 else -problem.cost_down[i]
    return slope * change * (excess + excess_after if problem.squared else 1.0)


@inline
def slope_offsets(beta: float, lower: float, upper: float, epsilon: float) -> tuple[float, float]:
    """Return what turns a residual into D's slope just above beta, and just below it.

    At a bound the offset is infinite, so that a move past it never looks like a gain.
    """
    above = -epsilon if beta >= 0 else epsilon
    below = epsilon if beta <= 0 else -epsilon
    return above if beta < upper else -np.inf, below if beta > lower else np.inf


@inline
def violation(problem: Problem, i: int, residual: float, beta: float) -> float:
    """Return D's steepest allowed slope in beta_i. Below zero, it is the sample's slack."""
    lower, upper, diagonal = box(problem, i)
    above, below = slope_offsets(beta, lower, upper, problem.epsilon)
    slope = residual - diagonal * beta
    return max(slope + above, -slope - below)

"""The certificate: how far a model's objective can be above the optimum.

For any w and b, and any feasible beta with u = sum_i beta_i x_i,

    P(w, b) - D(beta) = sum_i sample_gap_i + |w - u|^2 / 2,

and no term is negative, so nothing cancels. D(beta) is at most the optimum.
"""

from typing import NamedTuple

import numpy as np

from webclf.jit import loop
from webclf.solvers.baseline import Baseline
from webclf.solvers.intercept import best_intercept
from webclf.solvers.loss import Problem, box, sample_gain, sample_gap, sample_loss, violation
from webclf.solvers.samples import squared_norm


class Certificate(NamedTuple):
    """A point's best intercept, its objective P, and how far P can be above the optimum."""

    intercept: float
    primal: float
    gap: float
    """P - D, not yet relative."""
    gain: float
    """P0 - P, where P0 is the best constant model's objective."""

    def excess_over(self, other: "Certificate") -> float:
        """Return this P less the other's, from whichever figures lose less to rounding."""
        if abs(self.gain) < self.primal:
            return other.gain - self.gain
        return self.primal - other.primal


@loop
def sum_samples(
    problem: Problem, beta: np.ndarray, outputs: np.ndarray, b: float, noise: float
) -> tuple[float, float]:
    """Return the summed loss, and the largest summed gap if each output is off by `noise`."""
    loss = gap = 0.0
    for i in range(outputs.size):
        residual = problem.target[i] - outputs[i] - b
        loss += sample_loss(problem, i, residual)
        gap += max(
            sample_gap(problem, i, residual + noise, beta[i]),
            sample_gap(problem, i, residual - noise, beta[i]),
        )
    return loss, max(gap, 0.0)


@loop
def fill_violations(
    problem: Problem, beta: np.ndarray, outputs: np.ndarray, b: float, violations: np.ndarray
) -> None:
    """Write each sample's violation of the optimality conditions."""
    for i in range(outputs.size):
        violations[i] = violation(problem, i, problem.target[i] - outputs[i] - b, beta[i])


@loop
def fill_subgradients(problem: Problem, outputs: np.ndarray, b: float, beta: np.ndarray) -> None:
    """Write the beta that these outputs call for: minus each loss's slope.

    A plain loss has no one slope on the margin, so the sample nearest to it balances the sum.
    """
    total, least = 0.0, np.inf
    nearest = 0
    for i in range(outputs.size):
        residual = problem.target[i] - outputs[i] - b
        excess = abs(residual) - problem.epsilon
        cost = problem.cost_up[i] if residual > 0 else -problem.cost_down[i]
        beta[i] = 0.0 if excess <= 0 else 2 * cost * excess if problem.squared else cost
        total += beta[i]
        if abs(excess) < least and problem.cost_up[i] + problem.cost_down[i] > 0:
            nearest, least = i, abs(excess)
    if problem.intercept:
        lower, upper, _ = box(problem, nearest)
        beta[nearest] = min(max(beta[nearest] - total, lower), upper)


@loop
def _sum_gains(problem: Problem, outputs: np.ndarray, b: float, baseline_b: float) -> float:
    """Return how much lower the loss is than that of the constant `baseline_b`."""
    gain, shift = 0.0, b - baseline_b
    for i in range(outputs.size):
        gain += sample_gain(problem, i, problem.target[i] - baseline_b, outputs[i] + shift)
    return gain


@loop
def balance(beta: np.ndarray, norms: np.ndarray, shares: np.ndarray, balanced: np.ndarray) -> float:
    """Scale down the heavier sign until beta sums to 0. Return a bound on how far w moves.

    Each beta is cut in proportion to its share where that is enough, and otherwise all alike.
    """
    total = 0.0
    for value in beta:
        total += value
    whole = shared = 0.0
    for i in range(beta.size):
        heavy = abs(beta[i]) if (beta[i] > 0) == (total > 0) else 0.0
        whole, shared = whole + heavy, shared + heavy * shares[i]
    by_share = shared >= abs(total)
    cut = abs(total) / (shared if by_share else whole) if total else 0.0
    moved = 0.0
    for i in range(beta.size):
        rate = cut * (shares[i] if by_share else 1.0) if (beta[i] > 0) == (total > 0) else 0.0
        balanced[i] = beta[i] * max(1 - rate, 0.0)
        moved += abs(beta[i] - balanced[i]) * np.sqrt(abs(norms[i]))
    return moved


def make_feasible(
    problem: Problem, baseline: Baseline, beta: np.ndarray, norms: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return a feasible beta for one inside the box, and a bound on the squared move of its w.

    `norms` holds each k(x_i, x_i). Outliers are spared, since the least cut to one costs D dearly.
    """
    if not problem.intercept:
        return beta, 0.0
    balanced = np.empty_like(beta)
    moved = balance(beta, norms, baseline.shares, balanced)
    return balanced, moved * moved


def certify(
    problem: Problem,
    baseline: Baseline,
    beta: np.ndarray,
    outputs: np.ndarray,
    w_squared: float,
    distance: float,
    noise: float = 0.0,
) -> Certificate:
    """Certify the w that gives `outputs`, with its best intercept, by a feasible beta.

    `distance` is at least |w - u|^2.
    """
    b = best_intercept(problem, outputs)
    loss, gap = sum_samples(problem, beta, outputs, b, noise)
    gain = _sum_gains(problem, outputs, b, baseline.intercept) - w_squared / 2
    # Errors in the outputs also blur |w|^2 = beta . outputs, and so P and D alike.
    blur = noise * squared_norm(beta) ** 0.5 if noise else 0.0
    return Certificate(b, w_squared / 2 + loss, gap + distance / 2 + blur, gain)

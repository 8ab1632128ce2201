"""The certificate: how far a model's objective can be above the optimum.

For any w and b, and any feasible beta with u = sum_i beta_i x_i,

    P(w, b) - D(beta) = sum_i sample_gap_i + |w - u|^2 / 2,

and no term is negative, so nothing cancels. D(beta) is at most the optimum.
"""

from typing import NamedTuple

import numpy as np

from webclf.jit import loop
from webclf.solvers.intercept import best_intercept
from webclf.solvers.loss import Problem, sample_gap, sample_loss, violation


class Certificate(NamedTuple):
    """A point's best intercept, its objective P, and how far P can be above the optimum."""

    intercept: float
    primal: float
    gap: float
    """P - D, not yet relative."""


def relative_gap(primal: float, dual: float) -> float:
    """Return (P - D) / P, and 0 where P is 0."""
    return max(1 - dual / primal, 0.0) if primal > 0 else 0.0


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
def _balance(beta: np.ndarray, norms: np.ndarray, balanced: np.ndarray) -> float:
    """Scale down the heavier sign until beta sums to 0. Return a bound on how far w moves."""
    positive = negative = 0.0
    for i in range(beta.size):
        positive += max(beta[i], 0.0)
        negative += max(-beta[i], 0.0)
    up = negative / positive if positive > negative else 1.0
    down = positive / negative if negative > positive else 1.0
    moved = 0.0
    for i in range(beta.size):
        scaled = beta[i] * (up if beta[i] > 0 else down)
        moved += abs(beta[i] - scaled) * np.sqrt(abs(norms[i]))
        balanced[i] = scaled
    return moved


def make_feasible(
    problem: Problem, beta: np.ndarray, norms: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return a feasible beta for one inside the box, and a bound on the squared move of its w.

    `norms` holds each k(x_i, x_i).
    """
    if not problem.intercept:
        return beta, 0.0
    balanced = np.empty_like(beta)
    moved = _balance(beta, norms, balanced)
    return balanced, moved * moved


def certify(
    problem: Problem,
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
    return Certificate(b, w_squared / 2 + loss, gap + distance / 2)

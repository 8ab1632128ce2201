"""The best constant model, against which a fit's progress is measured."""

from typing import NamedTuple

import numpy as np

from webclf.jit import loop
from webclf.solvers.intercept import best_intercept
from webclf.solvers.loss import Problem, costs_of, sample_loss
from webclf.solvers.samples import inner

# A sample is an outlier if the constant model loses this many times the median loss on it.
_OUTLIER = 10.0
# The share of the samples that counts as many on the margin.
_MANY = 0.25
# A shorter step than this share of Newton's would be lost in the rounding of b.
_SHORTEST = 1e-9


class Baseline(NamedTuple):
    """The model w = 0, with its best intercept."""

    intercept: float
    loss: float
    """Its objective, with each outlier's loss cut to the limit for outliers."""
    shares: np.ndarray
    """The share of each sample's loss that was left: 1, but for outliers."""
    spread: float
    """The root mean square of the residuals, each cut to its share."""
    total_cost: float


@loop
def _fill_losses(problem: Problem, b: float, losses: np.ndarray) -> None:
    for i in range(losses.size):
        losses[i] = sample_loss(problem, i, problem.target[i] - b)


def fit_baseline(problem: Problem) -> Baseline:
    """Return the problem's best constant model."""
    losses, shares = np.zeros(problem.target.size), np.ones(problem.target.size)
    b = best_intercept(problem, losses)
    _fill_losses(problem, b, losses)
    positive = losses[losses > 0]
    # Under a squared loss an outlier does move the model, in proportion to its size.
    if positive.size and not problem.squared and positive.max() > _OUTLIER * positive.min():
        middle = (positive.size - 1) // 2
        limit = _OUTLIER * np.partition(positive, middle)[middle]
        np.divide(limit, losses, out=shares, where=losses > limit)
    costs = costs_of(problem)
    residuals = ((problem.target - b) * shares)[costs > 0]
    spread = (inner(residuals, residuals) / max(residuals.size, 1)) ** 0.5
    return Baseline(b, inner(losses, shares), shares, spread, float(costs.sum()))


def multiplier_step(problem: Problem, baseline: Baseline, norms: np.ndarray) -> float:
    """Return rho, by which DCD and Pegasos turn the sum of beta into a change of b.

    A tenth of a row's squared norm hardly slows their steps. At small C that would move b too
    slowly, and the second term is then about Newton's step.
    """
    if not problem.intercept:
        return 0.0
    usual = 0.1 * float(norms.mean())
    newton = (1.0 if problem.squared else baseline.spread) / baseline.total_cost
    if newton > usual and not problem.squared:
        # If the baseline leaves many samples on the margin, as with unequal classes, the least
        # change of b moves them all across it, and Newton's step is short.
        residuals = (problem.target - baseline.intercept)[costs_of(problem) > 0]
        if np.mean(np.isclose(abs(residuals), problem.epsilon, atol=0)) > _MANY:
            newton = max(usual, _SHORTEST * newton)
    return usual + newton or 1.0

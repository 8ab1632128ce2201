"""One round of CoCoA+ (Ma et al. 2015), with Nesterov's momentum and a free intercept.

The rows form K blocks. With u = sum_i beta_i x_i and s = sum_i beta_i, the rounds maximise

    L(beta) = D(beta) - mu s - rho s^2 / 2,

and move the multiplier mu until s = 0. Each block runs DCD on its own beta as if its steps moved
u and s by K times as much. That bounds what the other blocks can do meanwhile, so all K updates
may be added. Momentum starts each round beyond the last point, and is dropped when L falls.

Every function is deterministic and leaves its arguments unchanged, so Dask may run it again.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from webclf.solvers.dcd import descend
from webclf.solvers.loss import Problem, classification
from webclf.solvers.objective import fill_violations, relative_gap, sum_samples
from webclf.solvers.samples import Samples, inner, squared_norm

Floats = NDArray[np.float64]

# For rows of length 1, as all pages' patterns are.
_RHO = 0.05
# More local work hardly saves a round: the other blocks have moved by then.
_EPOCHS = 2
# A row that is this far outside the margin sits the round out.
_SLACK = 0.1
_STALL = 0.2
_ROUNDING = 2.0**-24  # Vectors travel as float32.


@dataclass(frozen=True)
class Block:
    """A partition's rows, over only the columns that they use."""

    X: csr_matrix
    columns: NDArray[np.int32]
    y: NDArray[np.intp]

    @classmethod
    def of(cls, X: csr_matrix, y: NDArray[np.intp]) -> "Block":
        used = np.zeros(X.shape[1], bool)
        used[X.indices] = True
        columns = np.flatnonzero(used).astype(np.int32)
        indices = (np.cumsum(used, dtype=np.int32) - 1)[X.indices]
        return cls(csr_matrix((X.data, indices, X.indptr), (len(y), len(columns))), columns, y)

    def __sizeof__(self) -> int:  # Dask decides by this what to move, and what to spill to disk.
        return 8 * (self.X.nnz + 2 * len(self.y)) + self.columns.nbytes


@dataclass(frozen=True)
class Job:
    costs: Floats
    """C_i for the rows of each class."""
    squared: bool
    n_blocks: int
    tol: float


class Duals(NamedTuple):
    """One block's beta for one class against the rest. It never leaves its worker."""

    beta: Floats
    previous: Floats


class Order(NamedTuple):
    """What every block needs for one class's round."""

    w: NDArray[np.float32]
    b: float
    momentum: float
    shrink_up: float
    shrink_down: float
    """What positive and negative beta must be multiplied by to sum to 0."""


class Sums(NamedTuple):
    """The first three certify the order's w and b. The others describe the new beta."""

    loss: float
    gap: float
    moved: float
    separable: float
    """The part of D that is a sum over rows."""
    positive: float
    negative: float
    length: float


class Report(NamedTuple):
    columns: NDArray[np.int32]
    u: dict[int, NDArray[np.float32]]
    sums: dict[int, Sums]


def step_block(
    block: Block, duals: dict[int, Duals], orders: dict[int, Order], job: Job, seed: int
) -> tuple[dict[int, Duals], Report]:
    """Certify each order, and improve the block's beta for it."""
    samples, costs = Samples(block.X), job.costs[block.y]
    duals, report = dict(duals), Report(block.columns, {}, {})
    for label, order in orders.items():
        problem = classification(block.y == label, costs, job.squared)
        beta, previous = duals.get(label) or Duals(np.zeros(len(costs)), np.zeros(len(costs)))
        w = order.w[block.columns].astype(np.float64)
        outputs = samples.dots(w)

        balanced = beta * np.where(beta > 0, order.shrink_up, order.shrink_down)
        loss, gap = sum_samples(problem, balanced, outputs, order.b, 0.0)
        moved = inner(np.abs(beta - balanced), np.sqrt(samples.norms))

        ahead = beta + order.momentum * (beta - previous)
        new = _descend(samples, problem, ahead, w, order.b, outputs, job.n_blocks, seed)
        u = samples.combine(new)
        separable = inner(problem.target, new) - job.squared * inner(new, new / (4 * costs))
        positive, negative = new[new > 0].sum(), -new[new < 0].sum()
        duals[label], report.u[label] = Duals(new, beta), u.astype(np.float32)
        report.sums[label] = Sums(
            loss, gap, moved, separable, positive, negative, squared_norm(u) ** 0.5
        )
    return duals, report


def _descend(
    samples: Samples,
    problem: Problem,
    ahead: Floats,
    w: Floats,
    b: float,
    outputs: Floats,
    K: int,
    seed: int,
) -> Floats:
    """Return beta after DCD on the block's subproblem around `ahead`, which may be off the box.

    In terms of K beta, that subproblem is the ordinary one with K times the costs.
    """
    lower, upper = -problem.cost_down, problem.cost_up
    if problem.squared:
        lower, upper = np.where(lower < 0, -np.inf, 0), np.where(upper > 0, np.inf, 0)
    beta = np.clip(ahead, lower, upper)
    violations = np.empty(len(beta))
    fill_violations(problem, beta, outputs, b, violations)
    costs = K * ((violations > -_SLACK) | (beta != 0))
    local = problem._replace(cost_up=costs * problem.cost_up, cost_down=costs * problem.cost_down)

    clipped, scaled = K * (beta - ahead), K * beta
    w = w + samples.combine(clipped)
    descend(samples, local, scaled, w, b, clipped.sum(), _RHO, _EPOCHS, seed)
    return np.clip(scaled / K, lower, upper)


@dataclass(frozen=True)
class Track:
    """The state of one class against the rest, between rounds."""

    order: Order
    u: Floats
    separable: float = 0.0
    s: float = 0.0
    apart: float = 0.0
    """A bound on the distance from the order's w to beta's own."""
    mu: float = 0.0
    stride: float = 1.0
    age: int = 0
    """Rounds since momentum was last dropped."""
    best: Order | None = None
    primal: float = np.inf
    dual: float = 0.0

    @classmethod
    def at_zero(cls, width: int) -> "Track":
        return cls(Order(np.zeros(width, np.float32), 0.0, 0.0, 1.0, 1.0), np.zeros(width))

    @property
    def gap(self) -> float:
        return relative_gap(self.primal, self.dual)

    def __sizeof__(self) -> int:
        return 2 * self.u.nbytes


def combine(tracks: dict[int, Track], *reports: Report) -> dict[int, Track]:
    """Add up the blocks' reports, and prepare the next round."""
    tracks = dict(tracks)
    for label in reports[0].sums:
        u = np.zeros_like(tracks[label].u)
        for report in reports:
            np.add.at(u, report.columns, report.u[label].astype(np.float64))
        sums = Sums(*np.sum([report.sums[label] for report in reports], axis=0).tolist())
        tracks[label] = _advance(_certify(tracks[label], sums), u, sums)
    return tracks


def _certify(track: Track, sums: Sums) -> Track:
    """See `webclf.solvers.objective`: P - D is the rows' gaps and half a squared distance."""
    primal = squared_norm(track.order.w.astype(np.float64)) / 2 + sums.loss
    dual = primal - sums.gap - (track.apart + sums.moved) ** 2 / 2
    best = track.order if primal < track.primal else track.best
    return replace(track, best=best, primal=min(primal, track.primal), dual=max(dual, track.dual))


def _advance(track: Track, u: Floats, sums: Sums) -> Track:
    def lagrangian(separable: float, u: Floats, s: float) -> float:
        return separable - squared_norm(u) / 2 - track.mu * s - _RHO * s * s / 2

    s = sums.positive - sums.negative
    gain = lagrangian(sums.separable, u, s) - lagrangian(track.separable, track.u, track.s)
    age = 1 if gain < -_ROUNDING * sums.length**2 else track.age + 1
    momentum = (age - 1) / (age + 2)
    # Momentum sums each push on s over about 1 / (1 - momentum) rounds. A full step would ring.
    # But while every beta is at a bound, as at a small C, s ignores mu until mu has gone far.
    stalled = abs(s - track.s) < _STALL * abs(s) and abs(s) > _ROUNDING * sums.positive
    stride = min(2 * track.stride, 1 / (_RHO * abs(s))) if stalled else track.stride / 2
    stride = max(stride, 1.0) if s * track.s > 0 else 1.0
    mu = track.mu + stride * (1 - momentum) * _RHO * s
    w = (u + momentum * (u - track.u)).astype(np.float32)
    b = mu + _RHO * (s + momentum * (s - track.s))
    up = sums.negative / sums.positive if s > 0 else 1.0
    down = sums.positive / sums.negative if s < 0 else 1.0
    apart = squared_norm(w - u) ** 0.5 + _ROUNDING * sums.length
    order = Order(w, b, momentum, up, down)
    return replace(
        track,
        order=order,
        u=u,
        separable=sums.separable,
        s=s,
        apart=apart,
        mu=mu,
        stride=stride,
        age=age,
    )


def reopen(tracks: dict[int, Track]) -> dict[int, Track]:
    """Go on to a larger C, for which beta is still inside the box but the objective is another."""
    return {
        label: replace(track, age=0, best=None, primal=np.inf, dual=0.0)
        for label, track in tracks.items()
    }


def open_orders(tracks: dict[int, Track], job: Job) -> dict[int, Order]:
    return {label: track.order for label, track in tracks.items() if track.gap > job.tol}

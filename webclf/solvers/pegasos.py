"""Pegasos (Shalev-Shwartz et al. 2011): stochastic subgradient steps on the primal.

With lambda = 1 / (C n) and the step 1 / (lambda t), the iterate is the mean of all past
subgradients. A mean of each sample's own subgradients lies in the dual's box, and gives the
certificate. The intercept is found as in DCD, by a multiplier on the sum of the coefficients.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from webclf.solvers.gram import Gram
from webclf.solvers.intercept import best_intercept, multiplier_step
from webclf.solvers.loss import Problem, costs_of, restrict
from webclf.solvers.monitor import Iterate, Limits, Monitor, Solution
from webclf.solvers.objective import Certificate, certify, make_feasible, sum_samples
from webclf.solvers.pegasos_steps import Clock, Rules, Tally, average_epoch, fold, take_steps
from webclf.solvers.resting import Resting
from webclf.solvers.rows import Rows, as_rows
from webclf.solvers.samples import Samples, inner, squared_norm
from webclf.solvers.shuffle import generator, shuffle
from webclf.solvers.start import rescale
from webclf.threads import map_threads

# Averages weigh epoch E about as E^3, so that the poor first epochs soon stop counting.
_RECENCY = 4
# The clock starts late enough that no step moves its own sample's output by over half a unit.
_LATE_START = 2.0
# The coefficients' sum remembers every epoch. With a gain of 1 it can take thousands to reach zero.
_MULTIPLIER_GAIN = 4.0
_KERNEL_BLOCK = 512


class Options(NamedTuple):
    projection: bool = True
    average: bool = True
    batch_size: int = 1


@dataclass
class Descent:
    """The state that outlives a pass. `v` is w, or in the kernel form the outputs."""

    v: np.ndarray
    options: Options
    random: np.ndarray
    b: float
    rho: float
    radius_squared: float
    elapsed: float
    """t / n, the late start included."""
    epochs: float = 0.0
    v_squared: float = 0.0
    v_sum: float = 0.0

    @classmethod
    def begin(
        cls, size: int, norms: np.ndarray, problem: Problem, options: Options, seed: int
    ) -> "Descent":
        zeros = np.zeros(norms.size)
        b = best_intercept(problem, zeros)
        rho = multiplier_step(problem, norms)
        # |w|^2 at the optimum is at most the objective at w = 0.
        radius_squared = sum_samples(problem, zeros, zeros, b, 0.0)[0]
        elapsed = _LATE_START * inner(costs_of(problem), norms + rho) / norms.size
        radius_squared = radius_squared if options.projection else np.inf
        return cls(np.zeros(size), options, generator(seed), b, rho, radius_squared, elapsed or 1.0)

    def run(
        self,
        rows: Rows,
        norms: np.ndarray,
        problem: Problem,
        order: np.ndarray,
        v: np.ndarray,
        tally: Tally,
        n: float,
        kernelised: bool = False,
    ) -> tuple[float, float]:
        """Take the steps in `order`, of the n in an epoch.

        Return the factor by which v shrank, and the weight of its old value in the summed iterates.
        """
        rules = Rules(1 / n, self.b, self.rho, self.radius_squared, kernelised)
        batch = np.empty(self.options.batch_size)
        shrunk, exposed = 1.0, 0.0
        while order.size:
            clock = Clock(self.elapsed, 1.0, self.v_squared, self.v_sum, 0.0)
            done, ended = take_steps(rows, norms, problem, order, batch, v, tally, rules, clock)
            self.elapsed, scale, v_squared, v_sum, exposure = ended
            self.v_squared, self.v_sum = v_squared * scale**2, v_sum * scale
            fold(tally, v, scale, exposure)
            shrunk, exposed, order = shrunk * scale, exposed + shrunk * exposure, order[done:]
        return shrunk, exposed

    def run_kernel(self, gram: Gram, problem: Problem, order: np.ndarray, tally: Tally) -> None:
        """Take an epoch block by block, so that only rows that change are computed in full."""
        size = -(-_KERNEL_BLOCK // self.options.batch_size) * self.options.batch_size
        for first in range(0, order.size, size):
            chosen = order[first : first + size].astype(np.int64)
            block = gram.block(chosen)
            outputs = np.zeros(block.shape[1])
            outputs[: chosen.size] = self.v[chosen]
            added = Tally(*np.zeros((3, chosen.size)))
            steps = np.arange(chosen.size, dtype=order.dtype)
            part, norms = restrict(problem, chosen), gram.diagonal[chosen]
            shrunk, exposed = self.run(
                as_rows(block), norms, part, steps, outputs, added, order.size, kernelised=True
            )
            fold(tally, self.v, shrunk, exposed)
            for total, addition in zip(tally, added, strict=True):
                total[chosen] += addition
            moved = np.flatnonzero(added.coefficient)
            self.v += gram.apply(chosen[moved], added.coefficient[moved])

    def end_pass(self, share: float = 1.0) -> None:
        """Count this share of an epoch, and move the intercept's multiplier."""
        self.b += self.rho * self.v_sum * share * min(_MULTIPLIER_GAIN / self.elapsed, 1)
        self.epochs += share


def _averaging_rate(count: float) -> float:
    return _RECENCY / (max(count, 1) + _RECENCY - 1)


def _certify(
    gram: Gram, problem: Problem, coefficient: np.ndarray, beta: np.ndarray
) -> tuple[Certificate, Iterate]:
    """Certify the point with these coefficients by the dual estimate `beta`."""
    samples, w = gram.samples, None
    beta, _ = make_feasible(problem, beta, gram.diagonal)
    apart = coefficient - beta
    if gram.kernel.name == "linear":
        threads = gram.n_threads if samples.worth_threads else 1
        w, difference = map_threads(samples.combine, (coefficient, apart), threads)
        outputs, distance = samples.dots(w, gram.n_threads), squared_norm(difference)
    else:
        outputs, distance = gram.times(coefficient), abs(inner(apart, gram.times(apart)))
    noise, w_squared = gram.noise(samples.all, coefficient), inner(coefficient, outputs)
    certificate = certify(problem, beta, outputs, w_squared, distance, noise)
    return certificate, Iterate(coefficient, outputs, w, noise)


def solve_pegasos(
    gram: Gram,
    problem: Problem,
    limits: Limits,
    start: Iterate | None = None,
    *,
    options: Options,
    seed: int = 0,
) -> Solution:
    """Solve a problem in any kernel. An iteration is an epoch."""
    samples, linear, costs = gram.samples, gram.kernel.name == "linear", costs_of(problem)
    order = np.flatnonzero(costs).astype(np.uint32)
    most = max(2000, min(10_000_000 // order.size, 20_000)) if linear else 2000
    monitor = Monitor(limits, default_max_iter=most)
    if not linear and (
        gram.needs_double
        or gram.noise(samples.all, costs) > limits.tol * np.ptp(problem.target) / 50
    ):
        gram = gram.refined()
    size = samples.width if linear else samples.count
    descent = Descent.begin(size, gram.diagonal, problem, options, seed)
    tally = Tally(*np.zeros((3, samples.count)))
    mean, dual = np.zeros((2, samples.count))
    if start is not None:
        start = rescale(problem, start)
        _resume(descent, gram, problem, start)
        tally.coefficient[:] = start.beta

    next_check, resting = 2.0, Resting(inner(costs, gram.diagonal) / order.size)
    while True:
        shuffle(order, descent.random)
        if linear:
            descent.run(samples.rows, samples.norms, problem, order, descent.v, tally, order.size)
        else:
            descent.run_kernel(gram, problem, order, tally)
        descent.end_pass()
        monitor.n_iter += 1
        average_epoch(tally, _averaging_rate(descent.epochs), mean, dual)

        if monitor.n_iter >= next_check or limits.history or monitor.exhausted:
            point = mean if options.average else tally.coefficient
            certificate, iterate = _certify(gram, problem, point, dual)
            monitor.record(certificate, iterate)
            if monitor.finished:
                return monitor.solution()
            if monitor.n_iter < next_check:
                continue
            order = resting.wake(problem, iterate, certificate, descent.elapsed)
            # The gap falls about as 1 / E^2 at best, so an earlier check would be wasted.
            next_check = monitor.n_iter * min(max((monitor.gap / limits.tol) ** 0.5, 1.25), 4)


def _resume(descent: Descent, gram: Gram, problem: Problem, start: Iterate) -> None:
    """Let `start` fill the late start. More weight would only make it slower to forget."""
    assert start.outputs is not None
    descent.v = gram.samples.combine(start.beta) if gram.kernel.name == "linear" else start.outputs
    descent.v_squared, descent.v_sum = inner(start.beta, start.outputs), float(start.beta.sum())
    descent.b = best_intercept(problem, start.outputs) - descent.rho * descent.v_sum


class Stream:
    """Linear Pegasos over chunks of a problem with `n` samples in all. It has no certificate."""

    def __init__(
        self, samples: Samples, problem: Problem, n: int, options: Options, seed: int
    ) -> None:
        # The ball's radius depends on all the data.
        options = options._replace(projection=False)
        self._descent = Descent.begin(samples.width, samples.norms, problem, options, seed)
        self._n, self._chunks = n, 0
        self.w, self.intercept = np.zeros(samples.width), 0.0

    def resume(self, w: np.ndarray, intercept: float, epochs: int) -> None:
        """Go on from the result of this many epochs."""
        descent, self.w, self.intercept = self._descent, w.copy(), intercept
        descent.v, descent.b, descent.elapsed = w.copy(), intercept, descent.elapsed + epochs

    def feed(self, samples: Samples, problem: Problem) -> None:
        descent, share = self._descent, samples.count / self._n
        order, tally = samples.all.astype(np.uint32), Tally(*np.zeros((3, samples.count)))
        shuffle(order, descent.random)
        descent.run(samples.rows, samples.norms, problem, order, descent.v, tally, self._n)
        intercept = descent.b + descent.rho * descent.v_sum
        descent.end_pass(min(share, 1.0))
        self._chunks += 1
        rate = _averaging_rate(self._chunks) if descent.options.average else 1.0
        self.w += rate * (descent.v - self.w)
        self.intercept += rate * (intercept - self.intercept)

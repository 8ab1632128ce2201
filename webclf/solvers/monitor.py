"""When a fit stops, and what it keeps."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from webclf.errors import InputError
from webclf.jit import clock
from webclf.solvers.objective import Certificate, relative_gap
from webclf.threads import abandoned


class Limits(NamedTuple):
    """When a solver must stop, and whether it records its progress."""

    tol: float
    max_iter: int | None = None
    deadline: float = np.inf
    """By `webclf.jit.clock`."""
    history: bool = False
    began: float = 0.0
    """When the history's clock started."""


class Iterate(NamedTuple):
    """The point w = sum_i beta_i x_i, with its outputs w.x_i where they are known."""

    beta: np.ndarray
    outputs: np.ndarray | None = None
    w: np.ndarray | None = None
    noise: float = 0.0
    """The rounding error to expect in an output."""


class Solution(NamedTuple):
    """A solver's result, with how good it is."""

    point: Iterate
    intercept: float
    objective: float
    gap: float
    """(P - D) / P."""
    n_iter: int
    history: np.ndarray
    """Seconds, P and D at each certificate."""
    out_of_time: bool

    def continued_by(self, later: "Solution") -> "Solution":
        """Join a later run on the same problem to this one."""
        clock = np.array([self.history[-1, 0] if self.history.size else 0, 0, 0])
        return (later if later.gap < self.gap else self)._replace(
            n_iter=self.n_iter + later.n_iter,
            history=np.concatenate((self.history, later.history + clock)),
        )


@dataclass
class Monitor:
    """Keeps the lowest primal value with its point, and the highest dual value."""

    limits: Limits
    default_max_iter: int
    n_iter: int = 0
    primal: float = np.inf
    dual: float = 0.0
    _best: tuple[Iterate, float] | None = None
    _history: list[tuple[float, float, float]] = field(default_factory=list)

    def record(self, certificate: Certificate, point: Iterate) -> None:
        primal, dual = certificate.primal, certificate.primal - certificate.gap
        if self.limits.history:
            self._history.append((clock() - self.limits.began, primal, dual))
        if dual > self.dual:
            self.dual = dual
        if primal < self.primal:
            self.primal = primal
            arrays = (None if array is None else array.copy() for array in point[:3])
            self._best = Iterate(*arrays, point.noise), certificate.intercept  # type: ignore[arg-type,call-arg]

    def forget(self) -> None:
        """Drop values that were computed too coarsely to keep."""
        self.primal, self.dual = np.inf, 0.0

    @property
    def gap(self) -> float:
        return relative_gap(self.primal, self.dual)

    @property
    def iterations_left(self) -> int:
        return (self.limits.max_iter or self.default_max_iter) - self.n_iter

    @property
    def exhausted(self) -> bool:
        return self.iterations_left <= 0 or clock() > self.limits.deadline or abandoned()

    @property
    def finished(self) -> bool:
        return self.gap <= self.limits.tol or self.exhausted

    def solution(self) -> Solution:
        if self._best is None:
            raise InputError("The objective overflows. Scale the features and targets, or lower C.")
        history = np.array(self._history).reshape(-1, 3)
        late = self.gap > self.limits.tol and clock() > self.limits.deadline
        return Solution(*self._best, self.primal, self.gap, max(self.n_iter, 1), history, late)

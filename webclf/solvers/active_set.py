"""The samples that Pegasos visits: its counterpart of shrinking."""

from dataclasses import dataclass

import numpy as np

from webclf.solvers.loss import Problem
from webclf.solvers.monitor import Iterate
from webclf.solvers.objective import Certificate, fill_violations
from webclf.solvers.samples import squared_norm


@dataclass
class ActiveSet:
    """Leaves out samples far outside the margin for the epochs between two checks."""

    step: float
    """How far a step moves its own sample's output, times the epochs elapsed."""
    caution: float = 1.0
    gap: float = np.inf
    decisions: np.ndarray | None = None

    def select(
        self, problem: Problem, iterate: Iterate, certificate: Certificate, elapsed: float
    ) -> np.ndarray:
        """Return the samples that may reach the margin, if outputs move as they lately have."""
        assert iterate.outputs is not None
        before, self.decisions = self.decisions, iterate.outputs + certificate.intercept
        # A gap that has not fallen suggests that an inactive sample was needed.
        self.caution *= 2 if certificate.gap >= self.gap else 1
        self.gap = certificate.gap
        moved = self.decisions - (0 if before is None else before)
        drift = (squared_norm(moved) / moved.size) ** 0.5
        reach = self.caution * (self.step / elapsed + drift / 2)
        violations = np.empty(moved.size)
        fill_violations(problem, np.zeros(moved.size), self.decisions, 0.0, violations)
        return np.flatnonzero(violations >= min(violations.max(), 0) - reach).astype(np.uint32)

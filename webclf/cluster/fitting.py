"""Driving the rounds. The client sees only a few numbers of each until the model is done."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from webclf.cluster import cocoa
from webclf.model.calibration import Floats
from webclf.model.decision import DecisionFunction
from webclf.progress import track
from webclf.remote import homes_of, in_order, map_beside, submit_near
from webclf.solvers.many_labels.block_weights import BlockWeights
from webclf.training.dataset import Rows
from webclf.training.one_vs_rest import FEW_LABELS, PRUNED_BLOCK, label_losses, share_weights
from webclf.training.settings import Settings

MAX_ROUNDS = 3000


class FitResult(NamedTuple):
    objective: float
    duality_gap: float
    converged: bool
    rounds: int
    bytes: int
    """The vectors that the rounds sent, were every block on a machine of its own."""

    @classmethod
    def total(cls, results: Sequence["FitResult"]) -> "FitResult":
        """Return the result of fits to different labels, taken as one."""
        objectives, gaps, converged, rounds, sent = zip(*results, strict=True)
        return cls(sum(objectives), max(gaps), all(converged), sum(rounds), sum(sent))


class LabelGroup(NamedTuple):
    """Problems that share their rounds. The hub holds a dense w for each of them."""

    problems: Rows
    constant: NDArray[np.bool_]
    """Which of them have only positive rows."""
    quotas: Floats | None
    """How many weights each may keep, if they are to be pruned."""


def label_groups(sizes: Rows, n_rows: int) -> list[LabelGroup]:
    """Split problems that have these numbers of positive rows into groups."""
    quotas = share_weights(sizes) if len(sizes) > FEW_LABELS else None
    groups = np.array_split(np.arange(len(sizes)), -(-len(sizes) // FEW_LABELS))
    return [
        LabelGroup(g, sizes[g] == n_rows, None if quotas is None else quotas[g]) for g in groups
    ]


class Fitting:
    """A group's linear model over blocks that stay on the workers.

    Each `solve` starts from the last.
    """

    def __init__(
        self, client: Any, blocks: list[Any], width: int, group: LabelGroup, settings: Settings
    ) -> None:
        self.client, self.blocks, self._group, self._width = client, blocks, group, width
        self._squared = settings.loss == "squared_hinge"
        self._seeds = np.random.default_rng(settings.seed)
        self._duals: list[Any] = [None] * len(blocks)
        self._hub = min(client.nthreads(), default=None)
        self._states = self._at_hub(
            "start", _start, group.problems[~group.constant].tolist(), width
        )

    def _at_hub(self, name: str, function: Any, *arguments: Any) -> Any:
        return submit_near(self.client, self._hub, name, function, *arguments)

    def solve(self, C: float, tol: float) -> FitResult:
        """Run rounds until every class's gap is within `tol`, or for MAX_ROUNDS."""
        settings = cocoa.RoundSettings(C, self._squared, len(self.blocks), tol)
        self._states = self._at_hub("reopen", cocoa.reopen, self._states)
        # The next round is on its way meanwhile. If it is not needed, it does nothing.
        statuses = in_order((self._round(settings) for _ in range(MAX_ROUNDS)), ahead=1)
        rounds = n_bytes = 0
        for result in track(statuses, "Rounds"):
            rounds, n_bytes = rounds + 1, n_bytes + result.bytes
            if result.converged:
                break
        return result._replace(rounds=rounds, bytes=n_bytes)

    def _round(self, settings: cocoa.RoundSettings) -> Any:
        """Submit a round, and return the future of its status."""
        client, reports = self.client, []
        broadcasts = self._at_hub("broadcasts", cocoa.pending_broadcasts, self._states, settings)
        for k, home in enumerate(homes_of(client, self.blocks)):
            seed = int(self._seeds.integers(2**63))
            step = submit_near(
                client,
                home,
                "step",
                _step,
                self.blocks[k],
                self._duals[k],
                broadcasts,
                settings,
                seed,
            )
            self._duals[k] = step
            reports.append(submit_near(client, home, "report", itemgetter(1), step))
        self._states = self._at_hub("combine", cocoa.combine, self._states, *reports)
        return self._at_hub("status", _status, self._states, settings, *reports)

    def svm(self, mean_row: Any) -> Any:
        """Return the future of the best model so far. Pruning needs that of the rows' mean."""
        return self._at_hub("svm", _svm, self._states, self._group, self._width, mean_row)

    def loss(self, svm: Any) -> float:
        """Return the loss of a model's future on all rows, at C = 1."""
        shared = svm, self._group.problems, self._squared
        return sum(self.client.gather(map_beside(self.client, "loss", _loss, self.blocks, *shared)))


def _start(problems: list[int], width: int) -> dict[int, cocoa.ClassState]:
    return {problem: cocoa.ClassState.at_zero(width) for problem in problems}


def _step(block: cocoa.Block, last: Any, *rest: Any) -> Any:
    return cocoa.step_block(block, last[0] if last else {}, *rest)


def _status(
    states: dict[int, cocoa.ClassState], settings: cocoa.RoundSettings, *reports: cocoa.BlockUpdate
) -> FitResult:
    n_bytes = sum(
        report.columns.nbytes
        + sum(u.nbytes + states[k].broadcast.w.nbytes for k, u in report.u.items())
        for report in reports
    )
    objective = sum(state.primal for state in states.values())
    gap = max((state.gap for state in states.values()), default=0.0)
    return FitResult(objective, gap, not cocoa.pending_broadcasts(states, settings), 1, n_bytes)


def _svm(
    states: dict[int, cocoa.ClassState], group: LabelGroup, width: int, mean_row: Any
) -> DecisionFunction:
    weights, intercept = (
        np.zeros((len(group.problems), width), np.float32),
        np.ones(len(group.problems)),
    )
    for place in np.flatnonzero(~group.constant):
        state = states[group.problems[place]]
        weights[place], intercept[place], *_ = state.best or state.broadcast
    if group.quotas is None:
        return DecisionFunction.side_by_side([(weights.T, intercept)])
    parts = []
    for first in range(0, len(weights), PRUNED_BLOCK):
        own = slice(first, first + PRUNED_BLOCK)
        block = BlockWeights.of(list(weights[own]))
        shift = block.prune(group.quotas[own], mean_row)
        parts.append((block.to_sparse(), intercept[own] + shift))
    return DecisionFunction.side_by_side(parts)


def _loss(block: cocoa.Block, svm: DecisionFunction, problems: Rows, squared: bool) -> float:
    values = svm.take(block.columns).values(block.X)
    return float(label_losses(values, block.problems, problems, squared).sum())

"""Driving the rounds. The client sees only a few numbers of each until the model is done."""

from operator import itemgetter
from typing import Any, NamedTuple, cast

import numpy as np

from webclf.cluster import cocoa
from webclf.cluster.pages import Patterns
from webclf.cluster.reading import homes_of
from webclf.model.decision import DecisionFunction
from webclf.progress import progress
from webclf.remote import in_order, submit_near
from webclf.training.dataset import Dataset, PageDataset
from webclf.training.settings import Settings

MAX_ROUNDS = 3000
# Settings ask of a data set only what kind it is.
PAGES = cast(Dataset, PageDataset)


class Outcome(NamedTuple):
    objective: float
    duality_gap: float
    rounds: int
    n_bytes: int
    """The vectors that the rounds sent, were every block on a machine of its own."""


class Fitting:
    """One linear model over blocks that stay on the workers. Each `solve` starts from the last."""

    def __init__(self, client: Any, patterns: Patterns, settings: Settings) -> None:
        self.client, self.blocks, sizes = client, patterns.blocks, patterns.sizes
        balanced = settings.parameters(PAGES).get("class_weight") == "balanced"
        self._weights = sizes.mean() / sizes if balanced else np.ones(len(sizes))
        self._squared = settings.loss == "squared_hinge"
        self._seeds = np.random.default_rng(settings.seed)
        self._duals: list[Any] = [None] * len(self.blocks)
        self._hub = min(client.nthreads(), default=None)
        self._tracks = self._at_hub("start", _start, len(sizes), patterns.width)

    def _at_hub(self, name: str, function: Any, *arguments: Any) -> Any:
        return submit_near(self.client, self._hub, name, function, *arguments)

    def solve(self, C: float, tol: float) -> Outcome:
        """Run rounds until every class's gap is within `tol`, or for MAX_ROUNDS."""
        job = cocoa.RoundSettings(C * self._weights, self._squared, len(self.blocks), tol)
        self._tracks = self._at_hub("reopen", cocoa.reopen, self._tracks)
        outcome = Outcome(np.inf, 1.0, 0, 0)
        with progress("Rounds") as advance:
            # The next round is on its way meanwhile. If it is not needed, it does nothing.
            statuses = in_order((self._round(job) for _ in range(MAX_ROUNDS)), ahead=1)
            for objective, gap, n_bytes in statuses:
                outcome = Outcome(objective, gap, outcome.rounds + 1, outcome.n_bytes + n_bytes)
                advance()
                if gap <= tol:
                    break
        return outcome

    def _round(self, job: cocoa.RoundSettings) -> Any:
        """Submit a round, and return the future of its status."""
        client, reports = self.client, []
        orders = self._at_hub("orders", cocoa.pending_broadcasts, self._tracks, job)
        for k, home in enumerate(homes_of(client, self.blocks)):
            seed = int(self._seeds.integers(2**63))
            step = submit_near(
                client, home, "step", _step, self.blocks[k], self._duals[k], orders, job, seed
            )
            self._duals[k] = step
            reports.append(submit_near(client, home, "report", itemgetter(1), step))
        self._tracks = self._at_hub("combine", cocoa.combine, self._tracks, *reports)
        return self._at_hub("status", _status, self._tracks, *reports)

    def svm(self) -> Any:
        """Return the future of the best model so far."""
        return self._at_hub("svm", _svm, self._tracks)


def _start(n_classes: int, width: int) -> dict[int, cocoa.ClassState]:
    labels = [1] if n_classes == 2 else range(n_classes)
    return {label: cocoa.ClassState.at_zero(width) for label in labels}


def _step(block: cocoa.Block, last: Any, *rest: Any) -> Any:
    return cocoa.step_block(block, last[0] if last else {}, *rest)


def _status(
    tracks: dict[int, cocoa.ClassState], *reports: cocoa.BlockUpdate
) -> tuple[float, float, int]:
    n_bytes = sum(
        report.columns.nbytes
        + sum(u.nbytes + tracks[k].broadcast.w.nbytes for k, u in report.u.items())
        for report in reports
    )
    return sum(t.primal for t in tracks.values()), max(t.gap for t in tracks.values()), n_bytes


def _svm(tracks: dict[int, cocoa.ClassState]) -> DecisionFunction:
    best = [track.best or track.broadcast for track in tracks.values()]
    return DecisionFunction(
        np.stack([order.w for order in best], axis=1), np.array([o.b for o in best])
    )

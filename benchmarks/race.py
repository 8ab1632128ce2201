"""Time rivals to one objective. Each runs in its own process, which is killed if it overruns."""

import multiprocessing
import os
import warnings
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from time import perf_counter, sleep
from typing import Any

import joblib
import numpy as np

from benchmarks import rivals
from benchmarks.datasets import load
from benchmarks.judge import objective
from benchmarks.rivals import RIVALS, Case, Model

CORES = os.cpu_count() or 1


def _memory(name: str) -> float:
    """Return a line of this process's status in MB, where Linux gives it."""
    status = Path("/proc/self/status")
    lines = status.read_text().splitlines() if status.exists() else []
    return next((int(line.split()[1]) / 1024 for line in lines if line.startswith(name)), np.nan)


def _serve(name: str, connection: Any) -> None:
    warnings.simplefilter("ignore")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    rival, warmed = RIVALS[name], set()

    @lru_cache(1)
    def data(path: Path) -> Any:
        X, y = joblib.load(path)
        return rivals.lay_out(X, rival.layout), y

    while True:
        path, case, rung, threads, job = connection.recv()
        X, y = data(path)
        if (path, case.solver, case.gamma, case.C > 1) not in warmed:  # Compile, load libraries.
            warmed.add((path, case.solver, case.gamma, case.C > 1))
            few = slice(None, None, max(1, y.size // (2000 if name == "webclf" else 200)))
            rivals.fit(rival.build(case._replace(C=1), rung, y[few].size, threads), X[few], y[few])
        estimator = rival.build(case, rung, y.size, threads)
        if job == "search" and name == "webclf":
            rivals.search(name, estimator, X[:: y.size // 500], y[:: y.size // 500])
        if job == "predict":
            estimator.fit(X, y).predict(X[:100])
        if Path("/proc/self/clear_refs").exists():
            Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
        before = _memory("VmRSS")
        connection.send("started")
        began = perf_counter()
        if job == "predict":
            result = estimator.predict(X)
        else:
            result = (
                rivals.fit(estimator, X, y)
                if job == "fit"
                else rivals.search(name, estimator, X, y)
            )
        seconds, peak = perf_counter() - began, _memory("VmHWM") - before
        connection.send((seconds, peak, rivals.read_model(result, case) if job == "fit" else None))
        del result, estimator


@dataclass
class Result:
    seconds: float = np.inf
    rung: float | None = None
    peak_mb: float = 0.0
    note: str = ""
    """Why the target was not reached."""
    closest_seconds: float = np.inf
    """Then, the time of the run that came closest."""


@dataclass
class Race:
    folder: Path
    patience: float
    """Seconds that any one fit may take."""
    repeats: int
    _workers: dict[str, Any] = field(default_factory=dict)

    def run(
        self,
        name: str,
        case: Case,
        rung: float,
        limit: float,
        job: str = "fit",
        threads: int = CORES,
    ) -> tuple[float, float, Model] | None:
        """Return seconds, added peak memory and the model, or None after `limit` seconds."""
        path = self.folder / case.data.replace("*", "x").replace(":", "-")
        if not path.exists():
            joblib.dump(load(case.data), path)
        if name not in self._workers:
            context = multiprocessing.get_context("spawn")
            ours, theirs = context.Pipe()
            self._workers[name] = (
                context.Process(target=_serve, args=(name, theirs), daemon=True),
                ours,
            )
            self._workers[name][0].start()
            theirs.close()
        process, connection = self._workers[name]
        connection.send((path, case, rung, threads, job))
        connection.recv()
        if connection.poll(limit):
            return connection.recv()
        process.kill()
        del self._workers[name]
        return None

    def qualify(self, name: str, case: Case, target: float, limit: float) -> Result:
        """Find the loosest rung that reaches the target, by bisection."""
        ladder, result = RIVALS[name].ladder, Result()
        low, high, best = 0, len(ladder), (np.inf, np.inf)
        if name != "webclf" and case.solver == "smo":
            low = ladder.index(1.5)  # A violation of 2 is met before the first step.
        # A peer that overruns at its loosest rung is given up at once.
        probes = [] if name == "webclf" else [low]
        while low < high:
            middle = probes.pop() if probes else (low + high) // 2
            ran = self.run(name, case, ladder[middle], limit)
            if ran is None:
                result.note, high = f"over {limit:.2g} s", middle
                continue
            reached = objective(case, ran[2], *load(case.data))
            best = min(best, (reached, ran[0]))
            if reached <= target:
                result, high = Result(ran[0], ladder[middle], ran[1]), middle
            else:
                low = middle + 1
        if result.rung is None and not result.note:
            result.note = f"never: {best[0] / target - 1:.2%} above the target in {best[1]:.3g} s"
            result.closest_seconds = best[1]
        return result

    def qualify_all(self, case: Case, names: list[str], excess: float) -> dict[str, Result]:
        """Peers should come fastest first: one that takes 1.5 times the best so far is stopped."""
        reference = case._replace(solver="smo" if case.solver == "smo" else "dcd", handover=True)
        ran = self.run("webclf", reference, 2e-5, 3600)
        assert ran is not None
        target = objective(case, ran[2], *load(case.data)) * (1 + excess)
        results, limit = {}, self.patience
        for name in ("webclf", *names):
            results[name] = self.qualify(name, case, target, limit)
            if name != "webclf":
                limit = min(limit, max(1.5 * results[name].seconds, 1.0))
        return results

    def race(self, case: Case, results: dict[str, Result], job: str = "fit") -> None:
        """Alternate the rivals that are in contention, and keep each one's best time."""
        for turn in range(self.repeats):
            peers = [result.seconds for name, result in results.items() if name != "webclf"]
            best = min(peers, default=0.0)
            if turn and best * turn > 3:  # Long runs vary little, and are repeated less.
                break
            for name, result in results.items():
                if result.rung is not None and (name == "webclf" or result.seconds <= 1.5 * best):
                    sleep(0.02)  # Lets the last rival's threads stop spinning.
                    ran = self.run(name, case, result.rung, 3600, job)
                    assert ran is not None
                    result.seconds = min(result.seconds, ran[0])
                    result.peak_mb = max(result.peak_mb, ran[1])

    def close(self) -> None:
        for process, _ in self._workers.values():
            process.kill()

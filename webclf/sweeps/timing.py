"""Timed fits, as plain functions of the data and the settings, so that any process can run them."""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from time import perf_counter
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from webclf.estimators.choice import make_estimator
from webclf.jit import compilation_seconds
from webclf.model.scores import UNUSABLE
from webclf.model.targets import Target
from webclf.sweeps.results import Fit, Method

Result = TypeVar("Result")

# Only SMO has one against one, and all solvers must solve the same problems.
SHARED_PROBLEMS = {"multi_class": "ovr"}
_AS_PUBLISHED = {"handover": False}
_TRACE_POINTS = 150
# Another thread of the caller's could go on compiling for ever.
_MOST_ATTEMPTS = 6
# Solvers count iterations in different units, so time is the only fair limit.
_NO_LIMIT = 10**15


@dataclass(frozen=True)
class Split:
    """The rows that every timed fit trains on, and those that score it."""

    X: Any
    y: NDArray[Any]
    X_test: Any
    y_test: NDArray[Any]
    usable: NDArray[np.bool_]
    target: Target

    @property
    def task(self) -> str:
        return self.target.task

    def scores(self, predict: Callable[[Any], NDArray[Any]] | None) -> dict[str, float]:
        """Score a fit on the held-out rows. Without either, every figure is NaN."""
        if predict is None or not len(self.y_test):
            return dict.fromkeys(self.target.score(self.y, self.y).values, math.nan)
        predicted = np.where(self.usable, predict(self.X_test), UNUSABLE)
        return self.target.score(self.y_test, predicted).values


@dataclass(frozen=True)
class TimingTask:
    """Cold fits of one method at one C, or one warm-started path over several."""

    method: Method
    parameters: dict[str, Any]
    grid: tuple[float, ...]
    tol: float
    max_time: float
    repeats: tuple[int, ...] = (1,)
    warm: bool = False
    traced: bool = False
    """Whether the first repeat also records how the gap closes."""
    earlier: tuple[Fit, ...] = ()
    """Fits made before this task, on which its budget may depend."""

    def budget(self, C: float, made: Iterable[Fit] = ()) -> float:
        """Return the seconds that a fit at C may take, once the task has `made` these fits.

        Pegasos's epochs grow in proportion to C, so above a C that it failed with all its time, it
        gets only enough to show its gap.
        """
        is_hopeless = self.budget_depends_on_fits and any(
            (fit.method, fit.warm, fit.converged) == (self.method, self.warm, False)
            and fit.C < C
            and fit.max_time >= self.max_time
            for fit in (*self.earlier, *made)
        )
        return self.max_time / 10 if is_hopeless else self.max_time

    @property
    def budget_depends_on_fits(self) -> bool:
        return self.method.solver == "pegasos"

    def estimator(self, task: str, **overrides: Any) -> Any:
        """Return the method's estimator at the first C."""
        stop = {
            "C": self.grid[0],
            "tol": self.tol,
            "max_time": self.budget(self.grid[0]),
            "max_iter": _NO_LIMIT,
        }
        parameters = self.parameters | SHARED_PROBLEMS | _AS_PUBLISHED | stop | overrides
        return make_estimator(self.method.solver, task, **parameters)


@contextmanager
def stage(name: str, seconds: dict[str, float]) -> Iterator[None]:
    """Note in `seconds` how long the block took."""
    start = perf_counter()
    yield
    seconds[name] = perf_counter() - start


def timed_fits(split: Split, timing: TimingTask) -> Iterator[Fit]:
    """Yield each fit as it ends. One that uses up its budget is not repeated."""
    for repeat in timing.repeats:
        fits = without_compilation(partial(_fit_grid, split, timing, repeat))
        if timing.traced and repeat == 1:
            fits[0].history.extend(without_compilation(partial(_trace, split, timing)))
        yield from fits
        if not fits[0].converged:
            break


def without_compilation(work: Callable[[], Result]) -> Result:
    """Do `work` until it runs without numba compiling anything or loading it from disk.

    A warm-up on other data could miss a routine that only this size or this C calls for.
    """
    for _ in range(_MOST_ATTEMPTS):
        before = compilation_seconds()
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            result = work()
        if compilation_seconds() == before:
            break
    return result


def _fit_grid(split: Split, timing: TimingTask, repeat: int) -> list[Fit]:
    """Fit, time and score at each C of the grid."""
    # A new estimator has no kernel rows, so each cold fit pays for its own.
    estimator = timing.estimator(split.task, warm_start=timing.warm)
    fits: list[Fit] = []
    for C in timing.grid:
        max_time = timing.budget(C, fits)
        estimator.set_params(C=C, max_time=max_time)
        start = perf_counter()
        estimator.fit(split.X, split.y)
        seconds = perf_counter() - start
        fits.append(
            Fit(
                timing.method,
                C,
                repeat,
                seconds,
                objective=float(estimator.objective_),
                duality_gap=float(estimator.duality_gap_),
                converged=bool(estimator.converged_),
                scores=split.scores(estimator.predict),
                iterations=int(np.max(estimator.n_iter_)),
                support_vectors=len(estimator.support_)
                if hasattr(estimator, "support_")
                else math.nan,
                tol=timing.tol,
                max_time=max_time,
                warm=timing.warm,
            )
        )
    return fits


def _trace(split: Split, timing: TimingTask) -> list[tuple[float, float]]:
    """Return the gap's history from a fit of its own, so that recording slows no timed fit.

    Every solver follows the same problem: the largest class against the rest.
    """
    y = split.y if split.task == "regress" else split.y == np.bincount(split.y).argmax()
    seconds, primal, dual = timing.estimator(split.task, history=True).fit(split.X, y).history_[0].T
    if not len(seconds):
        return []
    primal, dual = np.minimum.accumulate(primal), np.maximum.accumulate(dual)
    gaps = np.divide(primal - dual, primal, out=np.zeros_like(primal), where=primal > 0)
    kept = np.unique(np.geomspace(1, len(seconds), _TRACE_POINTS).round().astype(int)) - 1
    return list(zip(seconds[kept].tolist(), gaps[kept].tolist(), strict=True))

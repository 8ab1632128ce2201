"""Which fits a sweep still has to make."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from webclf.errors import InputError
from webclf.sweeps.defaults import GRID, MAX_TIME, REPEATS, TOL
from webclf.sweeps.folder import FitLog
from webclf.sweeps.results import OWN_SOLVERS, PEER_SOLVERS, Fit, Method
from webclf.sweeps.timing import TimingTask
from webclf.training.dataset import Dataset
from webclf.training.settings import Settings

_SWITCH = {"true": True, "false": False}
_SELECTIONS = {name: name for name in ("platt", "max_violating", "second_order")}
# Only what changes the algorithm. Whatever changes the problem must be the same for all solvers.
_VARIANTS: dict[str, dict[str, dict[str, Any] | None]] = {
    "smo": {"selection": _SELECTIONS, "shrinking": _SWITCH, "cache_size": None},
    "dcd": {"shrinking": _SWITCH},
    "pegasos": {"projection": _SWITCH, "average": _SWITCH, "batch_size": None},
}


def parse_method(text: str) -> tuple[Method, dict[str, Any]]:
    """Read `smo` or `smo:selection=platt:shrinking=false` as a method and its parameters."""
    solver, *options = "".join(text.lower().split()).split(":")
    if solver not in OWN_SOLVERS:
        raise InputError(f"Unknown solver {solver!r}. Choose from {', '.join(OWN_SOLVERS)}.")
    parameters = {}
    for option in options:
        name, _, value = option.partition("=")
        if name not in _VARIANTS[solver]:
            known = ", ".join(_VARIANTS[solver])
            raise InputError(f"{solver} has no variant {name!r}. It has {known}.")
        choices = _VARIANTS[solver][name]
        if choices is None and value.isdecimal() and int(value) > 0:
            parameters[name] = int(value)
        elif choices and value in choices:
            parameters[name] = choices[value]
        else:
            wanted = " or ".join(choices or ["a positive whole number"])
            raise InputError(f"In {text!r}, {name} must be {wanted}.")
    variant = ":".join(f"{name}={parameters[name]}".lower() for name in sorted(parameters))
    return Method(solver, variant), parameters


@dataclass(frozen=True)
class Plan:
    """Every method at every C. It checks itself when made, before any slow work."""

    settings: Settings = field(default_factory=Settings)
    solvers: Sequence[str] = ()
    grid: Sequence[float] = GRID
    repeats: int = REPEATS
    tol: float = TOL
    max_time: float = MAX_TIME
    peers: bool = False

    def __post_init__(self) -> None:
        if not self.grid:
            raise InputError("The sweep needs at least one value of C.")
        numbers = [("tol", self.tol), ("max_time", self.max_time), ("repeats", self.repeats)]
        for name, value in numbers + [("C", C) for C in self.grid]:
            if not 0 < value < math.inf:
                raise InputError(f"{name} must be a positive number, not {value}.")
        self.methods()

    def methods(self) -> dict[Method, dict[str, Any]]:
        """Return the methods asked for, or else each solver that can take the problem."""
        ruled_out: dict[str, str] = {}
        if self.settings.kernel_name != "linear":
            ruled_out |= dict.fromkeys(("dcd", "liblinear", "sgd"), "is linear and takes no kernel")
        if "squared" in (self.settings.loss or ""):
            ruled_out |= dict.fromkeys(("smo", "libsvm"), "has no squared loss")
        named = self.solvers or [solver for solver in OWN_SOLVERS if solver not in ruled_out]
        methods = dict(map(parse_method, named))
        for method in methods:
            if method.solver in ruled_out:
                raise InputError(f"{method.solver} {ruled_out[method.solver]}. Leave it out.")
        if self.peers:
            methods |= {Method(peer): {} for peer in PEER_SOLVERS if peer not in ruled_out}
        return methods

    def trials(self, data: Dataset, log: FitLog) -> list[list[TimingTask]]:
        """Return what the log lacks: cold fits by rising C, then each solver's warm path.

        The tasks of one list run in order. Pegasos's budgets depend on its earlier fits, so it
        has one list for all its cold ones.
        """
        methods = {
            method: self.settings.parameters(data, None if method.is_peer else method.solver) | own
            for method, own in self.methods().items()
        }
        grid, limits = tuple(self.grid), (self.tol, self.max_time)
        traced_C = min(grid, key=lambda C: max(C, 1 / C))
        failed = tuple(fit for fit in log.fits if not (fit.converged or fit.warm))
        cold: defaultdict[tuple[Method, float | None], list[TimingTask]] = defaultdict(list)
        for C, (method, parameters) in product(grid, methods.items()):
            task = TimingTask(method, parameters, (C,), *limits, earlier=failed)
            if repeats := tuple(self._missing_repeats(log, task)):
                trial = cold[method, None if task.budget_depends_on_fits else C]
                trial.append(replace(task, repeats=repeats, traced=traced_C == C))
        trials = list(cold.values())
        first_variants = {m.solver: m for m in reversed(methods) if not m.is_peer}
        for method in reversed(first_variants.values()) if len(grid) > 1 else ():
            task = TimingTask(method, methods[method], grid, *limits, warm=True)
            if not all(_is_final(log.get(method, C, 1, warm=True), task, log) for C in grid):
                trials.append([task])
        return trials

    def _missing_repeats(self, log: FitLog, task: TimingTask) -> Iterable[int]:
        for repeat in range(1, self.repeats + 1):
            fit = log.get(task.method, task.grid[0], repeat)
            if not _is_final(fit, task, log):
                yield repeat
            elif fit and not fit.converged:
                break


def _is_final(fit: Fit | None, task: TimingTask, log: FitLog) -> bool:
    """Tell whether a saved fit is kept. One that ran out of time is redone if there is more."""
    return fit is not None and (fit.converged or fit.max_time >= task.budget(fit.C, log.fits))

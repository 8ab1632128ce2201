"""Time every solver at every C, then cross-validate to say which to use."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from webclf.model.several_labels import SeveralLabels
from webclf.model.targets import OneLabel, Target
from webclf.page import Page
from webclf.progress import progress
from webclf.remote import map_alone
from webclf.sources.pages import read_pages
from webclf.sources.skips import SkipLog
from webclf.sweeps.defaults import GRID, MAX_TIME, REPEATS, TOL
from webclf.sweeps.environment import describe_environment
from webclf.sweeps.folder import REPORT, FitLog, claim_folder, write_validation
from webclf.sweeps.peers import peer_fits
from webclf.sweeps.plan import Plan
from webclf.sweeps.plots import save_plots
from webclf.sweeps.report import write_report
from webclf.sweeps.results import Fit
from webclf.sweeps.summary import SweepResult, validated
from webclf.sweeps.timing import Split, TimingTask, stage, timed_fits
from webclf.training.dataset import Dataset, LocalDataset, PageDataset, Rows
from webclf.training.loading import load_dataset
from webclf.training.one_vs_rest import FEW_LABELS
from webclf.training.settings import Settings
from webclf.training.splits import make_splits
from webclf.training.trainer import Training, train

Source = str | os.PathLike[str] | Iterable[Page]


def sweep(
    source: Source,
    output: str | os.PathLike[str] | None = None,
    *,
    C: float | Iterable[float] = GRID,
    solvers: str | Sequence[str] = (),
    repeats: int = REPEATS,
    tol: float = TOL,
    max_time: float = MAX_TIME,
    peers: bool = False,
    target: str | None = None,
    client: Any = None,
    **problem: Any,
) -> SweepResult:
    """Fit each solver at each C from a cold start, to a duality gap of `tol`.

    `source` is anything that `webclf train` reads, or pages. With an `output` folder, each fit is
    saved as it ends, the sweep resumes when called again, and the plots and report are written.

    `solvers` holds names such as `"dcd"` and variants such as `"smo:selection=platt"`; by default,
    every solver that can take the problem. `max_time` is the seconds that one fit may take.
    `peers` adds scikit-learn's solvers. `client` is a Dask client to spread the fits over.

    `problem` takes `task`, `kernel`, `gamma`, `degree`, `epsilon`, `loss`, `scale`, `balanced`,
    `multi_label`, `folds`, `seed` and `n_jobs`. `target` names a numeric CSV's column to predict.
    """
    if client is not None and problem.get("n_jobs") is None:
        # Workers that share a machine would otherwise each take all its cores.
        problem["n_jobs"] = min(client.nthreads().values(), default=1)
    plan = Plan(
        Settings(solver=None, **problem),
        [solvers] if isinstance(solvers, str) else solvers,
        sorted(set(map(float, C if isinstance(C, Iterable) else [C]))),
        repeats,
        tol,
        max_time,
        peers,
    )
    paths = [source] if isinstance(source, str | os.PathLike) else []
    for path in paths:
        os.stat(path)  # A mistyped source leaves no folder behind.
    folder = None if output is None else Path(output)
    seconds: dict[str, float] = {}
    with claim_folder(folder, sources=paths) if folder else nullcontext():
        with stage("patterns", seconds):
            data = load_dataset(source, plan.settings, target)
        return run_plan(plan, source, data, folder, seconds, client)


def run_plan(
    plan: Plan,
    source: Source,
    data: LocalDataset,
    folder: Path | None,
    seconds: dict[str, float],
    client: Any = None,
    training: Training | None = None,
) -> SweepResult:
    """Make the plan's fits, and report on them in `folder`, which the caller has claimed.

    `seconds` gains what each stage took. Unless a `training` is given, one is made afterwards.
    """
    split = _hold_out(data, plan.settings)
    environment = describe_environment(plan.settings.n_jobs)
    if client is not None:
        environment["Timed on"] = "Dask workers, one fit at a time on each"
    problem = {"data": _digest(split), "tol": plan.tol, "task": split.task}
    log = FitLog(folder, problem | plan.settings.parameters(data) | environment)

    trials = plan.trials(data, log)
    with stage("sweep", seconds), progress("Timing solvers", total=len(trials)) as advance:
        if client is None:
            batches: Iterable[Iterable[Fit]] = (fits_of(split, trial) for trial in trials)
        else:
            batches = map_alone(client, run_trial, split, trials)
        for batch in batches:
            for fit in batch:
                log.add(fit)
            advance()

    fits = log.fits
    if training is None:
        with stage("training", seconds):
            grid = _worth_validating(fits, plan.settings.grid(data))
            training = train(data, plan.settings, grid)
    plots = {}
    if folder is not None:
        with stage("plots", seconds):
            write_validation(folder, path := validated(training))
            plots = save_plots(fits, path, folder)
    result = SweepResult(fits, training, _describe(source, data, split), environment, seconds)
    if folder is not None:
        write_report(result, plots, _pages_again(source, data), folder / REPORT)
    return result


def _pages_again(source: Source, data: Dataset) -> Iterable[Page]:
    if isinstance(data, PageDataset) and isinstance(source, str | os.PathLike):
        return read_pages(source, SkipLog(), False)
    return () if isinstance(source, str | os.PathLike) else source


def fits_of(split: Split, trial: Sequence[TimingTask]) -> Iterator[Fit]:
    """Yield the fits of one method's tasks, which come by rising C."""
    made: list[Fit] = []
    for task in trial:
        task = replace(task, earlier=(*task.earlier, *made))
        for fit in (peer_fits if task.method.is_peer else timed_fits)(split, task):
            made.append(fit)
            yield fit


def run_trial(split: Split, trial: Sequence[TimingTask]) -> list[Fit]:
    """Make one trial's fits on a worker, and return their timed results."""
    return list(fits_of(split, trial))


def _hold_out(data: LocalDataset, settings: Settings) -> Split:
    """Take one fold of the cross-validation: of those with most labels, the most usual in size."""
    folds = make_splits(data, settings.folds, settings.seed).folds

    def labels_in(rows: Any) -> int:
        return len(np.unique(data.target.strata(data.y[rows])))

    train_rows, test_rows = max(
        (fold for fold in folds if labels_in(fold.train) >= min(len(data.target.names), 2)),
        key=lambda fold: (labels_in(fold.train), -abs(len(fold.test) * len(folds) - len(data))),
        default=(np.arange(len(data)), np.arange(0)),
    )
    _, X, X_test, usable, _ = data.matrices(train_rows, test_rows, settings)
    y, target = _timed_labels(data, train_rows)
    return Split(X, y[train_rows], X_test, y[test_rows], usable, target)


def _timed_labels(data: Dataset, train_rows: Rows) -> tuple[np.ndarray, Target]:
    """Return y and the target for the timed fits: one label a row, and no more than FEW_LABELS.

    Estimators hold all their labels' weights at once, and further labels only repeat the work.
    """
    target = data.target
    if not isinstance(target, SeveralLabels) and len(target.names) <= FEW_LABELS:
        return data.y, target
    strata = target.strata(data.y)
    sizes = np.bincount(strata[train_rows], minlength=len(target.names))
    ranks = np.argsort(np.argsort(-sizes, kind="stable"))
    return np.minimum(ranks[strata], FEW_LABELS - 1), OneLabel(np.arange(FEW_LABELS))


def _digest(split: Split) -> str:
    digest = hashlib.sha256()
    arrays: list[Any] = [split.X, split.y, split.X_test, split.y_test]
    for array in arrays:
        parts = (array.indptr, array.indices, array.data) if sparse.issparse(array) else (array,)
        for part in parts:
            digest.update(np.ascontiguousarray(part).data)
    return digest.hexdigest()


def _worth_validating(fits: Sequence[Fit], usual_grid: Sequence[float]) -> list[float]:
    """Return the grid without any unusually large C that nothing solved: folds have no budget."""
    grid = {fit.C for fit in fits}
    solved = {fit.C for fit in fits if fit.converged and not fit.warm}
    return sorted({C for C in grid if C in solved or max(usual_grid) >= C}) or [min(grid)]


def _describe(source: Source, data: Dataset, split: Split) -> dict[str, str]:
    rows = f"{data.defaults.noun}s"
    X = split.X
    facts = {
        # The report is meant to be sent on, so it does not say where the data is kept.
        "Source": Path(source).resolve().name if isinstance(source, str | os.PathLike) else "",
        rows.capitalize(): f"{len(data):,}",
        "Labels": f"{n:,}" if (n := len(data.target.names)) > 1 else "",
        "Sites": f"{n:,}" if (n := len(set(data.sites) - {None})) else "",
        "Timed fits train on": f"{X.shape[0]:,} {rows} of {X.shape[1]:,} features",
        "Labels in timed fits": _describe_timed_labels(data.target),
        "Scored on": f"{len(split.y_test):,} other {rows}",
        "Nonzeros in training": f"{X.nnz if sparse.issparse(X) else np.count_nonzero(X):,}",
    }
    return {name: value for name, value in facts.items() if value}


def _describe_timed_labels(target: Target) -> str:
    parts = ["each page's rarest"] if isinstance(target, SeveralLabels) else []
    if len(target.names) > FEW_LABELS:
        parts.append(f"the {FEW_LABELS - 1} largest, and the rest as one")
    return "; ".join(parts)

"""`train` on a cluster: the same model as on one machine, from pages that stay on the workers."""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from webclf import __version__
from webclf.cluster.cocoa import Job
from webclf.cluster.fitting import Fitting
from webclf.cluster.holdout import Holdout
from webclf.cluster.pages import Coding, Patterns, SpreadPages
from webclf.cluster.reading import add_up
from webclf.cluster.shards import MAX_SEEN, Seen, Shard
from webclf.errors import InputError
from webclf.features.options import FeatureOptions
from webclf.features.weighting import Weighting
from webclf.model.calibration import fit_sharpness
from webclf.model.dataset import Dataset, PageDataset
from webclf.model.fitted import PageModel, has_terms
from webclf.model.machine import Machine, for_each_class
from webclf.model.metrics import UNUSABLE, Scores, score
from webclf.model.settings import Settings
from webclf.model.splits import DEFAULT_FOLDS
from webclf.model.training import Training, best_of
from webclf.remote import check_workers
from webclf.sheets import FilePath
from webclf.sources.tables import is_table

TOL = 1e-3
# Telling one C from the next needs less precision than the model that is kept.
_PATH_TOL = 1e-2
# Settings ask of a data set only what kind it is.
_PAGES = cast(Dataset, PageDataset)


class _Validation(NamedTuple):
    path: dict[float, Scores]
    sharpness: float | None
    measured: str
    by_site: bool = False


class _Judged(NamedTuple):
    values: NDArray[np.float64]
    usable: NDArray[np.bool_]
    y: NDArray[np.intp]
    units: NDArray[np.intp]


def train_on_cluster(
    source: FilePath, client: Any, settings: Settings | None = None, partitions: int | None = None
) -> Training:
    """Train a linear model on a source of pages, over the workers of a Dask client.

    By default there is a partition for each worker thread, or more if they would be large.
    """
    settings = settings or Settings()
    if (
        settings.solver_name != "dcd"
        or settings.task != "classify"
        or settings.scale
        or is_table(source)
    ):
        raise InputError("A cluster trains linear models on pages, with dcd. Leave out --cluster.")
    check_workers(client)
    pages = SpreadPages.read(client, source, settings.features or FeatureOptions(), partitions)
    grid = settings.grid(_PAGES)
    path, sharpness, measured, by_site = _validate(pages, settings, grid)
    C = best_of(path) if path else grid[len(grid) // 2]

    patterns = pages.patterns()
    fitting = Fitting(client, patterns.blocks, len(patterns.sizes), patterns.width, settings.seed)
    outcome = fitting.solve(_job(patterns, settings, C, TOL))
    if outcome.duality_gap > TOL:
        warnings.warn(
            f"Stopped after {outcome.rounds:,} rounds at a duality gap of "
            f"{outcome.duality_gap:.2g}, above {TOL:g}. A smaller C needs fewer rounds.",
            stacklevel=2,
        )
    seen = add_up(client, Seen.merge, pages.map("seen", Seen.of)).result()
    notes = pages.notes()
    if len(seen.pages) == MAX_SEEN:
        notes.append(f"`evaluate` will recognise only {MAX_SEEN:,} of the training pages.")
    model = PageModel(
        weighting=patterns.weighting.result(),
        machine=fitting.machine().result(),
        classes_=pages.coding.classes,
        sharpness=sharpness,
        seen=seen.pages,
        seen_sites=seen.sites,
        info={
            "webclf": __version__,
            "solver": "dcd",
            "C": C,
            "parameters": replace(settings, n_jobs=None).parameters(_PAGES),
            "rows": int(patterns.sizes.sum()),
            "objective": outcome.objective,
            "duality_gap": outcome.duality_gap,
            "converged": outcome.duality_gap <= TOL,
            "measured": measured,
            "by_site": by_site,
            "scores": path[C].summary() if path else None,
            "partitions": len(patterns.blocks),
            "rounds": outcome.rounds,
            "bytes": outcome.n_bytes,
        },
    )
    return Training(model, "dcd", C, path.get(C), measured, path, notes)


def _job(patterns: Patterns, settings: Settings, C: float, tol: float) -> Job:
    sizes = patterns.sizes
    costs = np.full(len(sizes), float(C))
    if settings.parameters(_PAGES).get("class_weight") == "balanced":
        costs *= sizes.sum() / (np.count_nonzero(sizes) * np.maximum(sizes, 1))
    return Job(costs, settings.loss == "squared_hinge", len(patterns.blocks), tol)


def _validate(pages: SpreadPages, settings: Settings, grid: list[float]) -> _Validation:
    """Walk up the grid on one split. At this size, more folds would cost much and tell little."""
    if settings.folds == 0:
        return _Validation({}, None, "Nothing was measured: cross-validation is off.")
    nothing = _Validation({}, None, "Nothing was measured: there is too little to hold out.")
    by_unit, classes = pages.by_unit(), pages.coding.classes
    holdout = Holdout.choose(
        by_unit, pages.one_site(), settings.folds or DEFAULT_FOLDS, settings.seed
    )
    try:
        patterns = pages.patterns(holdout)
    except InputError:  # The few pages that are left share no term.
        return nothing
    if patterns.sizes.sum() == by_unit.sum() or not patterns.sizes.all():
        return nothing

    fitting = Fitting(pages.client, patterns.blocks, len(classes), patterns.width, settings.seed)
    path, sharpness_at = {}, {}
    for C in grid:
        fitting.solve(_job(patterns, settings, C, _PATH_TOL))
        shared = pages.coding, holdout, patterns.weighting, fitting.machine()
        parts = pages.client.gather(pages.map("judge", _judge, *shared))
        values, usable, y, units = map(np.concatenate, zip(*parts, strict=True))
        predicted = np.where(usable, values.argmax(axis=1), UNUSABLE)
        path[C] = score(y, predicted, classes, units)
        sharpness_at[C] = (
            fit_sharpness(values[usable], (predicted == y)[usable]) if usable.any() else None
        )
    described = holdout.describe(len(y), int(by_unit.sum()), pages.census.n_without_site)
    return _Validation(path, sharpness_at[best_of(path)], *described)


def _judge(
    shard: Shard, coding: Coding, holdout: Holdout, weighting: Weighting, machine: Machine
) -> _Judged:
    y = shard.codes(coding.code_of)
    rows = np.flatnonzero(holdout.rows(shard, y))[:: holdout.stride]
    X = weighting.transform(shard.counts[rows], 1)
    by_page = (shard.counts.fingerprints[rows] >> 1).astype(np.intp)
    units = np.where(holdout.one_site[y[rows]], by_page, shard.units[rows])
    return _Judged(for_each_class(machine.values(X)), has_terms(X), y[rows], units)

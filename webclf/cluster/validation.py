"""Picking C and calibrating on one split. With this many pages, more folds would tell little."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from webclf.cluster.fitting import PAGES, Fitting
from webclf.cluster.holdout import Holdout
from webclf.cluster.pages import Coding, Patterns, SpreadPages
from webclf.cluster.shards import Shard
from webclf.errors import InputError
from webclf.features.weighting import Weighting
from webclf.model.calibration import Floats, fit_inverse_temperature
from webclf.model.decision import DecisionFunction, for_each_class
from webclf.model.fitted import has_terms
from webclf.model.scores import UNUSABLE, Scores
from webclf.training.settings import Settings
from webclf.training.splits import DEFAULT_FOLDS, Rows
from webclf.training.trainer import TEMPLATE_FLATTERY, best_of, middle_of
from webclf.training.validation import FOLD_TOL, Trial, score_with_offsets


class Choices(NamedTuple):
    C: float
    path: dict[float, Scores]
    keep_templates: bool
    offsets: Floats | None
    inverse_temperature: float | None
    measured: str
    by_site: bool


def validate(pages: SpreadPages, settings: Settings) -> Choices:
    grid, by_unit = settings.grid(PAGES), pages.by_unit()

    def unmeasured(cause: str = "there is too little to hold out") -> Choices:
        return Choices(
            middle_of(grid), {}, False, None, None, f"Nothing was measured: {cause}.", False
        )

    if settings.folds == 0:
        return unmeasured("cross-validation is off")
    n_folds = settings.folds or DEFAULT_FOLDS
    holdout = Holdout.choose(by_unit, pages.one_site(), n_folds, settings.seed)
    try:
        patterns = pages.patterns(holdout)
    except InputError:  # The few pages that are left share no term.
        return unmeasured()
    if patterns.sizes.sum() == by_unit.sum() or not patterns.sizes.all():
        return unmeasured()

    trials, y = _walk_path(pages, patterns, holdout, settings, grid)
    C = best_of({C: trial.scores for C, trial in trials.items()})
    measured, by_site = holdout.describe(len(y), int(by_unit.sum()), pages.census.n_without_site)
    keep_templates = False
    if patterns.has_templates and settings.features is None:
        del patterns  # The workers need not hold both sets of blocks.
        whole = _walk_path(pages, pages.patterns(holdout, True), holdout, settings, [C])[0][C]
        margin = 0 if by_site else TEMPLATE_FLATTERY
        if (
            keep_templates := whole.scores.selection_score
            > trials[C].scores.selection_score + margin
        ):
            trials[C] = whole

    _, predicted, values, offsets = trials[C]
    usable = predicted != UNUSABLE
    inverse_temperature = (
        fit_inverse_temperature(values[usable], (predicted == y)[usable]) if usable.any() else None
    )
    path = {C: trial.scores for C, trial in trials.items()}
    return Choices(C, path, keep_templates, offsets, inverse_temperature, measured, by_site)


def _walk_path(
    pages: SpreadPages,
    patterns: Patterns,
    holdout: Holdout,
    settings: Settings,
    grid: Sequence[float],
) -> tuple[dict[float, Trial], Rows]:
    """Return each C's held-out results, and the true classes of those pages."""
    fitting, trials = Fitting(pages.client, patterns, settings), {}
    for C in grid:
        fitting.solve(C, FOLD_TOL)
        shared = pages.coding, holdout, patterns.weighting, fitting.svm()
        parts = pages.client.gather(pages.map("judge", _judge, *shared))
        values, usable, y, units = map(np.concatenate, zip(*parts, strict=True))
        # Offsets are scored on other sites than they were fitted to or, of one site, other pages.
        numbers = np.unique(units, return_inverse=True)[1]
        folds = (numbers if numbers.any() else np.arange(len(y))) % DEFAULT_FOLDS
        trials[C] = score_with_offsets(values, usable, y, pages.coding.classes, units, folds)
    return trials, y


def _judge(
    shard: Shard, coding: Coding, holdout: Holdout, weighting: Weighting, svm: DecisionFunction
) -> tuple[Floats, NDArray[np.bool_], Rows, Rows]:
    y = shard.codes(coding.code_of)
    rows = np.flatnonzero(holdout.rows(shard, y))[:: holdout.stride]
    X = weighting.transform(shard.counts[rows], 1)
    by_page = (shard.counts.fingerprints[rows] >> 1).astype(np.intp)
    units = np.where(holdout.one_site[y[rows]], by_page, shard.units[rows])
    return for_each_class(svm.values(X)), has_terms(X), y[rows], units

"""Pick C on honest folds, calibrate on what they held out, then fit to everything."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from webclf import __version__
from webclf.features.boilerplate import large_sites
from webclf.model.calibration import fit_inverse_temperature, probabilities
from webclf.model.decision import DecisionFunction
from webclf.model.fitted import Model
from webclf.model.scores import UNUSABLE, Scores
from webclf.progress import progress
from webclf.training.dataset import Dataset, PageDataset
from webclf.training.settings import Settings
from webclf.training.splits import Rows, Splits, make_splits
from webclf.training.validation import Trial, cross_validate

# Templates flatter a score on the sites that were trained on, so there they must win by this much.
TEMPLATE_FLATTERY = 0.1


class HeldOut(NamedTuple):
    """Each tested row's answer from the fold that did not train on it."""

    rows: Rows
    predicted: NDArray[Any]
    confidence: NDArray[np.float64] | None


class Mistake(NamedTuple):
    name: str
    label: str
    predicted: str
    confidence: float
    row: int


@dataclass(frozen=True)
class Training:
    model: Model
    solver: str
    C: float
    scores: Scores | None
    """Cross-validated, at C."""
    measured: str
    path: dict[float, Scores]
    notes: list[str]
    held_out: HeldOut | None = None
    data: Dataset | None = None

    def as_json(self) -> dict[str, Any]:
        tried = [{"C": C, **scores.values} for C, scores in self.path.items()]
        scores = self.scores.as_json() if self.scores else None
        return self.model.info | {"scores": scores, "path": tried}

    def mistakes(self, limit: int | None = None) -> list[Mistake]:
        """The held-out answers that disagree with their label, most confident first."""
        if self.data is None or self.data.classes is None or self.held_out is None:
            return []
        names, y, classes = self.data.names, self.data.y, self.data.classes.tolist()
        answers = zip(*(np.asarray(part).tolist() for part in self.held_out), strict=True)
        wrong = [
            Mistake(names[row], classes[y[row]], classes[predicted], confidence, row)
            for row, predicted, confidence in answers
            if predicted not in (y[row], UNUSABLE)
        ]
        return sorted(wrong, key=lambda mistake: -mistake.confidence)[:limit]


def train(
    data: Dataset,
    settings: Settings | None = None,
    grid: Sequence[float] | None = None,
    splits: Splits | None = None,
) -> Training:
    """Train a model. `grid` and `splits` replace the values of C and folds of `settings`."""
    settings = settings or Settings()
    grid = sorted(set(settings.grid(data) if grid is None else grid))
    splits = splits or make_splits(data, settings.folds, settings.seed)
    trials = cross_validate(data, settings, grid, splits) if splits.folds else {}
    C = best_of({C: trial.scores for C, trial in trials.items()}) if trials else middle_of(grid)
    if trials and isinstance(data, PageDataset) and settings.features is None:
        data, trials[C] = _choose_templates(data, settings, C, splits, trials[C])
    trial = trials.get(C)
    inverse_temperature, held_out = _calibrate(data, splits, trial) if trial else (None, None)

    with progress("Fitting the model"):
        encoder, X, _ = data.patterns(n_threads=settings.n_jobs)
        estimator = settings.estimator(data, C=C).fit(X, data.y)
    offsets = trial.offsets if trial else None
    info = {
        "webclf": __version__,
        "solver": settings.solver_name,
        "C": C,
        "parameters": replace(settings, n_jobs=None).parameters(data),
        "rows": len(data),
        "objective": float(estimator.objective_),
        "duality_gap": float(estimator.duality_gap_),
        "converged": bool(estimator.converged_),
        "offsets": None if offsets is None else offsets.tolist(),
        "measured": splits.measured,
        "by_site": splits.by_site,
        "scores": trial.scores.summary() if trial else None,
    }
    model = data.model(
        encoder,
        DecisionFunction.from_estimator(estimator, X.dtype).shifted(offsets),
        classes_=data.classes,
        inverse_temperature=inverse_temperature,
        info=info,
        seen=np.unique(data.fingerprints),
    )
    solver, path = settings.solver_name, {C: trial.scores for C, trial in trials.items()}
    return Training(
        model, solver, C, path.get(C), splits.measured, path, data.notes, held_out, data
    )


def best_of(path: dict[float, Scores]) -> float:
    """Return the best C. A tie, as when every C gets everything right, goes to the middle."""
    middle = middle_of(list(path))
    return max(path, key=lambda C: (path[C].selection_score, -abs(math.log(C / middle))))


def middle_of(grid: Sequence[float]) -> float:
    return grid[(len(grid) - 1) // 2]


def _choose_templates(
    data: PageDataset, settings: Settings, C: float, splits: Splits, without: Trial
) -> tuple[Dataset, Trial]:
    """Let the folds say whether terms that are on most pages of a site should be kept after all.

    They are usually the site's template, but "add to cart" is on every page of every shop.
    """
    if not large_sites(data.sites):
        return data, without
    options = replace(data.counts.options, drop_templates=False)
    whole = replace(data, counts=replace(data.counts, options=options))
    trial = cross_validate(whole, settings, [C], splits)[C]
    margin = 0 if splits.by_site else TEMPLATE_FLATTERY
    return (
        (whole, trial)
        if trial.scores.selection_score > without.scores.selection_score + margin
        else (data, without)
    )


def _calibrate(data: Dataset, splits: Splits, trial: Trial) -> tuple[float | None, HeldOut | None]:
    """Return the inverse_temperature that suits the held-out answers, and those answers."""
    rows, usable = splits.tested, trial.predicted != UNUSABLE
    if data.classes is None:
        return None, HeldOut(rows, trial.predicted, None)
    if not usable.any():
        return None, None
    inverse_temperature = fit_inverse_temperature(
        trial.values[usable], (trial.predicted == data.y[rows])[usable]
    )
    confidence = probabilities(trial.values, inverse_temperature).max(axis=1)
    return inverse_temperature, HeldOut(rows, trial.predicted, confidence)

"""The trainer: pick C on folds, calibrate on what they held out, then fit to everything."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from webclf import __version__
from webclf.features.boilerplate import large_sites
from webclf.model.by_site import site_target
from webclf.model.fitted import Model
from webclf.model.page_model import PageModel
from webclf.model.scores import UNUSABLE, Scores
from webclf.model.targets import Decisions, Target
from webclf.progress import progress
from webclf.training.backend import Backend, LocalBackend
from webclf.training.dataset import Dataset, LocalDataset, Rows
from webclf.training.reliability import HeldOutSites, learn_reliability
from webclf.training.settings import Settings
from webclf.training.splits import Splits, make_splits
from webclf.training.validation import cross_validate

# Templates flatter a score on the sites that were trained on, so there they must win by this much.
TEMPLATE_FLATTERY = 0.1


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
    data: Dataset
    tested: Rows
    held_out: Decisions | None
    """For each tested row, what the fold that did not train on it decided."""
    sites: HeldOutSites | None

    def as_json(self) -> dict[str, Any]:
        tried = [{"C": C, **scores.values} for C, scores in self.path.items()]
        scores = self.scores.as_json() if self.scores else None
        by_site = self.site_scores and self.site_scores.summary()
        return self.model.info | {"scores": scores, "site_scores": by_site, "path": tried}

    def mistakes(self, limit: int | None = None) -> list[Mistake]:
        """The held-out answers that disagree with their label, most confident first."""
        names = [self.data.names[row] for row in self.tested]
        found = _mistakes(self.model.target, names, self.data.y[self.tested], self.held_out)
        return [mistake._replace(row=int(self.tested[mistake.row])) for mistake in found[:limit]]

    @property
    def site_scores(self) -> Scores | None:
        """Cross-validated, with one answer for each site."""
        target, sites = self.model.target, self.sites
        return sites and target.score(sites.y, target.decide(sites.decisions))

    def site_mistakes(self) -> list[Mistake]:
        """The held-out sites whose answer disagrees with their label, most confident first."""
        if self.sites is None or not isinstance(self.model, PageModel):
            return []
        return _mistakes(site_target(self.model), *self.sites)


def _mistakes(
    target: Target, names: list[str], y: Rows, held_out: Decisions | None
) -> list[Mistake]:
    if held_out is None or target.inverse_temperature is None:
        return []
    labels, predicted = target.classes.tolist(), target.decide(held_out)
    confidence = target.probabilities(held_out.values).max(axis=1)
    wrong = [
        Mistake(names[row], labels[y[row]], labels[predicted[row]], float(confidence[row]), row)
        for row in np.flatnonzero((predicted != y) & (predicted != UNUSABLE)).tolist()
    ]
    return sorted(wrong, key=lambda mistake: -mistake.confidence)


def train(
    data: Dataset,
    settings: Settings | None = None,
    grid: Sequence[float] | None = None,
    splits: Splits | None = None,
    backend: Backend | None = None,
) -> Training:
    """Train a model. `grid` and `splits` replace the values of C and folds of `settings`."""
    settings = settings or Settings()
    if backend is None:
        assert isinstance(data, LocalDataset)
        backend = LocalBackend(data)
    grid = sorted(set(settings.grid(data) if grid is None else grid))
    splits = splits or make_splits(data, settings.folds, settings.seed)
    open_to_choice = data.features if settings.features is None else None
    settings = replace(settings, features=settings.features or data.features)

    path = cross_validate(data, backend, settings, grid, splits) if splits.folds else {}
    C = best_of({C: result.scores for C, result in path.items()}) if path else middle_of(grid)
    if path and open_to_choice and large_sites(data.sites):
        # Terms on most pages of a site are usually its template, but "add to cart" is on every
        # page of every shop. The folds say whether to keep them.
        keeping = replace(settings, features=replace(open_to_choice, drop_templates=False))
        rival = cross_validate(data, backend, keeping, [C], splits)[C]
        margin = 0 if splits.by_site else TEMPLATE_FLATTERY
        if rival.scores.selection_score > path[C].scores.selection_score + margin:
            settings, path[C] = keeping, rival

    with progress("Fitting the model"):
        model = backend.fit(settings, C)
    scores, held_out, offsets, _ = path.get(C, (None,) * 4)
    tested = splits.tested
    measured = splits.measured
    if splits.folds and model.info["rows"] > len(data):
        measured += f" The folds were drawn from a sample of {len(data):,} pages."
    info = {
        "webclf": __version__,
        "solver": settings.solver_name,
        "C": C,
        "parameters": replace(settings, n_jobs=None).parameters(data),
        **model.info,
        "offsets": None if offsets is None else offsets.tolist(),
        "measured": measured,
        "by_site": splits.by_site,
        "scores": scores and scores.summary(),
    }
    target = data.target.calibrated(held_out, data.y[tested]) if held_out else data.target
    model = replace(model, target=target, svm=model.svm.shifted(offsets), info=info)
    sites = None
    if path and isinstance(model, PageModel):
        model, sites = learn_reliability(model, data, tested, path[C])
    by_C, solver = {C: result.scores for C, result in path.items()}, settings.solver_name
    return Training(
        model, solver, C, scores, measured, by_C, data.notes, data, tested, held_out, sites
    )


def best_of(path: dict[float, Scores]) -> float:
    """Return the best C. A tie, as when every C gets everything right, goes to the middle."""
    middle = middle_of(list(path))
    return max(path, key=lambda C: (path[C].selection_score, -abs(math.log(C / middle))))


def middle_of(grid: Sequence[float]) -> float:
    return grid[(len(grid) - 1) // 2]

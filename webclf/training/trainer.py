"""The trainer: pick C on folds, calibrate on what they held out, then fit to everything."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from webclf import __version__
from webclf.features.boilerplate import large_sites
from webclf.model.by_site import site_target
from webclf.model.fitted import Model
from webclf.model.page_model import PageModel
from webclf.model.scores import Scores
from webclf.model.targets import Decisions, LabelTarget, Target
from webclf.progress import progress
from webclf.training.backend import Backend, LocalBackend
from webclf.training.dataset import Dataset, LocalDataset, PageDataset, Rows
from webclf.training.few_labels.estimate import (
    Estimate,
    describe_unmeasured,
    estimate_accuracy,
    make_pool_splits,
)
from webclf.training.few_labels.pool import Pool
from webclf.training.few_labels.similarity import one_blas_thread
from webclf.training.few_labels.student import STUDENT_C, StudentBackend, tempered
from webclf.training.few_labels.teacher import Teacher
from webclf.training.reliability import HeldOutSites, learn_reliability
from webclf.training.second_reading import with_characters
from webclf.training.settings import Settings
from webclf.training.splits import Splits, make_splits
from webclf.training.validation import Validation, cross_validate

# Templates flatter a score on the sites that were trained on, so there they must win by this much.
TEMPLATE_FLATTERY = 0.1


class Mistake(NamedTuple):
    name: str
    label: Any
    predicted: Any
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
    estimate: Estimate | None = None
    """For a source with unlabelled pages. Its accuracy is the one in `scores`."""

    def with_score(
        self, scores: Scores | None, measured: str, estimate: Estimate | None = None
    ) -> "Training":
        """Return this training, and its model, with a score for the whole pool."""
        info = self.model.info | {"measured": measured, "scores": scores and scores.summary()}
        if estimate:
            info |= {"more_labels_help": estimate.more_labels_help, "expected_gain": estimate.gain}
        model = replace(self.model, info=info)
        return replace(self, model=model, scores=scores, measured=measured, estimate=estimate)

    def as_json(self) -> dict[str, Any]:
        tried = [{"C": C, **scores.values} for C, scores in self.path.items()]
        scores = self.scores.as_json() if self.scores else None
        site_scores = self.site_scores
        by_site = site_scores and site_scores.summary()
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
    if held_out is None or not isinstance(target, LabelTarget) or not target.inverse_temperature:
        return []
    predicted = target.decide(held_out)
    rows = np.flatnonzero((predicted != y) & held_out.usable)
    wrong = map(
        Mistake,
        [names[row] for row in rows],
        target.decode(y[rows]).tolist(),
        target.decode(predicted[rows]).tolist(),
        target.confidences(held_out.values)[rows].tolist(),
        rows.tolist(),
    )
    return sorted(wrong, key=lambda mistake: -mistake.confidence)


class _Choice(NamedTuple):
    """A way to fit a model, with what the folds said of it."""

    data: Dataset
    backend: Backend
    settings: Settings
    C: float
    splits: Splits
    path: dict[float, Validation]

    @property
    def held_out_answers(self) -> Rows:
        return self.data.target.decide(self.path[self.C].decisions)


def train(
    data: Dataset,
    settings: Settings | None = None,
    grid: Sequence[float] | None = None,
    splits: Splits | None = None,
    backend: Backend | None = None,
) -> Training:
    """Train a model. `grid` and `splits` replace the values of C and folds of `settings`.

    A dataset with a pool is trained in this process, and by `settings` alone.
    """
    settings = settings or Settings()
    if isinstance(data, PageDataset) and data.pool:
        with one_blas_thread():
            return _train_with_pool(data, data.pool, settings)
    if backend is None:
        assert isinstance(data, LocalDataset)
        backend = LocalBackend(data)
    grid = settings.grid(data) if grid is None else grid
    splits = splits or make_splits(data, settings.folds, settings.seed)
    return _fit(_choose(data, backend, settings, grid, splits))


def _train_with_pool(data: PageDataset, pool: Pool, settings: Settings) -> Training:
    """Train a teacher's student, unless held-out labels show that the labels alone do better."""
    splits, like_pool = make_pool_splits(data, pool, settings)
    with progress("Learning from the unlabelled pages"):
        teacher = Teacher.of(pool, data.y, data.target, settings.n_jobs)
        teacher = teacher.weighted(like_pool.folds)
    if settings.folds == 0:
        like_pool = splits

    def student(splits: Splits) -> _Choice:
        fixed = replace(settings, features=settings.features or data.features)
        backend = StudentBackend(data, teacher)
        return _choose(data, backend, fixed, [settings.C or STUDENT_C], splits)

    def plain(splits: Splits) -> _Choice:
        alone = replace(data, pool=None)
        return _choose(alone, LocalBackend(alone), settings, settings.grid(data), splits)

    way, choice = student, student(like_pool)
    # Labels cannot judge what the student learns of other classes, or of other languages.
    learns_more = len(data.target.learnt(data.y)) < len(data.target.names) or teacher.translates
    if like_pool.folds and not learns_more:
        rival, y = plain(like_pool), data.y[like_pool.tested]
        if _does_better(rival.held_out_answers == y, choice.held_out_answers == y):
            way, choice = plain, rival
    training = _fit(choice if like_pool is splits else way(splits))
    if way is plain:
        note = "The unlabelled pages did not help on held-out labels, so the model leaves them out."
        training = replace(training, notes=[*training.notes, note])
    if settings.folds == 0:
        return training
    if not like_pool.folds:
        return training.with_score(None, describe_unmeasured(len(data), splits))

    model = training.model
    decisions = model.decide(pool.corpus[len(data) :], settings.n_jobs)
    answers = model.target.decide(decisions)
    estimate = estimate_accuracy(teacher, like_pool, choice.held_out_answers, answers)
    if way is student:
        training = replace(training, model=tempered(model, decisions.values, estimate.unlabelled))
    scores = estimate.replacing(choice.path[choice.C].scores)
    return training.with_score(scores, estimate.describe(like_pool), estimate)


def _does_better(right: NDArray[np.bool_], rival_right: NDArray[np.bool_]) -> bool:
    """Tell whether one model beats another on the same pages by more than a standard error."""
    lead = np.count_nonzero(right) - np.count_nonzero(rival_right)
    return bool(lead > np.count_nonzero(right != rival_right) ** 0.5)


def _choose(
    data: Dataset, backend: Backend, settings: Settings, grid: Sequence[float], splits: Splits
) -> _Choice:
    """Pick C, whether to drop the sites' templates, and whether to add runs of characters."""
    grid = sorted(set(grid))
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
    choice = _Choice(data, backend, settings, C, splits, path)
    return _try_characters(choice) if path and open_to_choice else choice


def _try_characters(choice: _Choice) -> _Choice:
    """Return the choice with runs of characters among its terms, if those score better."""
    data, backend, settings, C, splits, path = choice
    score = path[C].scores.selection_score
    if not (
        isinstance(data, PageDataset)
        and settings.features
        and data.profile
        and data.profile.characters_may_help(len(data.target.names), score)
    ):
        return choice
    settings = replace(settings, features=with_characters(settings.features))
    with progress("Reading the pages' characters"):
        data, backend = backend.read_again(settings)
    rival = _choose(data, backend, settings, list(path), splits)
    return rival if rival.path[rival.C].scores.selection_score > score else choice


def _fit(choice: _Choice) -> Training:
    """Fit to all rows, and calibrate on what the folds held out."""
    data, backend, settings, C, splits, path = choice
    with progress("Fitting the model"):
        model = backend.fit(settings, C)
    unfitted = None if data.pool else data.target.default_offsets(data.y)
    scores, held_out, offsets, _ = path.get(C, (None, None, unfitted, None))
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

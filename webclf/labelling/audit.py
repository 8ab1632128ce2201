"""Checking a store's labels: against a model, and against a sheet filled in blind."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from webclf.errors import InputError
from webclf.features.weighting import has_terms
from webclf.labelling.sheets import Suspect
from webclf.labels import as_cell, members
from webclf.model.calibration import RULED_OUT
from webclf.model.decision import for_each_class
from webclf.model.page_model import PageModel
from webclf.model.scores import Scores
from webclf.model.targets import Decisions
from webclf.page import Label
from webclf.store.database import Store
from webclf.threads import count_threads
from webclf.training.backend import LocalBackend
from webclf.training.dataset import PageDataset, Rows
from webclf.training.evaluation import evaluate_pages, score_answers
from webclf.training.loading import load_pages
from webclf.training.settings import Settings
from webclf.training.splits import MAX_TESTED_VALUES, Fold, make_splits
from webclf.training.trainer import Mistake, Training, train
from webclf.wording import counted


def find_suspects(store: Store, limit: int, settings: Settings) -> list[Suspect]:
    """Return duplicates whose labels conflict, then the most confident held-out disagreements.

    A label that a person has already set is not questioned again, unless it is in a conflict.
    """
    data = load_pages(store.pages(labelled=True), settings)
    pages, found = data.corpus.pages, {}
    for number, rows in enumerate(data.conflicts(), 1):
        for page in pages[rows]:
            found[page.id] = Suspect(page.id, as_cell(page.label), "", f"conflict {number}")
    settled = {entry.id for entry in store.entries() if entry.label_source == "manual"}
    for mistake in _all_mistakes(data, settings):
        if (page_id := pages[mistake.row].id) not in settled:
            why = f"{mistake.confidence:.0%} confidence"
            cells = as_cell(mistake.label), as_cell(mistake.predicted)
            found.setdefault(page_id, Suspect(page_id, *cells, why))
    return list(found.values())[:limit]


def _all_mistakes(data: PageDataset, settings: Settings) -> list[Mistake]:
    """Return every page's held-out answer that disagrees with its label, most confident first."""
    splits = make_splits(data, settings.folds, settings.seed, test_all=True)
    if len(data) * len(data.target.names) <= MAX_TESTED_VALUES:
        return train(data, settings, splits=splits).mistakes()
    # There is no room for every page's values, so a sample of them picks C and calibrates.
    training = train(data, settings)
    found = [
        mistake
        for fold in splits.folds
        for rows, decisions in _held_out_batches(training, fold, settings)
        for mistake in replace(training, tested=rows, held_out=decisions).mistakes()
    ]
    return sorted(found, key=lambda mistake: -mistake.confidence)


def _held_out_batches(
    training: Training, fold: Fold, settings: Settings
) -> Iterator[tuple[Rows, Decisions]]:
    """Fit to a fold as `training` was fitted, and yield its test rows and values in batches."""
    data, model = training.data, training.model
    assert isinstance(data, PageDataset) and isinstance(model, PageModel)
    learnt = data.target.learnt(data.y[fold.train])
    if len(learnt) < 2:
        return
    settings = replace(settings, features=model.weighting.options)
    fitted = LocalBackend(data).fit_rows(fold.train, settings, training.C)
    assert isinstance(fitted, PageModel)
    for start in range(0, len(fold.test), model.batch_size):
        rows = fold.test[start : start + model.batch_size]
        X = fitted.weighting.transform(data.corpus[rows], settings.n_jobs)
        outputs = fitted.svm.values(X, count_threads(settings.n_jobs))
        values = np.full((len(rows), len(data.target.names)), RULED_OUT, outputs.dtype)
        values[:, learnt] = for_each_class(outputs, len(learnt))
        values += model.info["offsets"] or 0
        yield rows, Decisions(values, has_terms(X))


def score_audit(
    store: Store, truth: dict[int, Label], model: PageModel | None = None
) -> tuple[Scores, list[str]]:
    """Score a model, or else the store's own labels, against a filled-in sheet. Also give notes.

    The pages were drawn one by one from the store, so the intervals speak of the whole store.
    """
    if model is not None:
        return _score_model(store, truth, model)

    audited = [entry for entry in store.entries() if entry.id in truth and entry.label]
    if not audited:
        raise InputError("None of these pages has a stored label. To audit a model, add --model.")
    if all(
        entry.label_source == "manual" and members(entry.label) == members(truth[entry.id])
        for entry in audited
    ):
        raise InputError(
            "The stored labels of these pages were all set as this sheet has them, so it can only "
            "agree with them. Score a new sheet from --audit before you --read it."
        )
    left = len(truth) - len(audited)
    notes = [f"Left out {counted(left, 'page')} with no stored label."] if left else []
    return score_answers([truth[e.id] for e in audited], [e.label or "" for e in audited]), notes


def _score_model(
    store: Store, truth: dict[int, Label], model: PageModel
) -> tuple[Scores, list[str]]:
    """Score a model on the sheet's pages, but for those it was trained on and their copies."""
    corpus = model.read(filter(None, map(store.page, truth)))
    trained_on = np.isin(corpus.fingerprints, model.seen) & corpus.usable
    if len(corpus) and trained_on.all():
        raise InputError(
            f"The model was trained on all {counted(len(corpus), 'page')} of this sheet, or on "
            "copies of them, so none can test it. Audit pages that it has not seen, or go by the "
            "score on held-out sites that `webclf train` prints."
        )
    unseen = {page.id: truth[page.id] for page in corpus.pages[~trained_on]}
    pages = (replace(page, label=unseen[page.id]) for page in filter(None, map(store.page, unseen)))
    evaluation = evaluate_pages(model, pages, by_site=False)
    notes = list(evaluation.notes)
    if n_left := int(trained_on.sum()):
        notes.append(
            f"Left out {counted(n_left, 'page')} that the model was trained on, or copies of "
            "them. The score is for the store's other pages."
        )
    return evaluation.scores, notes

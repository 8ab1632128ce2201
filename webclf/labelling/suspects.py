"""Finding the pages of a store that are most likely mislabelled."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from webclf.errors import InputError
from webclf.features.weighting import has_terms
from webclf.labelling.sheets import Suspect
from webclf.labels import as_cell
from webclf.model.calibration import RULED_OUT
from webclf.model.decision import for_each_class
from webclf.model.page_model import PageModel
from webclf.model.targets import Decisions
from webclf.store.database import Store
from webclf.threads import count_threads
from webclf.training.backend import LocalBackend
from webclf.training.dataset import PageDataset, Rows
from webclf.training.loading import load_pages
from webclf.training.settings import Settings
from webclf.training.splits import MAX_TESTED_VALUES, Fold, make_splits
from webclf.training.trainer import Mistake, Training, train


def find_suspects(store: Store, limit: int, settings: Settings) -> list[Suspect]:
    """Return duplicates whose labels conflict, then the most confident held-out disagreements.

    A label that a person has already set is not questioned again, unless it is in a conflict.
    """
    if not any(entry.label for entry in store.entries()):
        raise InputError(f"No page of {store.path} has a label to check. Start with --next.")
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

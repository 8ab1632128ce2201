"""Checking a store's labels: against a model, and against a sheet filled in blind."""

from dataclasses import replace

import numpy as np

from webclf.errors import InputError
from webclf.labelling.sheets import Suspect, page_by_id
from webclf.model.fitted import PageModel
from webclf.model.scores import Scores
from webclf.model.targets import OneLabel
from webclf.store.database import Store
from webclf.training.evaluation import evaluate_pages
from webclf.training.loading import load_pages
from webclf.training.settings import Settings
from webclf.training.splits import make_splits
from webclf.training.trainer import train
from webclf.wording import counted


def find_suspects(store: Store, limit: int, settings: Settings) -> list[Suspect]:
    """Return duplicates whose labels conflict, then the most confident held-out disagreements.

    A label that a person has already set is not questioned again, unless it is in a conflict.
    """
    data = load_pages(store.pages(labelled=True), settings)
    pages, found = data.corpus.pages, {}
    for number, rows in enumerate(data.conflicts(), 1):
        for page in pages[rows]:
            found[page.id] = Suspect(page.id, page.label, "", f"conflict {number}")
    settled = {entry.id for entry in store.entries() if entry.label_source == "manual"}
    splits = make_splits(data, settings.folds, settings.seed, test_all=True)
    for mistake in train(data, settings, splits=splits).mistakes():
        if (page_id := pages[mistake.row].id) not in settled:
            why = f"{mistake.confidence:.0%} confidence"
            found.setdefault(page_id, Suspect(page_id, mistake.label, mistake.predicted, why))
    return list(found.values())[:limit]


def score_audit(
    store: Store, truth: dict[int, str], model: PageModel | None = None
) -> tuple[Scores, list[str]]:
    """Score a model, or else the store's own labels, against a filled-in sheet. Also give notes.

    The pages were drawn one by one from the store, so the intervals speak of the whole store.
    """
    if model is not None:
        pages = (
            replace(page_by_id(store, page_id), label=label) for page_id, label in truth.items()
        )
        evaluation = evaluate_pages(model, pages, by_site=False)
        seen = evaluation.overlap.identical
        overlap = [f"The model was trained on {seen:,} of these pages."] if seen else []
        return evaluation.scores, evaluation.notes + overlap

    audited = [entry for entry in store.entries() if entry.id in truth and entry.label]
    if not audited:
        raise InputError("None of these pages has a stored label. To audit a model, add --model.")
    if all(entry.label_source == "manual" and entry.label == truth[entry.id] for entry in audited):
        raise InputError("This sheet has been read into the store, so it can only agree with it.")
    stored, target = OneLabel(np.array([])).encode(entry.label for entry in audited)
    y, target = target.encode(truth[entry.id] for entry in audited)
    left = len(truth) - len(audited)
    notes = [f"Left out {counted(left, 'page')} with no stored label."] if left else []
    return target.score(y, stored), notes

"""Scoring a store's labels, or a model, against a sheet filled in blind."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from webclf.errors import InputError
from webclf.labels import members
from webclf.model.scores import Scores
from webclf.model.several_labels import SeveralLabels, has_several
from webclf.model.targets import OneLabel
from webclf.page import Label
from webclf.store.database import Store
from webclf.wording import counted

if TYPE_CHECKING:
    from webclf.model.page_model import PageModel


def score_audit(
    store: Store, truth: dict[int, Label], model: "PageModel | None" = None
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
    return _score_answers([truth[e.id] for e in audited], [e.label or "" for e in audited]), notes


def _score_answers(truth: Sequence[Label], answers: Sequence[Label]) -> Scores:
    """Score labels against the true ones: as sets, if any of either is a tuple."""
    kind: Any = SeveralLabels if has_several([*truth, *answers]) else OneLabel
    predicted, target = kind(np.array([])).encode(answers)
    y, target = target.encode(truth)
    return target.score(y, predicted)


def _score_model(
    store: Store, truth: dict[int, Label], model: "PageModel"
) -> tuple[Scores, list[str]]:
    """Score a model on the sheet's pages, but for those it was trained on and their copies."""
    from webclf.training.evaluation import evaluate_pages  # Stored labels need no numba.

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

"""report.html: one file, with no script and nothing to fetch."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from webclf.features.html.fields import read_fields
from webclf.files import open_text_output
from webclf.labels import as_cell
from webclf.model.explanation import Term, top_terms
from webclf.model.scores import Scores
from webclf.page import Page
from webclf.sweeps.results import tabulate
from webclf.sweeps.summary import SweepResult
from webclf.templates import render_template
from webclf.training.trainer import Mistake, Training

# A matrix of more labels than this cannot be read, and grows with their square.
MAX_LABELS_SHOWN = 30
MAX_MISTAKES = 15
TERMS_PER_LABEL = 10


def _largest(sizes: np.ndarray) -> np.ndarray:
    """Return the numbers of the labels to show, in their order."""
    return np.sort(np.argsort(-sizes, kind="stable")[:MAX_LABELS_SHOWN])


def _terms(training: Training) -> dict[str, list[Term]]:
    """Return the top terms of the largest labels."""
    terms, data = list(top_terms(training.model, TERMS_PER_LABEL).items()), training.data
    return dict(terms and [terms[k] for k in _largest(data.target.indicator(data.y).sum(axis=0))])


def _labels(scores: Scores | None) -> list[dict[str, Any]]:
    """Return the largest labels' figures, and their rows of any confusion matrix."""
    if scores is None or not scores.classes:
        return []
    shown = _largest(np.array([figures["support"] for figures in scores.per_class]))
    matrix = scores.confusion
    counts = [[]] * len(shown) if matrix is None else matrix[shown][:, shown].toarray().tolist()
    return [scores.per_class[k] | {"counts": row} for k, row in zip(shown, counts, strict=True)]


def _titles(mistakes: Sequence[Mistake], pages: Iterable[Page]) -> dict[str, str]:
    """Return the mistaken pages' titles by name. They are read again: training keeps no text."""
    names = {mistake.name for mistake in mistakes}
    found = (page for page in pages if page.name in names)
    return {page.name: read_fields(page).title for page in islice(found, len(names))}


def write_report(
    result: SweepResult, plots: Mapping[str, bytes], pages: Iterable[Page], path: Path
) -> None:
    """Write the report around `plots`, which holds SVG images by name."""
    training = result.training
    mistakes = training.mistakes(MAX_MISTAKES)
    page = render_template(
        "sweeps/report.html.jinja",
        result=result,
        training=training,
        scores=training.scores,
        row=training.data.defaults.noun,
        plots=plots,
        table=tabulate(result.fits),
        labels=_labels(training.scores),
        as_cell=as_cell,
        terms=_terms(training),
        mistakes=mistakes,
        titles=_titles(mistakes, pages),
        several_sites=result.data.get("Sites", "1") != "1",
    )
    with open_text_output(path) as file:
        file.write(page)

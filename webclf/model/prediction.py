"""One answer for each input, in order, whether or not it could be read."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from webclf.batching import batches
from webclf.model.fitted import Model, PageModel
from webclf.model.targets import Decisions, ranked
from webclf.page import Page
from webclf.sites import site_of
from webclf.sources.skips import Skip

MIN_CONFIDENCE = 0.6
BATCH = 1024


class DeadLink(NamedTuple):
    name: str
    reason: str
    url: str


class Answer(NamedTuple):
    label: Any
    confidence: float | None
    runner_up: Any
    status: str
    """ok, unsure, unusable or failed."""


class Prediction(NamedTuple):
    input: str
    url: str
    label: Any
    confidence: float | None
    runner_up: Any
    status: str
    reason: str
    group: str | None = None


class SitePrediction(NamedTuple):
    site: str
    label: Any
    agreement: float | None
    """The label's share of the votes, where each page's vote weighs its confidence."""
    runner_up: Any
    status: str
    pages: int


def answers(model: Model, decisions: Decisions, threshold: float = MIN_CONFIDENCE) -> list[Answer]:
    """An answer below `threshold`, or from a model with no calibration, is `unsure`."""
    values, usable = decisions
    best_two = model.classes_[ranked(values)].tolist()
    confidences: list[Any] = [None] * len(values)
    if model.target.inverse_temperature is not None:
        confidences = model.target.probabilities(values).max(axis=1).round(4).tolist()
    return [
        Answer(label, sure, second, "ok" if (sure or 0) >= threshold else "unsure")
        if readable
        else Answer(None, None, None, "unusable")
        for (label, second), sure, readable in zip(best_two, confidences, usable, strict=True)
    ]


def predict_pages(
    model: PageModel,
    entries: Iterable[Page | Skip | DeadLink],
    threshold: float = MIN_CONFIDENCE,
    n_jobs: int | None = None,
) -> Iterator[Prediction]:
    """Stream predictions. Memory does not grow with the number of entries."""
    for batch in batches(entries, BATCH):
        yield from predict_batch(model, batch, threshold, n_jobs)


def predict_batch(
    model: PageModel,
    entries: Iterable[Page | Skip | DeadLink],
    threshold: float,
    n_jobs: int | None,
) -> list[Prediction]:
    """Return a prediction for each entry, without keeping the pages' bodies."""
    rows: list[Prediction] = []

    def pages() -> Iterator[Page]:
        for entry in entries:
            if isinstance(entry, Page):
                name = entry.origin or entry.url
                rows.append(Prediction(name, entry.url, None, None, None, "", "", entry.group))
                yield entry
            else:
                url = entry.url if isinstance(entry, DeadLink) else ""
                rows.append(Prediction(entry.name, url, None, None, None, "failed", entry.reason))

    found = answers(model, model.decide(pages(), n_jobs), threshold)
    waiting = [position for position, row in enumerate(rows) if not row.status]
    for position, answer in zip(waiting, found, strict=True):
        row = rows[position]
        reason = "no text that the model knows" if answer.status == "unusable" else ""
        rows[position] = Prediction(row.input, row.url, *answer, reason, row.group)
    return rows


def by_site(
    predictions: Iterable[Prediction], threshold: float = MIN_CONFIDENCE
) -> Iterator[SitePrediction]:
    """Give each site the label that its pages vote for. A page with no site stands alone."""
    votes: defaultdict[str, defaultdict[Any, float]] = defaultdict(lambda: defaultdict(float))
    statuses: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for row in predictions:
        site = site_of(Page(b"", row.url, group=row.group)) or row.input
        statuses[site][row.status] += 1
        if row.label is not None:
            votes[site][row.label] += row.confidence or 1.0

    for site, seen in statuses.items():
        tally = votes[site]
        if not tally:
            status = "unusable" if seen["unusable"] else "failed"
            yield SitePrediction(site, None, None, None, status, 0)
            continue
        label, second, *_ = [*sorted(tally, key=tally.__getitem__, reverse=True), None]
        agreement = round(tally[label] / sum(tally.values()), 4)
        status = "ok" if agreement >= threshold and seen["ok"] else "unsure"
        yield SitePrediction(site, label, agreement, second, status, seen["ok"] + seen["unsure"])

"""One row for each input, in order, whether or not it could be read."""

from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from webclf.batching import batches
from webclf.features.corpus import Corpus
from webclf.features.stand_ins.copies import CopyFinder
from webclf.model.answers import MIN_CONFIDENCE, likeliest
from webclf.model.page_model import PageModel
from webclf.model.targets import Decisions
from webclf.page import Page
from webclf.sources.skips import Skip


class DeadLink(NamedTuple):
    name: str
    reason: str
    url: str


class Prediction(NamedTuple):
    input: str
    url: str
    label: Any
    confidence: float | None
    runner_up: Any
    status: str
    reason: str
    group: str | None = None
    values: bytes = b""
    """The page's decision values as float32, if they were asked for."""
    probabilities: dict[str, float] | None = None
    """Those of its likeliest labels, highest first, if they were asked for."""

    def as_json(self) -> list[Any]:
        return [*self[:-2], b64encode(self.values).decode(), self.probabilities]

    @classmethod
    def from_json(cls, row: list[Any]) -> "Prediction":
        """Rebuild a prediction from JSON, in which a tuple of labels is a list."""
        found = cls._make([*row[:-2], b64decode(row[-2]), row[-1]])
        return found._replace(label=tuple(found.label)) if isinstance(found.label, list) else found


COLUMNS = Prediction._fields[:7]


class Predictor:
    """Predicts for the batches of one stream, and remembers enough of them to notice copies."""

    def __init__(
        self,
        model: PageModel,
        threshold: float = MIN_CONFIDENCE,
        n_jobs: int | None = None,
        with_values: bool = False,
        top: int = 0,
    ) -> None:
        self._model, self._threshold, self._n_jobs = model, threshold, n_jobs
        self._with_values, self._top, self._copies = with_values, top, CopyFinder()

    def __call__(self, entries: Iterable[Page | Skip | DeadLink] | Corpus) -> list[Prediction]:
        corpus = (
            entries
            if isinstance(entries, Corpus)
            else self._model.read(map(_as_page, entries), self._n_jobs)
        )
        found, values = self._model.answer(corpus, self._threshold, self._n_jobs, self._copies)
        kept = [b""] * len(found)
        if self._with_values:
            kept = [row.tobytes() for row in values.round(4).astype(np.float32)]
        usable = np.array([answer.label is not None for answer in found], bool)
        chances = likeliest(self._model.target, Decisions(values, usable), self._top)
        return [
            Prediction(page.origin or page.url, page.url, *answer, page.group, own, best)
            for page, answer, own, best in zip(corpus.pages, found, kept, chances, strict=True)
        ]


def _as_page(entry: Page | Skip | DeadLink) -> Page:
    if isinstance(entry, Page):
        return entry
    url = entry.url if isinstance(entry, DeadLink) else ""
    return Page(b"", url, origin=entry.name, failure=entry.reason or "failed")


def predict_pages(
    model: PageModel, entries: Iterable[Page | Skip | DeadLink], **options: Any
) -> Iterator[Prediction]:
    """Stream predictions, with the options of `Predictor`, in memory that does not grow."""
    predictor = Predictor(model, **options)
    for batch in batches(entries, model.batch_size):
        yield from predictor(batch)

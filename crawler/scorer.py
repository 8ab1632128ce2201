"""What a steered crawl needs of the code that knows which pages are wanted."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from webclf.page import Page
from webclf.store.steering import LinkEvidence


class ScoredPage(NamedTuple):
    url: str
    score: float
    """From 0 to 1."""
    fingerprint: int
    """Equal for pages with the same visible words."""


class LinkScorer(Protocol):
    def fit(self, links: Sequence[LinkEvidence], scores: Sequence[float]) -> None:
        """Learn from the scores of the pages to which these links led."""

    def priorities(self, links: Sequence[LinkEvidence]) -> list[float]:
        """Return a number above 0 and below 1 for each link."""


class Scorer(Protocol):
    """Each lesson replaces the last one of its kind, so a scorer has no state worth keeping."""

    @property
    def links(self) -> LinkScorer: ...

    def learn_pages(self, pages: Iterable[Page]) -> list[ScoredPage]:
        """Learn from a sample of the crawl's pages, and return their new scores."""

    def score_pages(self, pages: Sequence[Page]) -> list[ScoredPage]: ...

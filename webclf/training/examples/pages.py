"""The examples, and the pages that a learner compares them with."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from webclf.features.corpus import Corpus, read_corpus
from webclf.model.calibration import Floats
from webclf.page import Page
from webclf.training.dataset import Rows
from webclf.training.few_labels.pool import distinct_real_pages

WANTED = "wanted"
MAX_EXAMPLES = 1000
"""A learner uses this many wanted examples at most, and as many unwanted ones."""

ScoreFunction = Callable[[Floats], Floats]
"""Takes a weight for each wanted example, which add up to 1, and returns each page's score."""

_MAX_FOLDS = 8
# Beyond this share of the examples on one site, the other sites' are too few to learn from.
_ONE_SITE_SHARE = 0.7


@dataclass(frozen=True)
class Examples:
    """Distinct pages with text, of which the first `n_wanted` are what is sought.

    The others have other labels, if the examples were picked by their label.
    """

    pages: list[Page]
    corpus: Corpus
    n_wanted: int
    label: str = WANTED

    @classmethod
    def of(
        cls,
        wanted: Sequence[Page],
        unwanted: Sequence[Page] = (),
        label: str = WANTED,
        n_jobs: int | None = None,
    ) -> Self:
        """Parse the pages. Leave out copies, stand-ins and pages with no text."""
        pages = [*wanted, *unwanted]
        corpus = read_corpus(pages, n_jobs=n_jobs)
        rows = distinct_real_pages(corpus, np.zeros(len(corpus), bool))
        is_wanted = rows < len(wanted)
        rows = np.concatenate([rows[is_wanted], rows[~is_wanted]])
        return cls([pages[row] for row in rows], corpus[rows], int(is_wanted.sum()), label)

    @property
    def wanted(self) -> Corpus:
        return self.corpus[: self.n_wanted]

    @property
    def unwanted(self) -> Corpus:
        return self.corpus[self.n_wanted :]


@dataclass(frozen=True)
class Mixture:
    """The wanted examples, then the unwanted ones, then distinct and real unlabelled pages."""

    corpus: Corpus
    rows: Rows
    """Where each page stood among all that were given, in that same order."""
    n_wanted: int
    n_labelled: int

    @classmethod
    def of(cls, examples: Examples, unlabelled: Corpus) -> Self:
        corpus, given = examples.corpus + unlabelled, np.arange(len(examples.corpus))
        # They are in the order of their fingerprints, so the first ones are a random sample.
        wanted, unwanted = (part[:MAX_EXAMPLES] for part in np.split(given, [examples.n_wanted]))
        others = distinct_real_pages(corpus, np.arange(len(corpus)) < len(given))
        rows = np.concatenate([wanted, unwanted, others])
        return cls(corpus[rows], rows, len(wanted), len(wanted) + len(unwanted))

    def __len__(self) -> int:
        return len(self.corpus)

    @cached_property
    def from_one_site(self) -> bool:
        """Whether nearly all the wanted examples are from one site, or from no known site."""
        return max(Counter(self.wanted_sites).values()) > _ONE_SITE_SHARE * self.n_wanted

    @cached_property
    def main_site(self) -> str | None:
        """That site."""
        return Counter(self.wanted_sites).most_common(1)[0][0] if self.from_one_site else None

    @property
    def others(self) -> Rows:
        """The rows that are not wanted examples."""
        return np.arange(self.n_wanted, len(self))

    @property
    def wanted_sites(self) -> list[str | None]:
        return self.corpus.sites[: self.n_wanted].tolist()

    @cached_property
    def units(self) -> Rows:
        """For each wanted example, a number that it shares with those of its site."""
        sites = [None] * self.n_wanted if self.main_site else self.wanted_sites
        numbers: dict[object, int] = {}
        return np.array([numbers.setdefault(s or row, len(numbers)) for row, s in enumerate(sites)])

    @property
    def folds(self) -> list[NDArray[np.bool_]]:
        """For each fold, which wanted examples it holds out."""
        folds = self.units % _MAX_FOLDS
        return [folds == fold for fold in range(folds.max() + 1)]

    @cached_property
    def weights(self) -> Floats:
        """Each wanted example's share, which is smaller if many are from its site."""
        weights = np.bincount(self.units)[self.units] ** -0.5
        return weights / weights.sum()

    def held_out_ranks(self, score: ScoreFunction, rivals: Rows) -> Floats:
        """Return where each wanted example ranks among the `rivals`, when it is held out."""
        n, held_out = self.n_wanted, np.empty(self.n_wanted)
        for out in self.folds:
            weights = self.weights * ~out
            scores = score(weights / weights.sum())
            n_below = np.sort(scores[rivals]).searchsorted(scores[:n][out])
            held_out[out] = len(rivals) - n_below + 0.5
        return held_out

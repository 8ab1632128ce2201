"""Reading a small source again, with runs of characters as terms, where words may not be enough.

Such terms help where a word has many forms and pages are too few to show them all. They also make
training and predicting several times as slow, so they are not even tried on English or on a large
source, and are kept only if the folds score better with them.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from webclf.features.corpus import Corpus, read_corpus
from webclf.features.html.main_text import main_text
from webclf.features.options import CHARACTERS, FIELDS, FeatureOptions
from webclf.page import Page

_MAX_PAGES, _MAX_BYTES = 5000, 2**28
_MAX_PAGES_TIMES_LABELS = 200_000
# Above this score on words alone, there is too little left to gain.
_GOOD_ENOUGH = 0.95
# In English these are about a tenth of all words, and in other languages next to none.
_ENGLISH_WORDS, _ENGLISH_SHARE, _PAGES_TO_TELL = ("the", "and", "of", "that", "with"), 0.02, 20


def with_characters(options: FeatureOptions) -> FeatureOptions:
    """Return the options with runs of characters as one more field."""
    # Weights by label suit words that name a topic, and would mute the endings and the style.
    fields = (*options.fields, CHARACTERS)
    return replace(options, fields=fields, recipes=FIELDS, label_weights=False)


@dataclass
class SourceProfile:
    """The size and language of a source's labelled pages. Those of its partitions add up."""

    n_pages: int = 0
    n_bytes: int = 0
    first_pages: list[tuple[int, int]] = field(default_factory=list)
    """For each of the first pages, its number of common English words, and of all words."""

    def measure(self, pages: Iterable[Page]) -> Iterator[Page]:
        """Pass the pages on, and count those that have a label."""
        for page in pages:
            if page.label:
                self.n_pages += 1
                self.n_bytes += len(page.body)
                if self.n_pages <= _PAGES_TO_TELL:
                    words = main_text(page).lower().split()
                    self.first_pages.append((sum(map(words.count, _ENGLISH_WORDS)), len(words)))
            yield page

    def __add__(self, later: "SourceProfile") -> "SourceProfile":
        first_pages = (self.first_pages + later.first_pages)[:_PAGES_TO_TELL]
        sizes = self.n_pages + later.n_pages, self.n_bytes + later.n_bytes
        return SourceProfile(*sizes, first_pages)

    @property
    def rules_out_characters(self) -> bool:
        """Whether characters will not be tried, whatever pages follow."""
        too_large = self.n_pages > _MAX_PAGES or self.n_bytes > _MAX_BYTES
        return too_large or (self.n_pages >= _PAGES_TO_TELL and self._is_english)

    def characters_may_help(self, n_labels: int, score: float) -> bool:
        """Tell whether to try characters for this many labels, given the score without them."""
        if self.rules_out_characters or self._is_english:
            return False
        return self.n_pages * n_labels <= _MAX_PAGES_TIMES_LABELS and score < _GOOD_ENOUGH

    @property
    def _is_english(self) -> bool:
        n_english = sum(n_english for n_english, _ in self.first_pages)
        return n_english >= _ENGLISH_SHARE * sum(n_words for _, n_words in self.first_pages)


class KeptPages:
    """Keeps a stream's labelled pages, compressed, for as long as they may be read again."""

    def __init__(self) -> None:
        self.profile = SourceProfile()
        self._pages: list[tuple[Page, bytes]] = []

    def keep(self, pages: Iterable[Page]) -> Iterator[Page]:
        """Pass the pages on."""
        for page in self.profile.measure(pages):
            if self.profile.rules_out_characters:
                self._pages.clear()
            elif page.label:
                self._pages.append((page.without_body(), isal_zlib.compress(page.body, 1)))
            yield page

    def read(self, rows: NDArray[np.intp], options: FeatureOptions, n_jobs: int | None) -> Corpus:
        """Parse these of the labelled pages."""
        kept = map(self._pages.__getitem__, rows.tolist())
        pages = (replace(page, body=isal_zlib.decompress(body)) for page, body in kept)
        return read_corpus(pages, options, n_jobs)

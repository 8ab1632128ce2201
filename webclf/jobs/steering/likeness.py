"""How much a page reads like the examples, which can be told without any unwanted page.

The learner tells wanted pages by how they differ from the usual unlabelled page. But a crawl
starts with none, and the better it is steered, the more the usual page is a wanted one.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import norm
from scipy.special import expit

from webclf.batching import evenly_spaced
from webclf.features.corpus import Corpus
from webclf.jobs.steering.words import N_COLUMNS, word_counts
from webclf.model.calibration import Floats

FEWEST_TO_LEARN_FROM = 8

# Examples whose texts are less alike than this may be of one type, which words cannot vouch for.
_CLOSE_KNIT = 0.15
_UNLIKE = -3.0
"""In standard deviations from the examples' mean likeness."""


class Likeness:
    """Compares a page's mean TF-IDF cosine to the examples with an example's to the others."""

    def __init__(self, examples: Corpus, pages: Corpus) -> None:
        counts, n = word_counts(examples), len(examples)
        columns = np.concatenate([counts.indices, word_counts(pages).indices])
        self._n_pages_with = np.bincount(columns, minlength=N_COLUMNS).astype(np.int32)
        self._n_pages = n + len(pages)
        X = self._rows(counts)
        total = X.T @ np.ones(n, np.float32)
        self._centroid = total / n
        held_out = (X @ total - (X.getnnz(axis=1) > 0)) / max(n - 1, 1)
        self._typical = held_out.mean()
        self._deviation = max(held_out.std(), 0.03 * self._typical, 1e-4)

    def _rows(self, counts: sparse.csr_matrix) -> sparse.csr_matrix:
        X = counts.copy()
        X.data *= 1 + np.log((1 + self._n_pages) / (1 + self._n_pages_with[X.indices]))
        X.data /= np.repeat(norm(X, axis=1), np.diff(X.indptr))
        return X

    def _standard_scores(self, pages: Corpus) -> Floats:
        return (self._rows(word_counts(pages)) @ self._centroid - self._typical) / self._deviation

    def scores(self, pages: Corpus) -> Floats:
        """Return 0.5 for a page at the edge of the examples' range, and 0 for a stand-in."""
        is_real = pages.usable & (pages.traits["stand_in"] == 0)
        return np.where(is_real, expit(1.5 * (self._standard_scores(pages) - _UNLIKE)), 0)

    def choose_pool(self, pages: Corpus) -> Corpus:
        """Return pages of which few read like the examples. They may be too few to learn from."""
        if len(pages) < FEWEST_TO_LEARN_FROM or self._typical < _CLOSE_KNIT:
            return pages
        z = self._standard_scores(pages)
        # If the examples are from elsewhere, even the wanted pages may lie well below them.
        cut = min(_UNLIKE, np.sort(z)[FEWEST_TO_LEARN_FROM - 1] / 2)
        unlike, alike = np.flatnonzero(z < cut), np.flatnonzero(z >= cut).tolist()
        if len(unlike) < FEWEST_TO_LEARN_FROM and np.median(z) < -1:
            return pages  # They differ from the examples, if not clearly in their words.
        return pages[np.array([*unlike, *evenly_spaced(alike, len(unlike) // 3)], int)]

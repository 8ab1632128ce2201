"""One against one: how the problems of all pairs of classes are ordered, and how they vote.

Pairs are ordered (0, 1), (0, 2), ..., (1, 2), ..., and a positive decision value speaks for the
first class of its pair. These are LIBSVM's conventions. Nothing here is compiled.
"""

from functools import lru_cache

import numpy as np


def count_pairs(n_classes: int) -> int:
    return n_classes * (n_classes - 1) // 2


@lru_cache(maxsize=8)
def pairs_by_class(n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each class and each of the others in turn, their pair and whether it is first."""
    first, second = np.triu_indices(n_classes, 1)
    pairs = np.empty((n_classes, n_classes - 1), np.intp)
    pairs[first, second - 1] = pairs[second, first] = np.arange(first.size)
    return pairs, np.arange(n_classes - 1) >= np.arange(n_classes)[:, None]


def margins(values: np.ndarray, n_classes: int) -> np.ndarray:
    """Turn a column for each pair into each class's values against each of the others."""
    pairs, is_first = pairs_by_class(n_classes)
    return values[:, pairs] * np.where(is_first, 1.0, -1.0)


def votes(first_wins: np.ndarray, n_classes: int) -> np.ndarray:
    """Return how many of its pairs each class wins."""
    pairs, is_first = pairs_by_class(n_classes)
    return (first_wins[:, pairs] == is_first).sum(axis=2)


def vote_scores(values: np.ndarray, n_classes: int) -> np.ndarray:
    """Return each class's votes, with ties broken by its summed margins, as `SVC` does."""
    sums = margins(values, n_classes).sum(axis=2)
    return votes(values >= 0, n_classes) + sums / (3 * (np.abs(sums) + 1))


def least_margins(values: np.ndarray, n_classes: int) -> np.ndarray:
    """Return each class's margin over its closest rival, which unlike votes says how sure it is.

    Where no class wins all its pairs, the winner of the vote is lifted just above the others.
    """
    scores = margins(values, n_classes).min(axis=2)
    winners = votes(values > 0, n_classes).argmax(axis=1)
    behind = np.flatnonzero(scores.argmax(axis=1) != winners)
    scores[behind, winners[behind]] = scores[behind].max(axis=1) + 1e-6
    return scores


def batches(n_rows: int, n_problems: int) -> list[slice]:
    """Split rows so that few decision values are held at once, however many pairs there are."""
    size = max(2**22 // n_problems, 1)
    return [slice(first, first + size) for first in range(0, max(n_rows, 1), size)]

"""The problems of one against one, and their betas in the layout of `SVC.dual_coef_`."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from webclf.estimators.base import ProblemMakers
from webclf.solvers.loss import Problem, classification
from webclf.solvers.pairs import count_pairs, pairs_by_class


class ClassPairs:
    """Each pair's problem has the rows of its first class, followed by those of its second."""

    def __init__(self, codes: np.ndarray, n_classes: int) -> None:
        """`codes` numbers each row's class. Rows with a higher code take no part."""
        order = codes.argsort(kind="stable")
        ends = codes[order].searchsorted(np.arange(n_classes), "right").tolist()
        self._members = [order[start:end] for start, end in zip([0, *ends], ends, strict=False)]
        self._codes = codes

    def _pairs(self) -> Iterator[tuple[tuple[int, np.ndarray], tuple[int, np.ndarray]]]:
        return combinations(enumerate(self._members), 2)

    def subsets(self) -> list[np.ndarray]:
        """Return each pair's rows."""
        return [np.concatenate(members) for members in combinations(self._members, 2)]

    def problems(self, costs: np.ndarray) -> ProblemMakers:
        """Return each pair's problem, for these costs of all rows."""
        # A problem's arrays, for each class as the first of a pair and as the second.
        first, second = (
            classification(np.full(costs.size, is_first), costs) for is_first in (True, False)
        )
        arrays = np.array((first[:3], second[:3]))
        parts = [tuple(arrays.take(members, axis=2)) for members in self._members]

        def first_against_second(one: tuple, other: tuple) -> Problem:
            joined = np.concatenate((one[0], other[1]), axis=1)
            return Problem(joined[0], joined[1], joined[2], *first[3:])

        return [partial(first_against_second, *pair) for pair in combinations(parts, 2)]

    def pack(self, betas: Iterable[np.ndarray]) -> np.ndarray:
        """Return a column for each row, with its beta against each other class in turn."""
        packed = np.zeros((len(self._members) - 1, self._codes.size))
        for ((i, first), (j, second)), beta in zip(self._pairs(), betas, strict=True):
            packed[j - 1][first], packed[i][second] = beta[: first.size], beta[first.size :]
        return packed

    def unpack(self, packed: np.ndarray) -> list[np.ndarray]:
        """Return each pair's beta."""
        return [
            np.concatenate((packed[j - 1][first], packed[i][second]))
            for (i, first), (j, second) in self._pairs()
        ]


def pair_weights(dual_coef: np.ndarray, n_support: np.ndarray, vectors: Any) -> np.ndarray:
    """Return each pair's w, the sum of its support vectors times their betas."""
    weights = np.zeros((count_pairs(n_support.size), vectors.shape[1]))
    ends = n_support.cumsum()
    for pairs, start, end in zip(pairs_by_class(ends.size)[0], ends - n_support, ends, strict=True):
        weights[pairs] += dual_coef[:, start:end] @ vectors[start:end]
    return weights

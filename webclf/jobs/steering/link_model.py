"""A link's priority, from the pages that have it, its anchor text and its address.

The priority is the logistic function of a sum of three parts. The first is fixed: the parents'
mean score, their weight, and how much the link's words speak for a wanted page. The second is
a ridge regression on the links that have been followed. Its features are a link's words, its
host and directory, the shapes of its text and address, and each of its parents. So it learns
that `/product/123` pays, or that a page which is not wanted itself lists pages that are.
The third is a bonus for a kind of link that has seldom been tried.
"""

import string
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import unquote
from zlib import crc32

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr
from scipy.special import expit

from webclf.features.compiled import Integers
from webclf.jobs.steering.words import N_COLUMNS, find_words
from webclf.model.calibration import Floats
from webclf.store.steering import LinkEvidence

# Tuned on Wikipedia, on other topics than those that benchmarks/crawl_steered.py reports.
_MEAN_WEIGHT, _PARENTS_WEIGHT, _WORDS_WEIGHT = 0.25, 0.08, 0.8
_PRIOR_PARENTS, _PRIOR_SCORE = 0.3, 0.15
_PARENT_FEATURES = 1.2
_RIDGE = 3.0
_UNTRIED_SCORE = 0.3
"""What the regression expects of a link that is unlike any it has seen."""
_NOVELTY_WEIGHT = 0.1
"""For each trait that no followed link had, or else one kind of link may be all that is tried."""
_DEPTH_WEIGHT = 0.02
"""Enough to take the shallower of equal links, and so not to follow an endless chain."""
_STEEPNESS = 5.0

_PARENT = np.dtype([("id", "<u4"), ("weight", "<f4"), ("score", "<f4")])
_SEPARATORS = str.maketrans(dict.fromkeys(string.punctuation + "\n", " "))
_SHAPES = bytes.maketrans(
    (string.ascii_lowercase + string.ascii_uppercase + string.digits).encode()
    + bytes(range(128, 256)),
    b"a" * 26 + b"A" * 26 + b"0" * 10 + b"a" * 128,
)


class _Features(NamedTuple):
    fixed: Floats
    """The first part of each link's sum."""
    rows: Integers
    columns: Integers
    values: Floats
    traits: Integers
    """The columns of each link's directory and two shapes, in three rows."""


class LinkModel:
    """Gives links their priorities. Its owner sets `word_weights`; `fit` learns the rest."""

    def __init__(self, hash_bits: int | None) -> None:
        self.word_weights = np.zeros(N_COLUMNS)
        self._hash_bits = hash_bits
        self._coefficients = np.zeros(N_COLUMNS, np.float32)
        self._n_followed = np.zeros(N_COLUMNS, np.int32)

    def fit(self, links: Sequence[LinkEvidence], scores: Sequence[float]) -> None:
        self._coefficients[:] = self._n_followed[:] = 0
        if links:
            fixed, rows, columns, values, traits = self._features(links)
            np.add.at(self._n_followed, traits, 1)
            used, places = np.unique(columns, return_inverse=True)
            X = sparse.csr_array((values, (rows, places)), shape=(len(links), len(used)))
            errors = np.array(scores) - _UNTRIED_SCORE - fixed
            fitted = lsqr(X, errors, damp=_RIDGE**0.5, atol=1e-3, btol=1e-3)
            self._coefficients[used] = fitted[0]

    def priorities(self, links: Sequence[LinkEvidence]) -> list[float]:
        fixed, rows, columns, values, traits = self._features(links)
        novelty = _NOVELTY_WEIGHT * (1 / (1 + self._n_followed[traits])).sum(axis=0)
        learnt = np.bincount(rows, values * self._coefficients[columns], len(links))
        chances = expit(_STEEPNESS * (fixed + learnt + novelty - 0.5))
        return list(chances.clip(1e-9, 1 - 1e-9).tolist())

    def _features(self, links: Sequence[LinkEvidence]) -> _Features:
        urls, depths, anchors, packed = zip(*links, strict=True)
        n, everyone = len(links), np.arange(len(links))
        _, _, hosts, paths = zip(*(url.split("/", 3) for url in urls), strict=True)

        texts = (f"{anchor} {unquote(path)}" for anchor, path in zip(anchors, paths, strict=True))
        lines, words = find_words([text.translate(_SEPARATORS) for text in texts], self._hash_bits)
        word_rows, words = np.divmod(np.unique(lines * N_COLUMNS + words), N_COLUMNS)
        n_words = np.bincount(word_rows, minlength=n)
        mean_word = np.bincount(word_rows, self.word_weights[words], n) / np.maximum(n_words, 1)

        directories = [url.partition("?")[0].rpartition("/")[0].encode() for url in urls]
        names = [list(map(str.encode, hosts)), directories, _shapes(paths), _shapes(anchors)]
        traits = np.array([[crc32(name, kind) for name in each] for kind, each in enumerate(names)])
        traits %= N_COLUMNS
        rows = np.concatenate([word_rows, np.tile(everyone, len(names))])
        values = (n_words + len(names))[rows] ** -0.5

        parents = np.frombuffer(b"".join(packed), _PARENT)
        children = np.repeat(everyone, [len(each) // _PARENT.itemsize for each in packed])
        weights = parents["weight"]
        total = np.bincount(children, weights, n)
        votes = np.bincount(children, weights * parents["score"], n)
        lengths = np.sqrt(np.bincount(children, weights**2, n) + 0.02)

        fixed = (
            _MEAN_WEIGHT * (votes + _PRIOR_PARENTS * _PRIOR_SCORE) / (total + _PRIOR_PARENTS)
            + _PARENTS_WEIGHT * np.log(total + 0.05)
            + _WORDS_WEIGHT * mean_word
            - _DEPTH_WEIGHT * np.log1p(depths)
        )
        return _Features(
            fixed,
            np.concatenate([rows, children]),
            np.concatenate([words, traits.ravel(), parents["id"] % N_COLUMNS]),
            np.concatenate([values, _PARENT_FEATURES * weights / lengths[children]]),
            traits[1:],
        )


def _shapes(texts: Sequence[str]) -> list[bytes]:
    """Return the texts with one sign for each run of like characters: `Red wine-12` is `Aa a-0`."""
    signs = np.frombuffer("\n".join(["", *texts]).encode().translate(_SHAPES), np.uint8)
    is_new = (signs[1:] != signs[:-1]) | (signs[1:] == ord("\n"))
    return signs[1:][is_new].tobytes().split(b"\n")

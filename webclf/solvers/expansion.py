"""Prediction from support vectors."""

from typing import Any

import numpy as np
from scipy import sparse

from webclf.jit import loop
from webclf.solvers.kernels import Kernel
from webclf.solvers.pairs import count_pairs, pairs_by_class
from webclf.solvers.products import add_fresh_rows, store_rows
from webclf.solvers.rows import Rows, as_rows, dot
from webclf.solvers.samples import Samples, in_spans
from webclf.solvers.simd import aligned_empty
from webclf.solvers.tiled_columns import TiledColumns, fits_in_tiles, tile_columns

# Rows that are checked and centred together, and the kernel values held at once.
_BATCH = 2048
_HELD_VALUES = 2**19
# From this many rows, it pays to lay out the rows in place of the support vectors.
_MANY_ROWS = 512
# float32 is used where its error is expected to stay below this share of the decision values.
_TOLERATED_NOISE = 1e-4


@loop
def _weigh(coefficients: Rows, kernel_rows: np.ndarray, values: np.ndarray) -> None:
    for row in range(len(values)):
        for problem in range(values.shape[1]):
            values[row, problem] = dot(coefficients, problem, kernel_rows[row])


class Coefficients:
    """Each problem's beta for the support vectors.

    `dual_coef` has a row for each problem. With `n_support`, the number of vectors of each class,
    it is one against one's: a vector's column holds its beta against each other class in turn.
    """

    def __init__(self, dual_coef: np.ndarray, n_support: np.ndarray | None = None) -> None:
        self.dual_coef = dual_coef
        if n_support is None:
            self.n_problems, self._rows = len(dual_coef), as_rows(np.asarray(dual_coef))
            return
        self.n_problems = count_pairs(n_support.size)
        rivals, vectors = dual_coef.nonzero()
        classes = np.arange(n_support.size).repeat(n_support)
        pairs = pairs_by_class(n_support.size)[0][classes[vectors], rivals]
        order = pairs.argsort(kind="stable")
        starts = pairs[order].searchsorted(np.arange(self.n_problems + 1)).astype(np.uint64)
        betas = dual_coef[rivals, vectors][order]
        self._rows = Rows(betas, vectors[order].astype(np.uint32), starts)

    def weigh(self, kernel_rows: np.ndarray) -> np.ndarray:
        """Return each problem's outputs, for rows of kernel values against the support vectors."""
        values = np.empty((len(kernel_rows), self.n_problems))
        _weigh(self._rows, np.ascontiguousarray(kernel_rows), values)
        return values


class Expansion:
    """The functions sum_i beta_i k(x_i, x) + b, laid out once so that small calls are quick."""

    def __init__(self, kernel: Kernel, support_vectors: Any, coefficients: Coefficients) -> None:
        vectors = Samples(support_vectors)
        if kernel.name == "rbf" and vectors.count:
            vectors = vectors.centred(1, when_above=0.5)
        self._kernel, self._vectors, self._coefficients = kernel, vectors, coefficients
        self._tiled: dict[Any, TiledColumns] = {}
        errors = coefficients.dual_coef * kernel.sensitivity(vectors.norms)
        self._noise = np.finfo(np.float32).eps * np.einsum("ij,ij->i", errors, errors).max() ** 0.5
        largest_betas = np.abs(coefficients.dual_coef).max(axis=1, initial=0)
        self._differences = largest_betas.min() * kernel.variation(vectors.norms)

    def values(self, X: Any, intercept: np.ndarray, n_threads: int = 1) -> np.ndarray:
        """Return the decision values of the rows X, a column for each problem."""
        vectors, values = self._vectors, np.empty((X.shape[0], intercept.size))
        # A classifier's values are of order 1, and a regressor's at least of that of its intercept.
        # At a small C or gamma, the differences that rank the rows are far smaller than either.
        scale = min(self._differences, 1 + np.abs(intercept).min())
        precise = not self._noise <= _TOLERATED_NOISE * scale
        # One problem's kernel values can be summed as they are made, and need never be stored.
        streams = intercept.size == 1 and len(values) >= _MANY_ROWS and vectors.count > 0
        fill = self._sum if streams and fits_in_tiles(vectors, 1, np.inf) else self._store_and_weigh

        def predict(first: int, last: int) -> None:
            for start in range(first, last, _BATCH):
                batch = slice(start, min(start + _BATCH, last))
                fill(*self._as_samples(X[batch], precise), values[batch])

        work = len(values) * vectors.count * (vectors.row_length + 12) / 32
        in_spans(predict, len(values), work, n_threads)
        return values + intercept

    def _as_samples(self, X: Any, precise: bool) -> tuple[Samples, Any]:
        """Return a batch of rows in the form of the support vectors, and the precision it needs."""
        if sparse.issparse(X) != sparse.issparse(self._vectors.X):
            X = X.toarray() if sparse.issparse(X) else sparse.csr_array(X)
        samples = Samples(X, shift=self._vectors.shift)
        huge = not max(samples.norms.max(), self._kernel.diagonal(samples.norms).max()) < 1e20
        return samples, np.float64 if precise or huge else np.float32

    def _sum(self, samples: Samples, dtype: Any, outputs: np.ndarray) -> None:
        """Write the outputs of the only problem."""
        tiled = tile_columns(samples, samples.all, dtype, all_common=True)
        vectors, betas = self._vectors, self._coefficients.dual_coef[0]
        sums = np.zeros(tiled.norms.size)
        add_fresh_rows(vectors, vectors.all, betas, tiled, self._kernel, sums, 1)
        outputs[:, 0] = sums[: samples.count]

    def _store_and_weigh(self, samples: Samples, dtype: Any, outputs: np.ndarray) -> None:
        """Write each problem's outputs."""
        tiled = self._tiled_vectors(dtype)
        size = min(max(_HELD_VALUES // max(tiled.norms.size, 1), 32), samples.count)
        stored = aligned_empty((size, tiled.norms.size), tiled.norms.dtype)
        for first in range(0, samples.count, size):
            chosen = samples.all[first : first + size]
            store_rows(samples, chosen, tiled, self._kernel, stored, chosen - first, 1)
            outputs[first : first + size] = self._coefficients.weigh(stored[: chosen.size])

    def _tiled_vectors(self, dtype: Any) -> TiledColumns:
        if dtype not in self._tiled:
            vectors = self._vectors
            all_common = fits_in_tiles(vectors, vectors.count, np.inf)
            self._tiled[dtype] = tile_columns(vectors, vectors.all, dtype, all_common)
        return self._tiled[dtype]

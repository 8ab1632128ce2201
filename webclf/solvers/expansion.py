"""Prediction from support vectors."""

from typing import Any

import numpy as np
from scipy import sparse

from webclf.solvers.kernels import Kernel
from webclf.solvers.products import add_fresh_rows, store_rows
from webclf.solvers.rows import add_rows, as_rows
from webclf.solvers.samples import Samples, squared_norm
from webclf.solvers.simd import aligned_empty
from webclf.solvers.tiled_columns import fits_in_tiles, tile_columns
from webclf.threads import map_threads

# Rows to predict and support vectors that meet at once: their kernel values fit in a cache.
_BATCH = 1024
_VECTORS = 256
# float32 is used where its error is expected to stay below this share of the decision values.
_TOLERATED_NOISE = 1e-4


def decision_values(
    kernel: Kernel,
    support_vectors: Any,
    dual_coef: np.ndarray,
    intercept: np.ndarray,
    X: Any,
    n_threads: int = 1,
) -> np.ndarray:
    """Return `k(X, support_vectors) @ dual_coef.T + intercept`, a column for each problem."""
    values = np.tile(np.asarray(intercept, float), (X.shape[0], 1))
    vectors = Samples(support_vectors, n_threads)
    if kernel.name == "rbf" and vectors.count:
        vectors = vectors.centred(n_threads, when_above=0.5)
    sensitivity = kernel.sensitivity(vectors.norms)
    noise = np.finfo(np.float32).eps * max(squared_norm(c * sensitivity) for c in dual_coef) ** 0.5
    # A classifier's values are of order 1, and a regressor's at least of that of its intercept.
    # At a small C or gamma, the differences that rank the rows are far smaller than either.
    differences = np.abs(dual_coef).max(axis=1, initial=0).min() * kernel.variation(vectors.norms)
    scale = min(differences, 1 + np.abs(intercept).min())
    precise = not noise <= _TOLERATED_NOISE * scale

    def predict(first: int) -> None:
        batch = X[first : first + _BATCH]
        if sparse.issparse(batch) != sparse.issparse(support_vectors):
            batch = batch.toarray() if sparse.issparse(batch) else sparse.csr_array(batch)
        samples = Samples(batch, shift=vectors.shift)
        huge = not max(samples.norms.max(), kernel.diagonal(samples.norms).max()) < 1e20
        dtype = np.float64 if precise or huge else np.float32
        values[first : first + _BATCH] += _expand(kernel, vectors, dual_coef, samples, dtype).T

    map_threads(predict, range(0, X.shape[0], _BATCH), n_threads)
    return values


def _expand(
    kernel: Kernel, vectors: Samples, dual_coef: np.ndarray, samples: Samples, dtype: Any
) -> np.ndarray:
    """Return `dual_coef @ k(vectors, samples)`, with kernel values in this precision."""
    tiled = tile_columns(samples, samples.all, dtype, fits_in_tiles(samples, samples.count, np.inf))
    sums = np.zeros((len(dual_coef), tiled.norms.size))
    if len(dual_coef) == 1 and not tiled.rare.values.size:
        add_fresh_rows(vectors, vectors.all, dual_coef[0], tiled, kernel, sums[0], 1)
    else:
        stored = aligned_empty((_VECTORS, tiled.norms.size), dtype)
        for first in range(0, vectors.count, _VECTORS):
            chosen = vectors.all[first : first + _VECTORS]
            slots = chosen - first
            store_rows(vectors, chosen, tiled, kernel, stored, slots, 1)
            for weights, total in zip(dual_coef, sums, strict=True):
                add_rows(as_rows(stored), slots, weights[chosen], total)
    return sums[:, : samples.count]

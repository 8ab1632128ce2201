"""Checking a sparse matrix, whose indices SciPy and the solvers follow without looking."""

from typing import Any

import numpy as np
from scipy import sparse

from webclf.errors import InputError

_MOST_COLUMNS = 2**31 - 1


def check_sparse(X: Any) -> None:
    """Raise an error if X is a sparse matrix, of any format, whose arrays do not fit its shape.

    Call it before X is converted, sliced or multiplied. X is left as it is, and anything that is
    not sparse passes. SciPy's `check_format` changes the matrix, and few formats have it.
    """
    if not sparse.issparse(X):
        return
    if X.ndim != 2:
        raise InputError(f"X must have rows and columns, but its shape is {X.shape}.")
    n_rows, n_columns = X.shape
    if n_columns > _MOST_COLUMNS:
        raise InputError(f"X has {n_columns:,} columns, and the limit is {_MOST_COLUMNS:,}.")
    if X.format in ("csr", "csc"):
        n_lines, line_length = X.shape if X.format == "csr" else X.shape[::-1]
        _check_compressed(X, n_lines, line_length, data_ndim=1)
    elif X.format == "bsr":
        _require(X.data.ndim == 3 and 0 not in X.blocksize, "data must hold blocks")
        height, width = X.blocksize
        _require(n_rows % height == n_columns % width == 0, "its blocks must tile its shape")
        _check_compressed(X, n_rows // height, n_columns // width, data_ndim=3)
    elif X.format == "coo":
        for indices, size in zip(X.coords, X.shape, strict=True):
            _require(indices.shape == X.data.shape, "indices and data must be of one length")
            _check_indices(indices, size)
    elif X.format == "lil":
        lengths = [len(row) for row in X.rows]
        matched = len(lengths) == n_rows and lengths == [len(values) for values in X.data]
        _require(matched, "each row must have as many indices as values")
        _check_indices(np.array([index for row in X.rows for index in row]), n_columns)
    elif X.format == "dia":
        matched = X.data.ndim == 2 and X.offsets.shape == X.data.shape[:1]
        _require(matched, "each diagonal must have one offset")


def _check_compressed(X: Any, n_lines: int, line_length: int, data_ndim: int) -> None:
    """Check a matrix that stores its rows, or its columns, one after another."""
    starts = X.indptr
    whole = starts.shape == (n_lines + 1,) and starts.dtype.kind in "iu"
    _require(whole, f"indptr must be {n_lines + 1} whole numbers")
    matched = X.data.ndim == data_ndim and X.indices.shape == X.data.shape[:1]
    _require(matched, "indices and data must be of one length")
    rising = starts[0] == 0 and starts[-1] <= len(X.data) and (starts[:-1] <= starts[1:]).all()
    _require(rising, f"indptr must rise from 0 to at most {len(X.data)}")
    _check_indices(X.indices[: starts[-1]], line_length)


def _check_indices(indices: np.ndarray, size: int) -> None:
    if indices.size:
        _require(indices.ndim == 1 and indices.dtype.kind in "iu", "indices must be whole numbers")
        for index in (indices.min(), indices.max()):
            _require(0 <= index < size, f"indices must be from 0 to {size - 1}, not {index}")


def _require(condition: Any, rule: str) -> None:
    if not condition:
        raise InputError(f"The sparse matrix X is malformed: {rule}. Build it again.")

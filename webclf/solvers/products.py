"""Inner products and kernel values between chosen rows and tiled columns.

Threads split tiles or rows and never a sum, so no result depends on their number.
"""

from typing import Any

import numpy as np
from numba import uint64

from webclf.jit import LANES, inline, loop
from webclf.solvers.kernels import Formula, Kernel, kernel_values
from webclf.solvers.rows import Rows, add_row, column_at
from webclf.solvers.samples import Samples, in_spans
from webclf.solvers.simd import full, load, prefetch, store
from webclf.solvers.tiled_columns import GROUP, TiledColumns, group_rows


@inline
def _group_products(common: Rows, columns: Any, k: int, tile: np.ndarray) -> Any:
    """Return the inner products of rows k to k + 3 with a tile's samples."""
    values = common.values
    a = b = c = d = full(tile, 0.0)
    if columns is not None:
        one, two, three = uint64(1), uint64(2), uint64(3)
        for at in range(common.starts[k // GROUP], common.starts[k // GROUP + 1], uint64(GROUP)):
            a = a + load(tile, columns[at]) * values[at]
            b = b + load(tile, columns[at + one]) * values[at + one]
            c = c + load(tile, columns[at + two]) * values[at + two]
            d = d + load(tile, columns[at + three]) * values[at + three]
        return a, b, c, d
    width: Any = uint64(tile.shape[0])
    for feature in range(width):
        lanes = load(tile, feature * uint64(LANES))
        position = uint64(k) * width + feature
        a = a + lanes * values[position]
        b = b + lanes * values[position + width]
        c = c + lanes * values[position + uint64(2) * width]
        d = d + lanes * values[position + uint64(3) * width]
    return a, b, c, d


@inline
def _prefetch_next(tiles: np.ndarray, t: int, k: int, n_rows: int) -> None:
    """Load one group's share of the next tile, which sparse rows will read in no useful order."""
    size = tiles.shape[1] * LANES
    share = min(size * GROUP // n_rows + 16, 1024)
    first = (t + 1) * size + k // GROUP * share
    for at in range(first, first + share, 16):
        prefetch(tiles, at)


@inline
def _weigh_group(
    formula: Formula, products: Any, norms: np.ndarray, weights: np.ndarray, k: int, columns: Any
) -> Any:
    """Return the weighted sum of the kernel values of rows k to k + 3."""
    total = kernel_values(formula, products[0], norms[k], columns) * weights[k]
    total = total + kernel_values(formula, products[1], norms[k + 1], columns) * weights[k + 1]
    total = total + kernel_values(formula, products[2], norms[k + 2], columns) * weights[k + 2]
    return total + kernel_values(formula, products[3], norms[k + 3], columns) * weights[k + 3]


@loop
def _store_common(common: Rows, tiles: np.ndarray, slots: np.ndarray, out: np.ndarray) -> None:
    """Write the inner products over the common features to these slots of `out`."""
    for t in range(len(tiles)):
        for k in range(0, slots.size, GROUP):
            _prefetch_next(tiles, t, k, slots.size)
            a, b, c, d = _group_products(common, common.columns, k, tiles[t])
            store(out[slots[k]], t * LANES, a)
            store(out[slots[k + 1]], t * LANES, b)
            store(out[slots[k + 2]], t * LANES, c)
            store(out[slots[k + 3]], t * LANES, d)


@loop
def _add_rare(
    rows: Rows, chosen: np.ndarray, rare: Rows, slots: np.ndarray, out: np.ndarray
) -> None:
    """Add the inner products over the rare features to these slots of `out`."""
    for k in range(chosen.size):
        start = rows.starts[chosen[k]]
        products = out[slots[k]]
        for position in range(start, rows.starts[chosen[k] + 1]):
            feature = column_at(rows.columns, position, start)
            add_row(rare, feature, rows.values[position], products)


@loop
def apply_kernel(
    formula: Formula, norms: np.ndarray, columns: np.ndarray, slots: np.ndarray, out: np.ndarray
) -> None:
    """Turn the inner products in these slots of `out` into kernel values."""
    for k in range(slots.size):
        row = out[slots[k]]
        for at in range(0, columns.size, LANES):
            store(row, at, kernel_values(formula, load(row, at), norms[k], load(columns, at)))


@loop
def _sum_fresh(
    formula: Formula,
    common: Rows,
    norms: np.ndarray,
    weights: np.ndarray,
    tiled: TiledColumns,
    first: int,
    last: int,
    sums: np.ndarray,
) -> None:
    for t in range(first, last):
        columns, total = load(tiled.norms, t * LANES), load(sums, t * LANES)
        for k in range(0, weights.size, GROUP):
            _prefetch_next(tiled.tiles, t, k, weights.size)
            products = _group_products(common, common.columns, k, tiled.tiles[t])
            total = total + _weigh_group(formula, products, norms, weights, k, columns)
        store(sums, t * LANES, total)


@loop
def _sum_stored(
    formula: Formula,
    stored: np.ndarray,
    slots: np.ndarray,
    norms: np.ndarray,
    weights: np.ndarray,
    columns: np.ndarray,
    first: int,
    last: int,
    sums: np.ndarray,
) -> None:
    for k in range(0, slots.size, GROUP):
        a, b = stored[slots[k]], stored[slots[k + 1]]
        c, d = stored[slots[k + 2]], stored[slots[k + 3]]
        for at in range(first * LANES, last * LANES, LANES):
            products = load(a, at), load(b, at), load(c, at), load(d, at)
            part = _weigh_group(formula, products, norms, weights, k, load(columns, at))
            store(sums, at, load(sums, at) + part)


def _whole_groups(chosen: np.ndarray) -> np.ndarray:
    """Repeat the last entry until the groups are full."""
    return np.concatenate((chosen, chosen[-1:].repeat(-chosen.size % GROUP)))


def _grouped_weights(weights: np.ndarray, dtype: Any) -> np.ndarray:
    return np.concatenate((weights, np.zeros(-weights.size % GROUP)), dtype=dtype)


def _work(n_rows: int, tiled: TiledColumns, values_per_row: float) -> float:
    """Estimate the cost of kernel rows, in the unit that `in_spans` takes."""
    return n_rows * tiled.norms.size * (values_per_row + 12) / 32


def store_rows(
    samples: Samples,
    chosen: np.ndarray,
    tiled: TiledColumns,
    kernel: Kernel,
    out: np.ndarray,
    slots: np.ndarray,
    n_threads: int,
) -> None:
    """Write the kernel values of each chosen row against the columns to its slot of `out`."""

    def fill(first: int, last: int) -> None:
        rows, places = chosen[first:last], slots[first:last]
        common, order = group_rows(samples, rows, tiled)
        _store_common(common, tiled.tiles, places[order], out)
        if tiled.rare.values.size:
            _add_rare(samples.rows, rows, tiled.rare, places, out)
        if kernel.name != "linear":
            norms = samples.norms[rows].astype(out.dtype)
            apply_kernel(kernel.formula, norms, tiled.norms, places, out)

    in_spans(fill, chosen.size, _work(chosen.size, tiled, samples.row_length), n_threads)


def add_fresh_rows(
    samples: Samples,
    chosen: np.ndarray,
    weights: np.ndarray,
    tiled: TiledColumns,
    kernel: Kernel,
    sums: np.ndarray,
    n_threads: int,
) -> None:
    """Add weighted kernel rows to `sums` without storing any. No feature may be rare."""
    (common, order), dtype = group_rows(samples, chosen, tiled), tiled.tiles.dtype
    norms = samples.norms[chosen[order]].astype(dtype)
    weights = _grouped_weights(weights[order[: chosen.size]], dtype)

    def add(first: int, last: int) -> None:
        _sum_fresh(kernel.formula, common, norms, weights, tiled, first, last, sums)

    in_spans(add, len(tiled.tiles), _work(chosen.size, tiled, samples.row_length), n_threads)


def add_stored_rows(
    stored: np.ndarray,
    slots: np.ndarray,
    norms: np.ndarray,
    weights: np.ndarray,
    tiled: TiledColumns,
    kernel: Kernel,
    sums: np.ndarray,
    n_threads: int,
) -> None:
    """Add weighted kernel rows to `sums`, from inner products in these slots of `stored`."""
    slots, norms = _whole_groups(slots), _whole_groups(norms).astype(stored.dtype)
    weights = _grouped_weights(weights, stored.dtype)

    def add(first: int, last: int) -> None:
        _sum_stored(kernel.formula, stored, slots, norms, weights, tiled.norms, first, last, sums)

    in_spans(add, len(tiled.tiles), _work(slots.size, tiled, 4), n_threads)

"""Inner products and kernel values between chosen rows and a panel.

Rows go four at a time, so that each load of a tile serves four of them. Threads split tiles or
rows and never a sum, so no result depends on their number.
"""

from typing import Any

import numpy as np
from numba import uint64

from webclf.solvers.compile import inline, loop
from webclf.solvers.kernels import Formula, Kernel, kernel_values
from webclf.solvers.lanes import LANES, full, load, store
from webclf.solvers.panel import Panel, common_part
from webclf.solvers.rows import Rows, add_row, column_at
from webclf.solvers.samples import Samples, in_spans

GROUP = 4


@inline
def _sparse_products(common: Rows, k: int, tile: np.ndarray) -> Any:
    total = full(tile, 0.0)
    for position in range(common.starts[k], common.starts[k + 1]):
        place = uint64(common.columns[position])
        total = total + load(tile, place * uint64(LANES)) * common.values[position]
    return total


@inline
def _group_products(common: Rows, columns: Any, k: int, tile: np.ndarray) -> Any:
    if columns is not None:
        sparse = Rows(common.values, columns, common.starts)
        return (
            _sparse_products(sparse, k, tile),
            _sparse_products(sparse, k + 1, tile),
            _sparse_products(sparse, k + 2, tile),
            _sparse_products(sparse, k + 3, tile),
        )
    width = uint64(tile.shape[0])
    a = b = c = d = full(tile, 0.0)
    for feature in range(width):
        lanes = load(tile, feature * uint64(LANES))
        position = uint64(k) * width + feature
        a = a + lanes * common.values[position]
        b = b + lanes * common.values[position + width]
        c = c + lanes * common.values[position + uint64(2) * width]
        d = d + lanes * common.values[position + uint64(3) * width]
    return a, b, c, d


@inline
def _weigh_group(
    formula: Formula, products: Any, norms: np.ndarray, weights: np.ndarray, k: int, columns: Any
) -> Any:
    total = kernel_values(formula, products[0], norms[k], columns) * weights[k]
    total = total + kernel_values(formula, products[1], norms[k + 1], columns) * weights[k + 1]
    total = total + kernel_values(formula, products[2], norms[k + 2], columns) * weights[k + 2]
    return total + kernel_values(formula, products[3], norms[k + 3], columns) * weights[k + 3]


@loop
def _store_common(
    common: Rows, tiles: np.ndarray, first: int, last: int, slots: np.ndarray, out: np.ndarray
) -> None:
    for t in range(first, last):
        for k in range(0, slots.size, GROUP):
            a, b, c, d = _group_products(common, common.columns, k, tiles[t])
            store(out[slots[k]], t * LANES, a)
            store(out[slots[k + 1]], t * LANES, b)
            store(out[slots[k + 2]], t * LANES, c)
            store(out[slots[k + 3]], t * LANES, d)


@loop
def _add_rare(
    rows: Rows, chosen: np.ndarray, rare: Rows, slots: np.ndarray, out: np.ndarray
) -> None:
    for k in range(chosen.size):
        start = rows.starts[chosen[k]]
        products = out[slots[k]]
        for position in range(start, rows.starts[chosen[k] + 1]):
            feature = column_at(rows.columns, position, start)
            add_row(rare, feature, rows.values[position], products)


@loop
def _apply_kernel(
    formula: Formula, norms: np.ndarray, columns: np.ndarray, slots: np.ndarray, out: np.ndarray
) -> None:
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
    panel: Panel,
    first: int,
    last: int,
    sums: np.ndarray,
) -> None:
    for t in range(first, last):
        columns, total = load(panel.norms, t * LANES), load(sums, t * LANES)
        for k in range(0, weights.size, GROUP):
            products = _group_products(common, common.columns, k, panel.tiles[t])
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


def _work(n_rows: int, panel: Panel, values_per_row: float) -> float:
    return n_rows * panel.norms.size * (values_per_row + 12) / 32


def store_rows(
    samples: Samples,
    chosen: np.ndarray,
    panel: Panel,
    kernel: Kernel,
    out: np.ndarray,
    slots: np.ndarray,
    n_threads: int,
) -> None:
    """Write the kernel values of each chosen row against the panel to its slot of `out`."""

    def fill(first: int, last: int) -> None:
        rows, places = chosen[first:last], slots[first:last]
        common = common_part(samples, _whole_groups(rows), panel)
        _store_common(common, panel.tiles, 0, len(panel.tiles), _whole_groups(places), out)
        if panel.rare.values.size:
            _add_rare(samples.rows, rows, panel.rare, places, out)
        if kernel.name != "linear":
            norms = samples.norms[rows].astype(out.dtype)
            _apply_kernel(kernel.formula, norms, panel.norms, places, out)

    in_spans(fill, chosen.size, _work(chosen.size, panel, samples.row_length), n_threads)


def add_fresh_rows(
    samples: Samples,
    chosen: np.ndarray,
    weights: np.ndarray,
    panel: Panel,
    kernel: Kernel,
    sums: np.ndarray,
    n_threads: int,
) -> None:
    """Add weighted kernel rows to `sums` without storing any. The panel has no rare features."""
    rows, dtype = _whole_groups(chosen), panel.tiles.dtype
    common, norms = common_part(samples, rows, panel), samples.norms[rows].astype(dtype)
    weights = _grouped_weights(weights, dtype)

    def add(first: int, last: int) -> None:
        _sum_fresh(kernel.formula, common, norms, weights, panel, first, last, sums)

    in_spans(add, len(panel.tiles), _work(rows.size, panel, samples.row_length), n_threads)


def add_stored_rows(
    stored: np.ndarray,
    slots: np.ndarray,
    norms: np.ndarray,
    weights: np.ndarray,
    panel: Panel,
    kernel: Kernel,
    sums: np.ndarray,
    n_threads: int,
) -> None:
    """Add weighted kernel rows to `sums`, from inner products in these slots of `stored`."""
    slots, norms = _whole_groups(slots), _whole_groups(norms).astype(stored.dtype)
    weights = _grouped_weights(weights, stored.dtype)

    def add(first: int, last: int) -> None:
        _sum_stored(kernel.formula, stored, slots, norms, weights, panel.norms, first, last, sums)

    in_spans(add, len(panel.tiles), _work(slots.size, panel, 4), n_threads)

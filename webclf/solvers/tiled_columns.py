"""Samples laid out to be the columns of a kernel matrix.

Common features are stored in tiles of LANES samples, feature by feature, so that one value of a
row meets a whole tile in one multiplication. Rare features go in an inverted index.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import uint64

from webclf.jit import LANES, loop
from webclf.solvers.rows import Rows, column_at, prefetch_row
from webclf.solvers.samples import Samples
from webclf.solvers.simd import aligned_empty, padded

# A lane costs about this share of a scattered addition.
_COMMON_SHARE = 1 / 24
# Up to this width a tile of every feature stays in the nearest caches.
NARROW = 512
# Rows that meet a tile together: their sums are independent, and dense ones share its loads.
GROUP = 4


class TiledColumns(NamedTuple):
    """Samples split into tiles of common features and an index of rare ones."""

    tiles: np.ndarray
    """By tile, common feature and lane."""
    norms: np.ndarray
    places: np.ndarray
    """Each feature's place in a tile, or -1 if it is rare."""
    rare: Rows
    """For each rare feature, its values and the samples that have them."""


@loop
def _count_features(rows: Rows, chosen: np.ndarray, counts: np.ndarray) -> None:
    """Count the chosen rows that hold each feature."""
    for k in range(chosen.size):
        prefetch_row(rows, chosen[min(k + 2, chosen.size - 1)])
        start = rows.starts[chosen[k]]
        for position in range(start, rows.starts[chosen[k] + 1]):
            counts[column_at(rows.columns, position, start)] += 1


@loop
def _place_features(ends: np.ndarray, common: int, places: np.ndarray) -> tuple[int, int]:
    """Give places to the common features, and turn the others' counts into running totals."""
    n_common = n_rare = 0
    for feature in range(places.size):
        count = ends[feature]
        is_common = count >= common
        places[feature] = n_common if is_common else -1
        n_common += is_common
        n_rare += 0 if is_common else count
        ends[feature] = n_rare
    ends[places.size] = n_rare
    return n_common, n_rare


@loop
def _lay_out(rows: Rows, chosen: np.ndarray, tiled: TiledColumns) -> None:
    """Fill the tiles. Rare lists fill from their ends, which leaves `starts` at their starts."""
    rare = tiled.rare
    for k in range(chosen.size - 1, -1, -1):
        tile, lane = uint64(k // LANES), uint64(k % LANES)
        start = rows.starts[chosen[k]]
        for position in range(start, rows.starts[chosen[k] + 1]):
            feature = column_at(rows.columns, position, start)
            place = tiled.places[feature]
            if place >= 0:
                tiled.tiles[tile, uint64(place), lane] = rows.values[position]
            else:
                rare.starts[feature] -= 1
                rare.values[rare.starts[feature]] = rows.values[position]
                rare.columns[rare.starts[feature]] = k


def tile_columns(
    samples: Samples, chosen: np.ndarray, dtype: Any, all_common: bool
) -> TiledColumns:
    """Lay out the chosen samples. Dense ones must be `all_common`."""
    starts = np.zeros(samples.width + 1, np.uint32)
    places = np.empty(samples.width, np.int32)
    if not all_common:
        _count_features(samples.rows, chosen, starts)
    common = 0 if all_common else int(_COMMON_SHARE * max(chosen.size, LANES)) + 1
    n_common, n_rare = _place_features(starts, common, places)

    size = padded(chosen.size)
    tiles = aligned_empty((size // LANES, n_common, LANES), dtype)
    tiles.fill(0)
    norms = np.zeros(size, dtype)
    norms[: chosen.size] = samples.norms[chosen]
    rare = Rows(np.empty(n_rare, dtype), np.empty(n_rare, np.uint32), starts)
    tiled = TiledColumns(tiles, norms, places, rare)
    _lay_out(samples.rows, chosen, tiled)
    return tiled


def fits_in_tiles(samples: Samples, count: int, budget: float) -> bool:
    """Tell whether every feature of this many samples should count as common."""
    narrow = samples.width <= NARROW and 4 * samples.width * count <= budget
    return samples.rows.columns is None or narrow


@loop
def _count_common(rows: Rows, chosen: np.ndarray, places: np.ndarray, counts: np.ndarray) -> None:
    """Count the common features of each chosen row."""
    for k in range(chosen.size):
        start, count = rows.starts[chosen[k]], 0
        for position in range(start, rows.starts[chosen[k] + 1]):
            count += places[column_at(rows.columns, position, start)] >= 0
        counts[k] = count


@loop
def _interleave(rows: Rows, chosen: np.ndarray, places: np.ndarray, groups: Rows) -> None:
    """Copy the chosen rows' common features into `groups`, GROUP rows side by side."""
    for k in range(chosen.size):
        start, at = rows.starts[chosen[k]], groups.starts[k // GROUP] + uint64(k % GROUP)
        for position in range(start, rows.starts[chosen[k] + 1]):
            place = places[column_at(rows.columns, position, start)]
            # A rare value goes to the spare last entry, which saves a branch.
            target = at if place >= 0 else uint64(groups.values.size - 1)
            groups.values[target], groups.columns[target] = rows.values[position], place * LANES
            at += uint64(GROUP * (place >= 0))


def group_rows(
    samples: Samples, chosen: np.ndarray, tiled: TiledColumns
) -> tuple[Rows, np.ndarray]:
    """Copy the chosen rows' common features, in the tiles' precision, for use GROUP at a time.

    Return them with their order: positions in `chosen`, the last repeated to fill its group.
    Sparse rows of like length are interleaved and padded with zeros, so that one loop serves a
    group, and their `columns` are offsets into a tile.
    """
    rows, dtype = samples.rows, tiled.tiles.dtype
    order = np.minimum(np.arange(chosen.size + -chosen.size % GROUP), chosen.size - 1)
    if rows.columns is None:
        values = samples.X[chosen[order]].astype(dtype, order="C", copy=False).ravel()
        return Rows(values, None, rows.starts[:1]), order
    counts = np.empty(chosen.size, np.uint16 if tiled.tiles.shape[1] < 2**16 else np.uint32)
    _count_common(rows, chosen, tiled.places, counts)
    order = counts.argsort(kind="stable")[order]
    starts = np.zeros(order.size // GROUP + 1, np.uint64)
    starts[1:] = GROUP * counts[order[GROUP - 1 :: GROUP]].cumsum()
    size = int(starts[-1]) + 1
    groups = Rows(np.zeros(size, dtype), np.zeros(size, np.uint32), starts)
    _interleave(rows, chosen[order], tiled.places, groups)
    return groups, order

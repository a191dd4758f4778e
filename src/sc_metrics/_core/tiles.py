"""Squared Euclidean distances from a few queries to many members, as one single-precision product.

With x and y measured from a nearby centre, |x - y|^2 = |x|^2 + |y|^2 - 2 x.y. The rounding error is proportional to
|x|^2 + |y|^2, which is why the centre must be near. Members are packed once, where BLAS would pack them for every
product, and the few rows of a result are still in the first-level cache when they are used.
"""

import math
from typing import NamedTuple

import numpy as np

from sc_metrics._runtime.jit import kernel
from sc_metrics._runtime.lanes import LANES_PER_REGISTER, load, multiply_add, spread, store, total, widen

# The queries in a tile, and the members in a panel.
ROWS = 6
PANEL = 32
DIMS_AT_ONCE = 8

_AT_ONCE = 2 * LANES_PER_REGISTER
# In many dimensions a part of the sum is often enough to rule a pair out, so sums go in stages of this many.
_STAGE = 64
_CACHE_LINE = 64


class Tile(NamedTuple):
    """Scratch space. Per row: a query's -2x, its |x|^2 in all and by stage, and its squared distances to the members.

    A square that is not under its row's entry in `limits` may be left unfinished, at some value that is not either.
    """

    queries: np.ndarray
    norms: np.ndarray
    stage_norms: np.ndarray
    limits: np.ndarray
    squares: np.ndarray


def new_points(n_cells: int, n_dims: int, dtype: np.dtype | type) -> np.ndarray:
    """Return zeros for points or centres, with the spare columns that the kernels here read."""
    return _aligned_zeros((n_cells, math.ceil(n_dims / DIMS_AT_ONCE) * DIMS_AT_ONCE), dtype)


def new_panels(n_panels: int, n_dims: int) -> np.ndarray:
    """Return room for members. A panel has a row for each dimension of y, then one for each stage's part of |y|^2."""
    return _aligned_zeros((n_panels, n_dims + math.ceil(n_dims / _STAGE), PANEL), np.float32)


def new_tile(n_panels: int, n_dims: int) -> Tile:
    """Return room for products with up to `n_panels` panels."""
    return Tile(
        queries=new_points(ROWS, n_dims, np.float32),
        norms=np.zeros(ROWS, np.float32),
        stage_norms=np.zeros((math.ceil(n_dims / _STAGE), ROWS), np.float32),
        limits=np.zeros(ROWS, np.float32),
        squares=_aligned_zeros((ROWS, n_panels * PANEL), np.float32),
    )


@kernel
def count_panels(n_members: int) -> int:
    """Return how many panels hold so many members."""
    return (n_members + PANEL - 1) // PANEL


@kernel
def pack_members(points: np.ndarray, n_dims: int, centre: np.ndarray, panels: np.ndarray) -> None:
    """Fill `panels` with the points' offsets from `centre`. Places past the last point are infinitely far away."""
    for panel in range(len(panels)):
        n_members = min(PANEL, len(points) - panel * PANEL)
        for member in range(n_members):
            for dim in range(n_dims):
                panels[panel, dim, member] = points[panel * PANEL + member, dim] - centre[dim]
        for first in range(0, n_dims, _STAGE):
            norms = spread(np.float32(0), PANEL)
            for dim in range(first, min(first + _STAGE, n_dims)):
                offsets = load(panels, (panel, dim, 0), PANEL)
                norms = multiply_add(offsets, offsets, norms)
            store(panels, (panel, n_dims + first // _STAGE, 0), norms)
        for member in range(n_members, PANEL):
            panels[panel, n_dims, member] = np.inf


@kernel
def pack_queries(points: np.ndarray, queries: np.ndarray, centre: np.ndarray, tile: Tile) -> None:
    """Put the points at `queries`, up to `ROWS` of them, in `tile` as offsets from `centre`, with no limits."""
    for row in range(ROWS):
        tile.norms[row], tile.limits[row] = 0, np.inf if row < len(queries) else -np.inf
    for row in range(len(queries)):
        for stage in range(len(tile.stage_norms)):
            norms = spread(0.0, DIMS_AT_ONCE)
            for dim in range(stage * _STAGE, min((stage + 1) * _STAGE, len(centre)), DIMS_AT_ONCE):
                offsets = load(centre, (dim,), DIMS_AT_ONCE) - load(points, (queries[row], dim), DIMS_AT_ONCE)
                norms = multiply_add(offsets, offsets, norms)
                store(tile.queries, (row, dim), offsets + offsets)
            tile.stage_norms[stage, row] = total(norms)
            tile.norms[row] += tile.stage_norms[stage, row]


@kernel
def multiply(tile: Tile, panels: np.ndarray) -> None:
    """Fill in the squared distances from a tile's queries to members that were packed around the same centre."""
    queries, _, parts, limits, squares = tile
    n_dims = panels.shape[1] - len(parts)
    for member in range(0, len(panels) * PANEL, _AT_ONCE):
        panel, lane = member // PANEL, member % PANEL
        # The rows are written out, since only named values stay in registers.
        a = b = c = d = e = f = spread(np.float32(-0.0), _AT_ONCE)
        for stage in range(len(parts)):
            if stage and not (
                (a < limits[0])
                | (b < limits[1])
                | (c < limits[2])
                | (d < limits[3])
                | (e < limits[4])
                | (f < limits[5])
            ):
                break
            y = load(panels, (panel, n_dims + stage, lane), _AT_ONCE)
            a, b, c = a + (y + parts[stage, 0]), b + (y + parts[stage, 1]), c + (y + parts[stage, 2])
            d, e, f = d + (y + parts[stage, 3]), e + (y + parts[stage, 4]), f + (y + parts[stage, 5])
            for dim in range(np.uint64(stage * _STAGE), np.uint64(min((stage + 1) * _STAGE, n_dims))):
                y = load(panels, (panel, dim, lane), _AT_ONCE)
                a, b = multiply_add(y, queries[0, dim], a), multiply_add(y, queries[1, dim], b)
                c, d = multiply_add(y, queries[2, dim], c), multiply_add(y, queries[3, dim], d)
                e, f = multiply_add(y, queries[4, dim], e), multiply_add(y, queries[5, dim], f)
        store(squares, (0, member), a)
        store(squares, (1, member), b)
        store(squares, (2, member), c)
        store(squares, (3, member), d)
        store(squares, (4, member), e)
        store(squares, (5, member), f)


@kernel
def squared_distance(points: np.ndarray, first: int, second: int) -> float:
    """Return the squared distance between two points, computed directly in double precision."""
    squares = spread(0.0, DIMS_AT_ONCE)
    for dim in range(0, points.shape[1], DIMS_AT_ONCE):
        gaps = widen(load(points, (first, dim), DIMS_AT_ONCE)) - load(points, (second, dim), DIMS_AT_ONCE)
        squares = squares + gaps * gaps
    return total(squares)


def _aligned_zeros(shape: tuple[int, ...], dtype: np.dtype | type) -> np.ndarray:
    """Return zeros that start on a cache line, as loads that straddle two take twice as long."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -room.__array_interface__["data"][0] % _CACHE_LINE
    return room[start : start + size].view(dtype).reshape(shape)

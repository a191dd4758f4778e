"""Kernels that add up Euclidean distances tile by tile, while each tile is in cache."""

from typing import NamedTuple

import numpy as np

from sc_metrics._core.tiles import QUERIES_PER_TILE, multiply, pack_queries, squared_distance
from sc_metrics._runtime.jit import kernel

MEMBERS_PER_TILE = 512

# A squared distance under this share of the query's squared length has lost its digits in the product.
_TOO_CLOSE = np.float32(2**-12)
# So has one near the least that single precision holds, as happens beside a huge outlier.
_TOO_SMALL = np.float32(2**-100)
_ONES = np.ones(MEMBERS_PER_TILE, np.float32)


class Members(NamedTuple):
    """Cells in layout order: as given but for a scale, and packed around their group's mean."""

    points: np.ndarray
    packed: np.ndarray


def add_distances(
    members: Members,
    span: slice,
    mean: np.ndarray,
    queries: np.ndarray,
    query_groups: np.ndarray,
    member_sums: np.ndarray,
) -> np.ndarray:
    """Return each query's summed distance to the members in `span`, which are all of one group.

    Each distance serves both of its ends: it is also added to `member_sums[member, query's group]`.
    """
    query_sums = np.zeros(len(queries))
    packed, columns = np.empty((QUERIES_PER_TILE, len(mean) + 2), np.float32), np.zeros(MEMBERS_PER_TILE, np.float32)
    room = np.empty(min(len(queries), QUERIES_PER_TILE) * min(span.stop - span.start, MEMBERS_PER_TILE), np.float32)
    scratch = packed, columns, room, _ONES
    for first in range(span.start, span.stop, MEMBERS_PER_TILE):
        tile = members.packed[first : min(first + MEMBERS_PER_TILE, span.stop)]
        tile_sums = member_sums[first - span.start :]
        _add_tile(members.points, tile, first, mean, queries, query_groups, query_sums, tile_sums, *scratch)
    return query_sums


@kernel
def _add_tile(
    points: np.ndarray,
    tile: np.ndarray,
    first_member: int,
    mean: np.ndarray,
    queries: np.ndarray,
    query_groups: np.ndarray,
    query_sums: np.ndarray,
    member_sums: np.ndarray,
    packed: np.ndarray,
    columns: np.ndarray,
    room: np.ndarray,
    ones: np.ndarray,
) -> None:
    for first in range(0, len(queries), QUERIES_PER_TILE):
        some = queries[first : first + QUERIES_PER_TILE]
        pack_queries(points, some, mean, packed)
        distances = multiply(packed[: len(some)], tile, room)
        for row in range(len(some)):
            if _take_roots(distances, row, _TOO_CLOSE * packed[row, len(mean)] + _TOO_SMALL, columns):
                for member in range(len(tile)):
                    if distances[row, member] == 0:
                        distances[row, member] = np.sqrt(squared_distance(points, some[row], first_member + member))
                        columns[member] += distances[row, member]
            # Columns add up in single precision, which is twice as fast, but only over one tile.
            group = query_groups[first + row]
            if row == len(some) - 1 or query_groups[first + row + 1] != group:
                for member in range(len(tile)):
                    member_sums[member, group] += columns[member]
                    columns[member] = 0
        totals = np.dot(distances, ones[: len(tile)])
        for row in range(len(some)):
            query_sums[first + row] += totals[row]


@kernel
def _take_roots(squares: np.ndarray, row: int, too_close: np.float32, columns: np.ndarray) -> bool:
    """Turn a row into distances and add them to `columns`. Pairs that are too close get 0; say if there are any."""
    any_close = False
    for member in range(squares.shape[1]):
        close = squares[row, member] < too_close
        distance = np.sqrt(np.float32(0) if close else squares[row, member])
        squares[row, member] = distance
        columns[member] += distance
        any_close |= close
    return any_close

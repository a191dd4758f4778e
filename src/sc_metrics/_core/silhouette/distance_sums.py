"""Kernels that add up Euclidean distances tile by tile, while each tile is in cache."""

from typing import NamedTuple

import numpy as np

from sc_metrics._core.runs import Runs
from sc_metrics._core.tiles import (
    PANEL,
    ROWS,
    Tile,
    count_panels,
    multiply,
    new_panels,
    new_tile,
    pack_members,
    pack_queries,
    squared_distance,
)
from sc_metrics._runtime.jit import kernel
from sc_metrics._runtime.lanes import finite, first_lane, load, root, spread, store, total

MEMBERS_PER_TILE = 256

# A squared distance under this share of the query's squared length has lost its digits in the product.
_TOO_CLOSE = np.float32(2**-12)
# So has one near the least that single precision holds, as happens beside a huge outlier.
_TOO_SMALL = np.float32(2**-100)
# Columns add up in single precision, which is twice as fast, but over no more rows than this.
_ROWS_PER_COLUMN = 128


class _Room(NamedTuple):
    """Scratch space: packed members, their products with some queries, and their summed distances to those."""

    panels: np.ndarray
    tile: Tile
    columns: np.ndarray


def sums_from_stripe(runs: Runs, members: slice, cell_groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Visit the pairs of `members` with themselves and with later cells. `cell_groups` has the run of each of those.

    Return the sums from all those cells to each group among the members, and from the members to each group among
    all those cells. Both are groups x cells, and begin at the first member and its group.
    """
    n_members, first_group = members.stop - members.start, cell_groups[0]
    forward = np.zeros((cell_groups[n_members - 1] - first_group + 1, len(cell_groups)))
    backward = np.zeros((cell_groups[-1] - first_group + 1, n_members))
    cells = np.arange(members.start, members.start + len(cell_groups), dtype=np.uint32)
    _add_stripe(runs, first_group, cells, cell_groups - first_group, forward, backward, _new_room(runs))
    return forward, backward


def sums_to_groups(runs: Runs, first_group: int, queries: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return the queries' summed distances to the runs from `first_group` on, or infinity outside the mask `wanted`."""
    groups, rows = np.nonzero(wanted)
    bounds, found = np.searchsorted(groups, np.arange(len(wanted) + 1)), np.zeros(len(rows))
    one_group, ignored = np.zeros(len(queries), np.intp), np.zeros((1, MEMBERS_PER_TILE))
    _add_groups(runs, first_group, bounds, queries.astype(np.uint32)[rows], one_group, found, ignored, _new_room(runs))
    sums = np.full(wanted.shape, np.inf)
    sums[groups, rows] = found
    return sums


def _new_room(runs: Runs) -> _Room:
    n_panels = MEMBERS_PER_TILE // PANEL
    return _Room(
        new_panels(n_panels, runs.n_dims), new_tile(n_panels, runs.n_dims), np.zeros(MEMBERS_PER_TILE, np.float32)
    )


@kernel
def _add_stripe(
    runs: Runs,
    first_group: int,
    cells: np.ndarray,
    cell_groups: np.ndarray,
    forward: np.ndarray,
    backward: np.ndarray,
    room: _Room,
) -> None:
    stop = backward.shape[1]
    while stop:
        group = cell_groups[stop - 1]
        start = max(stop - MEMBERS_PER_TILE, runs.starts[first_group + group] - cells[0], 0)
        members, sums = (first_group + group, cells[0] + start, cells[0] + stop), forward[group]
        _add_tile(runs, members, cells[start:], cell_groups[start:], sums[start:], backward, start, room)
        # Pairs within the tile were visited from both ends. Going backwards, they are all that these sums hold.
        for member in range(start, stop):
            sums[member] = 0
        stop = start


@kernel
def _add_groups(
    runs: Runs,
    first_group: int,
    bounds: np.ndarray,
    queries: np.ndarray,
    query_groups: np.ndarray,
    query_sums: np.ndarray,
    member_sums: np.ndarray,
    room: _Room,
) -> None:
    for group in range(first_group, first_group + len(bounds) - 1):
        first, end, stop = bounds[group - first_group], bounds[group - first_group + 1], runs.starts[group + 1]
        for start in range(runs.starts[group], stop if first < end else 0, MEMBERS_PER_TILE):
            members = group, start, min(start + MEMBERS_PER_TILE, stop)
            _add_tile(
                runs, members, queries[first:end], query_groups, query_sums[first:end], member_sums, np.int64(0), room
            )


@kernel
def _add_tile(
    runs: Runs,
    members: tuple[int, int, int],
    queries: np.ndarray,
    query_groups: np.ndarray,
    query_sums: np.ndarray,
    member_sums: np.ndarray,
    first_column: int,
    room: _Room,
) -> None:
    """Add up the distances from `queries` to some members, given as their run, start and stop.

    Each distance serves both of its ends: it is also added to `member_sums`, in the row of the query's group.
    """
    run, start, stop = members
    points, centre, squares, columns = runs.points, runs.centres[run], room.tile.squares, room.columns
    panels = room.panels[: count_panels(stop - start)]
    pack_members(points[start:stop], runs.n_dims, centre, panels)
    for query in range(len(queries)):
        row, group, sums = query % ROWS, query_groups[query], spread(np.float32(0), PANEL)
        if not row:
            pack_queries(points, queries[query : query + ROWS], centre, room.tile)
            multiply(room.tile, panels)
        too_close = _TOO_CLOSE * room.tile.norms[row] + _TOO_SMALL
        for first in range(0, stop - start, PANEL):
            close = load(squares, (row, first), PANEL) < too_close
            while close:
                near = first + np.int64(first_lane(close))
                distance, squares[row, near] = np.sqrt(squared_distance(points, queries[query], start + near)), 0
                query_sums[query] += distance
                member_sums[group, first_column + near] += distance
                close &= close - np.uint64(1)
            distances = root(finite(load(squares, (row, first), PANEL)))
            store(columns, (first,), load(columns, (first,), PANEL) + distances)
            sums = sums + distances
        query_sums[query] += total(sums)
        if query + 1 == len(queries) or query_groups[query + 1] != group or not (query + 1) % _ROWS_PER_COLUMN:
            for member in range(stop - start):
                member_sums[group, np.uint64(first_column + member)] += columns[member]
                columns[member] = 0

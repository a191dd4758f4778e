"""The exact search for one block of queries.

Blocks are visited from near to far. Two cells are at least as far apart as their shadows on the line between their
blocks' centres, which rules out most pairs once a query's k-th neighbour is roughly known. A single-precision
product only screens the rest: whatever might be near enough in the end is measured in double precision.
"""

from typing import NamedTuple

import numpy as np

from sc_metrics._core.arrays import squared_norms
from sc_metrics._core.neighbors.index import Index
from sc_metrics._core.neighbors.lists import Neighbors
from sc_metrics._core.neighbors.shortlist import (
    SPARE_ENTRIES,
    Shortlists,
    Sorted,
    State,
    admit,
    limit_from,
    new_shortlists,
    screen,
    sort,
    thin,
)
from sc_metrics._core.neighbors.ties import tie_break
from sc_metrics._core.tiles import PANEL, ROWS, Tile, multiply, new_tile, pack_queries, squared_distance
from sc_metrics._runtime.jit import kernel
from sc_metrics._runtime.lanes import first_lane, least, lesser, load, multiply_add, spread

_TINY = float(np.finfo(np.float32).tiny)


class _Route(NamedTuple):
    """The blocks from near to far, each with the line to its centre from the queries' centre.

    `gaps` (blocks x queries) is how far each query lies from the block's centre along that line, or a little less.
    """

    blocks: np.ndarray
    directions: np.ndarray
    gaps: np.ndarray


class _Room(NamedTuple):
    """Scratch space: each query's limit as a distance, and the queries that visit a block, with their positions."""

    reaches: np.ndarray
    chosen: np.ndarray
    positions: np.ndarray
    tile: Tile
    ordered: Sorted


def search_blocks(index: Index, blocks: slice, queries: np.ndarray, n_neighbors: int) -> Neighbors:
    """Return the neighbours among `blocks` of the cells at the positions `queries`, with squared scaled distances."""
    lists, ordered = new_shortlists(queries, n_neighbors, index.runs.n_dims)
    room = _Room(
        reaches=np.full(len(queries), np.inf, np.float32),
        chosen=np.empty(len(queries), np.uint32),
        positions=np.empty(len(queries), np.uint32),
        tile=new_tile(np.diff(index.first_panels[blocks.start : blocks.stop + 1]).max(), index.runs.n_dims),
        ordered=ordered,
    )
    found = Neighbors(np.empty((len(queries), n_neighbors), np.int32), np.empty((len(queries), n_neighbors)))
    _search(index, _plan_route(index, blocks, queries, lists.rounding), lists, room, found)
    return found


def _plan_route(index: Index, blocks: slice, queries: np.ndarray, rounding: float) -> _Route:
    offsets = index.runs.points.take(queries, axis=0).astype(np.float64, copy=False)
    origin = offsets.mean(axis=0)
    offsets -= origin
    lines = index.runs.centres[blocks] - origin
    lengths = np.sqrt(squared_norms(lines))
    order = np.argsort(lengths)
    directions = (lines / np.maximum(lengths, _TINY)[:, None])[order].astype(np.float32)
    lengths -= rounding * (lengths + index.runs.radii[blocks] + np.sqrt(squared_norms(offsets).max()))
    gaps = directions @ np.negative(offsets.T, dtype=np.float32)
    gaps += lengths[order, None].astype(np.float32)
    return _Route(blocks.start + order, directions, gaps)


@kernel
def _search(index: Index, route: _Route, lists: Shortlists, room: _Room, found: Neighbors) -> None:
    for step in range(len(route.blocks)):
        block, gaps = route.blocks[step], route.gaps[step]
        if not _any_in_reach(gaps, np.float32(-index.runs.radii[block]), room.reaches):
            continue
        panels = index.panels[index.first_panels[block] : index.first_panels[block + 1]]
        shadow = _nearest_shadow(panels, route.directions[step], index.runs.n_dims)
        if not _any_in_reach(gaps, shadow, room.reaches):
            continue
        n_chosen = np.uint64(0)
        for query in range(len(gaps)):
            room.chosen[n_chosen], room.positions[n_chosen] = query, lists.states[query].position
            n_chosen += np.uint64(gaps[query] + shadow <= room.reaches[query])
        _visit(index, block, panels, room.chosen[:n_chosen], lists, room)
    for query in range(len(found.indices)):
        thin(lists, query)
        if lists.states[query].length < lists.n_neighbors:  # or `sort` would follow positions that were never set
            raise ValueError("The neighbour search met a distance that is not a number.")
        sort(index, lists, query, room.ordered)
        for entry in range(lists.n_neighbors):
            found.indices[query, entry] = index.cells[room.ordered.positions[entry]]
            found.distances[query, entry] = room.ordered.squares[entry]


@kernel
def _any_in_reach(gaps: np.ndarray, shadow: np.float32, reaches: np.ndarray) -> bool:
    """Say whether any query could have a neighbour among members whose shadows begin at `shadow`."""
    in_reach = False
    for query in range(len(gaps)):
        in_reach |= gaps[query] + shadow <= reaches[query]
    return in_reach


@kernel
def _nearest_shadow(panels: np.ndarray, direction: np.ndarray, n_dims: int) -> np.float32:
    """Return the least offset of any member from its centre along `direction`."""
    nearest = spread(np.float32(0), PANEL)
    for panel in range(len(panels)):
        shadows = spread(np.float32(0), PANEL)
        for dim in range(n_dims):
            shadows = multiply_add(load(panels, (panel, dim, 0), PANEL), direction[dim], shadows)
        nearest = lesser(shadows, nearest)
    return least(nearest)


@kernel
def _visit(index: Index, block: int, panels: np.ndarray, queries: np.ndarray, lists: Shortlists, room: _Room) -> None:
    """Put the members of a block that pass each query's screen on its shortlist."""
    tile, start, stop = room.tile, index.runs.starts[block], index.runs.starts[block + 1]
    full = lists.positions.shape[1] - SPARE_ENTRIES
    for slot in range(len(queries)):
        row, query = slot % ROWS, np.int64(queries[slot])
        if not row:
            some = queries[slot : slot + ROWS]
            pack_queries(index.runs.points, room.positions[slot : slot + len(some)], index.runs.centres[block], tile)
            for other in range(len(some)):
                tile.limits[other] = screen(lists, lists.states[some[other]], tile.norms[other])
            multiply(tile, panels)
        state, squares, norm = lists.states[query], tile.squares[row], tile.norms[row]
        if start <= state.position < stop:
            squares[state.position - start] = np.inf
        if state.limit == np.inf and stop - start > lists.n_neighbors:
            state.limit = limit_from(lists, squares, stop - start, norm)
        threshold = screen(lists, state, norm)
        for first in range(0, stop - start, PANEL):
            hits = load(squares, (first,), PANEL) < threshold
            if not hits:
                continue
            if state.last_square < np.inf:
                hits = _drop_losers(index, state, start + first, hits)
            admit(lists, query, hits, start + first, squares[first:], norm)
            if state.length > full:
                thin(lists, query)
                if 2 * state.length > full + lists.n_neighbors:  # too many ties to thin out
                    sort(index, lists, query, room.ordered)
                threshold = screen(lists, state, norm)
        room.reaches[query] = np.sqrt(state.limit) * (1 + lists.rounding) + _TINY


@kernel
def _drop_losers(index: Index, state: State, first: int, hits: np.uint64) -> np.uint64:
    """Return the hits that come before the k-th candidate of the last sort."""
    cell, members, ranked_later = index.cells[state.position], index.cells[first : first + PANEL], np.uint64(0)
    for member in range(len(members)):
        ranked_later |= np.uint64(tie_break(cell, members[member]) > state.last_rank) << np.uint64(member)
    if state.last_square == 0:  # nothing is nearer than an identical cell
        hits &= ~ranked_later
    left = hits
    while left:
        lane = first_lane(left)
        left &= left - np.uint64(1)
        square = squared_distance(index.runs.points, state.position, np.uint64(first) + lane)
        loses = square >= state.last_square if ranked_later >> lane & np.uint64(1) else square > state.last_square
        hits ^= np.uint64(loses) << lane
    return hits

"""The exact search for one block of queries.

Blocks are visited from near to far, and a query skips those that lie beyond its current k-th neighbour. A
single-precision product only screens the rest: whatever might be near enough is measured in double precision.
"""

from typing import NamedTuple

import numpy as np

from sc_metrics._core.arrays import squared_norms
from sc_metrics._core.neighbors.index import Index
from sc_metrics._core.neighbors.lists import Neighbors
from sc_metrics._core.neighbors.shortlist import Shortlists, cut, new_shortlists
from sc_metrics._core.tiles import QUERIES_PER_TILE, pack_queries, squared_distance
from sc_metrics._runtime.jit import kernel

_EPSILON = float(np.finfo(np.float32).eps)
_TINY = float(np.finfo(np.float32).tiny)
_HALVINGS = 10


class _Route(NamedTuple):
    """The blocks from near to far, each with the direction and distance to its centre from the queries' centre.

    The queries are at `offsets` from their centre, and at most `radius` away.
    """

    blocks: np.ndarray
    directions: np.ndarray
    separations: np.ndarray
    offsets: np.ndarray
    radius: float


class _Scratch(NamedTuple):
    packed: np.ndarray
    active: np.ndarray
    positions: np.ndarray
    hits: np.ndarray


def search_blocks(index: Index, blocks: slice, queries: np.ndarray, n_neighbors: int) -> Neighbors:
    """Return the neighbours among `blocks` of the cells at the positions `queries`, with squared scaled distances."""
    offsets = index.points.take(queries, axis=0).astype(np.float64, copy=False)
    origin = offsets.mean(axis=0)
    offsets -= origin
    directions = index.centres[blocks] - origin
    separations = np.sqrt(squared_norms(directions))
    order = np.argsort(separations)
    route = _Route(
        blocks=blocks.start + order,
        directions=_padded(directions / np.maximum(separations, _TINY)[:, None]).take(order, axis=0),
        separations=separations[order],
        offsets=_padded(offsets),
        radius=float(np.sqrt(squared_norms(offsets).max())),
    )
    scratch = _Scratch(
        packed=np.empty((QUERIES_PER_TILE, len(origin) + 2), np.float32),
        active=np.empty(len(queries), np.uint32),
        positions=np.empty(len(queries), np.int64),
        hits=np.empty(np.diff(index.starts).max(), np.uint32),
    )
    lists = new_shortlists(len(queries), n_neighbors)
    _search(index, route, queries, lists, scratch)
    return Neighbors(lists.cells[:-1], lists.squares[:-1]).nearest(n_neighbors)


def _padded(rows: np.ndarray) -> np.ndarray:
    """Return rows as wide as packed ones, so that a product with those ignores their last two columns."""
    padded = np.zeros((len(rows), rows.shape[1] + 2), np.float32)
    padded[:, :-2] = rows
    return padded


@kernel
def _search(index: Index, route: _Route, queries: np.ndarray, lists: Shortlists, scratch: _Scratch) -> None:
    for step in range(len(route.blocks)):
        block = route.blocks[step]
        members = index.packed[index.starts[block] : index.starts[block + 1]]
        n_active = _choose_queries(index, route, step, queries, lists.limits, scratch)
        for first in range(0, n_active, QUERIES_PER_TILE):
            positions = scratch.positions[first : min(first + QUERIES_PER_TILE, n_active)]
            pack_queries(index.points, positions, index.centres[block], scratch.packed)
            screened = np.dot(scratch.packed[: len(positions)], members.T)
            _admit(index, block, screened, first, lists, scratch)
    for query in range(len(queries)):
        cut(lists, query, index.cells[queries[query]])


@kernel
def _choose_queries(
    index: Index, route: _Route, step: int, queries: np.ndarray, limits: np.ndarray, scratch: _Scratch
) -> int:
    """List the queries that cannot skip a block, and return their number.

    Along the line between the two centres, the gap from a query to the block's nearest extent is a lower bound on
    its distance to every member.
    """
    block, direction = route.blocks[step], route.directions[step]
    separation, radius = route.separations[step], index.radii[block]
    separation -= _rounding(index) * (separation + radius + route.radius)
    along = np.dot(route.offsets, direction)
    within_reach = False
    for query in range(len(queries)):
        within_reach |= max(separation - radius - along[query], 0.0) ** 2 <= limits[query]
    if not within_reach:
        return 0
    extent = np.float32(np.inf)
    for member in np.dot(index.packed[index.starts[block] : index.starts[block + 1]], direction):
        extent = min(extent, member)
    n_active = 0
    for query in range(len(queries)):
        scratch.active[n_active], scratch.positions[n_active] = query, queries[query]
        n_active += max(separation + extent - along[query], 0.0) ** 2 <= limits[query]
    return n_active


@kernel
def _rounding(index: Index) -> float:
    """Return the most that a single-precision product can be off, relative to the size of its terms."""
    return (index.packed.shape[1] + 2) * _EPSILON


@kernel
def _admit(index: Index, block: int, screened: np.ndarray, first: int, lists: Shortlists, scratch: _Scratch) -> None:
    """Measure the members that pass the screen, and put those within a query's limit on its shortlist."""
    start, n_members = index.starts[block], screened.shape[1]
    for row in range(len(screened)):
        query, position = scratch.active[first + row], scratch.positions[first + row]
        error = 2 * _rounding(index) * (scratch.packed[row, -2] + index.radii[block] ** 2) + _TINY
        if lists.limits[query] == np.inf and n_members > lists.n_neighbors:
            lists.limits[query] = _first_limit(screened[row], lists.n_neighbors + 1) + error
        threshold = np.float32(lists.limits[query] + 2 * error)
        any_hit = False
        for member in range(n_members):
            any_hit |= screened[row, member] <= threshold
        if not any_hit:
            continue
        n_hits = np.uint64(0)
        for member in range(n_members):
            scratch.hits[n_hits] = member
            n_hits += np.uint64(screened[row, member] <= threshold)
        for hit in range(n_hits):
            other = start + scratch.hits[hit]
            square = squared_distance(index.points, position, other)
            length = lists.lengths[query]
            lists.cells[query, length], lists.squares[query, length] = index.cells[other], square
            lists.lengths[query] += (square <= lists.limits[query]) & (other != position)
            if lists.lengths[query] == lists.cells.shape[1]:
                cut(lists, query, index.cells[position])


@kernel
def _first_limit(squares: np.ndarray, count: int) -> float:
    """Return a value that at least `count` of `squares` do not exceed, and not many more."""
    low, high = np.float32(0), np.float32(0)
    for square in squares:
        high = max(high, square)
    for _ in range(_HALVINGS):
        middle = (low + high) / np.float32(2)
        n_under = np.int32(0)
        for member in range(len(squares)):
            n_under = np.int32(n_under + (squares[member] <= middle))
        low, high = (low, middle) if n_under >= count else (middle, high)
    return high

"""The exact search for one block of queries.

Blocks are visited from near to far. Two cells are at least as far apart as their shadows on the line between their
blocks' centres, which rules out most pairs once a query's k-th neighbour is roughly known. A single-precision
product only screens the rest: whatever might be near enough is measured in double precision.
"""

from typing import NamedTuple

import numpy as np

from sc_metrics._core.arrays import squared_norms
from sc_metrics._core.neighbors.index import Index
from sc_metrics._core.neighbors.lists import Neighbors
from sc_metrics._core.neighbors.shortlist import ANY_RANK, Shortlists, bound_on_smallest, new_shortlists, sort, thin
from sc_metrics._core.neighbors.ties import tie_break
from sc_metrics._core.tiles import QUERIES_PER_TILE, multiply, pack_queries, squared_distance
from sc_metrics._runtime.jit import kernel

_EPSILON = float(np.finfo(np.float32).eps)
_TINY = float(np.finfo(np.float32).tiny)


class _Route(NamedTuple):
    """The blocks from near to far, each with the line to its centre from the queries' centre.

    `gaps` (blocks x queries) is how far each query lies from the block's centre along that line, or a little less.
    """

    blocks: np.ndarray
    directions: np.ndarray
    gaps: np.ndarray


class _Visit(NamedTuple):
    """Scratch space for one block: the queries and members that take part, and one query's hits among those."""

    queries: np.ndarray
    query_positions: np.ndarray
    packed_queries: np.ndarray
    member_positions: np.ndarray
    packed_members: np.ndarray
    products: np.ndarray
    hits: np.ndarray


def search_blocks(index: Index, blocks: slice, queries: np.ndarray, n_neighbors: int) -> Neighbors:
    """Return the neighbours among `blocks` of the cells at the positions `queries`, with squared scaled distances."""
    most_members, width = np.diff(index.starts).max(), index.packed.shape[1]
    visit = _Visit(
        queries=np.empty(len(queries), np.uint32),
        query_positions=np.empty(len(queries), np.int64),
        packed_queries=np.empty((QUERIES_PER_TILE, width), np.float32),
        member_positions=np.empty(most_members, np.uint32),
        packed_members=np.empty((most_members, width), np.float32),
        products=np.empty(QUERIES_PER_TILE * most_members, np.float32),
        hits=np.empty(most_members, np.uint32),
    )
    lists = new_shortlists(len(queries), n_neighbors)
    # The most that a single-precision product can be off, relative to the size of its terms.
    rounding = (width + 2) * _EPSILON
    _search(index, _plan_route(index, blocks, queries, rounding), queries, lists, visit, rounding)
    return Neighbors(lists.cells[:-1], lists.squares[:-1]).nearest(n_neighbors)


def _plan_route(index: Index, blocks: slice, queries: np.ndarray, rounding: float) -> _Route:
    offsets = index.points.take(queries, axis=0).astype(np.float64, copy=False)
    origin = offsets.mean(axis=0)
    offsets -= origin
    lines = index.centres[blocks] - origin
    lengths = np.sqrt(squared_norms(lines))
    order = np.argsort(lengths)
    # As wide as packed members, so that a product with those ignores their last two columns.
    directions = np.zeros((len(order), len(origin) + 2), np.float32)
    directions[:, :-2] = (lines / np.maximum(lengths, _TINY)[:, None])[order]
    lengths -= rounding * (lengths + index.radii[blocks] + np.sqrt(squared_norms(offsets).max()))
    gaps = directions[:, :-2] @ np.negative(offsets.T, dtype=np.float32)
    gaps += lengths[order, None].astype(np.float32)
    return _Route(blocks.start + order, directions, gaps)


@kernel
def _search(
    index: Index, route: _Route, queries: np.ndarray, lists: Shortlists, visit: _Visit, rounding: float
) -> None:
    for step in range(len(route.blocks)):
        block, gaps = route.blocks[step], route.gaps[step]
        if not _any_in_reach(gaps, index.radii[block], lists.limits):
            continue
        members = index.packed[index.starts[block] : index.starts[block + 1]]
        shadows = np.dot(members, route.directions[step])
        n_queries, furthest = _choose_queries(gaps, shadows, queries, lists.limits, visit)
        if not n_queries:
            continue
        members = _choose_members(members, index.starts[block], shadows, furthest, visit)
        for first in range(0, n_queries if len(members) else 0, QUERIES_PER_TILE):
            positions = visit.query_positions[first : min(first + QUERIES_PER_TILE, n_queries)]
            pack_queries(index.points, positions, index.centres[block], visit.packed_queries)
            screened = multiply(visit.packed_queries[: len(positions)], members, visit.products)
            _admit(index, screened, first, index.radii[block], rounding, lists, visit)
    for query in range(len(queries)):
        thin(lists, query)
        sort(lists, query, index.cells[queries[query]])


@kernel
def _any_in_reach(gaps: np.ndarray, radius: float, limits: np.ndarray) -> bool:
    """Say whether any query could have a neighbour in the ball around a block's centre."""
    in_reach = False
    for query in range(len(gaps)):
        in_reach |= max(gaps[query] - radius, 0.0) ** 2 <= limits[query]
    return in_reach


@kernel
def _choose_queries(
    gaps: np.ndarray, shadows: np.ndarray, queries: np.ndarray, limits: np.ndarray, visit: _Visit
) -> tuple[int, float]:
    """List the queries that reach the block's nearest shadow. Return their number, and their furthest reach."""
    nearest = np.float32(np.inf)
    for shadow in shadows:
        nearest = min(nearest, shadow)
    n_queries, furthest = 0, -np.inf
    for query in range(len(queries)):
        visit.queries[n_queries], visit.query_positions[n_queries] = query, queries[query]
        n_queries += max(np.float64(gaps[query]) + nearest, 0.0) ** 2 <= limits[query]
    for query in visit.queries[:n_queries]:
        furthest = max(furthest, np.sqrt(limits[query]) - gaps[query])
    return n_queries, furthest


@kernel
def _choose_members(members: np.ndarray, start: int, shadows: np.ndarray, furthest: float, visit: _Visit) -> np.ndarray:
    """List the members whose shadows some query reaches, and return their packed rows."""
    n_members = 0
    for member in range(len(members)):
        visit.member_positions[n_members] = start + member
        n_members += shadows[member] <= furthest
    if n_members == len(members):
        return members
    for slot in range(n_members):
        member = visit.member_positions[slot] - start
        for column in range(members.shape[1]):
            visit.packed_members[slot, column] = members[member, column]
    return visit.packed_members[:n_members]


@kernel
def _admit(
    index: Index, screened: np.ndarray, first: int, radius: float, rounding: float, lists: Shortlists, visit: _Visit
) -> None:
    """Find the members that pass each query's screen, and measure those."""
    n_members = screened.shape[1]
    for row in range(len(screened)):
        query, position = visit.queries[first + row], visit.query_positions[first + row]
        error = 2 * rounding * (visit.packed_queries[row, -2] + radius**2) + _TINY
        if lists.limits[query] == np.inf and n_members > lists.n_neighbors:
            lists.limits[query] = bound_on_smallest(screened[row], lists.n_neighbors + 1) + error
        threshold = np.float32(lists.limits[query] + 2 * error)
        any_hit = False
        for member in range(n_members):
            any_hit |= screened[row, member] <= threshold
        if not any_hit:
            continue
        n_hits = np.uint64(0)
        for member in range(n_members):
            visit.hits[n_hits] = member
            n_hits += np.uint64(screened[row, member] <= threshold)
        _measure(index, query, position, n_hits, lists, visit)


@kernel
def _measure(index: Index, query: int, position: int, n_hits: int, lists: Shortlists, visit: _Visit) -> None:
    """Put a query's hits on its shortlist, if their exact distances are within its limit."""
    cell = index.cells[position]
    for hit in range(n_hits):
        other, limit = visit.member_positions[visit.hits[hit]], lists.limits[query]
        loses_tie = lists.ranks[query] != ANY_RANK and tie_break(cell, index.cells[other]) > lists.ranks[query]
        if loses_tie and limit == 0:  # one of many identical cells
            continue
        square, length = squared_distance(index.points, position, other), lists.lengths[query]
        lists.cells[query, length], lists.squares[query, length] = index.cells[other], square
        lists.lengths[query] += (square < limit if loses_tie else square <= limit) & (other != position)
        if lists.lengths[query] == lists.cells.shape[1]:
            thin(lists, query)
            if 2 * lists.lengths[query] > lists.cells.shape[1] + lists.n_neighbors:  # too many ties to thin out
                sort(lists, query, cell)

"""The exact search for one block of queries.

Blocks are visited from near to far, and a query skips those that lie beyond its current k-th neighbour. A
single-precision product only screens the rest: whatever might be near enough is measured in double precision.
"""

import numpy as np

from sc_metrics._core.arrays import squared_norms
from sc_metrics._core.neighbors.index import Index
from sc_metrics._core.neighbors.lists import Neighbors
from sc_metrics._core.neighbors.shortlist import cut, new_shortlists
from sc_metrics._core.neighbors.ties import tie_break
from sc_metrics._core.tiles import QUERIES_PER_TILE, pack_queries, squared_distance
from sc_metrics._runtime.jit import kernel, vector_kernel

_SINGLE_EPSILON = float(np.finfo(np.float32).eps)
_SINGLE_TINY = float(np.finfo(np.float32).tiny)


def search_blocks(index: Index, blocks: slice, queries: np.ndarray, n_neighbors: int) -> Neighbors:
    """Return the neighbours among `blocks` of the cells at the positions `queries`, with squared scaled distances."""
    origin = index.points[queries].mean(axis=0)
    offsets = index.points[queries] - origin
    directions = index.centres[blocks] - origin
    separations = np.sqrt(squared_norms(directions))
    directions /= np.maximum(separations, _SINGLE_TINY)[:, None]
    order = np.argsort(separations)
    shortlists = new_shortlists(len(queries), n_neighbors)
    _search(
        *index,
        blocks.start + order,
        directions[order].astype(np.float32),
        separations[order],
        queries,
        offsets.astype(np.float32),
        np.sqrt(squared_norms(offsets).max()),
        n_neighbors,
        *shortlists,
        np.empty((QUERIES_PER_TILE, len(origin) + 2), np.float32),
        np.empty(len(queries), np.int64),
        np.empty(len(queries), np.int64),
        np.empty(np.diff(index.starts).max() + 1, np.int64),
    )
    return Neighbors(shortlists.cells[:-1], shortlists.squares[:-1]).nearest(n_neighbors)


@vector_kernel
def _project(rows, row, directions, which):
    total = np.float32(0)
    for dim in range(directions.shape[1]):
        total += rows[row, dim] * directions[which, dim]
    return total


@kernel
def _search(
    cells,
    points,
    packed,
    starts,
    centres,
    radii,
    order,
    directions,
    separations,
    queries,
    offsets,
    query_radius,
    n_neighbors,
    listed,
    squares,
    lengths,
    limits,
    packed_queries,
    active,
    positions,
    hits,
):
    n_dims = points.shape[1]
    rounding = (n_dims + 4) * _SINGLE_EPSILON
    for step in range(len(order)):
        block = order[step]
        first, stop = starts[block], starts[block + 1]
        margin = rounding * (separations[step] + radii[block] + query_radius)
        widest = 0.0
        for query in range(len(queries)):
            widest = max(widest, limits[query])
        if separations[step] - radii[block] - query_radius - margin > np.sqrt(widest):
            continue
        nearest = np.float32(np.inf)
        for member in range(first, stop):
            nearest = min(nearest, _project(packed, member, directions, step))
        reach = separations[step] + nearest - margin
        n_active = 0
        for query in range(len(queries)):
            gap = max(reach - _project(offsets, query, directions, step), 0.0)
            active[n_active] = query
            positions[n_active] = queries[query]
            n_active += gap * gap <= limits[query]
        for tile in range(0, n_active, QUERIES_PER_TILE):
            some = positions[tile : min(tile + QUERIES_PER_TILE, n_active)]
            pack_queries(points, some, centres[block], packed_queries)
            screened = np.dot(packed_queries[: len(some)], packed[first:stop].T)
            for row in range(len(some)):
                query = active[tile + row]
                slack = 2 * rounding * (packed_queries[row, n_dims] + radii[block] ** 2) + _SINGLE_TINY
                limit = limits[query]
                threshold = np.float32(limit * (1 + rounding) + slack)
                any_hit = False
                for member in range(stop - first):
                    any_hit |= screened[row, member] <= threshold
                if not any_hit:
                    continue
                n_hits = 0
                for member in range(stop - first):
                    hits[n_hits] = member
                    n_hits += screened[row, member] <= threshold
                length = lengths[query]
                for hit in range(n_hits):
                    member = hits[hit]
                    if screened[row, member] > threshold or first + member == some[row]:
                        continue
                    square = squared_distance(points, some[row], first + member)
                    listed[query, length] = cells[first + member]
                    squares[query, length] = square
                    length += square <= limit
                    if length == listed.shape[1]:
                        limit = cut(listed, squares, query, cells[some[row]], length, n_neighbors)
                        threshold = np.float32(limit * (1 + rounding) + slack)
                        length = n_neighbors
                lengths[query], limits[query] = length, limit
    for query in range(len(queries)):
        cut(listed, squares, query, cells[queries[query]], lengths[query], n_neighbors)

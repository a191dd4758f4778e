"""Nearest cells by shortest path, taking a graph's weights as the lengths of its edges."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from sc_metrics._core.neighbors.lists import Neighbors, Summary
from sc_metrics._core.neighbors.ties import tie_break
from sc_metrics._runtime.jit import kernel
from sc_metrics._runtime.tasks import Runner, spans

_CELLS_PER_TASK = 2048  # each source marks the nodes that it reaches with its own uint16
_SLOT_BITS = 2**12 - 1  # room for the longest list that LISI allows


class _Edges(NamedTuple):
    """Each node's shortest edges, shortest first, at positions `starts[node]` to `stops[node]`."""

    starts: np.ndarray
    stops: np.ndarray
    targets: np.ndarray
    lengths: np.ndarray


class _Frontier(NamedTuple):
    """Per reached node: its distance, its next edge to try, the end of its edges, and the path length on offer."""

    distances: np.ndarray
    edges: np.ndarray
    stops: np.ndarray
    offers: np.ndarray
    offer_bits: np.ndarray


def map_path_neighbors(
    summarize: Callable[[np.ndarray, Neighbors], Summary],
    graph: sparse.csr_array,
    n_neighbors: int,
    runner: Runner,
    *,
    parts: np.ndarray | None = None,
    queries: np.ndarray | None = None,
) -> Iterator[tuple[np.ndarray, Summary]]:
    """Yield blocks of cells, each with `summarize(cells, their neighbours)`. Paths never leave a cell's part."""
    n_cells = graph.shape[0]
    starts = graph.indptr.astype(np.int64)
    edges = _Edges(starts, starts[:-1].copy(), graph.indices.astype(np.uint32), graph.data.astype(np.float64))
    parts = np.zeros(n_cells, np.int64) if parts is None else parts.astype(np.int64)

    def sort(edges: _Edges, span: slice) -> None:
        _sort_edges(*edges, parts, span.start, span.stop, n_neighbors)

    list(runner.local().map(sort, edges, spans(0, n_cells, _CELLS_PER_TASK), "shortest paths"))
    # Sources that are close in the graph walk the same edges, which are then still in cache.
    sources = reverse_cuthill_mckee(graph, symmetric_mode=True).astype(np.int64)
    sources = sources if queries is None else sources[queries[sources]]
    tasks = [sources[span] for span in spans(0, len(sources), _CELLS_PER_TASK)]
    return zip(tasks, runner.map(_walk, (edges, n_neighbors, summarize), tasks, "shortest paths"), strict=True)


def _walk(shared: tuple[_Edges, int, Callable[[np.ndarray, Neighbors], Summary]], sources: np.ndarray) -> Summary:
    edges, n_neighbors, summarize = shared
    found = Neighbors.empty(len(sources), n_neighbors)
    (distances, offers), (next_edges, stops) = np.empty((2, n_neighbors)), np.empty((2, n_neighbors), np.int64)
    frontier = _Frontier(distances, next_edges, stops, offers, offers.view(np.int64))
    _dijkstra(edges, sources, found, frontier, np.zeros(len(edges.stops), np.uint16))
    return summarize(sources, found)


@kernel
def _sort_edges(
    starts: np.ndarray,
    stops: np.ndarray,
    targets: np.ndarray,
    lengths: np.ndarray,
    parts: np.ndarray,
    first_node: int,
    stop_node: int,
    n_kept: int,
) -> None:
    """Insertion-sort each node's edges in place. Only its `n_kept` shortest can lead to one of that many nearest."""
    for node in range(first_node, stop_node):
        for edge in range(starts[node], starts[node + 1]):
            target, length = targets[edge], lengths[edge]
            if target == node or parts[target] != parts[node]:
                continue
            slot = stops[node]
            while slot > starts[node] and (
                length < lengths[slot - 1]
                or (length == lengths[slot - 1] and tie_break(node, target) < tie_break(node, targets[slot - 1]))
            ):
                targets[slot], lengths[slot] = targets[slot - 1], lengths[slot - 1]
                slot -= 1
            targets[slot], lengths[slot] = target, length
            stops[node] = min(stops[node] + 1, starts[node] + n_kept)


@kernel
def _dijkstra(
    edges: _Edges, sources: np.ndarray, found: Neighbors, frontier: _Frontier, reached_by: np.ndarray
) -> None:
    """Grow each source's list. Every reached node offers only its shortest edge to a new node, so no heap is needed."""
    for row in range(len(sources)):
        mark = row + 1
        node, distance = sources[row], 0.0
        reached_by[node] = mark
        for n_found in range(found.indices.shape[1]):
            frontier.edges[n_found], frontier.stops[n_found] = edges.starts[node], edges.stops[node]
            frontier.distances[n_found] = distance
            _renew_offer(edges, frontier, n_found, reached_by, mark)
            slot = _best_offer(frontier.offer_bits, n_found + 1)
            while frontier.offers[slot] < np.inf and reached_by[edges.targets[frontier.edges[slot]]] == mark:
                _renew_offer(edges, frontier, slot, reached_by, mark)  # its target was reached by another path
                slot = _best_offer(frontier.offer_bits, n_found + 1)
            if frontier.offers[slot] == np.inf:
                break
            node, distance = edges.targets[frontier.edges[slot]], frontier.offers[slot]
            found.indices[row, n_found], found.distances[row, n_found] = node, distance
            reached_by[node] = mark
            _renew_offer(edges, frontier, slot, reached_by, mark)


@kernel
def _renew_offer(edges: _Edges, frontier: _Frontier, slot: int, reached_by: np.ndarray, mark: int) -> None:
    edge = frontier.edges[slot]
    while edge < frontier.stops[slot] and reached_by[edges.targets[edge]] == mark:
        edge += 1
    frontier.edges[slot] = edge
    frontier.offers[slot] = frontier.distances[slot] + edges.lengths[edge] if edge < frontier.stops[slot] else np.inf


@kernel
def _best_offer(offer_bits: np.ndarray, n_slots: int) -> int:
    """Return the slot of the lowest offer, to twelve digits.

    Positive floats sort as their bits do. With the slot in the lowest bits, this is a minimum of integers, which
    uses SIMD where a search for the position of a float would not.
    """
    lowest = offer_bits[0] & ~_SLOT_BITS
    for slot in range(n_slots):
        lowest = min(lowest, (offer_bits[slot] & ~_SLOT_BITS) | slot)
    return lowest & _SLOT_BITS

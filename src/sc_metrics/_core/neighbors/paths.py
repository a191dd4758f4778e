"""Nearest cells by shortest path, taking a graph's weights as the lengths of its edges."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from sc_metrics._core.neighbors.lists import Neighbors
from sc_metrics._core.neighbors.ties import tie_break
from sc_metrics._runtime.jit import kernel
from sc_metrics._runtime.tasks import Runner, spans

Summary = TypeVar("Summary")

_CELLS_PER_TASK = 2048


class _Edges(NamedTuple):
    """Each node's shortest edges, shortest first, at positions `starts[node]` to `stops[node]`."""

    starts: np.ndarray
    stops: np.ndarray
    targets: np.ndarray
    lengths: np.ndarray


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
    edges = _Edges(starts, starts[:-1].copy(), graph.indices.astype(np.int32), graph.data.astype(np.float64))
    parts = np.zeros(n_cells, np.int64) if parts is None else parts.astype(np.int64)

    def sort(edges: _Edges, span: slice) -> None:
        _sort_edges(*edges, parts, span.start, span.stop, n_neighbors)

    list(runner.local().map(sort, edges, spans(0, n_cells, _CELLS_PER_TASK), "shortest paths"))
    sources = np.arange(n_cells) if queries is None else np.flatnonzero(queries)
    tasks = [sources[span] for span in spans(0, len(sources), _CELLS_PER_TASK)]
    return zip(tasks, runner.map(_walk, (edges, n_neighbors, summarize), tasks, "shortest paths"), strict=True)


def _walk(shared: tuple[_Edges, int, Callable[[np.ndarray, Neighbors], Summary]], sources: np.ndarray) -> Summary:
    edges, n_neighbors, summarize = shared
    found = Neighbors.empty(len(sources), n_neighbors)
    cursors, offers = np.empty(n_neighbors + 1, np.int64), np.empty(n_neighbors + 1)
    _dijkstra(*edges, sources, *found, np.zeros(len(edges.stops), np.int32), cursors, offers)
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
    starts: np.ndarray,
    stops: np.ndarray,
    targets: np.ndarray,
    lengths: np.ndarray,
    sources: np.ndarray,
    indices: np.ndarray,
    distances: np.ndarray,
    reached_from: np.ndarray,
    cursors: np.ndarray,
    offers: np.ndarray,
) -> None:
    """Grow each source's list. Every reached node offers only its shortest edge to a new node, so no heap is needed."""
    for row in range(len(sources)):
        source, mark = sources[row], row + 1
        reached_from[source] = mark
        cursors[0], offers[0] = starts[source], 0.0
        n_found = 0
        while n_found < indices.shape[1]:
            best, best_offer = 0, offers[0]
            for slot in range(1, n_found + 1):
                if offers[slot] < best_offer:
                    best, best_offer = slot, offers[slot]
            if best_offer == np.inf:
                break
            node, base = (indices[row, best - 1], distances[row, best - 1]) if best else (source, 0.0)
            edge = cursors[best]
            while edge < stops[node] and reached_from[targets[edge]] == mark:
                edge += 1
            offer = base + lengths[edge] if edge < stops[node] else np.inf
            cursors[best], offers[best] = edge, offer
            # An offer is a lower bound until it is checked, since its target may have been reached meanwhile.
            if offer == best_offer:
                target = targets[edge]
                reached_from[target] = mark
                indices[row, n_found], distances[row, n_found] = target, offer
                n_found += 1
                cursors[n_found], offers[n_found] = starts[target], offer

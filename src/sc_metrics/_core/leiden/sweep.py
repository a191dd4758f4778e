"""Leiden at several resolutions.

Which few cells form a piece hardly depends on the resolution, so the two lowest levels are built once for all
resolutions. Each resolution clusters that small graph, then ends with a whole iteration on the cells themselves,
which can move any cell and split any piece.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from sc_metrics._core.arrays import without_gaps
from sc_metrics._core.leiden.level import Level, Node, first_level, merge_pieces
from sc_metrics._core.leiden.phases import move_nodes, refine
from sc_metrics._runtime.tasks import Runner, spans, stop_if_abandoned

_SHARED_LEVELS = 2
_SHARED_RESOLUTION = 4.0
# Pieces are as good after a few visits per node as after the long tail in which large clusters settle.
_SHARED_VISITS = 3
_COARSE_ITERATIONS = 2
_WINDOW = 2048
# A small graph has few pieces to rearrange, so more is left for its cells to settle, and that costs little.
_SMALL_GRAPH = 5000
_SMALL_GRAPH_ITERATIONS = 3


@dataclass(frozen=True)
class _Start:
    """The cells' graph, renumbered so that neighbours lie close in memory, and the coarse graph over it."""

    cells: Level
    node_of_cell: np.ndarray
    coarse: Level
    piece_of_node: np.ndarray
    coarse_clusters: np.ndarray
    seed: int


def leiden_clusters(
    graph: sparse.csr_array, resolutions: Sequence[float], seed: int, runner: Runner
) -> Iterator[np.ndarray]:
    """Yield each cell's cluster at each resolution. A result does not depend on the other resolutions asked for."""
    (start,) = runner.local().map(_prepare, seed, [graph], "Leiden")
    return runner.map(_cluster, start, resolutions, "Leiden")


def _prepare(seed: int, graph: sparse.csr_array) -> _Start:
    rng = np.random.default_rng([seed, 0])
    node_of_cell = np.empty(graph.shape[0], Node)
    node_of_cell[reverse_cuthill_mckee(graph, symmetric_mode=True)] = np.arange(graph.shape[0])
    cells = coarse = merge_pieces(first_level(graph), node_of_cell)
    penalty = _SHARED_RESOLUTION / cells.strengths.sum()
    clusters, piece_of_node = np.arange(graph.shape[0], dtype=Node), np.arange(graph.shape[0], dtype=Node)
    for _ in range(_SHARED_LEVELS):
        coarse, clusters, pieces = _climb(coarse, clusters, penalty, rng, _SHARED_VISITS)
        piece_of_node = pieces.take(piece_of_node)
    return _Start(cells, node_of_cell, coarse, piece_of_node, clusters, seed)


def _cluster(start: _Start, resolution: float) -> np.ndarray:
    rng = np.random.default_rng([start.seed, 1])
    penalty = resolution / start.cells.strengths.sum()
    clusters = start.coarse_clusters.copy()
    for _ in range(_COARSE_ITERATIONS):
        clusters = _iterate(start.coarse, clusters, penalty, rng)
    clusters = clusters.take(start.piece_of_node)
    for _ in range(_SMALL_GRAPH_ITERATIONS if len(clusters) < _SMALL_GRAPH else 1):
        clusters = _iterate(start.cells, clusters, penalty, rng)
    return clusters.take(start.node_of_cell).astype(np.int32)


def _iterate(level: Level, clusters: np.ndarray, penalty: float, rng: np.random.Generator) -> np.ndarray:
    """Climb until nothing merges. The top level's nodes are the clusters, each connected as every piece is."""
    climbed = []
    while True:
        level, clusters, pieces = _climb(level, clusters, penalty, rng)
        if len(clusters) == len(pieces):
            break
        climbed.append(pieces)
    for below in reversed(climbed):
        pieces = pieces.take(below)
    return pieces


def _climb(
    level: Level, clusters: np.ndarray, penalty: float, rng: np.random.Generator, most_visits: float = np.inf
) -> tuple[Level, np.ndarray, np.ndarray]:
    """Return the next level, its nodes' clusters, and this level's pieces."""
    stop_if_abandoned()
    order = _visiting_order(len(clusters), rng)
    move_nodes(level, clusters, penalty, order, most_visits)
    pieces = without_gaps(refine(level, clusters, penalty, order))
    merged = merge_pieces(level, pieces)
    merged_clusters = np.empty(len(merged.strengths), Node)
    merged_clusters[pieces] = without_gaps(clusters)
    return merged, merged_clusters, pieces


def _visiting_order(n_nodes: int, rng: np.random.Generator) -> np.ndarray:
    """Shuffle nodes within windows, so that the order is random and yet their edges are read from cache."""
    order = np.arange(n_nodes, dtype=Node)
    for window in spans(0, n_nodes, _WINDOW):
        rng.shuffle(order[window])
    return order

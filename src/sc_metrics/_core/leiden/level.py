"""One level of Leiden's hierarchy: a graph whose nodes are pieces of the level below."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from sc_metrics._runtime.jit import kernel

# Unsigned indices spare numba a test for negative ones at every access.
Node = np.uint32


class Level(NamedTuple):
    """A symmetric graph in CSR form without self-loops. A node's strength includes the edges merged into it."""

    starts: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    strengths: np.ndarray


class Tally(NamedTuple):
    """Scratch space: the weight into each cluster, all zero between uses, and a list of the clusters seen."""

    weights: np.ndarray
    seen: np.ndarray


def first_level(graph: sparse.csr_array) -> Level:
    """Return a graph with at least one edge as a level. Modularity does not depend on the weights' scale."""
    # A weight that rounded to 0 would look like an unseen cluster in a tally.
    weights = np.maximum(graph.data / graph.data.max(), np.finfo(np.float32).tiny).astype(np.float32, copy=False)
    strengths = sparse.csr_array((weights, graph.indices, graph.indptr), graph.shape) @ np.ones(graph.shape[0])
    return Level(graph.indptr.astype(Node), graph.indices.astype(Node), weights, strengths)


def new_tally(n_clusters: int) -> Tally:
    """Return an empty tally."""
    return Tally(np.zeros(n_clusters, np.float32), np.empty(n_clusters + 1, Node))


@kernel
def tally_edges(level: Level, node: int, clusters: np.ndarray, tally: Tally, n_seen: np.uint64) -> np.uint64:
    """Add a node's edges to a tally that has seen `n_seen` clusters, and return how many it has seen now."""
    for edge in range(level.starts[node], level.starts[node + 1]):
        cluster = clusters[level.targets[edge]]
        # Always write, and advance only for a new cluster: a branch here would be unpredictable.
        tally.seen[n_seen] = cluster
        n_seen += np.uint64(tally.weights[cluster] == 0)
        tally.weights[cluster] += level.weights[edge]
    return n_seen


def merge_pieces(level: Level, pieces: np.ndarray) -> Level:
    """Return the level in which each piece, numbered from 0 without gaps, is one node."""
    strengths = np.bincount(pieces, level.strengths)
    n_nodes, n_pieces, room = len(pieces), len(strengths), len(level.targets) + 1
    merged = Level(np.zeros(n_pieces + 1, Node), np.empty(room, Node), np.empty(room, np.float32), strengths)
    _merge(level, pieces, np.full(n_pieces, n_nodes, Node), np.empty(n_nodes, Node), merged, new_tally(n_pieces))
    return Level(merged.starts, merged.targets[: merged.starts[-1]], merged.weights[: merged.starts[-1]], strengths)


@kernel
def _merge(
    level: Level, pieces: np.ndarray, first_member: np.ndarray, next_member: np.ndarray, merged: Level, tally: Tally
) -> None:
    end = len(pieces)
    for node in range(len(pieces)):
        next_member[node] = first_member[pieces[node]]
        first_member[pieces[node]] = node
    n_edges = np.uint64(0)
    for piece in range(len(first_member)):
        n_seen = np.uint64(0)
        member = first_member[piece]
        while member != end:
            n_seen = tally_edges(level, member, pieces, tally, n_seen)
            member = next_member[member]
        for slot in range(n_seen):
            other = tally.seen[slot]
            merged.targets[n_edges], merged.weights[n_edges] = other, tally.weights[other]
            n_edges += np.uint64(other != piece)
            tally.weights[other] = 0
        merged.starts[piece + 1] = n_edges

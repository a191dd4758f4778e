"""Leiden's two decisions at each level: which cluster a node is in, and which piece of that cluster.

Joining a set of nodes gains the weight of the node's edges into it, less `penalty` x the node's strength x the
set's. With `penalty` the resolution over the total strength, that is the gain in modularity.
"""

import numpy as np

from sc_metrics._core.leiden.level import Level, Node, Tally, new_tally, tally_edges
from sc_metrics._runtime.jit import kernel

# A move must gain more than the rounding in a tally, or a node could swing between two clusters for ever.
_LEAST_GAIN = 1e-5


def move_nodes(level: Level, clusters: np.ndarray, penalty: float, order: np.ndarray, most_visits: float) -> None:
    """Move nodes to their best cluster, in place. Only the neighbours of a node that moved are visited again.

    It ends when no node wants to move, or after `most_visits` visits per node on average.
    """
    n_nodes = len(clusters)
    totals, sizes = np.bincount(clusters, level.strengths, n_nodes), np.bincount(clusters, minlength=n_nodes)
    vacant = np.argsort(sizes > 0, kind="stable").astype(Node)
    n_vacant = n_nodes - np.count_nonzero(sizes)
    queue, queued = np.append(order, Node(0)), np.ones(n_nodes, np.uint8)
    state = totals, sizes, vacant, n_vacant, queue, queued, new_tally(n_nodes)
    _move_nodes(level, clusters, penalty, float(most_visits * n_nodes), *state)


@kernel
def _move_nodes(
    level: Level,
    clusters: np.ndarray,
    penalty: float,
    visits_left: float,
    totals: np.ndarray,
    sizes: np.ndarray,
    vacant: np.ndarray,
    n_vacant: int,
    queue: np.ndarray,
    queued: np.ndarray,
    tally: Tally,
) -> None:
    head, tail = 0, len(clusters)
    while head != tail and visits_left > 0:
        visits_left -= 1
        node = queue[head]
        head = head + 1 if head + 1 < len(queue) else 0
        queued[node] = 0
        own, strength = clusters[node], level.strengths[node]
        n_seen = tally_edges(level, node, clusters, tally, np.uint64(0))
        best = own
        best_gain = tally.weights[own] - penalty * strength * (totals[own] - strength) + _LEAST_GAIN * strength
        for slot in range(n_seen):
            cluster = tally.seen[slot]
            gain = tally.weights[cluster] - penalty * strength * totals[cluster]
            tally.weights[cluster] = 0
            if gain > best_gain:
                best, best_gain = cluster, gain
        if best_gain < 0 and sizes[own] > 1:  # better off in a cluster of its own
            n_vacant -= 1
            best = vacant[n_vacant]
        if best == own:
            continue
        clusters[node] = best
        totals[own] -= strength
        totals[best] += strength
        sizes[own] -= 1
        sizes[best] += 1
        if not sizes[own]:
            vacant[n_vacant] = own
            n_vacant += 1
        for edge in range(level.starts[node], level.starts[node + 1]):
            target = level.targets[edge]
            revisit = (clusters[target] != best) & (queued[target] == 0)
            queue[tail] = target
            queued[target] += revisit
            tail = tail + revisit if tail + revisit < len(queue) else 0


def refine(level: Level, clusters: np.ndarray, penalty: float, order: np.ndarray) -> np.ndarray:
    """Split clusters into connected pieces, and return each node's piece, named after one of its nodes.

    Every node starts alone. One that is still alone joins the best piece of its cluster that it has an edge to,
    provided that both are well connected to the rest of the cluster.
    """
    n_nodes = len(clusters)
    pieces, totals = np.arange(n_nodes, dtype=Node), np.bincount(clusters, level.strengths)
    state = level.strengths.copy(), np.empty(n_nodes), np.ones(n_nodes, bool)
    _refine(level, clusters, penalty, totals, order, pieces, *state, new_tally(n_nodes))
    return pieces


@kernel
def _refine(
    level: Level,
    clusters: np.ndarray,
    penalty: float,
    totals: np.ndarray,
    order: np.ndarray,
    pieces: np.ndarray,
    piece_totals: np.ndarray,
    to_rest: np.ndarray,
    alone: np.ndarray,
    tally: Tally,
) -> None:
    for node in range(len(clusters)):
        inside = np.float32(0)
        for edge in range(level.starts[node], level.starts[node + 1]):
            inside += level.weights[edge] * np.float32(clusters[level.targets[edge]] == clusters[node])
        to_rest[node] = inside
    for node in order:
        own, strength = clusters[node], level.strengths[node]
        if not alone[node] or to_rest[node] < penalty * strength * (totals[own] - strength):
            continue
        best, best_gain, best_link = node, 0.0, np.float32(0)
        for slot in range(tally_edges(level, node, pieces, tally, np.uint64(0))):
            piece = tally.seen[slot]
            link, total = tally.weights[piece], piece_totals[piece]
            tally.weights[piece] = 0
            gain = link - penalty * strength * total
            if (
                gain > best_gain
                and clusters[piece] == own
                and to_rest[piece] >= penalty * total * (totals[own] - total)
            ):
                best, best_gain, best_link = piece, gain, link
        if best != node:
            pieces[node] = best
            alone[best] = False
            piece_totals[best] += strength
            to_rest[best] += to_rest[node] - 2 * best_link

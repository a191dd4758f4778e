"""Silhouette widths in a weighted network, where the distance is 1 - weight, in time linear in the edges."""

import numpy as np
from scipy import sparse

from sc_metrics._core.silhouette.formula import width
from sc_metrics._runtime.jit import allocating_kernel


def network_widths(graph: sparse.csr_array, clusters: np.ndarray) -> np.ndarray:
    """Return each node's width. `graph` has no loops or repeated entries; `clusters` are codes for two or more."""
    sizes = np.bincount(clusters)
    own_sums, between = _distances(graph.indptr, graph.indices, graph.data, clusters.astype(np.int32), sizes)
    return width(own_sums, sizes[clusters], between)


@allocating_kernel
def _distances(
    starts: np.ndarray, neighbours: np.ndarray, weights: np.ndarray, clusters: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each node's summed distance to its own cluster, and its mean distance to the nearest other."""
    own_sums = np.empty(len(clusters))
    between = np.ones(len(clusters))  # the distance to any cluster that the node has no edge into
    # Edges are counted apart from their lengths, since "size - summed weight" loses its digits for weights near 1.
    n_edges, lengths = np.zeros(len(sizes), np.int64), np.zeros(len(sizes))
    reached = np.empty(len(sizes), np.int64)
    for node in range(len(clusters)):
        n_reached = 0
        for edge in range(starts[node], starts[node + 1]):
            cluster = clusters[neighbours[edge]]
            if n_edges[cluster] == 0:
                reached[n_reached] = cluster
                n_reached += 1
            n_edges[cluster] += 1
            lengths[cluster] += 1.0 - weights[edge]
        own = clusters[node]
        own_sums[node] = (sizes[own] - 1 - n_edges[own]) + lengths[own]
        for cluster in reached[:n_reached]:
            if cluster != own:
                total = (sizes[cluster] - n_edges[cluster]) + lengths[cluster]
                between[node] = min(between[node], total / sizes[cluster])
            n_edges[cluster], lengths[cluster] = 0, 0.0
    return own_sums, between

"""Connected components, and how much of each label its largest one holds."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph


def components(graph: sparse.csr_array) -> np.ndarray:
    """Return each node's strong component. In a symmetric graph these are the plain ones, found with no transpose."""
    return csgraph.connected_components(graph, connection="strong")[1]


def list_graph(indices: np.ndarray) -> sparse.csr_array:
    """Return the directed graph with an edge from each cell to each of its neighbours. Lists may hold -1."""
    listed = indices >= 0
    starts = np.append(0, np.cumsum(listed.sum(axis=1)))
    return sparse.csr_array((np.ones(starts[-1]), indices[listed], starts), shape=(len(indices), len(indices)))


def within_groups(graph: sparse.csr_array, codes: np.ndarray) -> sparse.csr_array:
    """Return the graph without the edges between cells of different codes."""
    kept = np.flatnonzero(codes.take(graph.indices) == np.repeat(codes, np.diff(graph.indptr)))
    starts = np.searchsorted(kept, graph.indptr).astype(graph.indptr.dtype)
    return sparse.csr_array((graph.data[kept], graph.indices[kept], starts), shape=graph.shape)


def label_connectivity(graph: sparse.csr_array, labels: np.ndarray) -> np.ndarray:
    """Return, by label code, the share of its cells in the largest component of its own subgraph.

    Every stored entry is an edge, and in a directed graph cells must reach each other both ways. Cells coded -1 are
    left out, and a code without cells gets NaN.
    """
    component_of = components(within_groups(graph, labels.astype(np.int32)))
    known = labels >= 0
    sizes = np.bincount(labels[known])
    largest = np.zeros(len(sizes), np.intp)
    np.maximum.at(largest, labels[known], np.bincount(component_of)[component_of[known]])
    return largest / np.where(sizes, sizes, np.nan)

"""Weighted graphs over cells, however they are stored, as symmetric sparse matrices."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from sc_metrics._inputs.embedding import in_memory
from sc_metrics._inputs.keys import check_key

if TYPE_CHECKING:
    from anndata import AnnData

# Weights that were summed in single precision differ by this much between the two directions.
_ASYMMETRY_FROM_ROUNDING = 1e-6


def as_graph(matrix: Any, key: str) -> sparse.csr_array:
    """Return a float64 copy of an undirected graph, without self-loops, stored zeros or repeated entries."""
    matrix = in_memory(matrix)
    shape = np.shape(matrix)
    if len(shape) != 2 or shape[0] != shape[1]:
        raise ValueError(f"The graph {key!r} must be a square matrix, but has shape {shape}.")
    graph = sparse.csr_array(matrix if sparse.issparse(matrix) else np.asarray(matrix, float), dtype=float, copy=True)
    graph.sum_duplicates()
    graph.data[graph.indices == np.repeat(np.arange(shape[0]), np.diff(graph.indptr))] = 0
    graph.eliminate_zeros()
    if not (np.isfinite(graph.data) & (graph.data > 0)).all():
        raise ValueError(f"The graph {key!r} has negative, NaN or infinite weights.")
    asymmetry = abs(graph - graph.T).data.max(initial=0)
    if asymmetry > _ASYMMETRY_FROM_ROUNDING * graph.data.max(initial=0):
        raise ValueError(
            f"The graph {key!r} is not symmetric. Give link strengths such as scanpy's 'connectivities', not its "
            "'distances'; a directed graph G becomes symmetric as G.maximum(G.T)."
        )
    return graph.maximum(graph.T).tocsr() if asymmetry else graph


def read_graph(adata: "AnnData", key: str) -> sparse.csr_array:
    """Return the graph in `obsp[key]`."""
    check_key(key, adata.obsp, "obsp")
    return as_graph(adata.obsp[key], key)

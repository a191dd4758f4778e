"""What scib's functions read from an AnnData, and write to it, under scanpy's keys."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from sc_metrics._core.arrays import Matrix
from sc_metrics._inputs.embedding import in_memory
from sc_metrics._inputs.keys import check_key
from sc_metrics._inputs.measurements import read_expression
from sc_metrics.metrics._neighborhoods import GRAPH_NEIGHBORS
from sc_metrics.metrics._workspace import Workspace

if TYPE_CHECKING:
    from anndata import AnnData

GRAPH = "connectivities"
PCA = "X_pca"

_DISTANCES = "distances"
_PAIRS_CHECKED = 64
# scanpy searches in single precision.
_DISTANCE_TOLERANCE = 1e-3


def has_expression(adata: "AnnData") -> bool:
    """Say whether `X` holds anything."""
    return bool(adata.n_vars) and adata.X is not None


def for_scanpy(expression: Matrix) -> np.ndarray | sparse.csr_matrix:
    """Return expression in a type that every supported scanpy takes."""
    return expression if isinstance(expression, np.ndarray) else sparse.csr_matrix(expression)


def select_genes(adata: "AnnData", genes: Sequence[str]) -> Matrix:
    """Return the named genes' columns of `X`."""
    expression = read_expression(adata, "X")
    if adata.var_names.equals(pd.Index(genes)):
        return expression
    if not adata.var_names.is_unique:
        raise ValueError("Genes cannot be matched by name, since var_names repeat. Call var_names_make_unique().")
    columns = adata.var_names.get_indexer(genes)
    if (columns < 0).any():
        check_key(genes[int(columns.argmin())], adata.var_names, "var_names")
    return expression[:, columns]


def match_cells(first: "AnnData", second: "AnnData") -> np.ndarray | None:
    """Return the row of `second` for each cell of `first`, or -1 for none. It is None if the names cannot tell."""
    if first.obs_names.equals(second.obs_names):
        return np.arange(first.n_obs)
    if not (first.obs_names.is_unique and second.obs_names.is_unique):
        return None
    rows = second.obs_names.get_indexer(first.obs_names)
    return rows if (rows >= 0).any() else None


def graph_parameters(adata: "AnnData") -> dict[str, Any]:
    """Return the options that scanpy recorded for the stored graph."""
    return adata.uns.get("neighbors", {}).get("params", {})


def graph_is_from(adata: "AnnData", work: Workspace) -> bool:
    """Say whether the stored graph was made from this embedding.

    Its recorded name is not enough, since scripts put one method's result after another under the same key.
    So some of the stored distances are measured again.
    """
    from sklearn.metrics import pairwise

    parameters = graph_parameters(adata)
    metric = parameters.get("metric", "euclidean")
    if parameters.get("use_rep") != work.key or not {GRAPH, _DISTANCES} <= set(adata.obsp):
        return False
    stored = sparse.coo_array(in_memory(adata.obsp[_DISTANCES]))
    if not stored.nnz or not work.has_coordinates or metric not in pairwise.distance_metrics():
        return False
    pairs = np.linspace(0, stored.nnz - 1, _PAIRS_CHECKED).astype(int)
    ends = [work.points[cells[pairs], : parameters.get("n_pcs") or None].astype(float) for cells in stored.coords]
    error = np.abs(pairwise.pairwise_distances(*ends, metric=metric).diagonal() - stored.data[pairs])
    return bool(error.max() <= _DISTANCE_TOLERANCE * stored.data[pairs].max())


def store_graph(adata: "AnnData", work: Workspace) -> None:
    """Write an embedding's graph as `scanpy.pp.neighbors` does. A workspace that is a graph is stored already."""
    if not work.has_coordinates:
        return
    near = work.neighborhoods()
    indices, distances = near.lists(GRAPH_NEIGHBORS - 1)
    row_starts = np.arange(work.n_cells + 1) * indices.shape[1]
    adata.obsp[GRAPH] = sparse.csr_matrix(near.graph())
    adata.obsp[_DISTANCES] = sparse.csr_matrix(
        (distances.flatten(), indices.flatten(), row_starts), shape=near.graph().shape
    )
    adata.uns["neighbors"] = {
        "connectivities_key": GRAPH,
        "distances_key": _DISTANCES,
        "params": {
            "n_neighbors": indices.shape[1] + 1,
            "method": "umap",
            "random_state": 0,
            "metric": "euclidean",
            "use_rep": work.key,
        },
    }

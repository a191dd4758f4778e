"""What a metric scores: an embedding or, where a method returns nothing else, a graph."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from sc_metrics._inputs.embedding import read_embedding
from sc_metrics._inputs.graph import read_graph

if TYPE_CHECKING:
    from anndata import AnnData


def read_source(adata: "AnnData", key: str) -> np.ndarray | sparse.csr_array:
    """Return the embedding named `key` or, if only `obsp` has that name, the graph."""
    is_graph = isinstance(key, str) and key in adata.obsp and key not in adata.obsm
    return read_graph(adata, key) if is_graph else read_embedding(adata, key)


def take_cells(source: np.ndarray | sparse.csr_array, cells: np.ndarray) -> np.ndarray | sparse.csr_array:
    """Return an embedding or a graph for some of its cells."""
    return source[cells] if isinstance(source, np.ndarray) else source[cells][:, cells]

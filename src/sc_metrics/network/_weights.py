"""A network's weights, which must lie in [0, 1] for 1 - weight to be a distance."""

from typing import Any

import pandas as pd
from anndata import AnnData
from scipy import sparse

from sc_metrics._inputs.graph import as_graph, read_graph

_EXCESS_FROM_ROUNDING = 1e-6


def read_weights(adjacency: Any, key: str | None) -> tuple[sparse.csr_array, pd.Index]:
    """Return the checked weights of a matrix, or of an AnnData's `obsp[key]`, and the names of the nodes."""
    if isinstance(adjacency, AnnData):
        name = "connectivities" if key is None else key
        graph, nodes = read_graph(adjacency, name), adjacency.obs_names
    elif key is not None:
        raise ValueError(f"key={key!r} names a graph in an AnnData's obsp, but a {type(adjacency).__name__} was given.")
    else:
        name = "adjacency"
        graph = as_graph(adjacency, name)
        nodes = adjacency.index if isinstance(adjacency, pd.DataFrame) else pd.RangeIndex(graph.shape[0])
    largest = graph.data.max(initial=0)
    if largest > 1 + _EXCESS_FROM_ROUNDING:
        raise ValueError(
            f"The weights of {name!r} must lie in [0, 1], since the distance is 1 - weight, but reach {largest:g}. "
            "If they are link strengths, divide them by the largest."
        )
    graph.data.clip(max=1, out=graph.data)
    return graph, nodes

"""scib's graph connectivity."""

from anndata import AnnData

from sc_metrics.metrics.connectivity import score_graph_connectivity
from sc_metrics.scib._call import open_call


def graph_connectivity(adata: AnnData, label_key: str) -> float:
    """Return :func:`sc_metrics.graph_connectivity` of the stored graph: 1 if each label is in one piece."""
    with open_call(adata, label_key=label_key) as call:
        return score_graph_connectivity(call.stored_graph()).value

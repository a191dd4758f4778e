"""Whether each cell type hangs together in the neighbour graph."""

from typing import TYPE_CHECKING, Any, Literal

from sc_metrics._core.components import label_connectivity
from sc_metrics._core.neighbors.search import SearchMetric
from sc_metrics.metrics._call import check_per, open_workspace, present
from sc_metrics.metrics._neighborhoods import GRAPH_NEIGHBORS
from sc_metrics.metrics._score import Score, over_labels
from sc_metrics.metrics._workspace import Workspace

if TYPE_CHECKING:
    from anndata import AnnData
    from distributed import Client


def graph_connectivity(
    adata: "AnnData",
    label_key: str,
    embed: str,
    *,
    n_neighbors: int = GRAPH_NEIGHBORS,
    metric: SearchMetric = "euclidean",
    approximate: bool = False,
    per: Literal["label"] | None = None,
    n_jobs: int | None = None,
    client: "Client | None" = None,
) -> Any:
    """Score whether batches have left the cell types in pieces.

    In scanpy's undirected neighbour graph, keep only the edges within a label. The label scores the share of its cells
    in its largest connected piece, and the result is the mean over labels. It runs from near 0 to 1. A single edge
    joins two pieces, so it sees only gross batch effects. ``per="label"`` returns each label's share. The other
    parameters are those of :func:`leiden_sweep`.

    Examples
    --------
    >>> import anndata, numpy as np, sc_metrics
    >>> in_two_halves = np.c_[[*range(20), *range(100, 120)]]
    >>> adata = anndata.AnnData(obs={"type": ["a"] * 40}, obsm={"X_emb": in_two_halves})
    >>> sc_metrics.graph_connectivity(adata, "type", "X_emb")
    0.5
    """
    check_per(per, ("label",))
    with open_workspace(
        adata, embed, label_key=label_key, metric=metric, approximate=approximate, n_jobs=n_jobs, client=client
    ) as work:
        return present(score_graph_connectivity(work, n_neighbors), per, "graph_connectivity", work)


def score_graph_connectivity(work: Workspace, n_neighbors: int = GRAPH_NEIGHBORS) -> Score:
    """Score the share of each label in its largest component."""
    labels = work.labels()
    near = work.neighborhoods(labels)
    return over_labels(labels, label_connectivity(near.graph(n_neighbors), labels.codes[near.cells]))

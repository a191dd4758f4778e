"""The silhouette of a given partition of a network."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_metrics._core.silhouette.network import network_widths
from sc_metrics._inputs.errors import warn_left_out
from sc_metrics._inputs.groups import Groups, encode_groups, read_column
from sc_metrics._inputs.keys import check_choice
from sc_metrics.network._weights import read_weights


def silhouette(
    adjacency: Any, labels: Any, *, key: str | None = None, per: Literal["node", "cell", "label"] | None = None
) -> float | pd.Series:
    """Score how well `labels` cut a weighted network into clusters.

    The distance between two nodes is 1 - weight, so a missing edge has distance 1; paths are not followed. With a
    as a node's mean distance to the rest of its cluster, and b as that to the nearest other cluster, its width is
    s = (b - a) / max(a, b). A node alone in its cluster, or without any edge, has s = 0.

    Widths run from -1 to 1, and are positive where a node is tied more closely to its own cluster than to any other.
    A width is at most the node's mean weight into its own cluster, so sparse networks score near 0 however clean
    their clusters are. Compare partitions of one network, never different networks.

    Parameters
    ----------
    adjacency
        A symmetric matrix, dense or sparse, of weights in [0, 1], or an AnnData. The diagonal is ignored.
    labels
        Each node's cluster, in the order of the rows, or the name of a column of the AnnData's `obs`. A Series indexed
        by the nodes' names may be in any order. Nodes without a label are left out, with a warning.
    key
        The AnnData's graph in `obsp`; ``"connectivities"`` by default.
    per
        ``"node"``, or ``"cell"`` as in the other metrics, for each node's width; ``"label"`` for each cluster's mean.

    Returns
    -------
    The mean width over nodes, or with `per` a Series by node (`obs_names` for an AnnData) or by label.

    Examples
    --------
    >>> from sc_metrics import network
    >>> weights = [[0, 0.9, 0.2], [0.9, 0, 0], [0.2, 0, 0]]
    >>> network.silhouette(weights, ["a", "a", "b"], per="node").round(3).tolist()
    [0.875, 0.9, 0.0]
    >>> round(network.silhouette(weights, ["a", "a", "b"]), 3)
    0.592
    """
    check_choice("per", per, (None, "node", "cell", "label"))
    graph, nodes = read_weights(adjacency, key)
    clusters = _read_clusters(adjacency, labels, nodes)
    known = clusters.known
    if not known.all():
        warn_left_out([f"Left out {(~known).sum():,} nodes with no value in {clusters.key!r}."])
        graph = graph[known][:, known]
    codes = clusters.codes[known]
    widths = network_widths(graph, codes)
    if per is None:
        return float(widths.mean())
    if per == "label":
        return pd.Series(np.bincount(codes, widths) / clusters.sizes, clusters.names, name="silhouette")
    by_node = np.full(len(nodes), np.nan)
    by_node[known] = widths
    return pd.Series(by_node, nodes, name="silhouette")


def _read_clusters(adjacency: Any, labels: Any, nodes: pd.Index) -> Groups:
    if not isinstance(labels, str):
        clusters = encode_groups(_in_order(labels, nodes), "labels", len(nodes))
    elif isinstance(adjacency, AnnData):
        clusters = encode_groups(read_column(adjacency, labels), labels)
    else:
        raise ValueError(f"labels={labels!r} names a column, which needs an AnnData. Give a label for each node.")
    if not 2 <= len(clusters.names) < clusters.known.sum():
        raise ValueError(
            f"A silhouette needs at least two clusters, and fewer clusters than nodes; {clusters.key!r} has "
            f"{len(clusters.names):,} among {clusters.known.sum():,} labelled nodes."
        )
    return clusters


def _in_order(labels: Any, nodes: pd.Index) -> Any:
    """Put a Series that is indexed by the nodes' names in their order. A bare matrix's rows have no names."""
    named = isinstance(labels, pd.Series) and not isinstance(nodes, pd.RangeIndex) and nodes.is_unique
    return labels.loc[nodes] if named and len(labels) == len(nodes) and nodes.isin(labels.index).all() else labels

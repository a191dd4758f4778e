"""Leiden clusterings, and the columns of `obs` in which scib keeps one per resolution."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_metrics._inputs.groups import encode_groups, read_column
from sc_metrics._inputs.keys import check_key
from sc_metrics._inputs.resolutions import RESOLUTIONS, as_resolutions
from sc_metrics._inputs.seeds import as_seed
from sc_metrics.metrics._workspace import Workspace
from sc_metrics.scib._call import Call
from sc_metrics.scib._stored import store_graph

DEFAULT_RESOLUTIONS = RESOLUTIONS[1::2]

# The first three tell scanpy how to run Leiden, not what to optimise, so they have no effect here.
_OPTIONS = ("flavor", "n_iterations", "directed", "random_state", "obsp", "neighbors_key")


def list_resolutions(
    resolutions: Iterable[float] | None, default: Sequence[float] = DEFAULT_RESOLUTIONS
) -> list[float]:
    """Return the resolutions as they were given, since they are part of column names."""
    values = list(default if resolutions is None else resolutions)
    if not values:
        raise ValueError("resolutions is empty. Give at least one, or leave it out for the default ones.")
    return values


def leiden_input(call: Call, use_rep: str | None, options: dict[str, Any]) -> Workspace:
    """Return what to cluster, and with which seed, given keywords that are meant for `scanpy.tl.leiden`."""
    if unknown := [name for name in options if name not in _OPTIONS]:
        raise TypeError(f"The default clustering does not take {unknown}. Pass cluster_function=scanpy.tl.leiden.")
    key = options.get("obsp")
    if (neighbors_key := options.get("neighbors_key")) is not None:
        check_key(neighbors_key, call.adata.uns, "uns")
        key = call.adata.uns[neighbors_key]["connectivities_key"]
    work = call.graph_of(use_rep) if key is None else call.stored_graph(key)
    return replace(work, seed=as_seed(options.get("random_state", 0)))


def leiden(work: Workspace, resolutions: Sequence[float]) -> list[np.ndarray]:
    """Return the cluster of every cell, with a label or without, at each resolution."""
    as_resolutions([resolution or 1 for resolution in resolutions])  # scripts often start their range at 0
    return work.neighborhoods().clusterings([float(resolution) for resolution in resolutions], work.seed)


def column_name(cluster_key: str, resolution: float) -> str:
    """Return the name of one resolution's column."""
    return f"{cluster_key}_{resolution}"


def missing_resolutions(adata: AnnData, cluster_key: str, resolutions: Sequence[float], force: bool) -> list[float]:
    """Return the resolutions that have no column yet, or all of them with `force`."""
    return [value for value in resolutions if force or column_name(cluster_key, value) not in adata.obs.columns]


def read_clusters(adata: AnnData, column: str) -> np.ndarray:
    """Return a stored clustering as codes."""
    return encode_groups(read_column(adata, column), column).codes


def store_clusterings(adata: AnnData, work: Workspace, cluster_key: str, resolutions: Sequence[float]) -> None:
    """Write each resolution's column, and the graph that was clustered."""
    for resolution, clusters in zip(resolutions, leiden(work, resolutions), strict=True):
        adata.obs[column_name(cluster_key, resolution)] = as_cluster_column(clusters)
    store_graph(adata, work)


def as_cluster_column(clusters: np.ndarray) -> pd.Categorical:
    """Name clusters as scanpy does: "0" for the largest, then "1" and so on."""
    ranks = np.argsort(np.argsort(-np.bincount(clusters), kind="stable"))
    return pd.Categorical.from_codes(ranks[clusters], np.arange(len(ranks)).astype(str))


def choose_best(
    resolutions: Sequence[float], scores: Sequence[float], verbose: bool
) -> tuple[int, tuple[float, float, pd.DataFrame]]:
    """Return the position of the best score, and scib's result: its resolution, the score, and a table of all."""
    best, table = int(np.nanargmax(scores)), pd.DataFrame({"resolution": resolutions, "score": scores})
    if verbose:
        print(table.to_string(index=False))
    return best, (resolutions[best], scores[best], table)

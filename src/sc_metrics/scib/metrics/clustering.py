"""scib's search for the resolution at which a clustering best matches the labels."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pandas as pd
from anndata import AnnData

from sc_metrics._core.agreement import normalized_mutual_information
from sc_metrics._inputs.groups import read_column
from sc_metrics._inputs.resolutions import RESOLUTIONS
from sc_metrics.scib._call import open_call
from sc_metrics.scib._stored import GRAPH, store_graph
from sc_metrics.scib.metrics._clusters import (
    as_cluster_column,
    choose_best,
    column_name,
    leiden,
    leiden_input,
    list_resolutions,
    missing_resolutions,
    read_clusters,
    store_clusterings,
)
from sc_metrics.scib.metrics._columns import cross
from sc_metrics.scib.metrics.nmi import nmi


def get_resolutions(n: int = 20, min: float = 0, max: float = 2) -> list[float]:
    """Return ``n`` equally spaced resolutions above ``min``, of which the last is ``max``.

    Examples
    --------
    >>> get_resolutions(4, min=1, max=2)
    [1.25, 1.5, 1.75, 2.0]
    """
    return [min + (max - min) * step / n for step in range(1, n + 1)]


def cluster_optimal_resolution(
    adata: AnnData,
    label_key: str,
    cluster_key: str | None,
    cluster_function: Callable[..., Any] | None = None,
    metric: Callable[..., float] | None = None,
    resolutions: Iterable[float] | None = None,
    use_rep: str | None = None,
    force: bool = False,
    verbose: bool = True,
    return_all: bool = False,
    metric_kwargs: dict[str, Any] | None = None,
    **kwargs: Any,
) -> tuple[Any, ...]:
    """Cluster at several resolutions, and store the clustering that best matches the labels.

    Parameters
    ----------
    adata
        The data. It gets the columns ``<cluster_key>_<resolution>``, and the best of them as ``cluster_key``.
    label_key, cluster_key
        Columns of ``obs``: the cell types, and the name for the result.
    cluster_function
        Called as ``cluster_function(adata, resolution=, key_added=, **kwargs)``. By default our own Leiden.
    metric
        Called as ``metric(adata, label_key, column, **metric_kwargs)``, and maximised. By default :func:`nmi`.
    resolutions
        By default 0.2, 0.4, ... 2.0.
    use_rep
        The embedding to cluster. Its graph replaces the stored one, unless that was made from it.
        By default the stored graph is clustered.
    force
        Cluster again even if a resolution has its column. Naming ``use_rep`` implies this.
    verbose
        Print the score of each resolution.
    return_all
        Also return a table with the columns ``resolution`` and ``score``.
    metric_kwargs, **kwargs
        For ``metric`` and ``cluster_function``. The default clustering takes scanpy's ``random_state``, ``obsp``
        and ``neighbors_key``, and ignores ``flavor``, ``n_iterations`` and ``directed``.

    Returns
    -------
    tuple
        The best resolution and its score.
    """
    if cluster_key is None:
        cluster_key = "leiden" if cluster_function is None else cluster_function.__name__
    resolutions = list_resolutions(resolutions)
    with open_call(adata, label_key=label_key) as call:
        labels = call.labels()
        missing = missing_resolutions(adata, cluster_key, resolutions, force or use_rep is not None)
        if cluster_function is None and missing:
            store_clusterings(adata, leiden_input(call, use_rep, kwargs), cluster_key, missing)
        elif use_rep is not None:
            store_graph(adata, call.graph_of(use_rep))
    if cluster_function is not None:
        for resolution in missing:
            cluster_function(adata, resolution=resolution, key_added=column_name(cluster_key, resolution), **kwargs)
    columns = [column_name(cluster_key, resolution) for resolution in resolutions]
    if metric is None and not metric_kwargs:
        scores = [normalized_mutual_information(cross(labels, read_clusters(adata, column))) for column in columns]
    else:
        scores = [(metric or nmi)(adata, label_key, column, **(metric_kwargs or {})) for column in columns]
    best, result = choose_best(resolutions, scores, verbose)
    adata.obs[cluster_key] = read_column(adata, columns[best]).array.copy()
    return result if return_all else result[:2]


def opt_louvain(
    adata: AnnData,
    label_key: str,
    cluster_key: str,
    function: Callable[..., float] | None = None,
    resolutions: Iterable[float] | None = None,
    use_rep: str | None = None,
    inplace: bool = True,
    plot: bool = False,
    force: bool = True,
    verbose: bool = True,
    **kwargs: Any,
) -> tuple[Any, ...]:
    """Do what :func:`cluster_optimal_resolution` does, at 0.1, 0.2, ... 2.0, and store only the best clustering.

    It clusters with Leiden, which optimises the same modularity as Louvain. The score is
    ``function(adata, label_key, cluster_key, **kwargs)``, by default the NMI. The result is the best resolution, its
    score and the table of all scores, which ``plot`` draws. Without ``inplace`` the clustering comes fourth and is
    not stored. Without ``force`` an existing ``cluster_key`` is an error. A graph is stored if there was none.
    """
    resolutions = list_resolutions(resolutions, RESOLUTIONS)
    with open_call(adata, label_key=label_key) as call:
        labels = call.labels()
        if cluster_key in adata.obs.columns and not force:
            raise ValueError(f"obs already has {cluster_key!r}. Choose another cluster_key, or pass force=True.")
        work = call.graph_of(use_rep) if GRAPH in adata.obsp or use_rep is not None else call.features()
        columns = [as_cluster_column(clusters) for clusters in leiden(work, resolutions)]
        if GRAPH not in adata.obsp:
            store_graph(adata, work)
    if function is None and not kwargs:
        scores = [normalized_mutual_information(cross(labels, column.codes)) for column in columns]
    else:
        scores = [
            (function or nmi)(trial, label_key, cluster_key, **kwargs)
            for trial in _with_each(adata, cluster_key, columns)
        ]
    best, result = choose_best(resolutions, scores, verbose)
    if plot:
        result[2].plot("resolution", "score", marker="o", legend=False, ylabel="score")
    if not inplace:
        return *result, pd.Series(columns[best], adata.obs_names, name=cluster_key)
    adata.obs[cluster_key] = columns[best]
    return result


def _with_each(adata: AnnData, key: str, columns: list[pd.Categorical]) -> Iterator[AnnData]:
    """Yield one copy of the data again and again, with each column in turn, so that the original stays as it is."""
    trial = adata.to_memory(copy=True)
    for column in columns:
        trial.obs[key] = column
        yield trial

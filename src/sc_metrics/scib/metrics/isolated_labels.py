"""scib's scores of the labels that few batches hold."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_metrics._core import isolated
from sc_metrics._inputs.errors import UndefinedMetricError
from sc_metrics.metrics._workspace import Workspace
from sc_metrics.metrics.isolation import score_isolated_labels_asw
from sc_metrics.scib._call import Call, open_call
from sc_metrics.scib._stored import store_graph
from sc_metrics.scib.metrics._clusters import (
    column_name,
    leiden,
    leiden_input,
    list_resolutions,
    missing_resolutions,
    read_clusters,
)
from sc_metrics.scib.metrics._columns import cross

_CLUSTER_KEY = "iso_label"


def isolated_labels_f1(
    adata: AnnData,
    label_key: str,
    batch_key: str,
    embed: str | None,
    cluster_key: str = _CLUSTER_KEY,
    resolutions: Iterable[float] | None = None,
    iso_threshold: int | None = None,
    verbose: bool = True,
    **kwargs: Any,
) -> Any:
    """Return the mean F1 score of each isolated label's best cluster, from 0 to 1. See :func:`isolated_labels`."""
    return isolated_labels(
        adata, label_key, batch_key, embed, True, cluster_key, resolutions, iso_threshold, verbose=verbose, **kwargs
    )


def isolated_labels_asw(
    adata: AnnData,
    label_key: str,
    batch_key: str,
    embed: str,
    iso_threshold: int | None = None,
    scale: bool = True,
    verbose: bool = True,
) -> float:
    """Return the isolated labels' mean silhouette width, from 0 to 1. See :func:`isolated_labels`."""
    return isolated_labels(
        adata, label_key, batch_key, embed, False, iso_threshold=iso_threshold, scale=scale, verbose=verbose
    )


def isolated_labels(
    adata: AnnData,
    label_key: str,
    batch_key: str,
    embed: str | None,
    cluster: bool = True,
    cluster_key: str = _CLUSTER_KEY,
    resolutions: Iterable[float] | None = None,
    iso_threshold: int | None = None,
    scale: bool = True,
    return_all: bool = False,
    verbose: bool = True,
    **kwargs: Any,
) -> Any:
    """Return :func:`sc_metrics.isolated_labels_f1` or its silhouette twin, or NaN if no label is isolated.

    Parameters
    ----------
    adata
        The data. It is never changed.
    label_key, batch_key
        Columns of ``obs`` with the cell types and the batches.
    embed
        A key of ``obsm``. With None, clusterings are read from any columns ``<cluster_key>_<resolution>``, and
        else made from the stored graph.
    cluster
        Whether to score by F1 or by silhouette width.
    cluster_key, resolutions, **kwargs
        As in :func:`cluster_optimal_resolution`, which includes ``force`` and ``cluster_function``.
    iso_threshold
        A label is isolated if at most this many batches hold it; by default the fewest that hold any label. None is
        if that is the number of batches.
    scale
        Without it, widths run from -1 to 1.
    return_all
        Return a Series with each isolated label's score, which ``verbose`` prints.
    """
    with open_call(adata, batch_key=batch_key, label_key=label_key) as call:
        call.labels()
        if embed is not None:
            call.named(embed)
        elif not cluster:
            raise ValueError("Silhouette widths need coordinates. Name a key of obsm as embed.")
        try:
            chosen = find_isolated(call, iso_threshold)
        except UndefinedMetricError as cause:
            call.cautions.append(f"The isolated label score is NaN. {cause}")
            return pd.Series(dtype=float) if return_all else np.nan
        if cluster:
            values = best_f1(call, _clusterings(call, embed, cluster_key, list_resolutions(resolutions), **kwargs))
        else:
            values = mean_widths(call.named(str(embed)), iso_threshold)
            values = values if scale else 2 * values - 1
    scores = pd.Series(values[chosen], call.labels().names[chosen].rename(None))
    if verbose:
        print(scores.to_string())
    return scores if return_all else float(scores.mean())


def get_isolated_labels(
    adata: AnnData, label_key: str, batch_key: str, iso_threshold: int | None, verbose: bool
) -> list[Any]:
    """Return the labels that :func:`isolated_labels` scores."""
    with open_call(adata, batch_key=batch_key, label_key=label_key) as call:
        try:
            return call.labels(least=1).names[find_isolated(call, iso_threshold)].tolist()
        except UndefinedMetricError as cause:
            call.cautions.append(str(cause))
            return []


def find_isolated(call: Call, most_batches: int | None) -> np.ndarray:
    """Return a mask of the isolated labels, of which there is at least one."""
    n_batches = isolated.batches_per_label(call.labels(least=1).codes, call.batches().codes)
    chosen = isolated.isolated_labels(n_batches, most_batches)
    if not chosen.any():
        raise UndefinedMetricError(f"No label is isolated: each is in more than {most_batches} of the batches.")
    if (n_batches[chosen].max() if most_batches is None else most_batches) == len(call.batches().names):
        raise UndefinedMetricError("No label is isolated, since the threshold is the number of batches.")
    return chosen


def best_f1(call: Call, clusterings: Iterable[np.ndarray]) -> np.ndarray:
    """Return, by label code, the best F1 of any cluster in any clustering."""
    return np.max([isolated.best_f1(cross(call.labels(), clusters)) for clusters in clusterings], axis=0)


def mean_widths(work: Workspace, most_batches: int | None) -> np.ndarray:
    """Return, by label code, the scaled mean width of each isolated label."""
    return np.asarray(score_isolated_labels_asw(work, most_batches).per_label)


def _clusterings(
    call: Call,
    embed: str | None,
    cluster_key: str,
    resolutions: Sequence[float],
    force: bool = False,
    cluster_function: Any = None,
    **options: Any,
) -> list[np.ndarray]:
    adata = call.adata
    missing = missing_resolutions(adata, cluster_key, resolutions, force or embed is not None)
    ready = [read_clusters(adata, column_name(cluster_key, value)) for value in resolutions if value not in missing]
    if not missing:
        return ready
    if cluster_function is None:
        return ready + leiden(leiden_input(call, embed, options), missing)
    copy = adata.to_memory(copy=True)
    if embed is not None:
        store_graph(copy, call.graph_of(embed))
    for resolution in missing:
        cluster_function(copy, resolution=resolution, key_added=cluster_key, **options)
        ready.append(read_clusters(copy, cluster_key))
    return ready

"""Metrics for isolated labels: the cell types that few batches hold, which an integration most easily erases."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from sc_metrics._core.isolated import batches_per_label, best_f1, isolated_labels
from sc_metrics._core.neighbors.search import SearchMetric
from sc_metrics._core.silhouette.widths import Distance, silhouette_widths
from sc_metrics._inputs.errors import UndefinedMetricError
from sc_metrics._inputs.groups import Groups
from sc_metrics._inputs.keys import check_count
from sc_metrics._inputs.seeds import Seed
from sc_metrics.metrics._call import Per, check_per, open_workspace, present
from sc_metrics.metrics._causes import one_group_left
from sc_metrics.metrics._neighborhoods import GRAPH_NEIGHBORS
from sc_metrics.metrics._score import Average, Score, name_list, over_labels
from sc_metrics.metrics._workspace import Workspace
from sc_metrics.metrics.clustering import sweep_contingencies

if TYPE_CHECKING:
    from anndata import AnnData
    from distributed import Client


def isolated_labels_asw(
    adata: "AnnData",
    batch_key: str,
    label_key: str,
    embed: str,
    *,
    max_batches: int | None = None,
    metric: Distance = "euclidean",
    per: Per = None,
    n_jobs: int | None = None,
    client: "Client | None" = None,
) -> Any:
    """Score how far the isolated labels lie from the other cell types.

    This is :func:`label_asw` for the cells of the isolated labels alone, as a mean per label and then over labels. It
    runs from 0 to 1, and 0.5 means that they overlap with other types. Batch effects also set such labels apart, so
    read it beside a score of batch mixing. Other parameters are those of :func:`bras`.

    Parameters
    ----------
    max_batches
        A label is isolated if at most this many batches hold it. By default the labels in the fewest batches are,
        which means all labels if each is in every batch.

    Examples
    --------
    >>> import anndata, numpy as np, sc_metrics
    >>> obs = {"batch": [1, 2, 1, 2, 1, 1], "type": ["common"] * 4 + ["rare"] * 2}
    >>> adata = anndata.AnnData(obs=obs, obsm={"X_emb": np.c_[[0, 1, 2, 3, 9, 9]]})
    >>> sc_metrics.isolated_labels_asw(adata, "batch", "type", "X_emb", per="label").to_dict()
    {'common': nan, 'rare': 1.0}
    """
    check_per(per)
    with open_workspace(adata, embed, batch_key=batch_key, label_key=label_key, n_jobs=n_jobs, client=client) as work:
        return present(score_isolated_labels_asw(work, max_batches, metric), per, "isolated_labels_asw", work)


def isolated_labels_f1(
    adata: "AnnData",
    batch_key: str,
    label_key: str,
    embed: str,
    *,
    max_batches: int | None = None,
    resolutions: Iterable[float] | float | None = None,
    n_neighbors: int = GRAPH_NEIGHBORS,
    metric: SearchMetric = "euclidean",
    approximate: bool = False,
    per: Literal["label"] | None = None,
    rng: Seed = 0,
    n_jobs: int | None = None,
    client: "Client | None" = None,
) -> Any:
    """Score whether clustering finds the isolated labels.

    For a label and a cluster, F1 is twice the cells that they share over the sum of their sizes. Each isolated label
    gets the best F1 of any cluster in a :func:`leiden_sweep`, and the result is their mean. It runs from 0 to 1.
    ``max_batches`` is as in :func:`isolated_labels_asw`, ``per="label"`` returns each label's F1, and the other
    parameters are those of :func:`leiden_sweep`.
    """
    check_per(per, ("label",))
    with open_workspace(
        adata,
        embed,
        batch_key=batch_key,
        label_key=label_key,
        resolutions=resolutions,
        metric=metric,
        approximate=approximate,
        rng=rng,
        n_jobs=n_jobs,
        client=client,
    ) as work:
        return present(score_isolated_labels_f1(work, max_batches, n_neighbors), per, "isolated_labels_f1", work)


def score_isolated_labels_asw(work: Workspace, max_batches: int | None = None, metric: Distance = "euclidean") -> Score:
    """Score the silhouette widths of the isolated labels' cells, and compute no others."""
    batches, labels = work.batches(), work.labels(several=True)
    usable = work.usable(batches, labels, metric=metric)
    isolated, notes = _isolated(labels, batches, usable, max_batches)
    codes = np.where(usable, labels.codes, -1)
    widths = silhouette_widths(work.points, codes, work.runner, metric=metric, queries=isolated[codes])
    if np.isnan(widths).all():
        raise one_group_left(labels)
    return Average("mean", labels).score((widths + 1) / 2, notes)


def score_isolated_labels_f1(
    work: Workspace, max_batches: int | None = None, n_neighbors: int = GRAPH_NEIGHBORS
) -> Score:
    """Score the best cluster of each isolated label over the workspace's resolutions."""
    batches, labels = work.batches(), work.labels(several=True)
    usable = work.usable(batches, labels, metric=work.search_metric)
    isolated, notes = _isolated(labels, batches, usable, max_batches)
    tables = sweep_contingencies(work, work.resolutions, n_neighbors, batches)
    best = np.max([best_f1(table) for table in tables], axis=0)
    return over_labels(labels, np.where(isolated[: len(best)], best, np.nan), notes)


def _isolated(
    labels: Groups, batches: Groups, usable: np.ndarray, max_batches: int | None
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return a mask of the isolated labels among the `usable` cells, and a note that names them."""
    if max_batches is not None:
        check_count("max_batches", max_batches)
    n_batches = batches_per_label(labels.codes, np.where(usable, batches.codes, -1))
    isolated = isolated_labels(n_batches, max_batches)
    if not isolated.any():
        raise UndefinedMetricError(f"Every label in {labels.key!r} is in more than {max_batches} of the batches.")
    which = "no label is in fewer batches than the others, so all are scored"
    if not isolated[n_batches > 0].all():
        which = (
            f"scored the labels in at most {n_batches[isolated].max()} of the batches: {name_list(labels, isolated)}"
        )
    return isolated, (which,)

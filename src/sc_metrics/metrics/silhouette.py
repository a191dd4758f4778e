"""Metrics built on silhouette widths: BRAS, Batch ASW and cell-type ASW."""

from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from sc_metrics._core.silhouette.formula import Between
from sc_metrics._core.silhouette.widths import Distance, silhouette_widths
from sc_metrics._inputs.groups import Groups
from sc_metrics._inputs.keys import check_choice
from sc_metrics.metrics._call import Per, check_per, open_workspace, present
from sc_metrics.metrics._causes import UNPAIRED, all_unpaired, one_group_left
from sc_metrics.metrics._score import Average, Score, left_out_note
from sc_metrics.metrics._workspace import Workspace

if TYPE_CHECKING:
    from anndata import AnnData
    from distributed import Client


def bras(
    adata: "AnnData",
    batch_key: str,
    label_key: str,
    embed: str,
    *,
    metric: Distance = "cosine",
    between_cluster_distances: Literal["mean_other", "furthest"] = "mean_other",
    per: Per = None,
    n_jobs: int | None = None,
    client: "Client | None" = None,
) -> Any:
    """Score how well batches mix within each cell type: the batch-removal-adapted silhouette (BRAS).

    Within a label, let a be a cell's mean distance to the rest of its batch and b its mean distance to all cells
    of the other batches. The cell scores ``1 - abs(b - a) / max(a, b)``. BRAS is the mean per label, then over
    labels. It runs from 0 (batches apart) to 1 (mixed), and unlike :func:`batch_asw` it sees nested batch effects.
    A label with one batch, or with as many batches as cells, is left out.

    Parameters
    ----------
    adata
        The data. It is never changed.
    batch_key, label_key
        Columns of ``obs`` with the batches and the cell types.
    embed
        A key of ``obsm``, or ``"X"``.
    metric
        ``"cosine"``, which takes linear time, ``"euclidean"``, or any other distance that scikit-learn knows.
    between_cluster_distances
        ``"furthest"`` takes b from the furthest other batch alone, which is stricter.
    per
        ``"cell"`` or ``"label"`` returns a Series of those scores, NaN where left out, instead of a float.
    n_jobs
        The most threads to use; by default one per core. It never changes the result.
    client
        A ``dask.distributed`` client on which to run the work.

    References
    ----------
    Rautenstrauch and Ohler, "Shortcomings of silhouette in single-cell integration benchmarking",
    Nature Biotechnology, doi:10.1038/s41587-025-02743-4.

    Examples
    --------
    >>> import sc_metrics
    >>> adata = sc_metrics.simulate.scenario("strong")
    >>> sc_metrics.bras(adata, "batch", "cell_type", "X_pca") < 0.9
    True
    >>> sc_metrics.batch_asw(adata, "batch", "cell_type", "X_pca") > 0.98
    True
    """
    check_choice("between_cluster_distances", between_cluster_distances, ("mean_other", "furthest"))
    check_per(per)
    with open_workspace(adata, embed, batch_key=batch_key, label_key=label_key, n_jobs=n_jobs, client=client) as work:
        return present(score_bras(work, metric, between_cluster_distances), per, "bras", work)


def batch_asw(
    adata: "AnnData",
    batch_key: str,
    label_key: str,
    embed: str,
    *,
    metric: Distance = "euclidean",
    per: Per = None,
    n_jobs: int | None = None,
    client: "Client | None" = None,
) -> Any:
    """Score batch mixing by the classic average silhouette width, as scib's ``silhouette_batch`` does.

    This is :func:`bras`, with the same parameters, except that b is the mean distance to the *nearest* other batch.
    It runs from 0 to 1. When samples are nested in sites, the nearest batch is a sibling from the same site, so the
    score stays high however far apart the sites are. Use it to compare with published tables, not to decide.
    """
    check_per(per)
    with open_workspace(adata, embed, batch_key=batch_key, label_key=label_key, n_jobs=n_jobs, client=client) as work:
        return present(score_batch_asw(work, metric), per, "batch_asw", work)


def label_asw(
    adata: "AnnData",
    label_key: str,
    embed: str,
    *,
    metric: Distance = "euclidean",
    per: Per = None,
    n_jobs: int | None = None,
    client: "Client | None" = None,
) -> Any:
    """Score how far apart the cell types lie: the average silhouette width of the labels.

    Let a be a cell's mean distance to the rest of its label and b that to the nearest other label. With
    ``s = (b - a) / max(a, b)`` the cell scores ``(s + 1) / 2``, and the result is the mean over cells. It runs from
    0 to 1, and 0.5 means that labels overlap. It rewards round, compact types, so it can rank embeddings
    differently from clustering (:func:`leiden_ari`). The parameters are those of :func:`bras`.
    """
    check_per(per)
    with open_workspace(adata, embed, label_key=label_key, n_jobs=n_jobs, client=client) as work:
        return present(score_label_asw(work, metric), per, "label_asw", work)


def score_bras(work: Workspace, metric: Distance = "cosine", between: Between = "mean_other") -> Score:
    """Score batch mixing within labels, by any rule for the distance between batches."""
    batches, labels = work.batches(), work.labels()
    widths = cell_widths(work, batches, labels, metric, between)
    if np.isnan(widths).all():
        raise all_unpaired(labels, batches)
    average = Average("mean", labels)
    per_cell = 1 - np.abs(widths)
    per_label = average.per_label(per_cell, labels)
    notes = left_out_note(labels, np.isnan(per_label), UNPAIRED)
    return Score(average.over_labels(per_label), per_cell, per_label, notes, average)


def score_batch_asw(work: Workspace, metric: Distance = "euclidean") -> Score:
    """Score batch mixing within labels against the nearest other batch."""
    return score_bras(work, metric, "nearest")


def score_label_asw(work: Workspace, metric: Distance = "euclidean") -> Score:
    """Score the separation of the labels."""
    labels = work.labels(several=True)
    widths = cell_widths(work, labels, None, metric, "nearest")
    if np.isnan(widths).all():
        raise one_group_left(labels)
    # The mean over cells, taken label by label so that it also holds for a sample that is stratified by label.
    sizes = np.bincount(labels.codes[work.usable(labels, metric=metric)], minlength=len(labels.names))
    return Average("mean", labels, sizes).score((widths + 1) / 2)


def cell_widths(
    work: Workspace, groups: Groups, within: Groups | None, metric: Distance, between: Between
) -> np.ndarray:
    """Return each cell's silhouette width among `groups`, over all cells or within its group in `within`."""
    return silhouette_widths(
        work.points,
        np.where(work.usable(groups, metric=metric), groups.codes, -1),
        work.runner,
        parts=None if within is None else within.codes,
        metric=metric,
        between=between,
        queries=None if metric == "cosine" else work.queries,  # linear time needs no sample
    )

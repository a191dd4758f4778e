"""scib-metrics' silhouette scores."""

from typing import Literal, get_args

import numpy as np

from sc_metrics._core.isolated import batches_per_label
from sc_metrics._core.isolated import isolated_labels as isolated_mask
from sc_metrics._core.silhouette.formula import Between
from sc_metrics._inputs.keys import check_choice
from sc_metrics.metrics.isolation import score_isolated_labels_asw
from sc_metrics.metrics.silhouette import score_bras, score_label_asw
from sc_metrics.scib_metrics._arrays import open_points

Metric = Literal["euclidean", "cosine"]


def silhouette_label(
    X: np.ndarray, labels: np.ndarray, rescale: bool = True, chunk_size: int = 256, metric: Metric = "euclidean"
) -> float:
    """Score how far apart the cell types lie: :func:`sc_metrics.label_asw` on arrays.

    Parameters
    ----------
    X
        Cells x dimensions.
    labels
        Each cell's type.
    rescale
        False returns the mean width itself, from -1 to 1, instead of a score from 0 to 1.
    chunk_size
        Has no effect: memory is bounded anyway.
    metric
        ``"euclidean"`` or ``"cosine"``.

    Examples
    --------
    >>> silhouette_label(np.array([[0.0], [0.0], [5.0], [5.0]]), ["B", "B", "T", "T"])
    1.0
    """
    check_options(metric)
    with open_points(X, labels=labels) as work:
        return _rescaled(score_label_asw(work, metric).value, rescale)


def silhouette_batch(
    X: np.ndarray,
    labels: np.ndarray,
    batch: np.ndarray,
    rescale: bool = True,
    chunk_size: int = 256,
    metric: Metric = "euclidean",
    between_cluster_distances: Between = "nearest",
) -> float:
    """Score batch mixing within labels: :func:`sc_metrics.batch_asw` on arrays. It misses nested batch effects.

    ``rescale=False`` returns the mean absolute width, which is 1 less the score. ``between_cluster_distances`` of
    ``"mean_other"`` or ``"furthest"`` gives :func:`bras`. The other parameters are :func:`silhouette_label`'s.
    """
    check_options(metric, between_cluster_distances)
    with open_points(X, batches=batch, labels=labels) as work:
        score = score_bras(work, metric, between_cluster_distances).value
    return score if rescale else 1 - score


def bras(
    X: np.ndarray,
    labels: np.ndarray,
    batch: np.ndarray,
    chunk_size: int = 256,
    metric: Metric = "cosine",
    between_cluster_distances: Literal["mean_other", "furthest"] = "mean_other",
) -> float:
    """Score batch mixing within labels, from 0 to 1: :func:`sc_metrics.bras` on arrays."""
    return silhouette_batch(X, labels, batch, metric=metric, between_cluster_distances=between_cluster_distances)


def isolated_labels(
    X: np.ndarray, labels: np.ndarray, batch: np.ndarray, rescale: bool = True, iso_threshold: int | None = None
) -> float:
    """Return the mean, over the labels that few batches hold, of their cells' :func:`silhouette_label` score.

    A label is isolated if at most ``iso_threshold`` batches hold it, or by default if no label is in fewer. So when
    every label is in every batch, all are isolated. If none is, the result is NaN with a warning.
    """
    with open_points(X, batches=batch, labels=labels) as work:
        if iso_threshold is not None:
            n_batches = batches_per_label(work.labels(several=True).codes, work.batches().codes)
            if not isolated_mask(n_batches, iso_threshold).any():
                work.caution(f"The isolated-label score is NaN. Every label is in more than {iso_threshold} batches.")
                return np.nan
        return _rescaled(score_isolated_labels_asw(work, iso_threshold).value, rescale)


def check_options(metric: str, between: str = "nearest") -> None:
    """Refuse a distance, or a rule for the distance between groups, that scib-metrics does not offer."""
    check_choice("metric", metric, get_args(Metric))
    check_choice("between_cluster_distances", between, get_args(Between))


def _rescaled(score: float, rescale: bool) -> float:
    return score if rescale else 2 * score - 1

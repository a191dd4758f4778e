"""scib-metrics' comparisons of clusters with the cell types."""

import numpy as np

from sc_metrics._inputs.resolutions import RESOLUTIONS, as_resolutions
from sc_metrics.metrics.agreement import score_kmeans_ari, score_kmeans_nmi
from sc_metrics.metrics.clustering import sweep_table
from sc_metrics.scib_metrics._arrays import open_lists, open_points
from sc_metrics.scib_metrics.nearest_neighbors import NeighborsResults


def nmi_ari_cluster_labels_kmeans(X: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """Return the ``"nmi"`` and ``"ari"`` between the labels and a k-means clustering with as many clusters.

    As in scib-metrics, k-means runs once from a fixed seed. Another start can move the ARI by several hundredths.
    """
    with open_points(X, labels=labels) as work:
        return {"nmi": score_kmeans_nmi(work, n_starts=1).value, "ari": score_kmeans_ari(work, n_starts=1).value}


def nmi_ari_cluster_labels_leiden(
    X: NeighborsResults,
    labels: np.ndarray,
    optimize_resolution: bool = True,
    resolution: float = 1.0,
    n_jobs: int = 1,
    seed: int = 42,
) -> dict[str, float]:
    """Return the ``"nmi"`` and ``"ari"`` between the labels and a Leiden clustering of the lists' UMAP graph.

    Parameters
    ----------
    X
        The neighbour lists.
    labels
        Each cell's type.
    optimize_resolution
        Try the resolutions 0.2, 0.4, ... 2.0, and report both scores at the one with the best NMI.
    resolution
        The resolution to use otherwise.
    n_jobs
        The most threads to use, or -1 for one per core. It never changes the result.
    seed
        Different seeds can move the ARI by a few hundredths.
    """
    resolutions = RESOLUTIONS[1::2] if optimize_resolution else as_resolutions(resolution)
    with open_lists(X, labels=labels, rng=seed, n_jobs=n_jobs) as work:
        sweep = sweep_table(work, resolutions, work.n_others + 1)
    best = sweep.iloc[sweep["nmi"].argmax()]
    return {"nmi": float(best["nmi"]), "ari": float(best["ari"])}

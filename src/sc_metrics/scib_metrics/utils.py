"""The parts of scib-metrics' metrics that scripts call on their own."""

import numpy as np
from scipy import sparse

from sc_metrics._core.diffusion import diffusion_neighbors
from sc_metrics._core.lisi import inverse_simpson
from sc_metrics._core.neighbors.lists import Neighbors
from sc_metrics._core.silhouette.formula import Between
from sc_metrics._inputs.errors import UndefinedMetricError, warn_left_out
from sc_metrics._inputs.graph import as_graph
from sc_metrics._inputs.groups import as_groups, missing_cautions
from sc_metrics._inputs.keys import check_count
from sc_metrics._inputs.neighbors import as_neighbors, stored_lists
from sc_metrics._runtime.tasks import open_runner
from sc_metrics.metrics.silhouette import cell_widths
from sc_metrics.scib_metrics._arrays import open_points, read_points
from sc_metrics.scib_metrics.metrics._neighborhoods import check_perplexity
from sc_metrics.scib_metrics.metrics._regression import explained_shares
from sc_metrics.scib_metrics.metrics._silhouette import Metric, check_options
from sc_metrics.scib_metrics.nearest_neighbors import NeighborsResults, with_self

__all__ = [
    "compute_simpson_index",
    "convert_knn_graph_to_idx",
    "diffusion_nn",
    "principal_component_regression",
    "silhouette_samples",
]


def silhouette_samples(
    X: np.ndarray,
    labels: np.ndarray,
    chunk_size: int = 256,
    metric: Metric = "euclidean",
    between_cluster_distances: Between = "nearest",
) -> np.ndarray:
    """Return each cell's silhouette width among the labels, from -1 to 1, or NaN where it is left out.

    The parameters are those of :func:`~sc_metrics.scib_metrics.silhouette_batch`.
    """
    check_options(metric, between_cluster_distances)
    with open_points(X, labels=labels) as work:
        widths = cell_widths(work, work.labels(several=True), None, metric, between_cluster_distances)
        if np.isnan(widths).all():
            raise UndefinedMetricError("The cells that can be scored do not form two groups in 'labels'.")
        return widths


def compute_simpson_index(
    knn_dists: np.ndarray,
    knn_idx: np.ndarray,
    row_idx: np.ndarray,
    labels: np.ndarray,
    n_labels: int,
    perplexity: float = 30,
    tol: float = 1e-5,
) -> np.ndarray:
    """Return, for each list, the chance that two weighted neighbours share a label: 1 over its LISI.

    Parameters
    ----------
    knn_dists, knn_idx
        The lists' distances and indices.
    row_idx
        The cell to which each list belongs. It does not count as its own neighbour.
    labels
        Every cell's group. A cell without one is left out, and gets NaN.
    n_labels, tol
        Have no effect: the labels are counted, and the perplexity is met to 1e-9.
    perplexity
        The effective number of neighbours.
    """
    check_perplexity(perplexity)
    groups, owners = as_groups(labels, "labels"), np.ravel(row_idx)
    if not ((owners >= 0) & (owners < len(groups.codes))).all():
        raise ValueError(f"row_idx names cells beyond the {len(groups.codes):,} that 'labels' has values for.")
    indices, distances = as_neighbors(knn_idx, knn_dists, owners, len(groups.codes))
    absent = (indices < 0) | ~groups.known[indices] | ~groups.known[owners, None]
    lists = Neighbors.sorted(indices, distances, absent, indices.shape[1])
    warn_left_out(missing_cautions(groups))
    return 1 / inverse_simpson(lists, perplexity, groups.codes[:, None].astype(np.int32))[:, 0]


def principal_component_regression(
    X: np.ndarray, covariate: np.ndarray, categorical: bool = False, n_components: int | None = None
) -> float:
    """Return the share of an embedding's variance that a covariate explains, from 0 to 1.

    Parameters
    ----------
    X
        Cells x dimensions.
    covariate
        A value per cell.
    categorical
        Treat numbers as the names of groups, as numbered batches need. Text and pandas categoricals always are.
    n_components
        Use only this many principal components, instead of all.

    Examples
    --------
    >>> X = np.array([[0.0], [2.0], [2.0], [4.0]])
    >>> round(principal_component_regression(X, ["a", "a", "b", "b"]), 6)
    0.5
    """
    return explained_shares((read_points(X),), covariate, categorical=categorical, n_components=n_components)[0]


def diffusion_nn(X: sparse.csr_matrix, k: int, n_comps: int = 100) -> NeighborsResults:
    """Return each cell and its ``k`` nearest others in a diffusion map of ``n_comps`` dimensions.

    ``X`` is a symmetric graph of link strengths, such as ``NeighborsResults.knn_graph_connectivities``.
    """
    check_count("k", k)
    check_count("n_comps", n_comps)
    graph = as_graph(X, "X")
    if n_unlinked := np.count_nonzero(np.diff(graph.indptr) == 0):
        raise ValueError(f"{n_unlinked:,} cells have no edge in the graph 'X', so no walk starts from them.")
    with open_runner() as runner:
        return NeighborsResults(*with_self(np.arange(graph.shape[0]), diffusion_neighbors(graph, k, n_comps, runner)))


def convert_knn_graph_to_idx(X: sparse.csr_matrix) -> tuple[np.ndarray, np.ndarray]:
    """Return the distances and the indices, in that order, that each row of a sparse distance graph stores.

    They come nearest first. A row with fewer than the others ends in indices of -1 at infinite distance.
    """
    indices, distances = stored_lists(X)
    return distances, indices

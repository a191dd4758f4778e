"""scib-metrics' scores of neighbour lists: LISI, graph connectivity and sBEE."""

import numpy as np

from sc_metrics._core.components import label_connectivity, list_graph
from sc_metrics._core.lisi import Reach
from sc_metrics._core.sbee import SENSITIVITY, Composition, cell_scores, label_means, median_distances
from sc_metrics._inputs.errors import UndefinedMetricError
from sc_metrics._inputs.groups import Groups
from sc_metrics.metrics.diversity import cell_lisi, score_clisi, score_ilisi
from sc_metrics.metrics.evenness import check_sensitivity
from sc_metrics.scib_metrics._arrays import ListWorkspace, open_lists, or_nan
from sc_metrics.scib_metrics.nearest_neighbors import NeighborsResults


def lisi_knn(X: NeighborsResults, labels: np.ndarray, perplexity: float | None = None) -> np.ndarray:
    """Return each cell's effective number of groups among its neighbours: :func:`sc_metrics.lisi` on given lists.

    Parameters
    ----------
    X
        The neighbour lists.
    labels
        Each cell's group. A cell without one gets NaN.
    perplexity
        The effective number of neighbours; by default a third of a list, counting the cell itself.
    """
    with open_lists(X, labels=labels) as work:
        return cell_lisi(work, work.labels(), _reach(work, work.labels(), perplexity))


def ilisi_knn(X: NeighborsResults, batches: np.ndarray, perplexity: float | None = None, scale: bool = True) -> float:
    """Score how well batches mix among neighbours, from 0 to 1: :func:`sc_metrics.ilisi` on given lists.

    ``scale=False`` returns the median of :func:`lisi_knn` instead. With one batch the score is NaN, with a warning.
    """
    if not scale:
        return float(np.nanmedian(lisi_knn(X, batches, perplexity)))
    with open_lists(X, batches=batches) as work:
        return or_nan(work, "iLISI", lambda: score_ilisi(work, _reach(work, work.batches(), perplexity)).value)


def clisi_knn(X: NeighborsResults, labels: np.ndarray, perplexity: float | None = None, scale: bool = True) -> float:
    """Score how pure neighbourhoods are in cell type, from 0 to 1: :func:`sc_metrics.clisi` on given lists.

    ``scale=False`` returns the median of :func:`lisi_knn` instead. With one label the score is NaN, with a warning.
    """
    if not scale:
        return float(np.nanmedian(lisi_knn(X, labels, perplexity)))
    with open_lists(X, labels=labels) as work:
        return or_nan(work, "cLISI", lambda: score_clisi(work, _reach(work, work.labels(), perplexity)).value)


def graph_connectivity(X: NeighborsResults, labels: np.ndarray) -> float:
    """Return the mean, over labels, of the share of a label's cells that lie in its largest connected piece.

    The graph is directed: two cells are in one piece if each leads to the other through the lists of cells with
    their label. That gives lower scores than the undirected graph of :func:`sc_metrics.graph_connectivity`.
    """
    with open_lists(X, labels=labels) as work:
        return float(label_connectivity(list_graph(work.supplied.indices), work.labels().codes).mean())


def sbee(
    X: NeighborsResults, X_emb: np.ndarray, batches: np.ndarray, labels: np.ndarray, sensitivity: float = SENSITIVITY
) -> float:
    """Score batch mixing within labels, from 0 to 1: :func:`sc_metrics.sbee` on given lists, as published.

    So a label with one batch scores about 1, and a cell that is alone in its label and batch scores 0. A warning
    counts both.

    Parameters
    ----------
    X
        The neighbour lists.
    X_emb
        Cells x dimensions.
    batches, labels
        Each cell's batch and cell type.
    sensitivity
        The smaller it is, the more a cell loses when its own batch lies nearer than the others.
    """
    check_sensitivity(sensitivity)
    with open_lists(X, batches=batches, labels=labels, embedding=X_emb) as work:
        near = work.neighborhoods(work.batches(), work.labels())
        codes = work.labels().take(near.cells).codes, work.batches().codes[near.cells]
        matches = Composition(*codes).match(np.arange(len(near.cells)), near.lists(work.n_others).indices)
        own, other = medians = median_distances(work.points[near.cells], *codes, work.runner)
        if np.isnan(other).all():
            raise UndefinedMetricError("No label has cells from two batches.")
        if n_labels := len(np.unique(codes[0][np.isnan(other)])):
            work.caution(f"As published, sBEE counts as mixed the labels with one batch: {n_labels:,}.")
        if n_alone := np.count_nonzero(np.isnan(own)):
            work.caution(f"As published, sBEE scores 0 for cells that are alone in their label and batch: {n_alone:,}.")
        return float(label_means(cell_scores(matches, medians, sensitivity, published=True), *codes).mean())


def _reach(work: ListWorkspace, groups: Groups, perplexity: float | None) -> Reach:
    work.linked(groups)
    perplexity = max(1, (work.n_others + 1) // 3) if perplexity is None else perplexity
    check_perplexity(perplexity)
    return Reach("embedding", work.n_others, perplexity)


def check_perplexity(perplexity: float) -> None:
    """Refuse an effective number of neighbours that is under 1."""
    if not perplexity >= 1:
        raise ValueError(f"perplexity must be at least 1; got {perplexity!r}.")

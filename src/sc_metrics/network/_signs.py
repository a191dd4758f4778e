"""Signs that the silhouette chose the wrong number of clusters."""

import numpy as np
import pandas as pd
from scipy import sparse

from sc_metrics._core.transitions import symmetric_walk

_DOMINANT_SHARE = 0.75
_NEARLY_AS_GOOD = 0.1
_NOISE_DEVIATIONS = 2.1  # 2 by the semicircle law, and a margin for chance


def warning_signs(
    graph: sparse.csr_array, eigenvalues: np.ndarray, sizes: np.ndarray, scores: pd.Series
) -> dict[str, str]:
    """Return a sentence, by name, for each reason to doubt the partition whose clusters have these `sizes`."""
    k, k_max = len(sizes), scores.index[-1]
    signs = {}
    if n_singletons := np.count_nonzero(sizes == 1):
        signs["singletons"] = f"Clusters of a single node: {n_singletons} of {k}. K is probably too high."
    if (share := sizes.max() / sizes.sum()) >= _DOMINANT_SHARE:
        signs["dominant_cluster"] = (
            f"One cluster holds {share:.0%} of the nodes and decides the score, so small clusters may be merged."
        )
    if rivals := _rivals(scores, k):
        signs["flat_curve"] = f"K = {', '.join(map(str, rivals))} scored within {_NEARLY_AS_GOOD:.0%} of the best."
    if eigenvalues[k - 1] < min(_noise_level(graph, eigenvalues[:k]), 1):
        signs["weak_separation"] = (
            f"Random edges would separate {k} clusters about as well. There may be fewer, or none."
        )
    if k == k_max:
        signs["at_k_max"] = (
            "The best K is the largest tried. Raise k_max; if the score keeps rising, as it does on "
            "nearest-neighbour graphs, the silhouette cannot choose K here."
        )
    if eigenvalues[min(k, k_max - 1)] == 1:  # each connected piece has that eigenvalue once
        signs["disconnected"] = (
            f"The network falls into {k} or more unlinked pieces, so none was split. Run each large piece alone."
        )
    if n_isolated := np.count_nonzero(np.diff(graph.indptr) == 0):
        signs["isolated_nodes"] = f"Nodes without an edge, put in cluster 0 with a width of 0: {n_isolated:,}."
    return signs


def _rivals(scores: pd.Series, k: int) -> list[int]:
    """Return the other K that score nearly as well. Those next to the best do so even on a sharp peak."""
    close = scores.index[scores >= scores[k] - _NEARLY_AS_GOOD * abs(scores[k])]
    return [rival for rival in close if abs(rival - k) > 1]


def _noise_level(graph: sparse.csr_array, explained: np.ndarray) -> float:
    """Return the largest eigenvalue to expect, were the normalised weights noise apart from the `explained` part.

    By Wigner's semicircle law that lies two standard deviations above the mean of the other eigenvalues. All the
    eigenvalues sum to 0, as the diagonal does, and their squares sum to those of the matrix's entries.
    """
    squares = np.square(symmetric_walk(graph).data).sum()
    n_others = np.count_nonzero(np.diff(graph.indptr)) - len(explained)
    mean = -explained.sum() / n_others
    variance = (squares - np.square(explained).sum()) / n_others - mean**2
    return mean + _NOISE_DEVIATIONS * np.sqrt(max(variance, 0))

"""Choosing a network's number of clusters by the silhouette of its spectral clusterings."""

import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from sc_metrics._core.kmeans import kmeans
from sc_metrics._core.silhouette.network import network_widths
from sc_metrics._core.spectral import top_eigenpairs
from sc_metrics._inputs.keys import check_count
from sc_metrics._inputs.seeds import Seed, as_seed
from sc_metrics._runtime.tasks import Runner, open_runner
from sc_metrics.network._signs import warning_signs
from sc_metrics.network._weights import read_weights


@dataclass(frozen=True, eq=False, repr=False)
class Selection:
    """The partition that `select_k` chose, and the evidence for and against it.

    Attributes
    ----------
    labels
        Each node's cluster, numbered from 0 by falling size.
    scores
        The mean silhouette at each number of clusters tried, indexed by that number.
    warnings
        A sentence for each reason to doubt the choice, by name: ``"singletons"``, ``"dominant_cluster"``,
        ``"flat_curve"``, ``"weak_separation"``, ``"at_k_max"``, ``"disconnected"`` and ``"isolated_nodes"``.
    """

    labels: np.ndarray
    scores: pd.Series
    warnings: dict[str, str]

    @property
    def k(self) -> int:
        """The chosen number of clusters."""
        return len(self.sizes)

    @property
    def score(self) -> float:
        """The mean silhouette of the chosen partition."""
        return float(self.scores[self.k])

    @property
    def sizes(self) -> np.ndarray:
        """The number of nodes in each cluster, largest first."""
        return np.bincount(self.labels)

    def __repr__(self) -> str:
        summary = f"Selection(k={self.k}, score={self.score:.3g}, sizes={self.sizes.tolist()})"
        lines = [summary, *(f"- {name}: {sentence}" for name, sentence in self.warnings.items())]
        return "\n".join(textwrap.fill(line, 100, subsequent_indent="  ") for line in lines)


def select_k(
    adjacency: Any,
    k_max: int = 20,
    rng: Seed = 0,
    *,
    key: str | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Selection:
    """Cluster a weighted network, choosing the number of clusters by the silhouette.

    For each K from 2 to `k_max`, the nodes are placed by the first K eigenvectors of the normalised Laplacian, scaled
    to unit length and cut by k-means, the best of ten starts. Each partition is scored by `silhouette` on the
    network itself. The highest score wins, and the smallest K on a tie.

    This finds dense blocks of similar size. It is misled by weak separation, by very unequal sizes and by clusters
    that are not compact, so read the result's `warnings`. On a nearest-neighbour graph, whose clusters are far larger
    than a neighbourhood, the score grows with K and the choice says nothing about the number of cell types.

    Parameters
    ----------
    adjacency
        A symmetric matrix, dense or sparse, of weights in [0, 1], or an AnnData. The diagonal is ignored. Nodes
        without an edge take no part in the clustering, and are then put in the largest cluster.
    k_max
        The most clusters to try. A small network is tried up to one less than its number of linked nodes.
    rng
        A seed or a NumPy generator.
    key
        The AnnData's graph in `obsp`; ``"connectivities"`` by default.
    n_jobs
        The number of threads, by default all cores. It does not change the result.
    progress
        Whether to show a progress bar; by default only for long runs in a terminal or notebook.

    Returns
    -------
    A `Selection`, with `k`, `labels`, `sizes`, `score`, the curve of `scores`, and `warnings`.

    Examples
    --------
    >>> from sc_metrics import network
    >>> adjacency, blocks = network.stochastic_block_model([80, 80, 80], p_within=0.6, p_between=0.1)
    >>> selection = network.select_k(adjacency)
    >>> selection.k, selection.sizes, selection.warnings
    (3, array([80, 80, 80]), {})
    """
    check_count("k_max", k_max, least=2)
    graph, _ = read_weights(adjacency, key)
    linked = np.diff(graph.indptr) > 0
    if linked.sum() < 3:
        raise ValueError(f"Choosing K needs at least 3 nodes with an edge; this network has {linked.sum()}.")
    tried = range(2, min(k_max, linked.sum() - 1) + 1)
    seed = as_seed(rng)
    with open_runner(n_jobs, progress=progress) as runner:
        values, vectors = top_eigenpairs(graph, tried[-1], seed)
        results = runner.map(_cluster_and_score, (graph, linked, vectors, seed), tried, "clustering")
        partitions, means = zip(*results, strict=True)
    scores = pd.Series(means, pd.Index(tried, name="k"), name="silhouette")
    labels = partitions[scores.argmax()]
    return Selection(labels, scores, warning_signs(graph, values, np.bincount(labels), scores))


def _cluster_and_score(
    shared: tuple[sparse.csr_array, np.ndarray, np.ndarray, int], n_clusters: int
) -> tuple[np.ndarray, float]:
    graph, linked, vectors, seed = shared
    points = vectors[linked, :n_clusters]
    lengths = np.linalg.norm(points, axis=1, keepdims=True)
    # With more connected pieces than clusters, the nodes of the smallest pieces all lie at the origin.
    np.divide(points, lengths, out=points, where=lengths > 0)
    clusters = kmeans(points, n_clusters, seed, Runner()).labels
    labels = np.zeros(len(linked), np.int32)
    labels[linked] = _numbered_by_size(clusters)
    complete = labels.max() + 1 == n_clusters  # k-means can end with an empty cluster
    return labels, network_widths(graph, labels).mean() if complete else np.nan


def _numbered_by_size(clusters: np.ndarray) -> np.ndarray:
    _, first_nodes, sizes = np.unique(clusters, return_index=True, return_counts=True)
    return np.argsort(np.lexsort((first_nodes, -sizes)))[clusters]

"""Other ways to compare clusters with the cell types: k-means, and an ARI in which every type counts alike."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from scipy import sparse

from sc_metrics._core.agreement import (
    adjusted_rand,
    balanced_adjusted_rand,
    contingency,
    normalized_mutual_information,
)
from sc_metrics._core.neighbors.search import SearchMetric
from sc_metrics._inputs.keys import check_count
from sc_metrics._inputs.seeds import Seed
from sc_metrics.metrics._call import open_workspace
from sc_metrics.metrics._neighborhoods import GRAPH_NEIGHBORS
from sc_metrics.metrics._score import Score
from sc_metrics.metrics._workspace import Workspace
from sc_metrics.metrics.clustering import sweep_contingencies

if TYPE_CHECKING:
    from anndata import AnnData
    from distributed import Client

N_STARTS = 2


def kmeans_ari(
    adata: "AnnData",
    label_key: str,
    embed: str,
    *,
    n_starts: int = N_STARTS,
    rng: Seed = 0,
    n_jobs: int | None = None,
    client: "Client | None" = None,
) -> float:
    """Score how well k-means recovers the cell types: the adjusted Rand index, with one cluster per label.

    It is 1 when clusters and labels match, and about 0 for unrelated clusters. k-means prefers round clusters of one
    size, so it splits large types and merges rare ones even in a good embedding: prefer :func:`leiden_ari`.

    Parameters
    ----------
    adata
        The data. It is never changed.
    label_key
        The column of ``obs`` with the cell types.
    embed
        A key of ``obsm``, or ``"X"``.
    n_starts
        How often k-means starts afresh. The tightest result is kept, so more starts mean less noise from the seed.
    rng
        A seed or a NumPy generator.
    n_jobs
        The most threads to use; by default one per core. It never changes the result.
    client
        A ``dask.distributed`` client on which to run the work.

    Examples
    --------
    >>> import anndata, numpy as np, sc_metrics
    >>> adata = anndata.AnnData(obs={"type": list("aaabbb")}, obsm={"X_emb": np.c_[[0, 1, 2, 7, 8, 9]]})
    >>> sc_metrics.kmeans_ari(adata, "type", "X_emb")
    1.0
    """
    with open_workspace(adata, embed, label_key=label_key, rng=rng, n_jobs=n_jobs, client=client) as work:
        return score_kmeans_ari(work, n_starts).value


def kmeans_nmi(
    adata: "AnnData",
    label_key: str,
    embed: str,
    *,
    n_starts: int = N_STARTS,
    rng: Seed = 0,
    n_jobs: int | None = None,
    client: "Client | None" = None,
) -> float:
    """Score the clusters of :func:`kmeans_ari` by their normalised mutual information with the labels, from 0 to 1."""
    with open_workspace(adata, embed, label_key=label_key, rng=rng, n_jobs=n_jobs, client=client) as work:
        return score_kmeans_nmi(work, n_starts).value


def balanced_ari(
    adata: "AnnData",
    label_key: str,
    embed: str,
    *,
    resolutions: Iterable[float] | float | None = None,
    n_neighbors: int = GRAPH_NEIGHBORS,
    metric: SearchMetric = "euclidean",
    approximate: bool = False,
    rng: Seed = 0,
    n_jobs: int | None = None,
    client: "Client | None" = None,
) -> float:
    """Score how well clustering recovers the cell types, with rare types counting as much as common ones.

    This is :func:`leiden_ari`, with the same parameters, after scaling every label's row of the table of labels by
    clusters to the same total. It is 1 when they match, and about 0 for unrelated clusters.

    References
    ----------
    Maan et al., "Characterizing the impacts of dataset imbalance on single-cell data integration",
    Nature Biotechnology 42 (2024).
    """
    with open_workspace(
        adata,
        embed,
        label_key=label_key,
        resolutions=resolutions,
        metric=metric,
        approximate=approximate,
        rng=rng,
        n_jobs=n_jobs,
        client=client,
    ) as work:
        return score_balanced_ari(work, n_neighbors).value


def score_kmeans_ari(work: Workspace, n_starts: int = N_STARTS) -> Score:
    """Score the ARI of k-means."""
    return Score(adjusted_rand(_kmeans_contingency(work, n_starts)))


def score_kmeans_nmi(work: Workspace, n_starts: int = N_STARTS) -> Score:
    """Score the NMI of k-means."""
    return Score(normalized_mutual_information(_kmeans_contingency(work, n_starts)))


def score_balanced_ari(work: Workspace, n_neighbors: int = GRAPH_NEIGHBORS) -> Score:
    """Score the best balanced ARI over the workspace's resolutions."""
    return Score(max(map(balanced_adjusted_rand, sweep_contingencies(work, work.resolutions, n_neighbors))))


def _kmeans_contingency(work: Workspace, n_starts: int) -> sparse.coo_array:
    check_count("n_starts", n_starts)
    labels = work.labels(several=True)
    near = work.neighborhoods(labels)
    return contingency(labels.codes[near.cells], near.kmeans_clusters(len(labels.names), work.seed, n_starts))

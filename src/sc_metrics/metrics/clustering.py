"""Metrics that compare Leiden clusters with the cell types."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pandas as pd
from scipy import sparse

from sc_metrics._core.agreement import adjusted_rand, contingency, normalized_mutual_information
from sc_metrics._core.neighbors.search import SearchMetric
from sc_metrics._inputs.groups import Groups
from sc_metrics._inputs.seeds import Seed
from sc_metrics.metrics._call import open_workspace
from sc_metrics.metrics._neighborhoods import GRAPH_NEIGHBORS
from sc_metrics.metrics._score import Score
from sc_metrics.metrics._workspace import Workspace

if TYPE_CHECKING:
    from anndata import AnnData
    from distributed import Client


def leiden_sweep(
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
) -> pd.DataFrame:
    """Cluster an embedding at several resolutions, and compare each clustering with the labels.

    The graph is the one that ``scanpy.pp.neighbors`` builds, on exact neighbours. Leiden clusters it by modularity.

    Parameters
    ----------
    adata
        The data. It is never changed, and no stored graph or clustering is used unless ``embed`` names it.
    label_key
        The column of ``obs`` with the cell types.
    embed
        A key of ``obsm``, or ``"X"``, or a key of ``obsp`` for a result that is only a graph.
    resolutions
        By default 0.1, 0.2, ... 2.0. Higher values give more clusters.
    n_neighbors
        The size of a neighbourhood in the graph, counting the cell itself as scanpy does.
    metric
        ``"euclidean"`` or ``"cosine"``.
    approximate
        Find neighbours with pynndescent instead of exactly.
    rng
        A seed or a NumPy generator. Different seeds can move the ARI by a few hundredths.
    n_jobs
        The most threads to use; by default one per core. It never changes the result.
    client
        A ``dask.distributed`` client on which to run the work.

    Returns
    -------
    pandas.DataFrame
        A row per resolution, with the columns ``ari``, ``nmi`` and ``n_clusters``.

    Examples
    --------
    >>> import sc_metrics
    >>> adata = sc_metrics.simulate.scenario("none")
    >>> sweep = sc_metrics.leiden_sweep(adata, "cell_type", "X_pca", resolutions=[0.5, 2])
    >>> sweep["n_clusters"].is_monotonic_increasing
    True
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
        return sweep_table(work, work.resolutions, n_neighbors)


def leiden_ari(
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
    """Score how well clustering recovers the cell types: the best adjusted Rand index of a :func:`leiden_sweep`.

    The ARI is the share of pairs of cells on which clusters and labels agree, corrected for chance. It is 1 when they
    match, and about 0 (or a little under) for unrelated clusters. Large cell types dominate it.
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
        return score_leiden_ari(work, n_neighbors).value


def leiden_nmi(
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
    """Score how well clustering recovers the cell types: the best normalised mutual information of a sweep.

    The NMI is the information that clusters and labels share, over the mean of their entropies. It runs from 0 to 1,
    and forgives splitting a type more than :func:`leiden_ari` does. The parameters are those of :func:`leiden_sweep`.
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
        return score_leiden_nmi(work, n_neighbors).value


def sweep_table(work: Workspace, resolutions: tuple[float, ...], n_neighbors: int = GRAPH_NEIGHBORS) -> pd.DataFrame:
    """Return the ARI, NMI and number of clusters at each resolution."""
    tables = sweep_contingencies(work, resolutions, n_neighbors)
    return pd.DataFrame(
        [(adjusted_rand(table), normalized_mutual_information(table), table.shape[1]) for table in tables],
        index=pd.Index(resolutions, name="resolution"),
        columns=["ari", "nmi", "n_clusters"],
    )


def sweep_contingencies(
    work: Workspace, resolutions: tuple[float, ...], n_neighbors: int, *also_known: Groups
) -> list[sparse.coo_array]:
    """Return the table of labels by clusters at each resolution, among cells with a value in `also_known` too."""
    labels = work.labels(several=True)
    near = work.neighborhoods(labels, *also_known)
    codes = labels.codes[near.cells]
    return [contingency(codes, clusters) for clusters in near.clusterings(resolutions, work.seed, n_neighbors)]


def score_leiden_ari(work: Workspace, n_neighbors: int = GRAPH_NEIGHBORS) -> Score:
    """Score the best ARI over the workspace's resolutions."""
    return Score(float(sweep_table(work, work.resolutions, n_neighbors)["ari"].max()))


def score_leiden_nmi(work: Workspace, n_neighbors: int = GRAPH_NEIGHBORS) -> Score:
    """Score the best NMI over the workspace's resolutions."""
    return Score(float(sweep_table(work, work.resolutions, n_neighbors)["nmi"].max()))

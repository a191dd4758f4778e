"""Metrics built on the local inverse Simpson index (LISI): how many groups a cell's neighbours come from."""

from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np
import pandas as pd

from sc_metrics._core.isolated import batches_per_label
from sc_metrics._core.lisi import SHORT, Along, Reach
from sc_metrics._core.neighbors.search import SearchMetric
from sc_metrics._inputs.errors import UndefinedMetricError
from sc_metrics._inputs.groups import Groups
from sc_metrics._inputs.keys import check_choice, check_count
from sc_metrics.metrics._call import Per, check_per, open_workspace, present
from sc_metrics.metrics._causes import all_too_small, one_group_left, too_small
from sc_metrics.metrics._neighborhoods import MOST_NEIGHBORS
from sc_metrics.metrics._score import Average, Score, Statistic, left_out_note
from sc_metrics.metrics._workspace import Workspace

if TYPE_CHECKING:
    from anndata import AnnData
    from distributed import Client

PERPLEXITY = 30
_SMALLEST_LABEL = 10


def lisi(
    adata: "AnnData",
    key: str,
    embed: str,
    *,
    distance: Along = "embedding",
    perplexity: float = PERPLEXITY,
    n_neighbors: int | None = None,
    metric: SearchMetric = "euclidean",
    approximate: bool = False,
    n_jobs: int | None = None,
    client: "Client | None" = None,
) -> pd.Series:
    """Return each cell's LISI: the effective number of groups among its neighbours.

    Neighbours get weights ``exp(-beta * distance)``, with beta set so that their effective number is ``perplexity``.
    With p the share of the weight in each group, LISI is ``1 / sum(p**2)``. It runs from 1 to the number of groups.

    Parameters
    ----------
    adata
        The data. It is never changed.
    key
        A column of ``obs``, such as the batches or the cell types.
    embed
        A key of ``obsm``, or ``"X"``. A key of ``obsp`` names a graph, and implies ``distance="graph"``.
    distance
        ``"graph"`` follows scib and the BRAS paper: shortest paths through scanpy's graph, with its link strengths
        as lengths, and a LISI of 1 for a cell that reaches too few others. Use it to compare with their tables.
    perplexity
        The effective number of neighbours. It shrinks in proportion when there are too few cells.
    n_neighbors
        How many other cells are weighed: by default ``3 * perplexity - 1``, or ``3 * perplexity`` along a graph.
    metric
        ``"euclidean"`` or ``"cosine"``.
    approximate
        Find neighbours with pynndescent instead of exactly.
    n_jobs
        The most threads to use; by default one per core. It never changes the result.
    client
        A ``dask.distributed`` client on which to run the work.

    References
    ----------
    Korsunsky et al., "Fast, sensitive and accurate integration of single-cell data with Harmony",
    Nature Methods 16 (2019).
    """
    with open_workspace(
        adata, embed, label_key=key, metric=metric, approximate=approximate, n_jobs=n_jobs, client=client
    ) as work:
        values = cell_lisi(work, work.labels(), make_reach(work, distance, perplexity, n_neighbors))
        return pd.Series(values, index=adata.obs_names.copy(), name="lisi")


def ilisi(
    adata: "AnnData",
    batch_key: str,
    embed: str,
    *,
    distance: Along = "embedding",
    perplexity: float = PERPLEXITY,
    n_neighbors: int | None = None,
    metric: SearchMetric = "euclidean",
    approximate: bool = False,
    per: Literal["cell"] | None = None,
    n_jobs: int | None = None,
    client: "Client | None" = None,
) -> Any:
    """Score how well batches mix among neighbours, whatever their cell type: the integration LISI.

    With B batches it is ``(median LISI - 1) / (B - 1)``, from 0 (one batch per neighbourhood) to 1. It needs no
    labels, but it rewards mixing different cell types, and it stays low when batches hold different types: see
    :func:`cilisi`. ``per="cell"`` returns each cell's scaled value. The other parameters are those of :func:`lisi`.
    """
    check_per(per, ("cell",))
    with open_workspace(
        adata, embed, batch_key=batch_key, metric=metric, approximate=approximate, n_jobs=n_jobs, client=client
    ) as work:
        return present(score_ilisi(work, make_reach(work, distance, perplexity, n_neighbors)), per, "ilisi", work)


def clisi(
    adata: "AnnData",
    label_key: str,
    embed: str,
    *,
    distance: Along = "embedding",
    perplexity: float = PERPLEXITY,
    n_neighbors: int | None = None,
    metric: SearchMetric = "euclidean",
    approximate: bool = False,
    per: Per = None,
    n_jobs: int | None = None,
    client: "Client | None" = None,
) -> Any:
    """Score how pure neighbourhoods are in cell type: the cell-type LISI.

    With L labels it is ``(L - median LISI) / (L - 1)``, from 0 to 1 (one label per neighbourhood). With many labels
    it is near 1 for almost any embedding. ``per="cell"`` returns each cell's scaled value and ``per="label"`` each
    label's median. The other parameters are those of :func:`lisi`.
    """
    check_per(per)
    with open_workspace(
        adata, embed, label_key=label_key, metric=metric, approximate=approximate, n_jobs=n_jobs, client=client
    ) as work:
        return present(score_clisi(work, make_reach(work, distance, perplexity, n_neighbors)), per, "clisi", work)


def cilisi(
    adata: "AnnData",
    batch_key: str,
    label_key: str,
    embed: str,
    *,
    distance: Along = "embedding",
    perplexity: float = PERPLEXITY,
    n_neighbors: int | None = None,
    statistic: Statistic = "median",
    weights: Literal["cells", "labels"] = "cells",
    metric: SearchMetric = "euclidean",
    approximate: bool = False,
    per: Per = None,
    n_jobs: int | None = None,
    client: "Client | None" = None,
) -> Any:
    """Score how well batches mix within each cell type: the cell-type-aware iLISI (CiLISI).

    Each label gets :func:`ilisi` among its own cells and over its own batches, and the labels are averaged by size.
    It runs from 0 to 1, and it sees nested batch effects. Labels with one batch or under 10 cells are left out;
    with ``distance="graph"`` they count as 0, as in the BRAS paper. Other parameters are those of :func:`lisi`.

    Parameters
    ----------
    statistic
        How a label's cells are summed up. ``n_neighbors=30, statistic="mean"`` is scIntegrationMetrics' CiLISI.
    weights
        ``"labels"`` counts every label equally, as scIntegrationMetrics' ``CiLISI_means`` does.
    per
        ``"cell"`` or ``"label"`` returns a Series of those scores, NaN where left out, instead of a float.

    Examples
    --------
    >>> import sc_metrics
    >>> adata = sc_metrics.simulate.scenario("strong")
    >>> sc_metrics.cilisi(adata, "batch", "cell_type", "X_pca") < 0.5
    True
    """
    check_choice("statistic", statistic, ("median", "mean"))
    check_choice("weights", weights, ("cells", "labels"))
    check_per(per)
    with open_workspace(
        adata,
        embed,
        batch_key=batch_key,
        label_key=label_key,
        metric=metric,
        approximate=approximate,
        n_jobs=n_jobs,
        client=client,
    ) as work:
        score = score_cilisi(work, make_reach(work, distance, perplexity, n_neighbors), statistic, weights)
        return present(score, per, "cilisi", work)


def make_reach(
    work: Workspace, distance: Along = "embedding", perplexity: float = PERPLEXITY, n_neighbors: int | None = None
) -> Reach:
    """Check the options that set a LISI neighbourhood, and fill in its size."""
    check_choice("distance", distance, get_args(Along))
    if not 1 <= perplexity <= MOST_NEIGHBORS / 3:
        raise ValueError(f"perplexity must be between 1 and {MOST_NEIGHBORS // 3}; got {perplexity!r}.")
    distance = distance if work.has_coordinates else "graph"
    if n_neighbors is None:
        n_neighbors = int(3 * perplexity) - (distance == "embedding")
    check_count("n_neighbors", n_neighbors)
    if not perplexity <= n_neighbors <= MOST_NEIGHBORS:
        raise ValueError(f"n_neighbors must be between the perplexity, {perplexity}, and {MOST_NEIGHBORS}.")
    return Reach(distance, int(n_neighbors), perplexity)


def cell_lisi(work: Workspace, groups: Groups, reach: Reach, within: Groups | None = None) -> np.ndarray:
    """Return the unscaled LISI of every cell, NaN where it is left out."""
    near = work.neighborhoods(groups) if within is None else work.neighborhoods(groups, within)
    values = np.full(work.n_cells, np.nan)
    values[near.cells] = near.lisi(groups, reach, within)
    if reach.distance == "graph":
        asked = len(near.cells) if near.queries is None else np.count_nonzero(near.queries)
        n_short, n_unlinked = np.count_nonzero(values == SHORT), asked - np.count_nonzero(~np.isnan(values))
        where = f"In the graph of {work.key!r}" + ("" if within is None else " within labels")
        if n_short:
            work.caution(f"{where}, cells that reach under {reach.n_neighbors} others get a LISI of 1: {n_short:,}.")
        if n_unlinked:
            work.caution(f"{where}, cells with no edge are left out of LISI: {n_unlinked:,}.")
    if np.isnan(values).all():
        raise UndefinedMetricError("No cell has a neighbour.")
    return np.maximum(values, 1)


def score_ilisi(work: Workspace, reach: Reach | None = None) -> Score:
    """Score batch mixing over all cells."""
    return Average("median").score(_scaled_lisi(work, work.batches(), reach))


def score_clisi(work: Workspace, reach: Reach | None = None) -> Score:
    """Score the purity of neighbourhoods."""
    labels, average = work.labels(several=True), Average("median")
    per_cell = 1 - _scaled_lisi(work, labels, reach)
    return Score(average.score(per_cell).value, per_cell, average.per_label(per_cell, labels), average=average)


def _scaled_lisi(work: Workspace, groups: Groups, reach: Reach | None) -> np.ndarray:
    n_groups = len(groups.take(work.neighborhoods(groups).cells).names)
    if n_groups < 2:
        raise one_group_left(groups)
    return np.minimum((cell_lisi(work, groups, reach or make_reach(work, work.distance)) - 1) / (n_groups - 1), 1)


def score_cilisi(
    work: Workspace,
    reach: Reach | None = None,
    statistic: Statistic = "median",
    weights: Literal["cells", "labels"] = "cells",
) -> Score:
    """Score batch mixing within labels."""
    batches, labels, reach = work.batches(), work.labels(), reach or make_reach(work, work.distance)
    usable = work.usable(batches, labels, metric=work.search_metric)
    n_batches = batches_per_label(labels.codes, np.where(usable, batches.codes, -1))
    sizes = np.bincount(labels.codes[usable], minlength=len(labels.names))
    scored = (n_batches > 1) & (sizes >= _SMALLEST_LABEL)
    if not scored.any():
        raise all_too_small(labels, batches, _SMALLEST_LABEL)
    spread = np.where(scored, n_batches - 1, np.nan)[labels.codes]
    per_cell = np.minimum((cell_lisi(work, batches, reach, labels) - 1) / spread, 1)
    average = Average(statistic, labels, sizes if weights == "cells" else None)
    reason = too_small(_SMALLEST_LABEL)
    if reach.distance == "embedding":
        return average.score(per_cell, left_out_note(labels, ~scored, reason))
    unscored = np.isnan(average.per_label(per_cell, labels))
    if unscored.any():
        work.caution(f"In a graph, CiLISI counts as 0 the labels {reason}, or with no edge: {unscored.sum():,}.")
        per_cell[usable & unscored[labels.codes]] = 0
    return average.score(per_cell)

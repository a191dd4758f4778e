"""Whether an integration keeps the order of cells along a trajectory."""

from typing import TYPE_CHECKING

import numpy as np

from sc_metrics._core.neighbors.search import SearchMetric
from sc_metrics._core.trajectory import diffusion_pseudotime, order_agreement
from sc_metrics._inputs.errors import UndefinedMetricError
from sc_metrics._inputs.measurements import read_numbers
from sc_metrics.metrics._call import open_workspace
from sc_metrics.metrics._columns import PSEUDOTIME, conventional_columns
from sc_metrics.metrics._neighborhoods import GRAPH_NEIGHBORS
from sc_metrics.metrics._score import Score
from sc_metrics.metrics._workspace import Workspace

if TYPE_CHECKING:
    from anndata import AnnData
    from distributed import Client


def trajectory_conservation(
    adata: "AnnData",
    label_key: str,
    embed: str,
    *,
    pseudotime_key: str | None = None,
    batch_key: str | None = None,
    n_neighbors: int = GRAPH_NEIGHBORS,
    metric: SearchMetric = "euclidean",
    approximate: bool = False,
    n_jobs: int | None = None,
    client: "Client | None" = None,
) -> float:
    """Score whether the cells of a known trajectory still lie in its order.

    The cells that have a pseudotime are ordered anew by diffusion pseudotime in the neighbour graph, from a root in
    the label that comes earliest. With r the Spearman correlation of the two orders, the score is ``(r + 1) / 2``: 1
    for the same order and 0.5 for an unrelated one. Cells outside the largest connected piece count as at the root,
    and the score is 0 if that piece lacks the earliest label. Other parameters are those of :func:`leiden_sweep`.

    Parameters
    ----------
    pseudotime_key
        The column of ``obs`` with the known pseudotime, missing for cells off the trajectory. By default
        ``dpt_pseudotime``, as ``scanpy.tl.dpt`` writes it, or else ``pseudotime``.
    batch_key
        Correlate within each of these batches and take the mean, for a pseudotime that was found batch by batch.

    References
    ----------
    Haghverdi et al., "Diffusion pseudotime robustly reconstructs lineage branching", Nature Methods 13 (2016).

    Examples
    --------
    >>> import anndata, numpy as np, sc_metrics
    >>> time = np.linspace(0, 1, 300)
    >>> adata = anndata.AnnData(obs={"pseudotime": time, "stage": time > 0.3}, obsm={"X_emb": np.c_[time, time**2]})
    >>> sc_metrics.trajectory_conservation(adata, "stage", "X_emb") > 0.99
    True
    """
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
        return score_trajectory_conservation(work, pseudotime_key, n_neighbors, by_batch=batch_key is not None).value


def score_trajectory_conservation(
    work: Workspace,
    key: str | None = None,
    n_neighbors: int = GRAPH_NEIGHBORS,
    *,
    by_batch: bool = False,
    published: bool = False,
) -> Score:
    """Score the agreement of diffusion pseudotime with the known one. `published` asks for scanpy's, to the letter."""
    labels = work.labels(several=True)
    (key,) = conventional_columns(work, PSEUDOTIME) if key is None else (key,)
    near = work.neighborhoods(labels, work.batches()) if by_batch else work.neighborhoods(labels)
    known = read_numbers(work.annotated(), key)[near.cells]
    timed = np.flatnonzero(~np.isnan(known))
    cells, known = near.cells[timed], known[timed]
    if len(np.unique(known)) < 2:
        raise UndefinedMetricError(f"{key!r} puts no cells in order: it has fewer than two different values.")
    graph = near.graph(n_neighbors)
    found = diffusion_pseudotime(
        graph if len(timed) == len(near.cells) else graph[timed][:, timed],
        known,
        labels.codes[cells],
        published=published,
    )
    if np.isnan(found).all():
        work.caution(f"In {work.key!r} the trajectory's earliest label is cut off from most of it, which scores 0.")
        return Score(0.0)
    if n_unreached := np.count_nonzero(np.isnan(found)):
        work.caution(
            f"In {work.key!r}, {n_unreached:,} of the trajectory's {len(found):,} cells are cut off from the rest, "
            "and count as at its start."
        )
    if np.isnan(value := order_agreement(known, found, work.batches().codes[cells] if by_batch else None)):
        raise UndefinedMetricError(f"No batch has cells that both {key!r} and the graph put in order.")
    return Score(value)

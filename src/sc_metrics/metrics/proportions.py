"""kBET: whether neighbourhoods hold the batches in the right proportions."""

from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from scipy import sparse

from sc_metrics._core import kbet as test
from sc_metrics._core.arrays import cells_by_code
from sc_metrics._core.components import components
from sc_metrics._core.isolated import batches_per_label
from sc_metrics._core.neighbors.search import SearchMetric
from sc_metrics._core.walks import walk_neighbors
from sc_metrics._inputs.errors import UndefinedMetricError
from sc_metrics._inputs.groups import Groups
from sc_metrics.metrics._call import Per, check_per, open_workspace, present
from sc_metrics.metrics._causes import all_too_small, too_small
from sc_metrics.metrics._neighborhoods import check_neighborhood
from sc_metrics.metrics._score import Average, Score, left_out_note
from sc_metrics.metrics._workspace import Workspace

if TYPE_CHECKING:
    from anndata import AnnData
    from distributed import Client

ALPHA = 0.05


def kbet(
    adata: "AnnData",
    batch_key: str,
    embed: str,
    *,
    n_neighbors: int | None = None,
    alpha: float = ALPHA,
    metric: SearchMetric = "euclidean",
    approximate: bool = False,
    per: Literal["cell"] | None = None,
    n_jobs: int | None = None,
    client: "Client | None" = None,
) -> Any:
    """Score the share of neighbourhoods whose batches could be a random draw from all cells: kBET's acceptance rate.

    A neighbourhood of k cells with O cells from a batch whose overall share is f has ``sum((O - k f)**2 / (k f))`` as
    its chi-square statistic. Every cell's is tested once. The score runs from 0 to 1, and perfect mixing gives about
    ``1 - alpha``. It is near 0 whenever batches hold different cell types: see :func:`kbet_per_label`.

    Parameters
    ----------
    adata
        The data. It is never changed.
    batch_key
        The column of ``obs`` with the batches.
    embed
        A key of ``obsm``, or ``"X"``, or a key of ``obsp``. In a graph, a cell's neighbours are those that short random
        walks from it visit most, and a cell whose walks reach too few is rejected.
    n_neighbors
        The size of a neighbourhood, counting the cell itself. By default a quarter of the mean batch, but from 10 to
        70. It is never more than half of the cells. Larger neighbourhoods are rejected more easily.
    alpha
        A neighbourhood is rejected if its p-value is lower.
    metric
        ``"euclidean"`` or ``"cosine"``.
    approximate
        Find neighbours with pynndescent instead of exactly.
    per
        ``"cell"`` returns a Series that is 1 where a cell's neighbourhood is accepted and 0 where not.
    n_jobs
        The most threads to use; by default one per core. It never changes the result.
    client
        A ``dask.distributed`` client on which to run the work.

    References
    ----------
    Büttner et al., "A test metric for assessing single-cell RNA-seq batch correction", Nature Methods 16 (2019).

    Examples
    --------
    >>> import anndata, numpy as np, sc_metrics
    >>> mixed, batch = np.random.default_rng(0).normal(size=(400, 2)), np.arange(400) % 2
    >>> embeddings = {"mixed": mixed, "apart": mixed + 5 * batch[:, None]}
    >>> adata = anndata.AnnData(obs={"batch": batch}, obsm=embeddings)
    >>> [round(sc_metrics.kbet(adata, "batch", key), 1) for key in embeddings]
    [0.9, 0.0]
    """
    _check_options(n_neighbors, alpha)
    check_per(per, ("cell",))
    with open_workspace(
        adata, embed, batch_key=batch_key, metric=metric, approximate=approximate, n_jobs=n_jobs, client=client
    ) as work:
        return present(score_kbet(work, n_neighbors, alpha), per, "kbet", work)


def kbet_per_label(
    adata: "AnnData",
    batch_key: str,
    label_key: str,
    embed: str,
    *,
    n_neighbors: int | None = None,
    alpha: float = ALPHA,
    metric: SearchMetric = "euclidean",
    approximate: bool = False,
    per: Per = None,
    n_jobs: int | None = None,
    client: "Client | None" = None,
) -> Any:
    """Score :func:`kbet` within each cell type, and take the mean over types.

    Neighbours, batch shares and the size of a neighbourhood all come from the label's own cells. Labels with one batch
    or under 10 cells are left out. scib and scib-metrics take neighbours from diffusion instead, and give other
    numbers. ``per="label"`` returns each label's rate; the other parameters are those of :func:`kbet`.
    """
    _check_options(n_neighbors, alpha)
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
        return present(score_kbet_per_label(work, n_neighbors, alpha), per, "kbet_per_label", work)


def score_kbet(work: Workspace, n_neighbors: int | None = None, alpha: float = ALPHA) -> Score:
    """Score the acceptance rate over all cells."""
    batches = work.batches()
    per_cell = _accepted(work, batches, None, n_neighbors, alpha)
    if np.isnan(per_cell).all():
        raise UndefinedMetricError(f"kBET needs {test.SMALLEST_LABEL} cells, from two batches of {batches.key!r}.")
    return Average("mean").score(per_cell)


def score_kbet_per_label(work: Workspace, n_neighbors: int | None = None, alpha: float = ALPHA) -> Score:
    """Score the acceptance rate within labels."""
    batches, labels = work.batches(), work.labels()
    per_cell, average = _accepted(work, batches, labels, n_neighbors, alpha), Average("mean", labels)
    if np.isnan(per_cell).all():
        raise all_too_small(labels, batches, test.SMALLEST_LABEL)
    left_out = np.isnan(average.per_label(per_cell, labels))
    return average.score(per_cell, left_out_note(labels, left_out, too_small(test.SMALLEST_LABEL)))


def check_alpha(alpha: float) -> None:
    """Refuse a significance level that is no probability."""
    if not 0 < alpha < 1:
        raise ValueError(f"alpha must be between 0 and 1; got {alpha!r}.")


def _check_options(n_neighbors: int | None, alpha: float) -> None:
    check_alpha(alpha)
    if n_neighbors is not None:
        check_neighborhood(n_neighbors)


def _accepted(
    work: Workspace, batches: Groups, within: Groups | None, n_neighbors: int | None, alpha: float
) -> np.ndarray:
    """Return 1 for each cell whose neighbourhood passes, 0 if it fails, and NaN if it is not tested."""
    near = work.neighborhoods(batches) if within is None else work.neighborhoods(batches, within)
    codes, per_cell = batches.codes[near.cells], np.full(work.n_cells, np.nan)
    parts = np.zeros(len(codes), np.intp) if within is None else within.codes[near.cells]
    n_batches = batches_per_label(parts, codes)[parts]
    sizes, shares = _sizes_and_shares(np.where(n_batches > 1, parts, -1), codes, n_batches, n_neighbors)
    if not len(tested := np.flatnonzero(sizes)):
        return per_cell
    if work.has_coordinates:
        indices = near.indices(int(sizes.max()) - 1, within)[tested]
        indices[np.arange(indices.shape[1]) >= sizes[tested, None] - 1] = -1
    else:
        indices = _walk_indices(work, near.graph(), np.where(sizes, parts, -1), sizes)[tested]
    if (short := indices[:, 0] < 0).any():
        where = f"In the graph of {work.key!r}" + ("" if within is None else " within labels")
        work.caution(f"{where}, kBET rejects the cells that reach too few others: {np.count_nonzero(short):,}.")
    statistics = test.chi_square(tested, indices, codes, shares)
    per_cell[near.cells[tested]] = test.accepted(statistics, n_batches[tested], alpha) & ~short
    return per_cell


def _sizes_and_shares(
    parts: np.ndarray, batches: np.ndarray, n_batches: np.ndarray, n_neighbors: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the size of each cell's neighbourhood, 0 if it is not tested, and its batch's share of its part."""
    sizes, shares = np.zeros(len(parts), np.intp), np.ones(len(parts))
    for cells in cells_by_code(parts):
        if len(cells) >= test.SMALLEST_LABEL:
            # A neighbourhood that holds most of the cells has their proportions, however far apart the batches lie.
            sizes[cells] = min(n_neighbors or test.neighborhood_size(len(cells), n_batches[cells[0]]), len(cells) // 2)
            shares[cells] = test.batch_shares(batches[cells])
    return sizes, shares


def _walk_indices(work: Workspace, graph: sparse.csr_array, parts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return the cells that walks within its part visit most from each cell, or only -1 if they reach too few."""
    indices = np.full((len(parts), sizes.max() - 1), -1, np.int32)
    for cells in cells_by_code(parts):
        size, component_of = int(sizes[cells[0]]), components(graph[cells][:, cells])
        if len(cells := cells[np.bincount(component_of)[component_of] >= size]):
            # In a component of `size` cells or more, that many steps always reach enough of them.
            indices[cells, : size - 1] = cells[walk_neighbors(graph[cells][:, cells], size - 1, work.runner, size)]
    return indices

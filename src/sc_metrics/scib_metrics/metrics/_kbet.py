"""scib-metrics' two kBETs: on the supplied neighbours, and per label on diffusion neighbours."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from sc_metrics._core.diffusion import diffusion_neighbors
from sc_metrics._core.isolated import batches_per_label
from sc_metrics._core.kbet import (
    SMALLEST_LABEL,
    accepted,
    batch_shares,
    cells_to_test,
    chi_square,
    neighborhood_size,
    p_values,
)
from sc_metrics._core.neighbors.lists import Neighbors
from sc_metrics._inputs.errors import UndefinedMetricError
from sc_metrics._inputs.groups import Groups
from sc_metrics._inputs.keys import check_count
from sc_metrics._inputs.source import take_cells
from sc_metrics._runtime.tasks import Runner
from sc_metrics.metrics.proportions import ALPHA, check_alpha
from sc_metrics.scib_metrics._arrays import ListWorkspace, open_lists, or_nan
from sc_metrics.scib_metrics.nearest_neighbors import NeighborsResults


def kbet(X: NeighborsResults, batches: np.ndarray, alpha: float = ALPHA) -> tuple[float, np.ndarray, np.ndarray]:
    """Test whether each cell's neighbourhood holds the batches in the same shares as all cells do.

    A neighbourhood is the cell and those in its list. Labels play no part, so batches that hold different cell
    types fail however well they are integrated: see :func:`kbet_per_label`.

    Parameters
    ----------
    X
        The neighbour lists.
    batches
        Each cell's batch.
    alpha
        A neighbourhood is accepted if its chi-square test has at least this p-value.

    Returns
    -------
    acceptance_rate
        The share of neighbourhoods that are accepted: about ``1 - alpha`` for perfect mixing, and 0 for none.
    statistics, p_values
        A value per cell, NaN where it is left out.
    """
    check_alpha(alpha)
    with open_lists(X, batches=batches) as work:
        groups = work.batches()
        near = work.neighborhoods(groups)
        lists, linked = near.lists(work.n_others), work.linked(groups)
        tested = _statistics(lists, groups.codes[near.cells])[linked]
        statistics = np.full(work.n_cells, np.nan)
        statistics[near.cells[linked]] = tested
        n_batches = len(groups.names)
        return float(accepted(tested, n_batches, alpha).mean()), statistics, p_values(statistics, n_batches)


def kbet_per_label(
    X: NeighborsResults,
    batches: np.ndarray,
    labels: np.ndarray,
    alpha: float = ALPHA,
    diffusion_n_comps: int = 100,
    return_df: bool = False,
) -> Any:
    """Return the mean over labels of :func:`kbet`'s acceptance rate among each label's own cells.

    The lists become UMAP's graph, and a cell's neighbours are the 10 to 70 nearest in the diffusion map of its
    label's part of that graph. A label with one batch or under 10 cells is left out. Cells in small pieces of a
    label's graph are not tested, and a label with over a quarter of its cells in them scores 0, with a warning.

    Parameters
    ----------
    X
        The neighbour lists. :class:`~sc_metrics.scib_metrics.benchmark.Benchmarker` gives 50 per cell.
    batches, labels
        Each cell's batch and cell type.
    alpha
        A neighbourhood is accepted if its chi-square test has at least this p-value.
    diffusion_n_comps
        The dimensions of the diffusion map.
    return_df
        Return a table too, with each label (``cluster``) and its acceptance rate (``kBET``).
    """
    check_alpha(alpha)
    check_count("diffusion_n_comps", diffusion_n_comps)
    with open_lists(X, batches=batches, labels=labels) as work:
        rates = or_nan(work, "kBET", lambda: _label_rates(work, alpha, diffusion_n_comps))
        table = pd.DataFrame({"cluster": work.labels().names, "kBET": rates})
    score = float(table["kBET"].mean())
    return (score, table.sort_values("cluster", ignore_index=True)) if return_df else score


def _statistics(lists: Neighbors, batches: np.ndarray) -> np.ndarray:
    return chi_square(np.arange(len(batches)), lists.indices, batches, batch_shares(batches))


def _label_rates(work: ListWorkspace, alpha: float, n_components: int) -> np.ndarray:
    """Return the acceptance rate by label code, NaN for the labels that are left out."""
    near = work.neighborhoods(work.batches(), work.labels())
    batches, labels = work.batches().take(near.cells), work.labels().codes[near.cells]
    sizes, n_batches = np.bincount(labels), batches_per_label(labels, batches.codes)
    scored = np.flatnonzero((sizes >= SMALLEST_LABEL) & (n_batches > 1))
    if not scored.size:
        raise UndefinedMetricError(f"No label has {SMALLEST_LABEL} cells or more, from two batches.")
    scored = scored[np.argsort(-sizes[scored])]  # the largest first, so that no thread is left with it at the end
    members = [np.flatnonzero(labels == label) for label in scored]
    shared = near.graph(work.n_others + 1), batches, alpha, n_components, work.runner
    found = np.array(list(work.runner.map(_label_rate, shared, members, "kBET")))
    if (fragmented := scored[np.isnan(found)]).size:
        work.caution(
            f"In the graph of {work.key!r}, {len(fragmented):,} of {len(scored):,} labels fall into small pieces, so "
            f"kBET scores them 0: {work.labels().names[np.sort(fragmented)].tolist()}."
        )
    rates = np.full(len(work.labels().names), np.nan)
    rates[scored] = np.nan_to_num(found)
    return rates


def _label_rate(shared: tuple[sparse.csr_array, Groups, float, int, Runner], cells: np.ndarray) -> float:
    """Return one label's acceptance rate, or NaN if the pieces that are large enough hold too little of it."""
    graph, batches, alpha, n_components, runner = shared
    if len(cells) <= graph.shape[0] / 2:  # only a label that outlasts all others gets threads of its own
        runner = Runner()
    graph, batches = take_cells(graph, cells), batches.take(cells)
    size = neighborhood_size(len(cells), len(batches.names))
    if len(kept := cells_to_test(graph, size)) < len(cells):
        graph, batches = take_cells(graph, kept), batches.take(kept)
    if len(batches.names) < 2:
        return np.nan
    lists = diffusion_neighbors(graph, size, n_components, runner)
    return float(accepted(_statistics(lists, batches.codes), len(batches.names), alpha).mean())

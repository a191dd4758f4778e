"""scib's kBET, without R."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from sc_metrics._core import kbet
from sc_metrics._core.arrays import cells_by_code
from sc_metrics._core.walks import walk_rejections, widen
from sc_metrics._inputs.errors import UndefinedMetricError
from sc_metrics._inputs.groups import Groups
from sc_metrics._inputs.source import take_cells
from sc_metrics.metrics._score import name_list
from sc_metrics.metrics._workspace import Workspace
from sc_metrics.metrics.proportions import ALPHA
from sc_metrics.scib._call import check_type, open_call
from sc_metrics.scib.metrics.utils import WIDE_NEIGHBORS, widening_steps


def kBET(
    adata: AnnData,
    batch_key: str,
    label_key: str,
    type_: str | None,
    embed: str | None = None,
    scaled: bool = True,
    return_df: bool = False,
    verbose: bool = False,
) -> Any:
    """Return the share of neighbourhoods whose batches pass a chi-square test, as a mean over labels.

    This is scib's procedure: neighbours come from random walks within each label, on one graph of all cells. Where R
    tests random samples, every cell is tested once. Labels with one batch or under 10 cells are left out, and the
    result is NaN if all are. A label in many small pieces scores 0. :func:`sc_metrics.kbet_per_label` uses exact
    neighbours instead, and gives other numbers.

    Parameters
    ----------
    adata
        The data. It is never changed.
    batch_key, label_key
        Columns of ``obs`` with the batches and the cell types.
    type_, embed
        The stored graph is scored if ``type_`` is ``"knn"`` or no ``embed`` is named, and else that embedding.
    scaled
        Without it the result is the share that fails, so that lower is better.
    return_df
        Return a table instead, with each label under ``cluster`` and the share that fails under ``kBET``.
    verbose
        Print that table.
    """
    check_type(type_)
    with open_call(adata, batch_key=batch_key, label_key=label_key) as call:
        work = call.stored_graph() if type_ == "knn" or embed is None else call.named(embed)
        rates = rejection_rates(work, call.batches())
        value = np.nan if return_df else call.or_nan("kBET", partial(mean_rate, rates))
    skipped_first = np.argsort(~np.isnan(rates), kind="stable")
    table = pd.DataFrame({"cluster": work.labels().names[skipped_first], "kBET": rates[skipped_first]})
    if verbose:
        print(table.to_string(index=False))
    return table if return_df else 1 - value if scaled else value


def mean_rate(rates: np.ndarray) -> float:
    """Return the mean of the labels that were tested."""
    if np.isnan(rates).all():
        raise UndefinedMetricError(f"No label has {kbet.SMALLEST_LABEL} cells or more, from two batches.")
    return float(np.nanmean(rates))


def rejection_rates(work: Workspace, batches: Groups) -> np.ndarray:
    """Return, by label code, the share of cells that fail the test, or NaN for a label that is not tested."""
    labels = work.labels()
    near = work.neighborhoods(labels, batches)
    subgraph = _subgraphs(near.graph(WIDE_NEIGHBORS), widened=not work.has_coordinates)
    rates, n_untested = np.full(len(labels.names), np.nan), np.zeros(len(labels.names), int)
    for members in cells_by_code(labels.codes[near.cells]):
        own = batches.take(near.cells[members])
        if len(members) >= kbet.SMALLEST_LABEL and len(own.names) > 1:
            label = labels.codes[near.cells[members[0]]]
            rejected, n_untested[label] = walk_rejections(subgraph(members), own.codes, ALPHA, work.runner)
            rates[label] = rejected / len(members)
    if n_untested.any():
        work.caution(
            f"In the graph of {work.key!r}, {n_untested.sum():,} cells reach too few others of their label, or belong "
            f"to a label that is mostly such cells. kBET counts them as unmixed: {name_list(labels, n_untested > 0)}."
        )
    return rates


def _subgraphs(graph: sparse.csr_array, *, widened: bool) -> Callable[[np.ndarray], sparse.csr_array]:
    """Return what gives the graph among some cells. A supplied graph may be thin, so scib widens it first."""
    return partial(widen, graph, widening_steps(graph)) if widened else partial(take_cells, graph)

"""scib's cell-cycle conservation."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_metrics._core.arrays import Matrix, cells_by_code
from sc_metrics._core.regression import component_regression, variance_conserved
from sc_metrics._inputs.errors import UndefinedMetricError
from sc_metrics._inputs.groups import Groups, read_groups
from sc_metrics._inputs.keys import check_key
from sc_metrics._inputs.measurements import read_expression, read_numbers
from sc_metrics._runtime.tasks import Runner
from sc_metrics.metrics._score import name_list
from sc_metrics.metrics.variance import N_COMPONENTS
from sc_metrics.scib._call import Call, open_call
from sc_metrics.scib._phases import phase_scores
from sc_metrics.scib._stored import match_cells
from sc_metrics.scib.metrics.pcr import check_regression
from sc_metrics.scib.utils import check_adata

_SCORES = ["S_score", "G2M_score"]


def cell_cycle(
    adata_pre: AnnData,
    adata_post: AnnData,
    batch_key: str,
    embed: str | None = None,
    agg_func: Callable[..., Any] | None = np.nanmean,
    organism: str = "mouse",
    n_comps: int | None = N_COMPONENTS,
    recompute_cc: bool = True,
    precompute_pcr_key: str | None = None,
    verbose: bool = False,
    linreg_method: str = "numpy",
    n_threads: int = 1,
) -> Any:
    """Return :func:`sc_metrics.cell_cycle_conservation` against the expression before integration, from 0 to 1.

    Parameters
    ----------
    adata_pre, adata_post
        The data before and after integration. Cells are matched by name, or else by their order within each batch.
    batch_key
        The column of ``obs`` with the batches.
    embed
        A key of ``adata_post.obsm``. By default its ``X`` is scored.
    agg_func
        Turns the list of the batches' scores into the result. With None the result is a table with the columns
        ``batch``, ``before``, ``after`` and ``score``, which ``verbose`` prints.
    organism, recompute_cc
        Each batch is scored by :func:`~sc_metrics.scib.preprocessing.score_cell_cycle`, unless ``recompute_cc`` is
        off and ``adata_pre.obs`` has ``S_score`` and ``G2M_score``.
    precompute_pcr_key
        A key of ``adata_pre.uns`` that maps each batch to its ``before``, which saves that PCA.
    n_comps, linreg_method, n_threads
        As in :func:`pcr`.
    """
    check_adata(adata_pre)
    check_regression(n_comps, linreg_method)
    with open_call(adata_post, batch_key=batch_key) as call:
        table = batch_table(adata_pre, call, embed, organism, n_comps, recompute_cc, precompute_pcr_key)
    if verbose:
        print(table.to_string(index=False))
    return table if agg_func is None else agg_func(table["score"].tolist())


def batch_table(
    pre: AnnData,
    post: Call,
    embed: str | None,
    organism: str,
    n_comps: int | None = N_COMPONENTS,
    rescore: bool = True,
    stored_key: str | None = None,
) -> pd.DataFrame:
    """Return the variance that the cell cycle explains in each batch before and after, and its score."""
    integrated = read_expression(post.adata, "X") if embed is None else post.named(embed).points
    batches = read_groups(pre, post.batches().key)
    groups = sorted(cells_by_code(batches.codes), key=lambda cells: cells[0])
    order = [batches.codes[cells[0]] for cells in groups]
    rows = _rows_after(pre, post, batches, groups)
    if rescore or not set(_SCORES) <= set(pre.obs.columns):
        covariates = [scores[_SCORES].to_numpy(float) for scores in phase_scores(pre, organism, groups)]
    else:
        stored = np.column_stack([read_numbers(pre, key) for key in _SCORES])
        covariates = [stored[cells] for cells in groups]

    def regress(matrix: Matrix, cells: list[np.ndarray]) -> list[float]:
        tasks = list(zip(cells, covariates, strict=True))
        return list(post.runner.map(_explained, (matrix, n_comps), tasks, "cell cycle"))

    if stored_key in pre.uns:
        before = [_stored_share(pre.uns[stored_key], name, stored_key) for name in batches.names[order]]
    else:
        before = regress(read_expression(pre, "X"), groups)
    table = pd.DataFrame(
        {"batch": batches.names[order].astype(str), "before": before, "after": regress(integrated, rows)}
    )
    table["score"] = list(map(variance_conserved, table["before"], table["after"]))
    if (undefined := np.isnan(table["score"].to_numpy())[np.argsort(order)]).all():
        raise UndefinedMetricError("The cell cycle explains no variance in any batch.")
    if undefined.any():
        post.cautions.append(f"The cell cycle explains no variance in the batches {name_list(batches, undefined)}.")
    if n_unscored := sum(np.count_nonzero(np.isnan(scores).any(axis=1)) for scores in covariates):
        post.cautions.append(f"{n_unscored:,} cells have no cell-cycle score, and are left out.")
    return table


def _rows_after(pre: AnnData, post: Call, batches: Groups, groups: list[np.ndarray]) -> list[np.ndarray]:
    """Return the rows of the integrated data that hold each group of cells."""
    rows, names = match_cells(pre, post.adata), post.batches().names
    members = dict(zip(names, cells_by_code(post.batches().codes), strict=True))
    found = []
    for cells in groups:
        name = batches.names[batches.codes[cells[0]]]
        after = members.get(name, cells[:0])
        if len(after) != len(cells):
            raise ValueError(f"Batch {name!r} has {len(cells):,} cells before integration and {len(after):,} after.")
        # Names that point into other batches are mere row numbers, as after concatenating the batches.
        by_name = rows is not None and np.array_equal(np.sort(rows[cells]), after)
        found.append(rows[cells] if rows is not None and by_name else after)
    return found


def _stored_share(shares: Any, batch: Any, key: str | None) -> float:
    by_name = {str(name): share for name, share in dict(shares).items()}
    check_key(str(batch), by_name, f"uns[{key!r}]")
    return float(by_name[str(batch)])


def _explained(shared: tuple[Matrix, int | None], task: tuple[np.ndarray, np.ndarray]) -> float:
    (matrix, n_comps), (cells, scores) = shared, task
    known = ~np.isnan(scores).any(axis=1)
    if not known.any():
        return np.nan
    return component_regression(matrix[cells[known]], scores[known], Runner(), categorical=False, n_components=n_comps)

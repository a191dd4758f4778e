"""scib's trajectory conservation."""

from dataclasses import replace

import numpy as np
from anndata import AnnData

from sc_metrics._inputs.groups import Groups, missing_cautions, read_groups
from sc_metrics._inputs.measurements import read_numbers
from sc_metrics.metrics._workspace import Workspace
from sc_metrics.metrics.trajectory import score_trajectory_conservation
from sc_metrics.scib._call import open_call
from sc_metrics.scib._stored import match_cells
from sc_metrics.scib.utils import check_adata

PSEUDOTIME = "dpt_pseudotime"


def trajectory_conservation(
    adata_pre: AnnData,
    adata_post: AnnData,
    label_key: str,
    pseudotime_key: str = PSEUDOTIME,
    batch_key: str | None = None,
) -> float:
    """Return :func:`sc_metrics.trajectory_conservation` of the graph stored in ``adata_post``, from 0 to 1.

    The labels, the pseudotime and any batches are columns of ``adata_pre.obs``, and cells are matched by name. The
    new pseudotime is scanpy's, to the letter.
    """
    check_adata(adata_pre)
    with open_call(adata_post) as call:
        columns = read_groups(adata_pre, label_key), None if batch_key is None else read_groups(adata_pre, batch_key)
        call.cautions += missing_cautions(*columns)
        return order_kept(adata_pre, call.stored_graph(), pseudotime_key, *columns)


def order_kept(pre: AnnData, work: Workspace, key: str, labels: Groups, batches: Groups | None = None) -> float:
    """Score a workspace of the integrated data, with columns of the unintegrated data."""
    known, rows = read_numbers(pre, key), match_cells(work.annotated(), pre)
    if rows is None:
        raise ValueError("The cells before and after integration must have the same obs_names, or unique ones.")
    if n_lost := np.count_nonzero(~np.isnan(np.delete(known, rows[rows >= 0]))):
        raise ValueError(f"{n_lost:,} cells with a value in {key!r} are not in the integrated data.")
    # A cell that only the integrated data have gets the last row's label, but no pseudotime, so it plays no part.
    times = AnnData(obs={key: np.where(rows < 0, np.nan, known[rows])})
    aligned = replace(work, label=labels.take(rows), batch=batches and batches.take(rows), adata=times)
    return score_trajectory_conservation(aligned, key, by_batch=batches is not None, published=True).value

"""Moran's I: how alike a gene's values are in cells that a graph links."""

import numpy as np
from scipy import sparse

from sc_metrics._core.arrays import squared_norms
from sc_metrics._runtime.tasks import Runner, spans

_GENES_PER_TASK = 16


def morans_i(graph: sparse.csr_array, expression: np.ndarray | sparse.sparray, runner: Runner) -> np.ndarray:
    """Return each column's I on a symmetric graph without self-loops, from about -1 to 1. Constant ones get NaN."""
    # Each edge once: the half that is lost above the line is lost below it too.
    edges = sparse.csr_array(sparse.triu(graph, 1), dtype=np.float64)
    columns = sparse.csc_array(expression) if sparse.issparse(expression) else expression
    blocks = spans(0, expression.shape[1], _GENES_PER_TASK)
    ratios = np.concatenate(list(runner.map(_covariance_ratios, (edges, columns), blocks, "Moran's I")))
    return ratios * graph.shape[0] / edges.sum()


def structure_kept(after: np.ndarray, before: np.ndarray | None = None) -> float:
    """Return scib's summary of the genes' I, in which negative values count as 0 and NaN is left out.

    That is their mean or, given batches x genes from `before` integration, 1 less their mean loss from the best batch.
    """
    kept = after.clip(0, 1)
    if before is not None:
        kept = 1 - (np.fmax.reduce(before).clip(0, 1) - kept).clip(0)
    return np.nan if np.isnan(kept).all() else float(np.nanmean(kept))


def _covariance_ratios(shared: tuple[sparse.csr_array, np.ndarray | sparse.csc_array], genes: slice) -> np.ndarray:
    edges, columns = shared
    block = columns[:, genes]
    values = (
        np.array(block, np.float64, order="C") if isinstance(block, np.ndarray) else block.astype(float).toarray("C")
    )
    values -= values[0].copy()  # makes a constant gene exactly 0
    values -= np.full(len(values), 1 / len(values)) @ values
    squares = squared_norms(values.T)
    return np.einsum("ij,ij->j", edges @ values, values) / np.where(squares, squares, np.nan)

"""Moran's I as scib 1.2 scores it."""

import numpy as np
from anndata import AnnData
from scipy import sparse

from sc_metrics._core import moran
from sc_metrics._core.arrays import Matrix, as_dense, cells_by_code
from sc_metrics._core.genes import batch_dispersions, most_variable, shared_variable_genes
from sc_metrics._core.regression import principal_components
from sc_metrics._inputs.errors import UndefinedMetricError
from sc_metrics._inputs.keys import check_count
from sc_metrics._inputs.measurements import read_expression
from sc_metrics._runtime.tasks import Runner
from sc_metrics.metrics._neighborhoods import Neighborhoods
from sc_metrics.scib._call import Call, open_call
from sc_metrics.scib._stored import PCA, select_genes

_BATCH_COMPONENTS = 15
_LARGEST_SCALED = 10


def morans_i(
    adata_pre: AnnData,
    adata_post: AnnData,
    batch_key: str,
    n_hvg: int = 100,
    embed: str = PCA,
    rescale: bool = True,
    compare_pre: bool = False,
    hvgs: list[str] | None = None,
) -> float:
    """Return the mean Moran's I of the variable genes over an embedding's graph, with negative values as 0.

    It runs from 0 to 1. :func:`sc_metrics.morans_i` scales the same quantity differently.

    Parameters
    ----------
    adata_pre, adata_post
        The data before and after integration, each with log expression in ``X``.
    batch_key, n_hvg, hvgs
        The genes are ``hvgs``, or else the ``n_hvg`` that ``hvg_batch`` finds before integration.
    embed
        A key of ``adata_post.obsm``.
    rescale
        No effect, as in scib.
    compare_pre
        Return 1 less the mean loss of I against each gene's best batch, where every batch gets a graph of its own.
    """
    check_count("n_hvg", n_hvg)
    with open_call(adata_pre, batch_key=batch_key) as pre, open_call(adata_post) as post:
        work = post.named(embed)
        dispersions, _ = batch_dispersions(read_expression(adata_pre, "X"), pre.batches().codes, pre.runner)
        genes = list(adata_pre.var_names[shared_variable_genes(dispersions, n_hvg)] if hvgs is None else hvgs)
        if not genes:
            raise ValueError("hvgs is empty. Name at least one gene, or leave it out for the highly variable ones.")
        after = moran.morans_i(work.neighborhoods().graph(), select_genes(adata_post, genes), work.runner)
        before = (
            _within_batches(pre, genes, [most_variable(row, n_hvg) for row in dispersions]) if compare_pre else None
        )
        score = moran.structure_kept(after, before)
    if np.isnan(score):
        raise UndefinedMetricError("None of the genes varies, so Moran's I is undefined.")
    return score


def _within_batches(pre: Call, genes: list[str], variable_by_batch: list[np.ndarray]) -> np.ndarray:
    """Return batches x genes of Moran's I. Batches too small for a PCA of their own are left out."""
    expression, chosen, batches = read_expression(pre.adata, "X"), select_genes(pre.adata, genes), pre.batches()
    found = np.full((len(batches.names), len(genes)), np.nan)
    for batch, cells in enumerate(cells_by_code(batches.codes)):
        variable = expression[cells][:, variable_by_batch[batch]]
        if len(cells) > _BATCH_COMPONENTS and variable.shape[1]:
            found[batch] = moran.morans_i(_own_graph(variable, pre.runner), chosen[cells], pre.runner)
        else:
            pre.cautions.append(f"Batch {batches.names[batch]!r} is too small for a graph of its own, and is left out.")
    return found


def _own_graph(expression: Matrix, runner: Runner) -> sparse.csr_array:
    import scanpy

    scaled = scanpy.pp.scale(as_dense(expression).astype(np.float64), max_value=_LARGEST_SCALED)
    points = principal_components(scaled, min(_BATCH_COMPONENTS, *scaled.shape), runner)
    return Neighborhoods(points, np.arange(len(points)), runner).graph()

"""The parts of scib's preprocessing that prepare data for its metrics."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_metrics._core.arrays import as_dense, cells_by_code
from sc_metrics._core.genes import batch_dispersions, most_variable, shared_variable_genes
from sc_metrics._inputs.keys import check_choice, check_count
from sc_metrics._inputs.measurements import read_expression
from sc_metrics.scib._call import open_call
from sc_metrics.scib._phases import cell_cycle_genes, phase_scores
from sc_metrics.scib._stored import PCA, for_scanpy, store_graph
from sc_metrics.scib.utils import check_adata, check_batch


def hvg_batch(
    adata: AnnData,
    batch_key: str | None = None,
    target_genes: int = 2000,
    flavor: str = "cell_ranger",
    n_bins: int = 20,
    adataOut: bool = False,
) -> Any:
    """Return the names of the ``target_genes`` genes that are highly variable in the most batches.

    Ties go to the higher mean normalised dispersion. If there are no more genes than that, all are returned.
    ``flavor`` is ``"cell_ranger"`` or ``"seurat"``, which bins genes into ``n_bins``, as in scanpy. With ``adataOut``
    the result is a copy of the data with those genes only, and their ``highly_variable_nbatches`` in its ``var``.
    """
    check_count("target_genes", target_genes)
    check_choice("flavor", flavor, ("cell_ranger", "seurat"))
    with open_call(adata, batch_key=batch_key) as call:
        batches = np.zeros(adata.n_obs, int) if call.batch is None else call.batch.codes
        if flavor == "cell_ranger":
            dispersions, _ = batch_dispersions(read_expression(adata, "X"), batches, call.runner)
        else:
            dispersions = _seurat_dispersions(adata, batches, n_bins)
    genes = shared_variable_genes(dispersions, target_genes)
    votes = np.sum([most_variable(row, target_genes)[genes] for row in dispersions], axis=0)
    # scib keeps the order of dispersion only among the genes of all batches and among the last ones taken.
    ranked = np.isin(votes, [len(dispersions), np.min(votes)])
    genes = genes[np.lexsort((np.where(ranked, 0, genes), -votes))]
    if not adataOut:
        return adata.var_names[genes].tolist()
    chosen = adata[:, genes].to_memory(copy=True)
    chosen.var["highly_variable"], chosen.var["highly_variable_nbatches"] = True, votes
    return chosen


def _seurat_dispersions(adata: AnnData, batches: np.ndarray, n_bins: int) -> np.ndarray:
    """Return batches x genes of scanpy's normalised dispersions, NaN where a gene is not expressed."""
    import scanpy

    expression = read_expression(adata, "X")
    dispersions = np.full((batches.max() + 1, adata.n_vars), np.nan)
    for row, cells in zip(dispersions, cells_by_code(batches), strict=True):
        expressed = (expression[cells] > 0).sum(axis=0) > 0
        batch = AnnData(for_scanpy(expression[cells][:, expressed]), uns={"log1p": adata.uns.get("log1p", {})})
        scanpy.pp.highly_variable_genes(batch, flavor="seurat", n_bins=n_bins)
        row[expressed] = batch.var["dispersions_norm"]
    return dispersions


def reduce_data(
    adata: AnnData,
    batch_key: str | None = None,
    flavor: str = "cell_ranger",
    n_top_genes: int | None = 2000,
    n_bins: int = 20,
    pca: bool = True,
    pca_comps: int = 50,
    svd_solver: str = "arpack",
    overwrite_hvg: bool = True,
    neighbors: bool = True,
    use_rep: str | None = PCA,
    umap: bool = False,
) -> None:
    """Write highly variable genes, a PCA, a neighbour graph and a UMAP to the data, under scanpy's keys.

    Parameters
    ----------
    adata
        The data, with log expression in ``X`` if genes or a PCA are asked for.
    batch_key, flavor, n_top_genes, n_bins
        How genes are chosen: by :func:`hvg_batch`, or over all cells without ``batch_key``. With ``n_top_genes=None``
        none are, and the PCA uses all genes.
    overwrite_hvg
        Without it, genes are not chosen again, and the PCA uses any that ``var["highly_variable"]`` marks.
    pca, pca_comps, svd_solver
        Whether to run ``scanpy.pp.pca``, and how.
    neighbors, use_rep
        Whether to build scanpy's graph, on exact neighbours, and from which embedding.
    umap
        Whether to run ``scanpy.tl.umap``.
    """
    import scanpy

    check_adata(adata)
    if batch_key:
        check_batch(batch_key, adata.obs)
    choose_genes = n_top_genes is not None and overwrite_hvg
    if n_top_genes is not None and choose_genes:
        if batch_key:
            adata.var["highly_variable"] = adata.var_names.isin(
                hvg_batch(adata, batch_key, n_top_genes, flavor, n_bins)
            )
        else:
            scanpy.pp.highly_variable_genes(adata, n_top_genes=n_top_genes, n_bins=n_bins, flavor=flavor)
    if pca:
        masked = (choose_genes or not overwrite_hvg) and "highly_variable" in adata.var
        genes = np.asarray(adata.var["highly_variable"], bool) if masked else np.ones(adata.n_vars, bool)
        _store_pca(adata, genes, pca_comps, svd_solver)
    if neighbors:
        with open_call(adata) as call:
            store_graph(adata, call.features() if use_rep is None else call.named(use_rep))
    if umap:
        scanpy.tl.umap(adata)


def _store_pca(adata: AnnData, genes: np.ndarray, n_components: int, solver: str) -> None:
    """Write scanpy's PCA of some genes. It gets only those, since its keyword for a mask changes between versions."""
    import scanpy

    chosen = AnnData(for_scanpy(read_expression(adata, "X")[:, genes]))
    scanpy.pp.pca(chosen, n_components, svd_solver=solver)
    loadings = np.zeros((adata.n_vars, n_components))
    loadings[genes] = np.asarray(chosen.varm["PCs"])
    adata.obsm[PCA], adata.varm["PCs"], adata.uns["pca"] = chosen.obsm[PCA], loadings, chosen.uns["pca"]


def scale_batch(adata: AnnData, batch: str) -> AnnData:
    """Return a copy of the data in which each gene has mean 0 and variance 1 within each batch.

    ``X`` becomes dense. Cells without a batch are left out.
    """
    import scanpy

    with open_call(adata, batch_key=batch) as call:
        expression, batches = read_expression(adata, "X"), call.batches()
    values = np.empty(expression.shape, np.float32 if expression.dtype == np.float32 else np.float64)
    for cells in cells_by_code(batches.codes):
        values[cells] = scanpy.pp.scale(as_dense(expression[cells]).astype(np.float64)) if len(cells) > 1 else 0
    scaled = adata[batches.known].to_memory(copy=True)
    scaled.X = values if batches.known.all() else values[batches.known]
    return scaled


def score_cell_cycle(adata: AnnData, organism: str = "mouse") -> None:
    """Write ``S_score``, ``G2M_score`` and ``phase`` to ``obs``, by ``scanpy.tl.score_genes_cell_cycle``.

    ``var_names`` may be the symbols or the identifiers of :func:`get_cell_cycle_genes`.
    """
    check_adata(adata)
    (scores,) = phase_scores(adata, organism, [slice(None)])
    for name, column in scores.items():
        adata.obs[name] = column.to_numpy()


def get_cell_cycle_genes(organism: str) -> pd.DataFrame:
    """Return the ``phase``, ``gene_name`` and ``gene_id`` of the marker genes of S and G2/M.

    ``organism`` is ``"mouse"``, ``"human"``, ``"zebrafish"`` or ``"c_elegans"``, or its Latin name. The genes are
    those that scib uses: from Tirosh et al., Science 352 (2016), and for the fish and the worm the orthologues listed
    by the Harvard Chan Bioinformatics Core's tinyatlas.

    Examples
    --------
    >>> get_cell_cycle_genes("human")["phase"].value_counts().to_dict()
    {'G2/M': 54, 'S': 43}
    """
    return cell_cycle_genes(organism)

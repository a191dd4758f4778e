"""scib's input checks, and splitting an AnnData by batch."""

from typing import Any

import pandas as pd
from anndata import AnnData

from sc_metrics._core.arrays import cells_by_code
from sc_metrics._inputs.errors import warn_left_out
from sc_metrics._inputs.groups import missing_cautions, read_groups
from sc_metrics._inputs.keys import check_key


def check_adata(adata: Any) -> None:
    """Raise a TypeError unless this is an AnnData."""
    if not isinstance(adata, AnnData):
        raise TypeError(f"Expected an AnnData, not a {type(adata).__name__}.")


def check_batch(batch: str, obs: pd.DataFrame, verbose: bool = False) -> None:
    """Raise a ValueError unless ``obs`` has the column ``batch``. ``verbose`` prints the number of batches."""
    check_key(batch, obs.columns, "obs")
    if verbose:
        print(f"{batch!r} has {obs[batch].nunique()} batches.")


def check_hvg(hvg: list[str], adata_var: pd.DataFrame) -> None:
    """Raise a TypeError unless ``hvg`` is a list, and a ValueError if it names a gene that ``adata_var`` lacks."""
    if not isinstance(hvg, list):
        raise TypeError(f"hvg must be a list of genes, not a {type(hvg).__name__}.")
    for gene in hvg:
        if gene not in adata_var.index:
            check_key(gene, adata_var.index, "var_names")


def check_sanity(adata: AnnData, batch: str, hvg: list[str] | None) -> None:
    """Run :func:`check_adata`, :func:`check_batch` and, if genes are given, :func:`check_hvg`."""
    check_adata(adata)
    check_batch(batch, adata.obs)
    if hvg is not None:
        check_hvg(hvg, adata.var)


def split_batches(adata: AnnData, batch: str, hvg: Any = None, return_categories: bool = False) -> Any:
    """Return a copy of each batch's cells, with the genes ``hvg`` or all, in the order of the categories.

    ``return_categories`` adds the batches' names. A category without cells gets no entry.
    """
    batches = read_groups(adata, batch)
    warn_left_out(missing_cautions(batches))
    genes = slice(None) if hvg is None else hvg
    parts = [adata[cells, genes].to_memory(copy=True) for cells in cells_by_code(batches.codes)]
    return (parts, batches.names.rename(None)) if return_categories else parts

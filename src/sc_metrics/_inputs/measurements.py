"""Numbers measured in the cells: columns of `obs`, and expression, which stays sparse if it is."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from sc_metrics._core.arrays import Matrix
from sc_metrics._inputs.embedding import in_memory, read_embedding
from sc_metrics._inputs.errors import UndefinedMetricError
from sc_metrics._inputs.groups import read_column
from sc_metrics._inputs.keys import check_key

if TYPE_CHECKING:
    from anndata import AnnData


def read_numbers(adata: "AnnData", key: str) -> np.ndarray:
    """Return a column of `obs` as float64. Missing values are NaN, as are infinite ones, scanpy's "not reached"."""
    column = read_column(adata, key)
    if not pd.api.types.is_numeric_dtype(column):
        raise ValueError(f"{key!r} must hold numbers, but its type is {column.dtype}.")
    values = column.to_numpy(np.float64, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)


def as_expression(matrix: Any, key: str) -> Matrix:
    """Return cells x genes, finite. The result may share memory with the input, so it must never be written to."""
    matrix = in_memory(matrix)
    if sparse.issparse(matrix):
        matrix = sparse.csr_array(matrix)
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        values = matrix.data
    else:
        matrix = values = np.asarray(matrix)
    if matrix.ndim != 2 or values.dtype.kind not in "fiub":
        raise ValueError(
            f"{key!r} must be a table of real numbers, but has shape {matrix.shape} and type {values.dtype}."
        )
    if not (np.isfinite(values.min(initial=0)) and np.isfinite(values.max(initial=0))):
        raise ValueError(
            f"The expression in {key!r} has {np.count_nonzero(~np.isfinite(values)):,} NaN or infinite values."
        )
    return matrix


def read_expression(adata: "AnnData", key: str) -> Matrix:
    """Return the entry of `obsm` or `layers` with this name, or `X` for "X"."""
    if key == "X" and key not in adata.obsm:
        if adata.X is None or not adata.n_vars:
            raise UndefinedMetricError("This metric needs expression, and X is empty.")
        return as_expression(adata.X, key)
    check_key(key, [name for name in [*adata.layers, *adata.obsm] if name is not None], "layers or obsm")
    return as_expression(adata.obsm[key] if key in adata.obsm else adata.layers[key], key)


def read_baseline(adata: "AnnData", key: str) -> Matrix:
    """Return the embedding that a regression compares with. "X" may have any size, and stays sparse if it is."""
    is_expression = key == "X" and key not in adata.obsm and adata.X is not None
    return read_expression(adata, key) if is_expression else read_embedding(adata, key)

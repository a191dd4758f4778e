"""Embeddings, however they are stored, as dense and finite float arrays."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from sc_metrics._inputs.keys import check_key

if TYPE_CHECKING:
    from anndata import AnnData

MAX_VALUES = 1_000_000_000
# Past this, or under its inverse, squared distances overflow or vanish even in double precision.
MAX_MAGNITUDE = 1e100


def in_memory(matrix: Any) -> Any:
    """Load a Dask array or a backed sparse matrix. NumPy itself loads HDF5 and zarr arrays."""
    if hasattr(matrix, "__dask_graph__"):
        return matrix.compute()
    return matrix.to_memory() if hasattr(matrix, "to_memory") else matrix


def check_embedding_shape(shape: tuple[int, ...], key: str) -> None:
    """Refuse an embedding by its shape alone, before any of it is read."""
    if len(shape) not in (1, 2) or 0 in shape:
        raise ValueError(f"The embedding {key!r} must be a table of cells x dimensions, but has shape {shape}.")
    if np.prod(shape, dtype=float) > MAX_VALUES:
        raise ValueError(
            f"The embedding {key!r} has shape {shape}; the limit is {MAX_VALUES:,} values. Score a PCA of it instead."
        )


def as_embedding(matrix: Any, key: str) -> np.ndarray:
    """Return cells x dimensions in C order, as float32 if that holds the values exactly and else as float64.

    The result may share memory with the input, so it must never be written to.
    """
    check_embedding_shape(np.shape(matrix), key)
    matrix = in_memory(matrix)
    if sparse.issparse(matrix):
        matrix = matrix.toarray()
    elif isinstance(matrix, pd.DataFrame) and all(map(pd.api.types.is_numeric_dtype, matrix.dtypes)):
        matrix = matrix.to_numpy(np.float64, na_value=np.nan)
    values = np.asarray(matrix)
    if values.dtype.kind not in "fiub":
        raise ValueError(f"The embedding {key!r} must hold only real numbers, but its type is {values.dtype}.")
    dtype = np.float32 if np.can_cast(values.dtype, np.float32) else np.float64
    points = np.ascontiguousarray(values, dtype).reshape(len(values), -1)
    largest = float(np.abs([points.min(), points.max()]).max())
    if not np.isfinite(largest):
        n_cells = np.count_nonzero(~np.isfinite(points).all(axis=1))
        raise ValueError(f"The embedding {key!r} has NaN or infinite values in {n_cells:,} of {len(points):,} cells.")
    if largest and not 1 / MAX_MAGNITUDE <= largest <= MAX_MAGNITUDE:
        raise ValueError(
            f"The largest value in the embedding {key!r} is {largest:.3g}, but must lie between {1 / MAX_MAGNITUDE:g} "
            f"and {MAX_MAGNITUDE:g}. Remove any fill values, or rescale it."
        )
    return points


def read_embedding(adata: "AnnData", key: str) -> np.ndarray:
    """Return `obsm[key]`, or `X` for "X". No other embedding ever stands in for the one named."""
    if key == "X" and key not in adata.obsm:
        if adata.X is None:
            raise ValueError(f"The embedding 'X' was asked for, but X is empty. obsm has {list(adata.obsm)}.")
        return as_embedding(adata.X, key)
    check_key(key, adata.obsm, "obsm")
    return as_embedding(adata.obsm[key], key)

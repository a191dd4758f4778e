"""Neighbour lists from any search, with or without the cell itself and with any padding, as the one neighbour type."""

from typing import Any

import numpy as np
from scipy import sparse

from sc_metrics._core.neighbors.lists import Neighbors

# A cosine distance of 0 can come out this far below it in single precision.
_NEGATIVE_FROM_ROUNDING = 1e-5


def check_list_shapes(indices: Any, distances: Any) -> None:
    """Refuse indices and distances that are not two tables of the same shape."""
    if np.ndim(indices) != 2 or np.shape(indices) != np.shape(distances) or 0 in np.shape(indices):
        raise ValueError(
            "indices and distances must both be tables of cells x neighbours, but have shapes "
            f"{np.shape(indices)} and {np.shape(distances)}."
        )


def as_neighbors(indices: Any, distances: Any, owners: Any = None, n_cells: int | None = None) -> Neighbors:
    """Return each cell's listed other cells, nearest first. A negative index or an infinite distance is padding.

    If the lists are those of only some of `n_cells` cells, `owners` says whose each one is.
    """
    check_list_shapes(indices, distances)
    indices, distances = np.asarray(indices), np.asarray(distances, np.float64)
    n_cells = n_cells or len(indices)
    if indices.dtype.kind not in "iu" and not np.array_equal(indices, np.floor(indices)):
        raise ValueError("The neighbours' indices must be whole numbers. Were indices and distances swapped?")
    owners = np.arange(len(indices)) if owners is None else np.ravel(owners)
    if len(owners) != len(indices):
        raise ValueError(f"There are {len(owners):,} row indices for {len(indices):,} neighbour lists.")
    is_self = indices == owners[:, None]
    is_other = ~is_self & (indices >= 0) & (distances != np.inf)
    if not is_other.any():
        raise ValueError("No cell has a neighbour other than itself.")
    if (largest := indices.max(where=is_other, initial=0)) >= n_cells:
        raise ValueError(
            f"The neighbour lists name cell {int(largest):,}, but there are {n_cells:,} cells, counted from 0. "
            "After subsetting, search again."
        )
    if n_bad := np.count_nonzero((is_other & ~(distances >= -_NEGATIVE_FROM_ROUNDING)).any(axis=1)):
        raise ValueError(f"The neighbours' distances are NaN or negative for {n_bad:,} of {len(indices):,} cells.")
    # A search that lists the cell itself can still miss it, as among identical cells. Such a list is one too long.
    width = min(is_other.sum(axis=1).max(), indices.shape[1] - is_self.any())
    lists = Neighbors.sorted(indices, distances, ~is_other, max(width, 1))
    np.maximum(lists.distances, 0, out=lists.distances)
    return lists


def stored_lists(graph: Any) -> Neighbors:
    """Return the entries of each row of a sparse distance matrix, nearest first. A stored 0 is a distance too."""
    rows = sparse.csr_array(graph)
    if rows.ndim != 2 or rows.shape[0] != rows.shape[1]:
        raise ValueError(f"The neighbour graph must be a square matrix, but has shape {rows.shape}.")
    if not (np.isfinite(rows.data) & (rows.data >= -_NEGATIVE_FROM_ROUNDING)).all():
        raise ValueError("The neighbour graph has negative, NaN or infinite distances.")
    lengths = np.diff(rows.indptr)
    lists = Neighbors.empty(len(lengths), lengths.max(initial=0))
    stored = np.arange(lists.indices.shape[1]) < lengths[:, None]
    lists.indices[stored], lists.distances[stored] = rows.indices, rows.data
    return Neighbors.sorted(*lists, ~stored, stored.shape[1])

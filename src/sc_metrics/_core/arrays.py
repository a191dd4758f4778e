"""Small array operations that several algorithms share."""

from typing import TypeAlias

import numpy as np
from scipy import sparse

Matrix: TypeAlias = np.ndarray | sparse.csr_array


def as_dense(matrix: Matrix) -> np.ndarray:
    """Return a matrix as an array, which is the matrix itself unless that is sparse."""
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def sort_by_code(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the cells in order of code, without those coded -1, and where each code's run starts and the last ends."""
    # NumPy sorts integers of up to 16 bits in linear time.
    narrow = (codes + 1).astype(np.min_scalar_type(codes.max(initial=0) + 1))
    order = np.argsort(narrow, kind="stable")[len(codes) - np.count_nonzero(narrow) :]
    in_order = narrow.take(order)
    changes = np.flatnonzero(in_order[1:] != in_order[:-1]) + 1
    return order, np.concatenate([[0], changes, [len(order)]]) if len(order) else np.zeros(1, np.intp)


def cells_by_code(codes: np.ndarray) -> list[np.ndarray]:
    """Return the cells of each code in use, in order of code."""
    order, starts = sort_by_code(codes)
    return np.split(order, starts[1:])[:-1]


def without_gaps(codes: np.ndarray) -> np.ndarray:
    """Renumber codes from 0, keeping their order and type, so that each is in use. -1 stays as it is."""
    used = np.bincount(codes + 1, minlength=1)[1:] > 0
    return np.append(np.cumsum(used) - 1, -1).astype(codes.dtype).take(codes)


def squared_norms(rows: np.ndarray) -> np.ndarray:
    """Return each row's squared length."""
    return np.einsum("ij,ij->i", rows, rows)


def row_lengths(rows: np.ndarray) -> np.ndarray:
    """Return the lengths of float64 rows. Those too short to be squared are first stretched in place."""
    squares = squared_norms(rows)
    if squares.min(initial=1) < 2.0**-600:
        rows[squares < 2.0**-600] *= 2.0**600
        squares = squared_norms(rows)
    return np.sqrt(squares)


def unit_rows(points: np.ndarray) -> np.ndarray:
    """Return the rows in float64, scaled to length 1."""
    units = points.astype(np.float64)
    units /= row_lengths(units)[:, None]
    return units


def unit_scale(points: np.ndarray) -> float:
    """Return the power of two that brings the largest coordinate near 1, so that squares fit single precision."""
    return float(np.ldexp(1.0, -np.frexp(max(float(points.max()), -float(points.min())))[1]))


def exact_mean(rows: np.ndarray) -> np.ndarray:
    """Return the mean row. Identical rows give that very row, where a plain mean would round."""
    return rows[0] + np.full(len(rows), 1 / len(rows)) @ (rows - rows[0])

"""Many eigenpairs of a sparse symmetric matrix at once, by Chebyshev-filtered subspace iteration.

A Lanczos solver multiplies one vector at a time and spends most of its time keeping them at right angles. Here each
stored entry multiplies a whole row of single-precision vectors, which is what SIMD is good at (Zhou and Saad 2007).
The price is accuracy: for a few pairs to many digits, see `spectral`.
"""

import numpy as np
from scipy import linalg, sparse
from scipy.sparse import csgraph

from sc_metrics._runtime.jit import allocating_kernel
from sc_metrics._runtime.tasks import stop_if_abandoned

# Up to this many rows per vector of the block, a dense solver is quicker.
_DIRECT_ROWS = 3
# The block has spare vectors, since the wanted ones converge at a rate set by their gap to the last.
_SPARE_SHARE = 0.25
_LANES = 32
# Single precision keeps the weakest direction only if no other grows by more than this between two rotations.
_MOST_GROWTH = 1e4
_MOST_DEGREE = 400
_MOST_ROUNDS = 500
# Residuals are measured against the distance of the last wanted eigenvalue from 1, down to rounding error.
_TOLERANCE = 1e-3
_ROUNDING = 2e-6
_CROWDED = 0.99


def dominant_eigenpairs(matrix: sparse.csr_array, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the `count` eigenvalues of largest magnitude, in that order, and their vectors as float32 columns.

    `matrix` is symmetric, with eigenvalues between -1 and 1.
    """
    width = _LANES * int(np.ceil(count * (1 + _SPARE_SHARE) / _LANES))
    if matrix.shape[0] <= _DIRECT_ROWS * width:
        values, vectors = _by_magnitude(*np.linalg.eigh(matrix.toarray()))
        return values[:count], vectors[:, :count].astype(np.float32)
    # Numbering linked rows close together keeps a product in cache.
    order = csgraph.reverse_cuthill_mckee(matrix, symmetric_mode=True)
    values, vectors = _iterate(matrix[order][:, order].astype(np.float32), count, width)
    values, vectors = values[:count], vectors[np.argsort(order), :count]
    # Callers divide by an eigenvalue's distance from 1, of which single precision leaves few digits.
    if (crowded := np.flatnonzero(values > _CROWDED)).size:
        basis = vectors[:, crowded].astype(np.float64)
        values[crowded], rotation = _ritz(basis, matrix @ basis)
        vectors[:, crowded] = basis @ rotation
    return values, vectors


def _by_magnitude(values: np.ndarray, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(-np.abs(values), kind="stable")
    return values[order], vectors[:, order]


def _iterate(matrix: sparse.csr_array, count: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    block = np.random.default_rng(0).random((matrix.shape[0], width), np.float32) - np.float32(0.5)
    image = _step(matrix, block, 1, np.zeros_like(block))
    edge = np.sqrt(np.square(matrix.data).sum() / matrix.shape[0])  # the typical eigenvalue
    for _ in range(_MOST_ROUNDS):
        stop_if_abandoned()
        values, block, image = _rotate(matrix, _filter(matrix, block, image, edge))
        residuals = _column_norms(image - block * values.astype(np.float32))
        if residuals[:count].max() <= _TOLERANCE * (1 - abs(values[count - 1])) + _ROUNDING:
            return values, block
        edge = np.hypot(values, residuals).min()
    raise linalg.LinAlgError(f"The graph's top {count} eigenvalues are too close together to tell apart.")


def _filter(matrix: sparse.csr_array, block: np.ndarray, image: np.ndarray, edge: float) -> np.ndarray:
    """Apply the polynomial that stays within 1 from -`edge` to `edge` and grows fastest beyond. Overwrites both."""
    edge = float(np.clip(edge, 2 / np.sqrt(_MOST_GROWTH), 1 - _ROUNDING))
    degree = min(int(np.arccosh(_MOST_GROWTH) / np.arccosh(1 / edge)), _MOST_DEGREE)
    degree -= degree % 2  # an odd polynomial would wipe out the vectors whose eigenvalue is 0
    previous, current = block, np.divide(image, edge, out=image)
    for _ in range(degree - 1):
        previous, current = current, _step(matrix, current, 2 / edge, previous)
    return current


def _rotate(matrix: sparse.csr_array, block: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the best eigenpairs within the block's span (Rayleigh-Ritz), and the matrix times their vectors."""
    precise = block.astype(np.float64)
    root = np.linalg.cholesky(precise.T @ precise)
    basis = block @ linalg.solve_triangular(root, np.eye(len(root)), lower=True).T.astype(np.float32)
    image = _step(matrix, basis, 1, np.zeros_like(basis))
    values, rotation = _ritz(basis, image)
    return values, basis @ rotation, image @ rotation


def _ritz(basis: np.ndarray, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the best eigenvalues within the span of nearly orthonormal columns, and the mixtures that have them."""
    values, rotation = _by_magnitude(*linalg.eigh((basis.T @ image).astype(float), (basis.T @ basis).astype(float)))
    return values, rotation.astype(basis.dtype)


def _column_norms(block: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->j", block, block))


def _step(matrix: sparse.csr_array, block: np.ndarray, factor: float, previous: np.ndarray) -> np.ndarray:
    """Overwrite `previous` with `factor * matrix @ block - previous`."""
    _multiply(matrix.indptr, matrix.indices, matrix.data, block, np.float32(factor), previous)
    return previous


@allocating_kernel
def _multiply(
    starts: np.ndarray, columns: np.ndarray, entries: np.ndarray, block: np.ndarray, factor: float, result: np.ndarray
) -> None:
    width = block.shape[1]
    total = np.empty(width, np.float32)
    for row in range(len(result)):
        for lane in range(width):
            total[lane] = 0
        at, stop = starts[row], starts[row + 1]
        while at + 4 <= stop:  # four entries at a time, so that the total is stored less often
            a, b, c, d = entries[at], entries[at + 1], entries[at + 2], entries[at + 3]
            i, j, k, m = columns[at], columns[at + 1], columns[at + 2], columns[at + 3]
            for lane in range(width):
                total[lane] += a * block[i, lane] + b * block[j, lane] + c * block[k, lane] + d * block[m, lane]
            at += 4
        for rest in range(at, stop):
            a, i = entries[rest], columns[rest]
            for lane in range(width):
                total[lane] += a * block[i, lane]
        for lane in range(width):
            result[row, lane] = factor * total[lane] - result[row, lane]

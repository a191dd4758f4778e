"""Principal component regression: the share of an embedding's variance that covariates explain."""

from functools import partial, reduce

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, eigsh

from sc_metrics._core.arrays import Matrix, as_dense, squared_norms
from sc_metrics._runtime.tasks import Runner, spans

_VALUES_PER_TASK = 1 << 18
_LEAST_ROWS_PER_TASK = 1024
_ROWS_FOR_ORIGIN = 256
# With a shorter side up to this, a table of all products is quicker than iterating.
_LARGEST_DIRECT = 2500
_SMALLEST_SINGLE = 300
_SINGLE_RANGE = 1e6
# A share of the variance under this is rounding error.
_NOTHING = 1e-12


def component_regression(
    matrix: Matrix,
    covariates: np.ndarray,
    runner: Runner,
    *,
    categorical: bool,
    n_components: int | None = None,
    variances: np.ndarray | None = None,
) -> float:
    """Return the R squared of the top principal components on `covariates`, averaged with their variances as weights.

    `covariates` holds codes from 0 if `categorical`, and else one or more columns of numbers. With `variances`, the
    columns of `matrix` are taken to be the components. The result is NaN if all cells are the same.
    """
    if variances is None and n_components is not None and n_components < min(matrix.shape):
        matrix = principal_components(matrix, n_components, runner, single=_suits_single(matrix, n_components))
    # Summed over all components, explained and total variance are those of the columns, so no rotation is needed.
    design = _group_design(covariates) if categorical else _linear_design(covariates)
    # A first pass for the means is spared by measuring from those of a few rows, and correcting the sums afterwards.
    n_cells, blocks = matrix.shape[0], _row_blocks(matrix)
    origin = _means(as_dense(matrix[:: 1 + n_cells // _ROWS_FOR_ORIGIN]))
    sums = reduce(np.add, runner.local().map(_project, (matrix, origin, design), blocks, "regression"))
    means = sums[-2] / n_cells
    projected, total = sums[:-2] - np.outer(design.sum(axis=0), means), sums[-1] - n_cells * means**2
    explained = squared_norms(projected.T)
    if variances is not None:
        explained, total = variances * explained / np.where(total, total, 1), np.asarray(variances)
    return float(min(explained.sum() / total.sum(), 1)) if total.any() else np.nan


def variance_removed(before: float, after: float) -> float:
    """Return the share of an explained variance that is gone, which is 0 if it grew and NaN if there was none."""
    return float(np.maximum(1 - after / before, 0)) if before > _NOTHING else np.nan


def variance_conserved(before: float, after: float) -> float:
    """Return 1 less the relative change of an explained variance, which is at least 0 and NaN if there was none."""
    return float(np.maximum(1 - abs(after - before) / before, 0)) if before > _NOTHING else np.nan


def principal_components(matrix: Matrix, count: int, runner: Runner, *, single: bool = False) -> np.ndarray:
    """Return the cells' coordinates on the top `count` components, largest first. Signs are arbitrary.

    They are float64, unless `single` allows a float32 matrix to keep its precision, which is three times as fast.
    """
    means, (n_cells, n_columns) = _means(matrix), matrix.shape
    if min(matrix.shape) > max(_LARGEST_DIRECT, 4 * count):
        return _iterate(matrix, means, count)
    means = means.astype(np.float32) if single else means
    if n_cells < n_columns:
        columns = sparse.csc_array(matrix) if sparse.issparse(matrix) else matrix
        blocks = _row_blocks(matrix.T)
        values, vectors = _top(
            reduce(np.add, runner.local().map(_cell_products, (columns, means), blocks, "PCA")), count
        )
        return vectors * np.sqrt(values.clip(0))
    blocks = _row_blocks(matrix)
    _, axes = _top(reduce(np.add, runner.local().map(_column_products, (matrix, means), blocks, "PCA")), count)
    return np.vstack(list(runner.local().map(_rotate, (matrix, means, axes), blocks, "PCA")))


def _suits_single(matrix: Matrix, count: int) -> bool:
    """Say whether a matrix is float32, large enough to gain from it, and in units whose squares it can hold.

    Rounding then mixes only components of nearly equal variance, which hardly moves a sum over all of them.
    """
    if matrix.dtype != np.float32 or min(matrix.shape) < max(_SMALLEST_SINGLE, 5 * count):
        return False
    values = matrix if isinstance(matrix, np.ndarray) else matrix.data
    return 1 / _SINGLE_RANGE < max(values.max(initial=0), -values.min(initial=0)) < _SINGLE_RANGE


def _row_blocks(matrix: Matrix) -> list[slice]:
    return spans(0, matrix.shape[0], max(_LEAST_ROWS_PER_TASK, _VALUES_PER_TASK // matrix.shape[1]))


def _means(matrix: Matrix) -> np.ndarray:
    if isinstance(matrix, np.ndarray):
        # A constant column must get its very value, which a mean may miss by rounding.
        return np.where((matrix[0] == matrix).all(axis=0), matrix[0], matrix.mean(axis=0, dtype=np.float64))
    return np.ones(matrix.shape[0]) @ matrix / matrix.shape[0]


def _centred(block: Matrix, means: np.ndarray) -> np.ndarray:
    return as_dense(block) - means


def _group_design(codes: np.ndarray) -> sparse.csr_array:
    """Return a column of length 1 per group, which is 0 outside it."""
    return sparse.csr_array((np.bincount(codes)[codes] ** -0.5, codes, np.arange(len(codes) + 1)))


def _linear_design(covariates: np.ndarray) -> np.ndarray:
    """Return orthonormal columns that span the centred covariates."""
    columns = np.asarray(covariates, np.float64).reshape(len(covariates), -1)
    columns = columns - _means(columns)
    lengths = np.sqrt(squared_norms(columns.T))
    return linalg.orth(columns / np.where(lengths, lengths, 1))


def _project(shared: tuple[Matrix, np.ndarray, Matrix], rows: slice) -> np.ndarray:
    """Return the offsets' products with each column of the design, then a row of their sums and one of squares."""
    matrix, origin, design = shared
    block = _centred(matrix[rows], origin)
    return np.vstack([design[rows].T @ block, np.ones(len(block)) @ block, squared_norms(block.T)])


def _column_products(shared: tuple[Matrix, np.ndarray], rows: slice) -> np.ndarray:
    matrix, means = shared
    block = _centred(matrix[rows], means)
    return block.T @ block


def _cell_products(shared: tuple[Matrix, np.ndarray], columns: slice) -> np.ndarray:
    matrix, means = shared
    block = _centred(matrix[:, columns], means[columns])
    return block @ block.T


def _rotate(shared: tuple[Matrix, np.ndarray, np.ndarray], rows: slice) -> np.ndarray:
    matrix, means, axes = shared
    return _centred(matrix[rows], means) @ axes


def _top(products: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    size = len(products)
    if products.dtype == np.float32 and (trace := products.trace()):
        # ARPACK's tolerance is relative only for eigenvalues that are not tiny.
        product = partial(linalg.blas.ssymv, size / trace, products.T)
        values, vectors = eigsh(
            LinearOperator(products.shape, product, dtype=np.float32), count, ncv=3 * count + 10, rng=0
        )
        values = values * trace / size
    else:
        values, vectors = linalg.eigh(
            products, subset_by_index=(size - count, size - 1), driver="evx", overwrite_a=True
        )
    return values[::-1], np.ascontiguousarray(vectors[:, ::-1])


def _iterate(matrix: Matrix, means: np.ndarray, count: int) -> np.ndarray:
    """Find the components by Lanczos, centring each product so that a sparse matrix stays sparse."""
    matrix = matrix - means if isinstance(matrix, np.ndarray) else matrix.astype(np.float64)

    def project(axes: np.ndarray) -> np.ndarray:
        coordinates = matrix @ axes
        return coordinates - coordinates.mean(axis=0)

    covariance = LinearOperator((len(means), len(means)), lambda axis: project(axis) @ matrix, dtype=float)
    start = np.random.default_rng(0).normal(size=len(means))
    return project(eigsh(covariance, count, v0=start, tol=1e-9)[1][:, ::-1])

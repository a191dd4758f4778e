"""How well a clustering agrees with known labels, from their contingency table."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

# Counting into a dense table is far quicker than sorting, while that table is not much larger than the data.
_DENSE_ENTRIES_PER_CELL = 4

MEANS: dict[str, Callable[[np.ndarray], float]] = {
    "arithmetic": np.mean,
    "geometric": lambda pair: np.sqrt(pair.prod()),
    "min": np.min,
    "max": np.max,
}


def contingency(labels: np.ndarray, clusters: np.ndarray) -> sparse.coo_array:
    """Count the cells of each label (row) in each cluster (column), both given as codes from 0."""
    shape = int(labels.max()) + 1, int(clusters.max()) + 1
    if shape[0] * shape[1] > _DENSE_ENTRIES_PER_CELL * len(labels):
        return sparse.csr_array((np.ones(len(labels)), (labels, clusters)), shape).tocoo()
    counts = np.bincount(labels.astype(np.intp) * shape[1] + clusters, minlength=shape[0] * shape[1])
    return sparse.coo_array(counts.reshape(shape), dtype=float)


def adjusted_rand(table: sparse.coo_array, n_cells: float | None = None) -> float:
    """Return the adjusted Rand index. `n_cells` is the table's total unless given."""
    n_cells = table.sum() if n_cells is None else n_cells
    squares = np.square(table.data).sum()
    # Ordered pairs of cells: together in both, in the clustering only, in the labels only, in neither.
    both = squares - n_cells
    merged = np.square(table.sum(axis=0)).sum() - squares
    split = np.square(table.sum(axis=1)).sum() - squares
    neither = n_cells**2 - squares - merged - split
    if merged == split == 0:
        return 1.0
    spread = (both + split) * (split + neither) + (both + merged) * (merged + neither)
    return float(2 * (both * neither - split * merged) / spread)


def balanced_adjusted_rand(table: sparse.coo_array) -> float:
    """Return the ARI with every label scaled to the same number of cells (Maan et al. 2024)."""
    label_sizes = table.sum(axis=1)
    n_cells = label_sizes.sum()
    common_size = round(n_cells / np.count_nonzero(label_sizes))
    balanced = np.floor(common_size * table.data / label_sizes[table.row])
    return adjusted_rand(sparse.coo_array((balanced, table.coords), shape=table.shape), n_cells)


def normalized_mutual_information(table: sparse.coo_array, mean: str = "arithmetic") -> float:
    """Return the mutual information over one of the `MEANS` of the two entropies."""
    entropies = np.array([_entropy(table.sum(axis=0)), _entropy(table.sum(axis=1))])
    if not entropies.all():
        return float(not entropies.any())
    return float(np.clip((entropies.sum() - _entropy(table.data)) / MEANS[mean](entropies), 0, 1))


def _entropy(counts: np.ndarray) -> float:
    shares = np.sort(counts[counts > 0]) / counts.sum()  # sorted, so that the order of the names leaves no trace
    return -(shares * np.log(shares)).sum()

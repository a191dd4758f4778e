"""Isolated labels, which few batches hold, and how well one cluster picks out a label."""

import numpy as np
from scipy import sparse

from sc_metrics._core.agreement import contingency


def batches_per_label(labels: np.ndarray, batches: np.ndarray) -> np.ndarray:
    """Return, by label code, how many batches hold it. Cells coded -1 in either column do not count."""
    known = (labels >= 0) & (batches >= 0)
    rows = contingency(labels[known], batches[known]).row if known.any() else np.zeros(0, np.intp)
    return np.bincount(rows, minlength=labels.max() + 1)


def isolated_labels(n_batches: np.ndarray, most_batches: float | None = None) -> np.ndarray:
    """Return a mask of the labels in at most `most_batches` batches, or by default in the fewest."""
    present = n_batches > 0
    limit = n_batches.min(where=present, initial=n_batches.max()) if most_batches is None else most_batches
    return present & (n_batches <= limit)


def best_f1(table: sparse.coo_array) -> np.ndarray:
    """Return, for each label (row), the F1 score of the cluster (column) that matches it best."""
    scores = 2 * table.data / (table.sum(axis=1)[table.row] + table.sum(axis=0)[table.col])
    best = np.zeros(table.shape[0])
    np.maximum.at(best, table.row, scores)
    return best

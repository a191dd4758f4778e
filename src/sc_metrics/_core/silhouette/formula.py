"""The silhouette formula, from each cell's summed distance to groups of cells."""

from typing import Literal

import numpy as np

Between = Literal["nearest", "mean_other", "furthest"]


def width(own_sum: np.ndarray, own_size: np.ndarray, between: np.ndarray) -> np.ndarray:
    """Return s = (b - a) / max(a, b), which is 0 for a cell alone in its group and where a = b = 0.

    a is the cell's summed distance to its own group over the number of other members, and b is `between`.
    """
    within = own_sum / np.maximum(own_size - 1, 1)
    larger = np.maximum(within, between)
    return np.divide(between - within, larger, out=np.zeros_like(larger), where=(own_size > 1) & (larger > 0))


def widths_from_sums(sums: np.ndarray, sizes: np.ndarray, own: np.ndarray, between: Between) -> np.ndarray:
    """Return each cell's width from `sums` (groups x cells, overwritten), the groups' sizes and its own group."""
    at_own = own, np.arange(len(own))
    own_sum, own_size = sums[at_own], sizes[own]
    if between == "mean_other":
        sums[at_own] = 0
        return width(own_sum, own_size, sums.sum(axis=0) / (sizes.sum() - own_size))
    sums /= sizes[:, None]
    sums[at_own] = np.inf if between == "nearest" else -np.inf
    return width(own_sum, own_size, sums.min(axis=0) if between == "nearest" else sums.max(axis=0))

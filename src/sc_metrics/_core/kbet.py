"""kBET: a chi-square test of each neighbourhood's batches against the shares of all cells (Büttner et al. 2019)."""

import numpy as np
from scipy import sparse, special

from sc_metrics._core.components import components
from sc_metrics._runtime.jit import kernel

# scib's rules for testing label by label.
SMALLEST_LABEL = 10
LARGEST_NEIGHBORHOOD = 70
_NEIGHBORHOODS_PER_COMPONENT = 3
_LEAST_SHARE_KEPT = 0.75


def neighborhood_size(n_cells: int, n_batches: int) -> int:
    """Return scib's k0: a quarter of the mean batch, but from 10 to 70."""
    return int(min(LARGEST_NEIGHBORHOOD, max(SMALLEST_LABEL, n_cells // (4 * n_batches))))


def cells_to_test(graph: sparse.csr_array, size: int) -> np.ndarray:
    """Return the cells of a label's symmetric graph that are tested with neighbourhoods of `size`.

    Those are all cells of a connected graph, and else the cells of the large components. If these hold under three
    quarters of the label it is fragmented, and no cell is returned.
    """
    component_of = components(graph)
    sizes = np.bincount(component_of)
    kept = np.flatnonzero((sizes[component_of] >= _NEIGHBORHOODS_PER_COMPONENT * size) | (len(sizes) == 1))
    return kept if len(kept) >= _LEAST_SHARE_KEPT * len(component_of) else kept[:0]


def batch_shares(batches: np.ndarray) -> np.ndarray:
    """Return, for each cell, the share of all cells that are in its batch."""
    return np.bincount(batches)[batches] / len(batches)


def chi_square(cells: np.ndarray, indices: np.ndarray, batches: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return the statistic of each neighbourhood: one of `cells` and its row of `indices`, which may hold -1.

    `batches` and `shares` cover all cells, and give each one's batch code and the share expected of that batch.
    """
    statistics = np.empty(len(cells))
    members = np.column_stack([cells, indices]).astype(np.int32, order="C", copy=False)
    counts = np.zeros(batches.max() + 1, np.int32)
    _fill_statistics(members, batches.astype(np.intp, copy=False), shares, counts, statistics)
    return statistics


def p_values(statistics: np.ndarray, n_batches: int | np.ndarray) -> np.ndarray:
    """Return the chance of so large a statistic if batches were mixed at random."""
    return special.chdtrc(n_batches - 1, statistics)


def accepted(statistics: np.ndarray, n_batches: int | np.ndarray, alpha: float) -> np.ndarray:
    """Return whether each p-value is at least `alpha`."""
    distinct, which = np.unique(n_batches, return_inverse=True)
    return statistics <= special.chdtri(distinct - 1, alpha)[which]


@kernel
def _fill_statistics(
    members: np.ndarray, batches: np.ndarray, shares: np.ndarray, counts: np.ndarray, statistics: np.ndarray
) -> None:
    """Use sum((O - E)^2 / E) = sum(O^2 / E) - k, in which batches that are absent need no visit."""
    for row in range(len(members)):
        size, total = 0, 0.0
        for cell in members[row]:
            if cell >= 0:
                total += (2 * counts[batches[cell]] + 1) / shares[cell]  # what this cell adds to its batch's square
                counts[batches[cell]] += 1
                size += 1
        for cell in members[row]:
            if cell >= 0:
                counts[batches[cell]] = 0
        statistics[row] = max(total / size - size, 0.0)

"""scanpy's neighbour graph: UMAP's fuzzy union of each cell's links (McInnes, Healy and Melville 2018)."""

import math

import numpy as np
from scipy import sparse

from sc_metrics._core.neighbors.lists import Neighbors
from sc_metrics._runtime.jit import kernel
from sc_metrics._runtime.tasks import Runner, spans

_CELLS_PER_TASK = 8192
_TOLERANCE = 1e-10
_MOST_STEPS = 64
# UMAP keeps the bandwidth above this share of the cell's mean distance.
_LEAST_BANDWIDTH = 1e-3


def connectivities(neighbors: Neighbors, runner: Runner) -> sparse.csr_array:
    """Return the symmetric float32 graph that scanpy builds from these lists and the cells themselves."""
    n_cells, n_neighbors = neighbors.indices.shape
    strengths = np.zeros((n_cells, n_neighbors), np.float32)

    def fill(distances: np.ndarray, span: slice) -> None:
        _fill_strengths(distances[span], strengths[span])

    list(runner.local().map(fill, neighbors.distances, spans(0, n_cells, _CELLS_PER_TASK), "graph"))
    row_starts = np.arange(n_cells + 1, dtype=sparse.get_index_dtype(maxval=strengths.size)) * n_neighbors
    # Padding has strength 0, so it may point anywhere. Each transpose sorts the indices, as the fast sums need.
    columns = np.maximum(neighbors.indices, 0).ravel()
    incoming = sparse.csr_array((strengths.ravel(), columns, row_starts), shape=(n_cells, n_cells)).T.tocsr()
    incoming.eliminate_zeros()
    outgoing = incoming.T.tocsr()
    return outgoing + incoming - outgoing * incoming


@kernel
def _fill_strengths(distances: np.ndarray, strengths: np.ndarray) -> None:
    """Set exp(-(distance - nearest) / bandwidth), with the bandwidth at which a row sums to log2(its length + 1)."""
    for cell in range(len(distances)):
        length, nearest, total_distance = 0, 0.0, 0.0
        while length < distances.shape[1] and distances[cell, length] < np.inf:
            nearest = nearest if nearest else distances[cell, length]  # identical cells do not count as nearest
            total_distance += distances[cell, length]
            length += 1
        target = math.log2(length + 1)
        largest_rate = (length + 1) / (_LEAST_BANDWIDTH * total_distance)
        # The log of the sum is convex in the rate, so Newton's method climbs from 0 and never overshoots.
        rate = 0.0
        for _ in range(_MOST_STEPS):
            total = slope = 0.0
            for neighbor in range(length):
                excess = max(distances[cell, neighbor] - nearest, 0.0)
                strength = math.exp(-rate * excess)
                strengths[cell, neighbor] = strength
                total += strength
                slope += strength * excess
            if total - target < _TOLERANCE or not slope or rate == largest_rate:
                break
            rate = min(rate + math.log(total / target) * total / slope, largest_rate)

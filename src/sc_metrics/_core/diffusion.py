"""Neighbours by diffusion distance: cells are near when random walks from them end in the same places."""

import numpy as np
from scipy import sparse

from sc_metrics._core.neighbors.lists import Neighbors
from sc_metrics._core.neighbors.search import Search, nearest_neighbors
from sc_metrics._core.subspace import dominant_eigenpairs
from sc_metrics._runtime.tasks import Runner


def diffusion_neighbors(graph: sparse.csr_array, n_neighbors: int, n_components: int, runner: Runner) -> Neighbors:
    """Return each cell's nearest others in the diffusion map of a symmetric graph in which every cell has an edge."""
    return nearest_neighbors(diffusion_map(graph, n_components), Search(n_neighbors), runner)


def diffusion_map(graph: sparse.csr_array, n_components: int) -> np.ndarray:
    """Return the walk's leading eigenvectors, each times e / (1 - e): its eigenvalue summed over all walk lengths.

    That sum has no limit for e = 1, in single precision, and those vectors keep their length.
    """
    # The first scaling takes out the density of cells (Coifman and Lafon 2006); the second makes the walk symmetric.
    walk = _scaled(_scaled(graph.astype(np.float64), 1), 0.5)
    values, vectors = dominant_eigenpairs(walk, min(n_components, graph.shape[0] - 1))
    weights = np.divide(values, 1 - values, out=np.ones_like(values), where=values.astype(np.float32) < 1)
    return vectors * weights.astype(np.float32)


def _scaled(graph: sparse.csr_array, power: float) -> sparse.csr_array:
    """Divide each entry by a power of its row's sum and of its column's."""
    factors = graph.sum(axis=1) ** -power
    entries = graph.data * factors[graph.indices] * np.repeat(factors, np.diff(graph.indptr))
    return sparse.csr_array((entries, graph.indices, graph.indptr), shape=graph.shape)

"""Neighbours by diffusion distance: cells are near when random walks from them end in the same places."""

import numpy as np
from scipy import sparse

from sc_metrics._core.neighbors.lists import Neighbors
from sc_metrics._core.neighbors.search import Search, nearest_neighbors
from sc_metrics._core.subspace import dominant_eigenpairs
from sc_metrics._core.transitions import diffusion_weights, symmetric_walk, without_density
from sc_metrics._runtime.tasks import Runner


def diffusion_neighbors(graph: sparse.csr_array, n_neighbors: int, n_components: int, runner: Runner) -> Neighbors:
    """Return each cell's nearest others in the diffusion map of a symmetric graph in which every cell has an edge."""
    return nearest_neighbors(diffusion_map(graph, n_components), Search(n_neighbors), runner)


def diffusion_map(graph: sparse.csr_array, n_components: int) -> np.ndarray:
    """Return the walk's leading eigenvectors, weighted. An eigenvalue counts as 1 if it is so in single precision."""
    walk = symmetric_walk(without_density(graph))
    values, vectors = dominant_eigenpairs(walk, min(n_components, graph.shape[0] - 1))
    return vectors * diffusion_weights(values, values.astype(np.float32) < 1).astype(np.float32)

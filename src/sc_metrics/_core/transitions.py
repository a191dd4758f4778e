"""A symmetric graph's random walk, in the forms that diffusion maps and spectral clustering solve."""

import numpy as np
from scipy import sparse


def without_density(graph: sparse.csr_array) -> sparse.csr_array:
    """Return T^-1 W T^-1, which no longer shows how densely the cells were sampled (Coifman and Lafon 2006).

    W is `graph`, and T holds its row sums.
    """
    return _over_row_sums(graph, 1)


def symmetric_walk(graph: sparse.csr_array) -> sparse.csr_array:
    """Return T^-1/2 W T^-1/2, which has the eigenvalues of the random walk T^-1 W and is symmetric."""
    return _over_row_sums(graph, 0.5)


def diffusion_weights(values: np.ndarray, fading: np.ndarray) -> np.ndarray:
    """Return e / (1 - e), an eigenvalue summed over all walk lengths. Outside the mask `fading` the weight is 1."""
    return np.divide(values, 1 - values, out=np.ones_like(values), where=fading)


def _over_row_sums(graph: sparse.csr_array, power: float) -> sparse.csr_array:
    graph = graph.astype(np.float64, copy=False)
    divisors = graph.sum(axis=1) ** power
    entries = graph.data / divisors[graph.indices]
    entries /= np.repeat(divisors, np.diff(graph.indptr))
    return sparse.csr_array((entries, graph.indices, graph.indptr), shape=graph.shape)

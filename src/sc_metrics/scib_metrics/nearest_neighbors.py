"""Neighbour lists as scib-metrics holds them, and searches that make them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from sc_metrics._core.connectivities import connectivities
from sc_metrics._core.neighbors.lists import Neighbors
from sc_metrics._core.neighbors.search import Search, map_neighbors
from sc_metrics._inputs.embedding import as_embedding
from sc_metrics._inputs.keys import check_count
from sc_metrics._inputs.neighbors import as_neighbors, check_list_shapes
from sc_metrics._runtime.tasks import open_runner

__all__ = ["NeighborsResults", "jax_approx_min_k", "pynndescent"]


@dataclass
class NeighborsResults:
    """Each cell's nearest neighbours, from any search.

    A list usually starts with the cell itself. The metrics give the same score without it, in any order, and with
    padding, which is an index of -1 or an infinite distance.

    Attributes
    ----------
    indices
        Cells x neighbours: the neighbours' row numbers.
    distances
        Cells x neighbours: their distances, not squared.
    """

    indices: np.ndarray
    distances: np.ndarray

    def __post_init__(self) -> None:
        check_list_shapes(self.indices, self.distances)

    @property
    def n_samples(self) -> int:
        """The number of cells."""
        return np.shape(self.indices)[0]

    @property
    def n_neighbors(self) -> int:
        """The length of the lists."""
        return np.shape(self.indices)[1]

    @cached_property
    def knn_graph_distances(self) -> sparse.csr_matrix:
        """The lists as a sparse matrix of cells x cells. A distance of 0 is stored like any other."""
        indices, distances = np.asarray(self.indices), np.asarray(self.distances)
        listed = (indices >= 0) & (distances != np.inf)
        starts = np.append(0, np.cumsum(listed.sum(axis=1)))
        graph = sparse.csr_matrix((distances[listed], indices[listed], starts), shape=(self.n_samples, self.n_samples))
        graph.check_format()
        return graph

    @cached_property
    def knn_graph_connectivities(self) -> sparse.csr_matrix:
        """The symmetric graph of link strengths that UMAP and scanpy build from these lists."""
        with open_runner() as runner:
            return sparse.csr_matrix(connectivities(as_neighbors(self.indices, self.distances), runner))

    def subset_neighbors(self, n: int) -> "NeighborsResults":
        """Return the first ``n`` entries of each list."""
        check_count("n", n)
        if n > self.n_neighbors:
            raise ValueError(f"n is {n}, but the lists hold only {self.n_neighbors} neighbours.")
        return type(self)(np.asarray(self.indices)[:, :n], np.asarray(self.distances)[:, :n])


def pynndescent(X: np.ndarray, n_neighbors: int, random_state: int = 0, n_jobs: int = 1) -> NeighborsResults:
    """Find each cell's Euclidean neighbours. Despite the name the search is exact, which here is also faster.

    Parameters
    ----------
    X
        Cells x dimensions.
    n_neighbors
        The length of the lists, which start with the cell itself. With fewer cells than that, they hold all cells.
    random_state
        Has no effect: an exact search draws nothing.
    n_jobs
        The most threads to use, or -1 for one per core.

    Examples
    --------
    >>> pynndescent(np.array([[0.0], [1.0], [3.0]]), 2).indices.tolist()
    [[0, 1], [1, 0], [2, 1]]
    """
    check_count("n_neighbors", n_neighbors, least=2)
    points = as_embedding(X, "X")
    check_count("The number of cells", len(points), least=2)
    with open_runner(n_jobs) as runner:
        blocks = map_neighbors(with_self, points, Search(n_neighbors - 1), runner)
        return NeighborsResults(*Neighbors.collect(blocks, len(points), min(n_neighbors, len(points))))


def jax_approx_min_k(
    X: np.ndarray, n_neighbors: int, recall_target: float = 0.95, chunk_size: int = 2048
) -> NeighborsResults:
    """Run the exact search of :func:`pynndescent` on every core. The last two parameters have no effect."""
    return pynndescent(X, n_neighbors, n_jobs=-1)


def with_self(cells: np.ndarray, neighbors: Neighbors) -> Neighbors:
    """Put each of `cells` at the head of its own list."""
    indices = np.column_stack([cells.astype(np.int32), neighbors.indices])
    return Neighbors(indices, np.column_stack([np.zeros(len(cells)), neighbors.distances]))

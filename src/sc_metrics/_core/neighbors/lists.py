"""The one neighbour type."""

from collections.abc import Iterable
from typing import NamedTuple, TypeVar

import numpy as np

# What a caller makes of a block of lists, so that the lists themselves can be dropped.
Summary = TypeVar("Summary")


class Neighbors(NamedTuple):
    """Each cell's nearest other cells, nearest first. A cell is never in its own list.

    Both arrays are cells x neighbours, int32 and float64. A short list ends in indices of -1 at infinite distance.
    """

    indices: np.ndarray
    distances: np.ndarray

    @classmethod
    def empty(cls, n_cells: int, n_neighbors: int) -> "Neighbors":
        """Return lists with no neighbour in them yet."""
        return cls(np.full((n_cells, n_neighbors), -1, np.int32), np.full((n_cells, n_neighbors), np.inf))

    @classmethod
    def collect(cls, blocks: Iterable[tuple[np.ndarray, "Neighbors"]], n_cells: int, n_neighbors: int) -> "Neighbors":
        """Put together blocks of cells with their lists, which cover all cells."""
        found = cls(np.empty((n_cells, n_neighbors), np.int32), np.empty((n_cells, n_neighbors)))
        for cells, block in blocks:
            found.indices[cells], found.distances[cells] = block
        return found

    @classmethod
    def without_self(cls, indices: np.ndarray, distances: np.ndarray, n_neighbors: int) -> "Neighbors":
        """Sort lists from another search, drop the cell itself and any padding, and keep at most `n_neighbors`."""
        absent = (indices == np.arange(len(indices))[:, None]) | (indices < 0)
        return cls.sorted(indices, distances, absent, n_neighbors)

    @classmethod
    def sorted(cls, indices: np.ndarray, distances: np.ndarray, absent: np.ndarray, n_neighbors: int) -> "Neighbors":
        """Sort lists, turn the entries in the mask `absent` into padding, and keep at most `n_neighbors`."""
        # Most lists come sorted and whole, perhaps after the cell itself, and need only be copied.
        first = int(n_neighbors < indices.shape[1] and absent[:, 0].any())
        kept = slice(first, first + n_neighbors)
        found = cls(indices[:, kept].astype(np.int32, "C"), distances[:, kept].astype(np.float64, "C"))
        in_order = (distances[:, first + 1 :] >= distances[:, first:-1]).all(axis=1)
        rows = np.flatnonzero(~in_order | (absent != (np.arange(absent.shape[1]) < first)).any(axis=1))
        distances = np.where(absent[rows], np.inf, distances[rows].astype(np.float64))
        order = np.argsort(distances, axis=1, kind="stable")[:, :n_neighbors]
        found.indices[rows] = np.take_along_axis(
            np.where(absent[rows], -1, indices[rows].astype(np.int32)), order, axis=1
        )
        found.distances[rows] = np.take_along_axis(distances, order, axis=1)
        return found

    def among(self, cells: np.ndarray) -> "Neighbors":
        """Return the lists of `cells`, renumbered, without the neighbours that are not among them."""
        renumbered = np.full(len(self.indices) + 1, -1)
        renumbered[cells] = np.arange(len(cells))
        indices = renumbered[self.indices[cells]]
        return self.sorted(indices, self.distances[cells], indices < 0, indices.shape[1])

    def nearest(self, n_neighbors: int) -> "Neighbors":
        """Return a copy of the first `n_neighbors` of each list."""
        return Neighbors(self.indices[:, :n_neighbors].copy(), self.distances[:, :n_neighbors].copy())

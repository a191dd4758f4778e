"""Each query's best candidates so far, cut back to the k nearest whenever there is no room for more."""

from typing import NamedTuple

import numpy as np

from sc_metrics._core.neighbors.ties import tie_break
from sc_metrics._runtime.jit import kernel


class Shortlists(NamedTuple):
    """Per query: candidates and their squared distances, how many there are, and a limit that the k-th cannot exceed.

    The last row of `cells` and `squares` is scratch space.
    """

    n_neighbors: int
    cells: np.ndarray
    squares: np.ndarray
    lengths: np.ndarray
    limits: np.ndarray


def new_shortlists(n_queries: int, n_neighbors: int) -> Shortlists:
    """Return empty shortlists, with room for about half as many again as are wanted."""
    shape = n_queries + 1, 32 * (n_neighbors * 5 // 128 + 1)
    lengths, limits = np.zeros(n_queries, np.int64), np.full(n_queries, np.inf)
    return Shortlists(n_neighbors, np.empty(shape, np.int32), np.empty(shape), lengths, limits)


@kernel
def cut(lists: Shortlists, query: int, own_cell: int) -> None:
    """Sort a query's shortlist, keep its k nearest, and lower its limit to the last of them.

    Each entry's place is the number of entries before it. Counting those takes length^2 comparisons, but they use
    SIMD and never branch, which beats selection and sorting on lists this short.
    """
    cells, squares, length = lists.cells, lists.squares, lists.lengths[query]
    scratch = len(cells) - 1
    for entry in range(cells.shape[1]):
        cells[scratch, entry] = cells[query, entry]
        squares[scratch, entry] = squares[query, entry] if entry < length else np.inf
    for entry in range(length):
        cell, square = cells[scratch, entry], squares[scratch, entry]
        place = n_equal = 0
        for other in range(cells.shape[1]):
            place += squares[scratch, other] < square
            n_equal += squares[scratch, other] == square
        if n_equal > 1:
            rank = tie_break(own_cell, cell)
            for other in range(length):
                place += (squares[scratch, other] == square) & (tie_break(own_cell, cells[scratch, other]) < rank)
        cells[query, place] = cell
        squares[query, place] = square
    lists.lengths[query] = lists.n_neighbors
    lists.limits[query] = squares[query, lists.n_neighbors - 1]

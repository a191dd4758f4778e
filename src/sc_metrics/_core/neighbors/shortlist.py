"""Each query's best candidates so far, thinned out whenever there is no room for more.

Both thinning and sorting work by counting. That takes more comparisons than selection would, but they use SIMD and
never branch, which is far quicker on lists this short.
"""

from typing import NamedTuple

import numpy as np

from sc_metrics._core.neighbors.ties import tie_break
from sc_metrics._runtime.jit import kernel

_HALVINGS = 10
_LANES = 32
ANY_RANK = np.uint64(2**64 - 1)


class Shortlists(NamedTuple):
    """Per query: candidates and their squared distances, how many there are, and a limit that the k-th cannot exceed.

    A candidate right at the limit is of use only if its `tie_break` is within the query's entry in `ranks`.
    The last row of `cells` and `squares` is scratch space, and so is `rounded`.
    """

    n_neighbors: int
    cells: np.ndarray
    squares: np.ndarray
    lengths: np.ndarray
    limits: np.ndarray
    ranks: np.ndarray
    rounded: np.ndarray


def new_shortlists(n_queries: int, n_neighbors: int) -> Shortlists:
    """Return empty shortlists, with room for at least a quarter more than are wanted."""
    shape = n_queries + 1, _LANES * (n_neighbors * 5 // 4 // _LANES + 1)
    return Shortlists(
        n_neighbors,
        cells=np.empty(shape, np.int32),
        squares=np.empty(shape),
        lengths=np.zeros(n_queries, np.int64),
        limits=np.full(n_queries, np.inf),
        ranks=np.full(n_queries, ANY_RANK),
        rounded=np.empty(shape[1], np.float32),
    )


@kernel
def bound_on_smallest(values: np.ndarray, count: int) -> np.float32:
    """Return a number, not below 0, that at least `count` of the float32 `values` do not exceed, and few more."""
    low, high = np.float32(0), np.float32(0)
    for value in values:
        high = max(high, value)
    for _ in range(_HALVINGS):
        middle = (low + high) / np.float32(2)
        n_under = np.int32(0)
        for slot in range(len(values)):
            n_under = np.int32(n_under + (values[slot] <= middle))
        low, high = (low, middle) if n_under >= count else (middle, high)
    return high


@kernel
def thin(lists: Shortlists, query: int) -> None:
    """Drop most of a query's candidates beyond the k nearest, and lower its limit to the furthest that is left."""
    cells, squares, rounded = lists.cells, lists.squares, lists.rounded[: lists.lengths[query]]
    for entry in range(len(rounded)):
        rounded[entry] = squares[query, entry]
    bound, n_kept, limit = bound_on_smallest(rounded, lists.n_neighbors), np.uint64(0), 0.0
    for entry in range(len(rounded)):
        cells[query, n_kept], squares[query, n_kept] = cells[query, entry], squares[query, entry]
        limit = max(limit, squares[query, entry] * (rounded[entry] <= bound))
        n_kept += np.uint64(rounded[entry] <= bound)
    if limit < lists.limits[query]:
        lists.ranks[query] = ANY_RANK
    lists.lengths[query], lists.limits[query] = n_kept, limit


@kernel
def sort(lists: Shortlists, query: int, own_cell: int) -> None:
    """Sort a query's candidates and keep exactly the k nearest. An entry's place is the number of entries before it."""
    cells, squares, length = lists.cells, lists.squares, lists.lengths[query]
    scratch, rounded = len(cells) - 1, lists.rounded[: (length + _LANES - 1) // _LANES * _LANES]
    for entry in range(len(rounded)):
        cells[scratch, entry], squares[scratch, entry] = cells[query, entry], squares[query, entry]
        rounded[entry] = squares[query, entry] if entry < length else np.inf
    for entry in range(length):
        cell, square, value = cells[scratch, entry], squares[scratch, entry], rounded[entry]
        place = n_equal = np.int32(0)
        for other in range(len(rounded)):
            place = np.int32(place + (rounded[other] < value))
            n_equal = np.int32(n_equal + (rounded[other] == value))
        for other in range(length if n_equal > 1 else 0):  # single precision cannot tell these apart
            wins_tie = tie_break(own_cell, cells[scratch, other]) < tie_break(own_cell, cell)
            before = (squares[scratch, other] < square) | ((squares[scratch, other] == square) & wins_tie)
            place = np.int32(place + ((rounded[other] == value) & before))
        cells[query, place], squares[query, place] = cell, square
    lists.lengths[query] = lists.n_neighbors
    lists.limits[query] = squares[query, lists.n_neighbors - 1]
    lists.ranks[query] = tie_break(own_cell, cells[query, lists.n_neighbors - 1])

"""Each query's best candidates so far, by their rough squared distances, and their exact order at the end.

Both thinning and sorting work by counting. That takes more comparisons than selection would, but they use SIMD and
hardly branch, which is far quicker on lists of the usual length.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from sc_metrics._core.neighbors.index import Index
from sc_metrics._core.neighbors.ties import tie_break
from sc_metrics._core.tiles import PANEL, squared_distance
from sc_metrics._runtime.jit import kernel
from sc_metrics._runtime.lanes import count_lanes, finite, first_lane, least, lesser, load, spread, store

# A full list still has a panel for the next hits, and one for the padding that `thin` and `sort` write after them.
SPARE_ENTRIES = 2 * PANEL

_MOST_HALVINGS = 24
_EPSILON = float(np.finfo(np.float32).eps)
# More than all the terms of a product can lose by being too small for single precision.
_UNDERFLOW = float(np.finfo(np.float32).tiny)

_STATE = np.dtype(
    [
        ("position", np.int64),  # of the query in the index
        ("length", np.int64),
        ("limit", np.float64),  # which the k-th exact squared distance cannot exceed
        ("norm", np.float32),  # the largest |x|^2 behind any rough square on the list
        ("last_square", np.float64),  # of the k-th candidate, once the list has been sorted
        ("last_rank", np.uint64),
    ],
    align=True,
)
# One such record, whose fields a kernel reads as attributes.
State: TypeAlias = Any


class Shortlists(NamedTuple):
    """Per query: its candidates' positions and rough squares, and its state. `rounding` is a share of any square."""

    n_neighbors: int
    rounding: float
    positions: np.ndarray
    rough: np.ndarray
    states: np.ndarray


class Sorted(NamedTuple):
    """One query's candidates in order, with their exact squares, and scratch space for sorting them."""

    positions: np.ndarray
    squares: np.ndarray
    unsorted: np.ndarray
    ranks: np.ndarray
    places: np.ndarray


def new_shortlists(queries: np.ndarray, n_neighbors: int, n_dims: int) -> tuple[Shortlists, Sorted]:
    """Return empty shortlists for the positions `queries`, and room to sort one."""
    width = PANEL * (n_neighbors * 3 // 2 // PANEL + 1) + SPARE_ENTRIES
    states = np.zeros(len(queries), _STATE)
    states["position"], states["limit"], states["last_square"] = queries, np.inf, np.inf
    # With x and y measured from a centre, the product for s = |x - y|^2 is off by at most (n_dims + 4) * epsilon *
    # 2 (|x|^2 + |y|^2). Since |y|^2 <= 2 |x|^2 + 2 s, that is under `rounding` * (s + 1.5 |x|^2).
    rounding = 4 * (n_dims + 4) * _EPSILON
    shape = len(queries), width
    return (
        Shortlists(n_neighbors, rounding, np.empty(shape, np.uint32), np.empty(shape, np.float32), states),
        Sorted(*(np.empty(width, dtype) for dtype in (np.uint32, np.float64, np.float64, np.uint64, np.uint32))),
    )


@kernel
def screen(lists: Shortlists, state: State, norm: np.float32) -> np.float32:
    """Return a number that a rough square must be under to be of use, if the query's |x|^2 was at most `norm`."""
    return np.float32(state.limit + lists.rounding * (state.limit + 1.5 * norm) + _UNDERFLOW)


@kernel
def admit(lists: Shortlists, query: int, hits: np.uint64, start: int, rough: np.ndarray, norm: np.float32) -> None:
    """Add the members in the mask `hits`, of a panel that begins at the position `start`."""
    state = lists.states[query]
    length = np.uint64(state.length)
    while hits:
        lane = first_lane(hits)
        lists.positions[query, length], lists.rough[query, length] = np.uint64(start) + lane, rough[lane]
        length += np.uint64(1)
        hits &= hits - np.uint64(1)
    state.length, state.norm = length, max(state.norm, norm)


@kernel
def limit_from(lists: Shortlists, rough: np.ndarray, length: int, norm: np.float32) -> np.floating:
    """Return a limit that the exact squares of k of the `rough` ones do not exceed, nor those of many more.

    `rough` is infinite from `length` to the end of that panel.
    """
    lows, negated_highs = spread(np.float32(np.inf), PANEL), spread(np.float32(0), PANEL)
    for entry in range(0, length, PANEL):
        values = load(rough, (entry,), PANEL)
        lows, negated_highs = lesser(values, lows), lesser(finite(values) * -1, negated_highs)
    low, high = least(lows), -least(negated_highs)
    for _ in range(_MOST_HALVINGS):
        middle, n_spare = (low + high) / np.float32(2), -lists.n_neighbors
        for entry in range(0, length, PANEL):
            n_spare += count_lanes(load(rough, (entry,), PANEL) <= middle)
        low, high = (low, middle) if n_spare >= 0 else (middle, high)
        if np.uint64(n_spare) <= np.uint64(lists.n_neighbors // 16):  # one test for both ends, so one branch
            break
    return (max(high, 0) + lists.rounding * 1.5 * norm + _UNDERFLOW) * (1 + 2 * lists.rounding)


@kernel
def thin(lists: Shortlists, query: int) -> None:
    """Lower a query's limit to about its k-th candidate, and drop those that are surely beyond it."""
    positions, rough, state = lists.positions[query], lists.rough[query], lists.states[query]
    store(rough, (state.length,), spread(np.float32(np.inf), PANEL))
    state.limit = min(state.limit, limit_from(lists, rough, state.length, state.norm))
    threshold, n_kept = screen(lists, state, state.norm), np.uint64(0)
    for entry in range(state.length):
        value = rough[entry]
        positions[n_kept], rough[n_kept] = positions[entry], value
        n_kept += np.uint64(value < threshold)
    state.length = n_kept


@kernel
def sort(index: Index, lists: Shortlists, query: int, result: Sorted) -> None:
    """Measure a query's candidates exactly, put them in order in `result`, and keep only the k nearest."""
    positions, rough, state = lists.positions, lists.rough, lists.states[query]
    length, cell, points = state.length, index.cells[state.position], index.runs.points
    squares, ranks, places, summed_places = result.unsorted, result.ranks, result.places, 0
    for entry in range(length):
        rough[query, entry] = squares[entry] = squared_distance(points, state.position, positions[query, entry])
    store(rough, (query, length), spread(np.float32(np.inf), PANEL))
    for entry in range(length):
        place = 0
        for others in range(0, length, PANEL):
            place += count_lanes(load(rough, (query, others), PANEL) < rough[query, entry])
        places[entry], summed_places = place, summed_places + place
    if 2 * summed_places < length * (length - 1):  # some share a place, since single precision cannot tell them apart
        for entry in range(length):
            ranks[entry] = tie_break(cell, index.cells[positions[query, entry]])
        for entry in range(length):
            square, rank, place = squares[entry], ranks[entry], 0
            for other in range(length):
                place += (squares[other] < square) | ((squares[other] == square) & (ranks[other] < rank))
            places[entry] = place
    for entry in range(length):
        result.positions[places[entry]], result.squares[places[entry]] = positions[query, entry], squares[entry]
    state.length = lists.n_neighbors
    for entry in range(state.length):
        positions[query, entry], rough[query, entry] = result.positions[entry], result.squares[entry]
    state.limit = state.last_square = result.squares[state.length - 1]
    state.last_rank = tie_break(cell, index.cells[result.positions[state.length - 1]])

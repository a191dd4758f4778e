"""Cosine silhouettes in linear time.

For unit vectors the cosine distance is |u - w|^2 / 2. Summed over the w of a group, that needs only the group's
size, the sum of its vectors and the sum of their squared lengths. No pair of cells is ever visited.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sc_metrics._core.arrays import row_lengths, squared_norms
from sc_metrics._core.silhouette.formula import Between, width, widths_from_sums
from sc_metrics._core.silhouette.layout import Layout, Part
from sc_metrics._runtime.tasks import Runner, spans

_SUMS_AT_ONCE = 2**17
_VALUES_WORTH_A_THREAD = 2**18
_CELLS_FOR_SPREAD = 64
_NEARLY_PARALLEL = 0.999
_ROUNDING = 1e-13


class _Directions(NamedTuple):
    """Unit vectors, perhaps less a common offset, as `rows` times `scales`. `squares` is their squared lengths."""

    rows: np.ndarray
    scales: np.ndarray
    squares: np.ndarray


def cosine_widths(
    points: np.ndarray, layout: Layout, between: Between, runner: Runner
) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield positions in the layout and their widths."""
    parts = sorted(layout.parts, key=lambda part: -part.n_cells)  # the long tasks first, so that threads end together
    runner = runner.local().threaded_if(points.size > _VALUES_WORTH_A_THREAD * len(parts))
    widths = runner.map(_part_widths, (points, layout.cells, between), parts, "cosine silhouettes")
    return zip((part.span for part in parts), widths, strict=True)


def _part_widths(shared: tuple[np.ndarray, np.ndarray, Between], part: Part) -> np.ndarray:
    points, cells, between = shared
    rows, scales, squares = _directions(points.take(cells[part.span], axis=0))
    starts, sizes = part.starts - part.starts[0], part.sizes
    runs = [slice(start, stop) for start, stop in pairwise(starts.tolist())]
    group_vectors = np.array([scales[run].dot(rows[run]) for run in runs])
    group_squares = np.add.reduceat(squares, starts[:-1])
    if between == "mean_other":  # all other groups count as one, so the cost does not grow with their number
        own_size, own_squares = sizes.repeat(sizes), group_squares.repeat(sizes)
        to_own = np.concatenate([rows[run].dot(vector) for run, vector in zip(runs, group_vectors, strict=True)])
        to_others, n_others = rows.dot(group_vectors.sum(axis=0)) - to_own, len(rows) - own_size
        other_sum = _distance_sums(scales * to_others, squares, n_others, group_squares.sum() - own_squares)
        return width(_distance_sums(scales * to_own, squares, own_size, own_squares), own_size, other_sum / n_others)
    widths, own = np.empty(len(rows)), np.arange(len(sizes)).repeat(sizes)
    for span in spans(0, len(rows), max(1, _SUMS_AT_ONCE // len(sizes))):
        products = group_vectors @ rows[span].T * scales[span]
        sums = _distance_sums(products, squares[span], sizes[:, None], group_squares[:, None])
        widths[span] = widths_from_sums(sums, sizes, own[span], between)
    return widths


def _directions(points: np.ndarray) -> _Directions:
    rows, ones = points.astype(np.float64, copy=False), np.ones(len(points))
    scales = 1 / row_lengths(rows)
    some = slice(None, None, 1 + len(rows) // _CELLS_FOR_SPREAD)
    mean = scales[some].dot(rows[some]) / len(scales[some])
    if mean.dot(mean) < _NEARLY_PARALLEL:
        return _Directions(rows, scales, ones)
    # When all cells point nearly the same way, their distances keep their digits only as offsets from one of them.
    offsets = rows * scales[:, None] - rows[0] * scales[0]
    return _Directions(offsets, ones, squared_norms(offsets))


def _distance_sums(
    products: np.ndarray, squares: np.ndarray, sizes: np.ndarray, group_squares: np.ndarray
) -> np.ndarray:
    """Return cells' summed distances to groups, from their `products` with the groups' summed vectors."""
    lengths = (sizes * squares + group_squares) / 2
    sums = lengths - products
    # Cells that point the same way must come out at exactly 0, or their width would be noise over noise.
    sums *= sums > _ROUNDING * lengths + _ROUNDING**2 * sizes
    return sums

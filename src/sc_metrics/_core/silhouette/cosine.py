"""Cosine silhouettes in linear time.

For unit vectors the cosine distance is |u - w|^2 / 2. Summed over the w of a group, that needs only the group's
size, the sum of its vectors and the sum of their squared lengths. No pair of cells is ever visited.
"""

from collections.abc import Iterator

import numpy as np

from sc_metrics._core.arrays import squared_norms, unit_rows
from sc_metrics._core.silhouette.formula import Between, width, widths_from_sums
from sc_metrics._core.silhouette.layout import Layout, Part
from sc_metrics._runtime.tasks import Runner, spans

_SUMS_AT_ONCE = 2**17
_FEW_GROUPS = 32
_ROUNDING = 1e-13


def cosine_widths(
    points: np.ndarray, layout: Layout, between: Between, runner: Runner
) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield positions in the layout and their widths."""
    parts = sorted(layout.parts, key=lambda part: -part.n_cells)  # the long tasks first, so that threads end together
    widths = runner.local().map(_part_widths, (points, layout.cells, between), parts, "cosine silhouettes")
    return zip((part.span for part in parts), widths, strict=True)


def _part_widths(shared: tuple[np.ndarray, np.ndarray, Between], part: Part) -> np.ndarray:
    points, cells, between = shared
    units = unit_rows(points.take(cells[part.span], axis=0))
    units -= units[0].copy()  # keeps the digits when all cells point nearly the same way
    norms = squared_norms(units)
    starts, sizes = part.starts - part.starts[0], part.sizes
    totals = sizes, np.add.reduceat(units, starts[:-1]), np.add.reduceat(norms, starts[:-1])
    own = np.repeat(np.arange(len(sizes)), sizes)
    if between == "mean_other" and len(sizes) > _FEW_GROUPS:
        return _pooled_widths(units, norms, own, totals)
    widths = np.empty(len(units))
    for span in spans(0, len(units), max(1, _SUMS_AT_ONCE // len(sizes))):
        sums = _distance_sums(totals[1] @ units[span].T, norms[span], sizes[:, None], totals[2][:, None])
        widths[span] = widths_from_sums(sums, sizes, own[span], between)
    return widths


def _pooled_widths(units: np.ndarray, norms: np.ndarray, own: np.ndarray, totals: tuple[np.ndarray, ...]) -> np.ndarray:
    """Treat all other groups as one, so that the cost does not grow with their number."""
    sizes, vectors, squares = totals
    products = np.einsum("ij,ij->i", units, vectors[own])
    own_sum = _distance_sums(products, norms, sizes[own], squares[own])
    n_others = len(units) - sizes[own]
    other_sum = _distance_sums(units @ vectors.sum(axis=0) - products, norms, n_others, squares.sum() - squares[own])
    return width(own_sum, sizes[own], other_sum / n_others)


def _distance_sums(products: np.ndarray, norms: np.ndarray, sizes: np.ndarray, squares: np.ndarray) -> np.ndarray:
    lengths = (sizes / 2) * norms + squares / 2
    sums = lengths - products
    # Cells that point the same way must come out at exactly 0, or their width would be noise over noise.
    sums *= sums > _ROUNDING * lengths + sizes * _ROUNDING**2
    return sums

"""Points sorted into runs, such as groups or blocks, each with a centre to measure from."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sc_metrics._core.tiles import DIMS_AT_ONCE, new_points
from sc_metrics._runtime.jit import kernel
from sc_metrics._runtime.lanes import load, multiply_add, spread, store, total, widen
from sc_metrics._runtime.tasks import Runner

_VALUES_PER_TASK = 2**18
# Scaled down further, as beside a fill value, ordinary coordinates would be too small for single precision.
_LEAST_SINGLE_SCALE = 2.0**-40


class Runs(NamedTuple):
    """Points by position, padded with zeros past `n_dims`, and where each run starts and the last ends.

    Per run: its mean, and its members' mean squared and greatest distance from that.
    """

    n_dims: int
    points: np.ndarray
    starts: np.ndarray
    centres: np.ndarray
    spreads: np.ndarray
    radii: np.ndarray


def gather_runs(points: np.ndarray, scale: float, cells: np.ndarray, starts: np.ndarray, runner: Runner) -> Runs:
    """Return `points[cells] * scale`, which is exact for a power of two, in runs that begin at `starts`."""
    n_dims, n_runs = points.shape[1], len(starts) - 1
    dtype = points.dtype if scale > _LEAST_SINGLE_SCALE else np.dtype(np.float64)
    scaled, centres = new_points(len(cells), n_dims, dtype), new_points(n_runs, n_dims, np.float64)
    runs = Runs(n_dims, scaled, starts, centres, np.zeros(n_runs), np.zeros(n_runs))

    def fill(runs: Runs, bounds: tuple[int, int]) -> None:
        span = slice(*starts[list(bounds)])
        np.multiply(points.take(cells[span], axis=0), scale, scaled[span, :n_dims], dtype=np.float64)
        _describe(runs, *bounds)

    cuts = np.flatnonzero(np.diff(starts[:-1] * n_dims // _VALUES_PER_TASK, prepend=-1, append=-1))
    list(runner.local().map(fill, runs, list(pairwise(cuts.tolist())), "sorting cells"))
    return runs


@kernel
def _describe(runs: Runs, first_run: int, end_run: int) -> None:
    points, centres = runs.points, runs.centres
    for run in range(first_run, end_run):
        start, stop = runs.starts[run], runs.starts[run + 1]
        # Offsets from the first member give identical members their very point, where a plain mean would round.
        for position in range(start, stop):
            for dim in range(0, points.shape[1], DIMS_AT_ONCE):
                offsets = widen(load(points, (position, dim), DIMS_AT_ONCE)) - load(points, (start, dim), DIMS_AT_ONCE)
                store(centres, (run, dim), load(centres, (run, dim), DIMS_AT_ONCE) + offsets)
        for dim in range(points.shape[1]):
            centres[run, dim] = points[start, dim] + centres[run, dim] / (stop - start)
        summed = largest = 0.0
        for position in range(start, stop):
            squares = spread(0.0, DIMS_AT_ONCE)
            for dim in range(0, points.shape[1], DIMS_AT_ONCE):
                offsets = load(centres, (run, dim), DIMS_AT_ONCE) - load(points, (position, dim), DIMS_AT_ONCE)
                squares = multiply_add(offsets, offsets, squares)
            summed, largest = summed + total(squares), max(largest, total(squares))
        runs.spreads[run], runs.radii[run] = summed / (stop - start), np.sqrt(largest)

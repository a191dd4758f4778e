"""Which groups can be a cell's nearest, from the groups' moments alone.

Let q be the squared distance from a cell to a random member of a group. The mean distance, E[sqrt q], is at most
sqrt E[q]. It is at least the distance to the group's mean, and at least E[q]^1.5 / sqrt E[q^2].
"""

from dataclasses import dataclass

import numpy as np

from sc_metrics._core.arrays import squared_norms
from sc_metrics._core.runs import Runs
from sc_metrics._runtime.tasks import Runner

# The tighter bound costs as much as a member per dimension, so it pays only in groups several times that large.
_MEMBERS_PER_DIMENSION = 3
_MARGIN = 1e-9
_VALUES_WORTH_A_THREAD = 2**16


@dataclass(frozen=True)
class Shape:
    """Second to fourth moments of a group. With z a member's offset from the mean, r is |z|^2."""

    covariance: np.ndarray
    mean_r_times_z: np.ndarray
    variance_of_r: float

    def variance_of_q(self, offsets: np.ndarray) -> np.ndarray:
        """Return Var[q] for cells at the given offsets from the group's mean."""
        linear = offsets @ self.covariance - self.mean_r_times_z
        return np.maximum(self.variance_of_r + 4 * np.einsum("ij,ij->i", linear, offsets), 0)


def shapes_of(runs: Runs, runner: Runner) -> list[Shape | None]:
    """Describe each group, unless it is too small for that to pay."""
    large = np.flatnonzero(np.diff(runs.starts) >= _MEMBERS_PER_DIMENSION * runs.n_dims).tolist()
    runner = runner.local().threaded_if(runs.points.size > _VALUES_WORTH_A_THREAD * len(large))
    shapes = dict(zip(large, runner.map(_shape_of, runs, large, "describing groups"), strict=True))
    return [shapes.get(group) for group in range(len(runs.centres))]


def _shape_of(runs: Runs, group: int) -> Shape:
    offsets = runs.points[runs.starts[group] : runs.starts[group + 1]] - runs.centres[group]
    r = squared_norms(offsets)
    return Shape(offsets.T @ offsets / len(r), r @ offsets / len(r), float(r.var()))


def could_be_nearest(
    runs: Runs, queries: np.ndarray, own: np.ndarray, groups: slice, shapes: list[Shape | None]
) -> np.ndarray:
    """Return a mask of `groups` x `queries` that has each query's nearest group other than its `own`."""
    origin, spreads = runs.points[queries[0]].astype(np.float64), runs.spreads[groups]
    cells, means = runs.points.take(queries, axis=0) - origin, runs.centres[groups] - origin
    lengths = squared_norms(means)[:, None] + squared_norms(cells)
    to_mean = lengths - 2 * means @ cells.T
    rounding = _MARGIN * lengths
    to_mean[own, np.arange(len(own))] = np.inf
    ceiling = (to_mean + rounding + spreads[:, None]).min(axis=0) * (1 + _MARGIN)
    to_mean -= rounding
    possible = to_mean <= ceiling
    for group in np.flatnonzero(possible.any(axis=1)):
        if (shape := shapes[group]) is not None:
            rows = np.flatnonzero(possible[group])
            mean_q = to_mean[group, rows] + spreads[group]
            variance_q = shape.variance_of_q(cells.take(rows, axis=0) - means[group])
            possible[group, rows] = mean_q**3 <= ceiling[rows] * (mean_q**2 + variance_q)
    return possible

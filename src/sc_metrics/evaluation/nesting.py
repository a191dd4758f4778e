"""How far apart the batches lie within labels, and the sets that they fall into."""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import pdist, squareform
from scipy.special import chdtri

from sc_metrics._core.arrays import cells_by_code, exact_mean, sort_by_code
from sc_metrics._inputs.groups import Groups

# A label's radius, the unit of its distances, needs this many degrees of freedom.
_FEWEST_FOR_RADIUS = 10
# How many times as far apart sets of batches must lie as the batches within them.
_SEPARATION = 2.0
# With enough cells any shift is significant, but one under this many radii is of no consequence.
_SMALLEST_GAP = 0.1
_SIGNIFICANCE = 0.001


@dataclass(frozen=True)
class BatchDistances:
    """Batches x batches: their distances, NaN if they share no label, and whether those are more than noise."""

    distances: np.ndarray
    significant: np.ndarray

    def tree(self) -> np.ndarray:
        """Return the average-linkage tree. An unknown distance counts as the mean of the others."""
        pairs = squareform(self.distances, checks=False)
        known = pairs[~np.isnan(pairs)]
        return linkage(np.nan_to_num(pairs, nan=known.mean() if len(known) else 0.0), "average")

    def sets(self) -> list[np.ndarray]:
        """Return the batches of each set, or nothing if there are none. A batch that shares no label is in no set."""
        placed = np.flatnonzero(np.count_nonzero(~np.isnan(self.distances), axis=1) > 1)
        if len(placed) < 3:
            return []
        pairs = np.ix_(placed, placed)
        return [placed[rows] for rows in BatchDistances(self.distances[pairs], self.significant[pairs])._cut()]

    def _cut(self) -> list[np.ndarray]:
        """Return the sets at the clearest cut of the tree, or nothing if no cut is clear."""
        tree, n_batches = self.tree(), len(self.distances)
        members = {batch: np.array([batch]) for batch in range(n_batches)}
        best: list[np.ndarray] = []
        best_merit, below = (0, 0.0), 0.0
        for step, (first, second, height, _) in enumerate(tree):
            one, other = members[int(first)], members[int(second)]
            if step and height > max(_SEPARATION * below, _SMALLEST_GAP) and self._apart(one, other):
                # Two sites say more than one stray batch does, however far that lies.
                merit = min(2, sum(len(batches) > 1 for batches in members.values())), height - below
                if merit > best_merit:
                    best, best_merit = list(members.values()), merit
            del members[int(first)], members[int(second)]
            members[n_batches + step], below = np.union1d(one, other), height
        return sorted(best, key=min)

    def _apart(self, one: np.ndarray, other: np.ndarray) -> bool:
        return bool(self.significant[np.ix_(one, other)].mean() > 0.5)


def batch_distances(points: np.ndarray, batch: Groups, label: Groups) -> BatchDistances:
    """Measure the shift between each two batches, in time linear in the cells.

    Within a label, let d be the distance between two batches' centres in units of the label's radius, and
    w = 1 / (1/m + 1/n) for their sizes. Noise alone gives w d^2 a mean of 1. So the squared distance is
    sum(w d^2 - 1) / sum(w) over the labels that they share.
    """
    n_batches = len(batch.names)
    squares, weights, n_shared = np.zeros((3, n_batches, n_batches))
    for cells in cells_by_code(np.where(batch.known, label.codes, -1)):
        order, starts = sort_by_code(batch.codes[cells])
        cells, sizes = cells[order], np.diff(starts)
        freedom = len(cells) - len(sizes)
        if len(sizes) < 2 or freedom < _FEWEST_FOR_RADIUS:
            continue
        rows = points.take(cells, axis=0).astype(np.float64)
        rows -= exact_mean(rows)
        centres = np.add.reduceat(rows, starts[:-1]) / sizes[:, None]
        total = np.vdot(rows, rows)
        if not total:
            continue
        # Batches that are single points have no radius, and then rounding sets the scale.
        squared_radius = max(total - np.vdot(centres * sizes[:, None], centres), 1e-12 * total) / freedom
        present = batch.codes[cells[starts[:-1]]]
        pairs, weight = np.ix_(present, present), 1 / np.add.outer(1 / sizes, 1 / sizes)
        squares[pairs] += weight * squareform(pdist(centres, "sqeuclidean")) / squared_radius
        weights[pairs] += weight
        n_shared[pairs] += 1
    distances = np.sqrt(np.maximum(squares - n_shared, 0) / np.where(n_shared, weights, np.nan))
    np.fill_diagonal(distances, 0)
    # The sum is chi-squared if labels spread along one direction, and less noisy with more, so this errs on caution.
    limits = np.append(np.inf, chdtri(np.arange(1, n_shared.max() + 1), _SIGNIFICANCE))
    return BatchDistances(distances, squares > limits[n_shared.astype(int)])


def name_sets(sets: list[np.ndarray], batch: Groups) -> list[list]:
    """Return sets of batch codes as lists of names."""
    return [batch.names[codes].tolist() for codes in sets]

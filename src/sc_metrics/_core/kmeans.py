"""k-means: greedy k-means++ seeding, then Lloyd's rounds that skip points by Hamerly's bounds."""

from typing import NamedTuple

import numpy as np

from sc_metrics._core.arrays import squared_norms, without_gaps
from sc_metrics._runtime.jit import allocating_kernel, kernel
from sc_metrics._runtime.tasks import Runner, stop_if_abandoned

_TILE = 256
_MAX_ROUNDS = 300
# A start ends when the centres' summed squared movement is below this share of a coordinate's mean variance.
_SETTLED = 1e-4
# Squared distances come from a matrix product, so those below this share of a squared length are rounding error.
_ROUNDING = 1e-14


class Clustering(NamedTuple):
    """Each point's cluster, and the points' summed squared distance to their clusters' means."""

    labels: np.ndarray
    inertia: float


def kmeans(points: np.ndarray, n_clusters: int, seed: int, runner: Runner, n_starts: int = 10) -> Clustering:
    """Cluster the rows of `points`, keeping the best of `n_starts` runs.

    Labels count from 0 without gaps. Identical points stay together, so there are fewer than `n_clusters` clusters
    when there are fewer distinct points.
    """
    centred = np.array(points, dtype=np.float64, order="C")
    centred -= centred.mean(axis=0)
    squares = squared_norms(centred)
    n_candidates = 2 + int(np.log(n_clusters))
    draws = np.random.default_rng(seed).random((n_starts, n_clusters, n_candidates))
    starts = runner.map(_one_start, (centred, squares), list(draws), "k-means")
    best = min(starts, key=lambda clustering: clustering.inertia)
    return Clustering(without_gaps(best.labels), best.inertia)


def _one_start(shared: tuple[np.ndarray, np.ndarray], draws: np.ndarray) -> Clustering:
    points, squares = shared
    centres = _seed(points, squares, draws.copy())
    stop_if_abandoned()
    labels = _lloyd(points, squares, centres, _SETTLED * squares.sum() / points.size)
    return Clustering(labels, _inertia(points, centres, labels))


@allocating_kernel
def _seed(points: np.ndarray, squares: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Pick a centre for each row of uniform `draws`: of its candidates, the one that lowers the inertia most."""
    n_clusters, n_candidates = draws.shape
    centres = np.empty((n_clusters, points.shape[1]))
    nearest = np.full(len(points), np.inf)
    trials = np.empty((n_candidates, len(points)))
    candidates = np.empty(n_candidates, np.int64)
    candidates[:] = int(draws[0, 0] * len(points))
    for cluster in range(n_clusters):
        if cluster > 0 and not _draw_in_proportion(nearest, draws[cluster], candidates):
            return centres[:cluster]
        _try_candidates(points, squares, candidates, nearest, trials)
        best, least = 0, np.inf
        for trial in range(n_candidates):
            inertia = trials[trial].sum()
            if inertia < least:
                best, least = trial, inertia
        _copy(points[candidates[best]], centres[cluster])
        _copy(trials[best], nearest)
    return centres


@allocating_kernel
def _draw_in_proportion(weights: np.ndarray, draws: np.ndarray, drawn: np.ndarray) -> bool:
    """Turn uniform `draws` into indices with the odds of `weights`. Return whether any weight is positive."""
    running = np.cumsum(weights)
    for slot in range(len(draws)):
        drawn[slot] = np.searchsorted(running, (1 - draws[slot]) * running[-1])
    return running[-1] > 0


@allocating_kernel
def _try_candidates(
    points: np.ndarray, squares: np.ndarray, candidates: np.ndarray, nearest: np.ndarray, trials: np.ndarray
) -> None:
    """Fill a row of `trials` per candidate: each point's squared distance to its centre, were that one added."""
    chosen = np.empty((len(candidates), points.shape[1]))
    for trial in range(len(candidates)):
        _copy(points[candidates[trial]], chosen[trial])
    for first in range(0, len(points), _TILE):
        tile = slice(first, first + _TILE)
        products = np.dot(chosen, points[tile].T)
        tile_squares, tile_nearest = squares[tile], nearest[tile]
        for trial in range(len(candidates)):
            row, square = trials[trial][tile], squares[candidates[trial]]
            for point in range(len(row)):
                distance = tile_squares[point] + square - 2 * products[trial, point]
                row[point] = min(tile_nearest[point], distance if distance > _ROUNDING * square else 0.0)


@allocating_kernel
def _lloyd(points: np.ndarray, squares: np.ndarray, centres: np.ndarray, settled: float) -> np.ndarray:
    """Move `centres` to their points' means until they settle, and return the labels."""
    labels = np.full(len(points), -1, np.int32)
    # How much further a point's second-nearest centre is than its own, at the least. Above 0 the point stays put.
    margins = np.zeros(len(points))
    sums, sizes = np.zeros(centres.shape), np.zeros(len(centres))
    shifts = np.zeros(len(centres))
    doubtful = np.arange(len(points))
    n_doubtful = len(points)
    for _ in range(_MAX_ROUNDS):
        for first in range(0, n_doubtful, _TILE):
            tile = doubtful[first : min(first + _TILE, n_doubtful)]
            _move_points(points, tile, _nearest_centres(points, squares, tile, centres, margins), labels, sums, sizes)
        if _move_centres(centres, sums, sizes, shifts) <= settled:
            break
        n_doubtful = _shrink_margins(margins, labels, shifts, doubtful)
    return labels


@allocating_kernel
def _nearest_centres(
    points: np.ndarray, squares: np.ndarray, tile: np.ndarray, centres: np.ndarray, margins: np.ndarray
) -> np.ndarray:
    """Return the nearest centre of each point that `tile` lists, and renew its margin."""
    gathered = np.empty((len(tile), points.shape[1]))
    for slot in range(len(tile)):
        _copy(points[tile[slot]], gathered[slot])
    products = np.dot(centres, gathered.T)
    winners = np.zeros(len(tile), np.int64)
    best, second = np.full(len(tile), np.inf), np.full(len(tile), np.inf)
    for cluster in range(len(centres)):
        square = 0.0
        for value in centres[cluster]:
            square += value * value
        for slot in range(len(tile)):
            distance, so_far = square - 2 * products[cluster, slot], best[slot]
            # A later winner has the higher number, so a maximum can stand in for a branch.
            winners[slot] = max(winners[slot], cluster * (distance < so_far))
            second[slot] = min(second[slot], max(distance, so_far))
            best[slot] = min(distance, so_far)
    for slot in range(len(tile)):
        square = squares[tile[slot]]
        margins[tile[slot]] = np.sqrt(max(second[slot] + square, 0.0)) - np.sqrt(max(best[slot] + square, 0.0))
    return winners


@kernel
def _move_points(
    points: np.ndarray, tile: np.ndarray, winners: np.ndarray, labels: np.ndarray, sums: np.ndarray, sizes: np.ndarray
) -> None:
    """Relabel the points of `tile`, keeping each cluster's sum and size up to date."""
    for slot in range(len(tile)):
        point, new = tile[slot], winners[slot]
        old = labels[point]
        if new == old:
            continue
        labels[point] = new
        sizes[new] += 1
        for axis in range(points.shape[1]):
            sums[new, axis] += points[point, axis]
        if old >= 0:
            sizes[old] -= 1
            for axis in range(points.shape[1]):
                sums[old, axis] -= points[point, axis]


@kernel
def _move_centres(centres: np.ndarray, sums: np.ndarray, sizes: np.ndarray, shifts: np.ndarray) -> float:
    """Put each centre at its points' mean, note how far it went, and return the sum of those distances squared."""
    total = 0.0
    for cluster in range(len(centres)):
        squared = 0.0
        if sizes[cluster] > 0:  # an emptied cluster keeps its centre, and may win points back
            for axis in range(centres.shape[1]):
                mean = sums[cluster, axis] / sizes[cluster]
                squared += (mean - centres[cluster, axis]) ** 2
                centres[cluster, axis] = mean
        shifts[cluster] = np.sqrt(squared)
        total += squared
    return total


@allocating_kernel
def _shrink_margins(margins: np.ndarray, labels: np.ndarray, shifts: np.ndarray, doubtful: np.ndarray) -> int:
    """List in `doubtful` the points whose margins the centres' moves may have used up, and count them."""
    largest = shifts.max()
    count = 0
    for point in range(len(margins)):
        margins[point] -= shifts[labels[point]] + largest
        doubtful[count] = point
        count += margins[point] <= 0
    return count


@kernel
def _inertia(points: np.ndarray, centres: np.ndarray, labels: np.ndarray) -> float:
    total = 0.0
    for point in range(len(points)):
        for axis in range(points.shape[1]):
            total += (points[point, axis] - centres[labels[point], axis]) ** 2
    return total


@kernel
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    # Slice assignment is several times slower in numba, both to compile and to run.
    for index in range(len(source)):
        target[index] = source[index]

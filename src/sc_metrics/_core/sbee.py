"""sBEE: whether a cell's neighbours hold its label's batches in proportion, and whether its own batch lies nearer."""

import math

import numpy as np

from sc_metrics._core.arrays import cells_by_code, exact_mean, sort_by_code, squared_norms
from sc_metrics._runtime.jit import kernel
from sc_metrics._runtime.tasks import Runner, spans

SENSITIVITY = 0.15

_VALUES_PER_TILE = 1 << 19
_LEAST_QUERIES_PER_TILE = 16
_TILES_PER_TASK = 8
# Squared distances come from a matrix product, so those below this share of a squared length are rounding error.
_ROUNDING = 1e-13


def pair_codes(labels: np.ndarray, batches: np.ndarray) -> np.ndarray:
    """Return a code for each combination of label and batch, ordered by label. Neither column may hold -1."""
    return np.unique(labels.astype(np.int64) * (int(batches.max()) + 1) + batches, return_inverse=True)[1]


class Composition:
    """Compares the batches among a cell's neighbours of its own label with the batches of that whole label."""

    def __init__(self, labels: np.ndarray, batches: np.ndarray) -> None:
        self.labels, self.pairs = labels.astype(np.intp), pair_codes(labels, batches)
        self.label_sizes = np.bincount(labels)
        self.shares = np.bincount(self.pairs)[self.pairs] / self.label_sizes[labels]

    def match(self, cells: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """Return 1 less the Jensen-Shannon distance for `cells`, each taken with its row of other cells, or -1."""
        members = np.column_stack([cells, indices]).astype(np.int32, order="C", copy=False)
        divergences, counts = np.empty(len(cells)), np.zeros(len(self.pairs), np.int32)
        _fill_divergences(members, self.labels, self.label_sizes, self.pairs, self.shares, counts, divergences)
        return 1 - np.sqrt(divergences.clip(0, 1))


def median_distances(points: np.ndarray, labels: np.ndarray, batches: np.ndarray, runner: Runner) -> np.ndarray:
    """Return two rows: each cell's median distance, within its label, to the rest of its batch and to other batches.

    A median is NaN where there are no such cells.
    """
    order, starts = sort_by_code(pair_codes(labels, batches))
    packed, tasks, stop = np.empty((len(order), points.shape[1] + 1)), [], 0
    for members in cells_by_code(labels):
        label = slice(stop, stop := stop + len(members))
        rows = points[order[label]].astype(np.float64)
        rows -= exact_mean(rows)
        packed[label, :-1], packed[label, -1] = rows, squared_norms(rows)
        tasks += [
            (label, span) for span in spans(label.start, label.stop, _TILES_PER_TASK * _tile_height(packed[label]))
        ]
    medians = np.empty((2, len(points)))
    medians[:, order] = np.hstack(list(runner.map(_medians, (packed, starts), tasks, "medians")))
    return medians


def cell_scores(
    matches: np.ndarray, medians: np.ndarray, sensitivity: float = SENSITIVITY, *, published: bool = False
) -> np.ndarray:
    """Return the harmonic mean of `Composition.match` and a score that falls as a cell's own batch lies nearer.

    A cell that lacks either median gets NaN. `published` follows scib-metrics instead: the medians count as equal in
    a label with one batch, and a cell scores 0 if it is alone in its batch or if either median is 0.
    """
    own, other = medians
    if published:
        other = np.where(np.isnan(other), own, other)
    ratios = np.divide(own, other, out=np.ones(len(own)), where=~(own >= other) & ~np.isnan(other))
    nearness = np.exp((np.where(np.isnan(own + other), np.nan, ratios) - 1) / sensitivity)
    scores = 2 * matches * nearness / (matches + nearness)
    return np.where((own > 0) & (other > 0), scores, 0) if published else scores


def label_means(scores: np.ndarray, labels: np.ndarray, batches: np.ndarray) -> np.ndarray:
    """Return, by label code, the mean over its batches of their cells' mean score. NaN scores are left out."""
    means = np.full(labels.max() + 1, np.nan)
    if (scored := ~np.isnan(scores)).any():
        pairs = pair_codes(labels[scored], batches[scored])
        weights = 1 / np.bincount(pairs)[pairs]
        totals = np.bincount(labels[scored], weights, len(means))
        np.divide(np.bincount(labels[scored], weights * scores[scored], len(means)), totals, means, where=totals > 0)
    return means


def _tile_height(members: np.ndarray) -> int:
    # Each tile reads all members from memory, which in many dimensions takes more queries to repay.
    return max(_LEAST_QUERIES_PER_TILE, members.shape[1] // 2, _VALUES_PER_TILE // len(members))


def _medians(shared: tuple[np.ndarray, np.ndarray], task: tuple[slice, slice]) -> np.ndarray:
    (packed, starts), (label, span) = shared, task
    asked = np.arange(span.start, span.stop)
    members, medians = packed[label], np.empty((2, len(asked)))
    buffer = np.empty((min(len(asked), _tile_height(members)), len(members)))
    for tile in spans(0, len(asked), len(buffer)):
        queries = packed[asked[tile]]
        norms = queries[:, -1].copy()
        queries[:, :-1] *= -2
        queries[:, -1] = 1
        # Squared distances less the query's own squared length, which does not change their order.
        squares = np.matmul(queries, members.T, out=buffer[: len(queries)])
        pairs = np.searchsorted(starts, asked[tile], side="right") - 1
        for rows in cells_by_code(pairs - pairs[0]):
            run, pair = slice(rows[0], rows[-1] + 1), pairs[rows[0]]
            own = squares[run, starts[pair] - label.start : starts[pair + 1] - label.start]
            medians[0, tile][run] = _median(own, norms[run], 1, own.shape[1] - 1)  # the nearest is the cell itself
            own[:] = -np.inf
            medians[1, tile][run] = _median(squares[run], norms[run], own.shape[1], len(members) - own.shape[1])
    return medians


def _median(squares: np.ndarray, norms: np.ndarray, n_skipped: int, count: int) -> np.ndarray | float:
    """Return each row's median distance among the `count` that follow its `n_skipped` smallest. Reorders the rows."""
    if not count:
        return np.nan
    middle = n_skipped + count // 2
    squares.partition(middle, axis=1)  # NumPy's selection uses SIMD only when asked for a single position
    upper = squares[:, middle]
    both = np.stack([upper if count % 2 else squares[:, :middle].max(axis=1), upper]) + norms
    return np.sqrt(np.where(both > _ROUNDING * norms, both, 0)).mean(axis=0)


@kernel
def _fill_divergences(
    members: np.ndarray,
    labels: np.ndarray,
    label_sizes: np.ndarray,
    pairs: np.ndarray,
    shares: np.ndarray,
    counts: np.ndarray,
    divergences: np.ndarray,
) -> None:
    """Fill in the Jensen-Shannon divergence in bits. A batch that is absent adds half its share, so needs no visit."""
    for row in range(len(members)):
        label = labels[members[row, 0]]
        nearest = members[row, : label_sizes[label]]
        size = 0
        for cell in nearest:
            if cell >= 0 and labels[cell] == label:
                counts[pairs[cell]] += 1
                size += 1
        total = 1.0
        for cell in nearest:
            if cell >= 0 and counts[pairs[cell]]:
                found, expected = counts[pairs[cell]] / size, shares[cell]
                mean = (found + expected) / 2
                total += found * math.log2(found / mean) + expected * (math.log2(expected / mean) - 1)
                counts[pairs[cell]] = 0
        divergences[row] = total / 2

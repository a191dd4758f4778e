"""Cutting cells into compact blocks. Any cut gives exact neighbours; a good one lets the search skip more."""

import numpy as np

from sc_metrics._core.arrays import cells_by_code, squared_norms
from sc_metrics._runtime.tasks import Runner, spans

BLOCK_SIZE = 512

_LARGEST_BLOCK = 2 * BLOCK_SIZE
_MOST_CENTRES = 64
_SAMPLES_PER_CENTRE = 32
_ROUNDS = 4
_CELLS_AT_ONCE = 1024


def cut_into_blocks(
    points: np.ndarray, parts: list[np.ndarray], scale: float, runner: Runner
) -> list[list[np.ndarray]]:
    """Cut each array of cells in `parts` into blocks, by rough k-means, repeated in clusters that are still large."""
    blocks: list[list[np.ndarray]] = [[] for _ in parts]
    uncut = list(enumerate(parts))
    while uncut:
        for part, cells in uncut:
            if len(cells) <= _LARGEST_BLOCK:
                blocks[part].append(cells)
        large = [(part, cells) for part, cells in uncut if len(cells) > _LARGEST_BLOCK]
        pieces = runner.map(_split, (points, scale), [cells for _, cells in large], "indexing cells")
        uncut = [(part, cells) for (part, _), found in zip(large, pieces, strict=True) for cells in found]
    return blocks


def _split(shared: tuple[np.ndarray, float], cells: np.ndarray) -> list[np.ndarray]:
    points, scale = shared
    n_centres = min(round(len(cells) / BLOCK_SIZE), _MOST_CENTRES)
    chosen = np.random.default_rng(0).choice(cells, n_centres * _SAMPLES_PER_CENTRE, replace=False)

    def offsets(some: np.ndarray) -> np.ndarray:
        return ((points.take(some, axis=0) - points[chosen[0]]) * np.float64(scale)).astype(np.float32)

    sample = offsets(chosen)
    centres = sample[:n_centres]
    for _ in range(_ROUNDS):
        members = _nearest_centre(sample, centres) == np.arange(len(centres))[:, None]
        members = members[members.any(axis=1)].astype(np.float32)
        centres = members @ sample / members.sum(axis=1, keepdims=True)
    nearest = [_nearest_centre(offsets(cells[span]), centres) for span in spans(0, len(cells), _CELLS_AT_ONCE)]
    pieces = [cells[rows] for rows in cells_by_code(np.concatenate(nearest))]
    if max(map(len, pieces)) > 0.95 * len(cells):  # mostly identical cells, which no centres can separate
        return np.array_split(np.concatenate(pieces), 2)
    return pieces


def _nearest_centre(offsets: np.ndarray, centres: np.ndarray) -> np.ndarray:
    closeness = offsets @ centres.T
    closeness -= squared_norms(centres) / 2
    return closeness.argmax(axis=1)

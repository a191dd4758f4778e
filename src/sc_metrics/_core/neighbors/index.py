"""Cells laid out block by block for the exact search."""

from typing import NamedTuple

import numpy as np

from sc_metrics._core.arrays import exact_mean, take_scaled
from sc_metrics._core.tiles import pack_members
from sc_metrics._runtime.tasks import Runner, spans

_BLOCKS_PER_TASK = 16


class Index(NamedTuple):
    """Per position: the cell, its scaled point, and that point packed around its block's centre. Then the blocks."""

    cells: np.ndarray
    points: np.ndarray
    packed: np.ndarray
    starts: np.ndarray
    centres: np.ndarray
    radii: np.ndarray


def build_index(points: np.ndarray, blocks: list[np.ndarray], scale: float, runner: Runner) -> Index:
    """Lay out `points * scale` in the order of `blocks`."""
    cells = np.concatenate(blocks).astype(np.int32)
    n_dims = points.shape[1]
    index = Index(
        cells=cells,
        points=np.empty((len(cells), n_dims), points.dtype),
        packed=np.empty((len(cells), n_dims + 2), np.float32),
        starts=np.cumsum([0, *map(len, blocks)]),
        centres=np.empty((len(blocks), n_dims)),
        radii=np.empty(len(blocks)),
    )

    def fill(index: Index, some: slice) -> None:
        for block in range(some.start, some.stop):
            span = slice(index.starts[block], index.starts[block + 1])
            rows = take_scaled(points, blocks[block], scale, index.points[span])
            index.centres[block] = exact_mean(rows)
            pack_members(rows - index.centres[block], index.packed[span])
            index.radii[block] = np.sqrt(index.packed[span, -1].max())

    list(runner.map(fill, index, spans(0, len(blocks), _BLOCKS_PER_TASK), "indexing cells"))
    return index

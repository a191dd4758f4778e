"""Cells laid out block by block for the exact search."""

from typing import NamedTuple

import numpy as np

from sc_metrics._core.runs import Runs, gather_runs
from sc_metrics._core.tiles import count_panels, new_panels, pack_members
from sc_metrics._runtime.tasks import Runner, spans

_BLOCKS_PER_TASK = 64


class Index(NamedTuple):
    """The cell at each position, the blocks as runs, and their members packed in panels from `first_panels` on."""

    cells: np.ndarray
    runs: Runs
    first_panels: np.ndarray
    panels: np.ndarray


def build_index(points: np.ndarray, blocks: list[np.ndarray], scale: float, runner: Runner) -> Index:
    """Lay out `points * scale` in the order of `blocks`."""
    cells, sizes = np.concatenate(blocks).astype(np.int32), [0, *map(len, blocks)]
    runs = gather_runs(points, scale, cells, np.cumsum(sizes), runner)
    first_panels = np.cumsum([count_panels(size) for size in sizes])
    panels = new_panels(first_panels[-1], runs.n_dims)

    def pack(runs: Runs, some: slice) -> None:
        for block in range(some.start, some.stop):
            members = runs.points[runs.starts[block] : runs.starts[block + 1]]
            room = panels[first_panels[block] : first_panels[block + 1]]
            pack_members(members, runs.n_dims, runs.centres[block], room)

    list(runner.map(pack, runs, spans(0, len(blocks), _BLOCKS_PER_TASK), "indexing cells"))
    return Index(cells, runs, first_panels, panels)

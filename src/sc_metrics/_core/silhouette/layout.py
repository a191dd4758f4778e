"""Cells sorted so that each group, and each part of the data that is scored on its own, is one run."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from sc_metrics._core.arrays import sort_by_code


@dataclass(frozen=True)
class Part:
    """Groups that are compared with each other, such as the batches of one label.

    `starts` has the position at which each group begins, then the end of the last. `first_group` is the number of
    groups in earlier parts.
    """

    starts: np.ndarray
    first_group: int

    @property
    def span(self) -> slice:
        """The positions of the part's cells."""
        return slice(int(self.starts[0]), int(self.starts[-1]))

    @property
    def sizes(self) -> np.ndarray:
        """The number of cells in each group."""
        return np.diff(self.starts)

    @property
    def n_cells(self) -> int:
        """The number of cells in all groups."""
        return int(self.starts[-1] - self.starts[0])

    @property
    def n_groups(self) -> int:
        """The number of groups."""
        return len(self.starts) - 1

    def groups_at(self, positions: np.ndarray) -> np.ndarray:
        """Return the group, counted within this part, of the cell at each position."""
        return np.searchsorted(self.starts, positions, side="right") - 1

    def each_group(self) -> list["Part"]:
        """Return every group as a part of its own."""
        return [Part(self.starts[group : group + 2], self.first_group + group) for group in range(self.n_groups)]


@dataclass(frozen=True)
class Layout:
    """The cell at each position, where each group starts, and the parts in which a silhouette is defined."""

    cells: np.ndarray
    starts: np.ndarray
    parts: list[Part]


def lay_out(groups: np.ndarray, parts: np.ndarray) -> Layout:
    """Sort cells by part and group. A part with one group, or with as many groups as cells, is left out."""
    n_groups = groups.max() + 1
    cells, starts = sort_by_code(np.where((groups >= 0) & (parts >= 0), parts * n_groups + groups, -1))
    first_groups = np.flatnonzero(np.diff(parts[cells[starts[:-1]]], prepend=-1, append=-1))
    found = [Part(starts[first : last + 1], int(first)) for first, last in pairwise(first_groups)]
    return Layout(cells, starts, [part for part in found if 1 < part.n_groups < part.n_cells])

"""A workspace from the bare arrays and neighbour lists that scib-metrics' functions take."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from sc_metrics._core.lisi import Reach, inverse_simpson
from sc_metrics._core.neighbors.lists import Neighbors
from sc_metrics._inputs.embedding import as_embedding
from sc_metrics._inputs.errors import UndefinedMetricError, warn_left_out
from sc_metrics._inputs.groups import Groups, as_groups, missing_cautions
from sc_metrics._inputs.neighbors import as_neighbors
from sc_metrics._inputs.seeds import Seed, as_seed
from sc_metrics._runtime.tasks import open_runner, spans
from sc_metrics.metrics._neighborhoods import Neighborhoods
from sc_metrics.metrics._workspace import Workspace

_CELLS_PER_TASK = 4096
_ABSENT: Any = object()


class Checked(NamedTuple):
    """An embedding or neighbour lists that `Benchmarker` has read already, with the name to use in messages."""

    key: str
    values: Any


class _SuppliedNeighborhoods(Neighborhoods):
    """Neighbourhoods that come from the caller's lists and never from a search."""

    _lists: Neighbors

    def lists(self, n_neighbors: int) -> Neighbors:
        return self._lists if n_neighbors >= self._lists.indices.shape[1] else self._lists.nearest(n_neighbors)

    def lisi(self, groups: Groups, reach: Reach, within: Groups | None = None) -> np.ndarray:
        codes = groups.take(self.cells).codes[:, None].astype(np.int32)

        def part(lists: Neighbors, span: slice) -> np.ndarray:
            return inverse_simpson(Neighbors(lists.indices[span], lists.distances[span]), reach.perplexity, codes)

        parts = self.runner.map(part, self._lists, spans(0, len(codes), _CELLS_PER_TASK), "LISI")
        return np.concatenate(list(parts))[:, 0]


@dataclass
class ListWorkspace(Workspace):
    """A workspace whose neighbours are supplied. Its embedding has no columns unless one was supplied as well."""

    supplied: Neighbors = field(kw_only=True)

    @property
    def n_others(self) -> int:
        """How many other cells a full list holds."""
        return self.supplied.indices.shape[1]

    def neighborhoods(self, *columns: Groups) -> Neighborhoods:
        """Return the supplied lists, without the cells that have no value in `columns`."""
        usable = self.usable(*columns)
        if (key := np.packbits(usable).tobytes()) not in self._searches:
            cells = np.flatnonzero(usable)
            lists = self.supplied if usable.all() else self.supplied.among(cells)
            self._searches[key] = _SuppliedNeighborhoods(self.points[cells], cells, self.runner, _lists=lists)
        return self._searches[key]

    def linked(self, *columns: Groups) -> np.ndarray:
        """Return which cells of `neighborhoods` have a neighbour, and caution that the others are left out."""
        linked = self.neighborhoods(*columns).lists(self.n_others).indices[:, 0] >= 0
        if not linked.any():
            raise UndefinedMetricError("No cell has a neighbour.")
        if not linked.all():
            self.caution(f"{np.count_nonzero(~linked):,} cells have no neighbour in {self.key!r} and are left out.")
        return linked


def read_points(X: Any, name: str = "X") -> Checked:
    """Check an embedding."""
    if hasattr(X, "distances"):
        raise TypeError(f"{name} must be an array of cells x dimensions, not neighbour lists.")
    return X if isinstance(X, Checked) else Checked(name, as_embedding(X, name))


def read_lists(X: Any, name: str = "X") -> Checked:
    """Check neighbour lists."""
    if isinstance(X, Checked):
        return X
    if not (hasattr(X, "indices") and hasattr(X, "distances")):
        raise TypeError(
            f"{name} must be a NeighborsResults, not a {type(X).__name__}. For an embedding call "
            "nearest_neighbors.pynndescent, and for a sparse graph utils.convert_knn_graph_to_idx."
        )
    return Checked(name, as_neighbors(X.indices, X.distances))


def read_values(values: Any, name: str, n_cells: int) -> Groups | None:
    """Check batches or labels."""
    if values is _ABSENT:
        return None
    if isinstance(values, Groups):
        return values
    return as_groups(one_column(values), name, n_cells)


def one_column(values: Any) -> Any:
    """Return the values of a table with one column, and anything else as it is."""
    return np.asarray(values)[:, 0] if getattr(values, "shape", ())[1:] == (1,) else values


@contextmanager
def open_points(X: Any, *, batches: Any = _ABSENT, labels: Any = _ABSENT, rng: Seed = 0) -> Iterator[Workspace]:
    """Check an embedding with its columns, and afterwards warn of any cells that were left out."""
    key, points = read_points(X)
    batch, label = read_values(batches, "batch", len(points)), read_values(labels, "labels", len(points))
    cautions = missing_cautions(batch, label)
    with open_runner(progress=False) as runner:
        yield Workspace(key, points, batch, label, runner, as_seed(rng), cautions=cautions)
    warn_left_out(cautions)


@contextmanager
def open_lists(
    X: Any,
    *,
    batches: Any = _ABSENT,
    labels: Any = _ABSENT,
    embedding: Any = _ABSENT,
    rng: Seed = 0,
    n_jobs: int | None = None,
) -> Iterator[ListWorkspace]:
    """Check neighbour lists with their columns, and afterwards warn of any cells that were left out."""
    key, lists = read_lists(X)
    n_cells = len(lists.indices)
    points = np.empty((n_cells, 0)) if embedding is _ABSENT else read_points(embedding, "X_emb").values
    if len(points) != n_cells:
        raise ValueError(f"'X_emb' has {len(points):,} rows for {n_cells:,} cells.")
    batch, label = read_values(batches, "batches", n_cells), read_values(labels, "labels", n_cells)
    cautions = missing_cautions(batch, label)
    with open_runner(n_jobs, progress=False) as runner:
        yield ListWorkspace(key, points, batch, label, runner, as_seed(rng), cautions=cautions, supplied=lists)
    warn_left_out(cautions)


def or_nan(work: Workspace, title: str, compute: Callable[[], Any]) -> Any:
    """Return a score or, where it is undefined and scib-metrics answers NaN, that with a warning of the cause."""
    try:
        return compute()
    except UndefinedMetricError as error:
        work.caution(f"{title} is NaN. {error}")
        return np.nan

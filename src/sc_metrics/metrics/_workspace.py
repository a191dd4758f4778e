"""One embedding with its batches and labels: what every metric starts from."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from scipy import sparse

from sc_metrics._inputs.errors import UndefinedMetricError
from sc_metrics._inputs.groups import Groups, require_groups
from sc_metrics._inputs.resolutions import RESOLUTIONS
from sc_metrics._inputs.source import take_cells
from sc_metrics._runtime.tasks import Runner

if TYPE_CHECKING:
    from anndata import AnnData

    from sc_metrics._core.lisi import Along
    from sc_metrics._core.neighbors.search import SearchMetric
    from sc_metrics.metrics._neighborhoods import Expected, Neighborhoods

Result = TypeVar("Result")


@dataclass
class Workspace:
    """The checked inputs of one call on one embedding or graph, and the searches made so far.

    Nothing outlives the call, so nothing can go stale. `dataclasses.replace` gives a workspace with other batches
    that shares the searches. `queries` marks the cells to score when they are a sample of all. `baseline` is the
    unintegrated embedding's workspace, and `adata` is there for metrics that read other columns.
    """

    key: str
    source: np.ndarray | sparse.csr_array
    batch: Groups | None
    label: Groups | None
    runner: Runner
    seed: int = 0
    search_metric: "SearchMetric" = "euclidean"
    approximate: bool = False
    resolutions: tuple[float, ...] = RESOLUTIONS
    distance: "Along" = "embedding"
    expected: "Expected | None" = None
    queries: np.ndarray | None = None
    baseline: "Workspace | None" = None
    adata: "AnnData | None" = None
    cautions: list[str] = field(default_factory=list)
    _searches: dict[bytes, "Neighborhoods"] = field(default_factory=dict)
    _results: dict[Hashable, Any] = field(default_factory=dict)

    @property
    def n_cells(self) -> int:
        """The number of cells, scored or not."""
        return self.source.shape[0]

    @property
    def has_coordinates(self) -> bool:
        """Whether the source is an embedding and not a graph."""
        return isinstance(self.source, np.ndarray)

    @property
    def points(self) -> np.ndarray:
        """The embedding, which must never be written to."""
        if not isinstance(self.source, np.ndarray):
            raise UndefinedMetricError(f"{self.key!r} is a graph, and this metric needs coordinates.")
        return self.source

    def batches(self) -> Groups:
        """Return the batches, of which there are at least two."""
        return require_groups(self.batch, "batch", "batch_key")

    def labels(self, *, several: bool = False) -> Groups:
        """Return the labels. `several` says that the metric is undefined for just one."""
        return require_groups(self.label, "label", "label_key", least=2 if several else 1)

    def unintegrated(self) -> "Workspace":
        """Return the baseline."""
        if self.baseline is None:
            raise UndefinedMetricError("This metric needs baseline, the unintegrated embedding.")
        return self.baseline

    def annotated(self) -> "AnnData":
        """Return the AnnData, for metrics that read more than batches and labels."""
        if self.adata is None:
            raise UndefinedMetricError("This metric needs an AnnData.")
        return self.adata

    def usable(self, *columns: Groups, metric: Any = None) -> np.ndarray:
        """Return a mask of the cells that have a value in all `columns` and, under cosine distance, a direction."""
        usable = np.ones(self.n_cells, bool)
        for column in columns:
            usable &= column.known
        if metric == "cosine" and self.has_coordinates:
            suspects = np.flatnonzero(usable & (self.points[:, 0] == 0))
            if len(at_origin := suspects[~self.points[suspects].any(axis=1)]):
                self.caution(
                    f"{len(at_origin):,} cells are all zero in {self.key!r}, so they have no direction and are left "
                    "out of metrics that use cosine distance."
                )
                usable[at_origin] = False
        if np.count_nonzero(usable) < 2:
            raise UndefinedMetricError("Fewer than two cells can be scored.")
        return usable

    def neighborhoods(self, *columns: Groups) -> "Neighborhoods":
        """Return the searches among the cells that are usable with `columns`."""
        from sc_metrics.metrics._neighborhoods import Expected, Neighborhoods  # loads numba, which BRAS does without

        usable = self.usable(*columns, metric=self.search_metric)
        if (key := np.packbits(usable).tobytes()) not in self._searches:
            cells = np.flatnonzero(usable)
            self._searches[key] = Neighborhoods(
                self.source if usable.all() else take_cells(self.source, cells),
                cells,
                self.runner,
                self.search_metric,
                self.approximate,
                self.expected or Expected(),
                None if self.queries is None else self.queries[cells],
            )
        return self._searches[key]

    def once(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """Return what `compute` gives, which is called only the first time that `key` is asked for."""
        if key not in self._results:
            self._results[key] = compute()
        return self._results[key]

    def caution(self, message: str) -> None:
        """Record something that the caller is warned about, once, when the call ends."""
        if message not in self.cautions:
            self.cautions.append(message)

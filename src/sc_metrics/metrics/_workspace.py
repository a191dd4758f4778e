"""One embedding with its batches and labels: what every metric starts from."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from sc_metrics._inputs.embedding import read_embedding
from sc_metrics._inputs.errors import UndefinedMetricError, warn_left_out
from sc_metrics._inputs.graph import read_graph
from sc_metrics._inputs.groups import Groups, read_groups
from sc_metrics._inputs.keys import check_choice
from sc_metrics._runtime.tasks import Runner, open_runner
from sc_metrics.metrics._score import Score

if TYPE_CHECKING:
    from anndata import AnnData
    from distributed import Client

    from sc_metrics._core.neighbors.search import SearchMetric
    from sc_metrics.metrics._neighborhoods import Expected, Neighborhoods

Per: TypeAlias = Literal["cell", "label"] | None
Seed: TypeAlias = int | np.random.Generator | None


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
    resolutions: tuple[float, ...] | None = None
    distance: Literal["embedding", "graph"] = "embedding"
    expected: "Expected | None" = None
    queries: np.ndarray | None = None
    baseline: "Workspace | None" = None
    adata: "AnnData | None" = None
    cautions: list[str] = field(default_factory=list)
    _searches: dict[bytes, "Neighborhoods"] = field(default_factory=dict)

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

    def caution(self, message: str) -> None:
        """Record something that the caller is warned about, once, when the call ends."""
        if message not in self.cautions:
            self.cautions.append(message)


def require_groups(groups: Groups | None, role: str, parameter: str, least: int = 2) -> Groups:
    """Return batches or labels that were given, and that have at least `least` names."""
    if groups is None:
        raise UndefinedMetricError(f"This metric needs {parameter}.")
    if len(groups.names) < least:
        raise UndefinedMetricError(
            f"{groups.key!r} has only one {role}, {str(groups.names[0])!r}; at least two are needed."
        )
    return groups


def take_cells(source: np.ndarray | sparse.csr_array, cells: np.ndarray) -> np.ndarray | sparse.csr_array:
    """Return an embedding or a graph for some of its cells."""
    return source[cells] if isinstance(source, np.ndarray) else source[cells][:, cells]


def read_source(adata: "AnnData", key: str) -> np.ndarray | sparse.csr_array:
    """Return the embedding named `key` or, if only `obsp` has that name, the graph."""
    is_graph = isinstance(key, str) and key in adata.obsp and key not in adata.obsm
    return read_graph(adata, key) if is_graph else read_embedding(adata, key)


def missing_cautions(*columns: Groups | None) -> list[str]:
    """Return one message that counts the cells without a value in each column, or none if all have one."""
    counts = [(column.key, np.count_nonzero(~column.known)) for column in columns if column is not None]
    found = " and ".join(f"{count:,} cells have no value in {key!r}" for key, count in counts if count)
    return [f"{found}; they are left out of the metrics that use that column."] if found else []


def as_seed(rng: Seed) -> int:
    """Draw the one number from which all of a call's randomness follows."""
    return int(np.random.default_rng(rng).integers(2**63))


@contextmanager
def open_workspace(
    adata: "AnnData",
    embed: str,
    *,
    batch_key: str | None = None,
    label_key: str | None = None,
    baseline: str | None = None,
    search_metric: "SearchMetric" = "euclidean",
    approximate: bool = False,
    rng: Seed = 0,
    n_jobs: int | None = None,
    client: "Client | None" = None,
) -> Iterator[Workspace]:
    """Check the inputs of a single metric, and afterwards warn its caller of any cells that were left out."""
    check_choice("metric", search_metric, ("euclidean", "cosine"))
    batch = None if batch_key is None else read_groups(adata, batch_key)
    label = None if label_key is None else read_groups(adata, label_key)
    source, cautions = read_source(adata, embed), missing_cautions(batch, label)
    with open_runner(n_jobs, client=client) as runner:
        work = Workspace(
            embed,
            source,
            batch,
            label,
            runner,
            as_seed(rng),
            search_metric,
            approximate,
            adata=adata,
            cautions=cautions,
        )
        if baseline is not None:
            work.baseline = Workspace(baseline, read_source(adata, baseline), batch, label, runner)
        yield work
    warn_left_out(cautions)


def check_per(per: Per, *, by_label: bool = True) -> None:
    """Refuse a `per` that the metric does not offer."""
    check_choice("per", per, (None, "cell", "label") if by_label else (None, "cell"))


def present(score: Score, per: Per, name: str, adata: "AnnData", workspace: Workspace) -> Any:
    """Return a score as the float or the Series that `per` asks for."""
    if per == "cell":
        return pd.Series(score.per_cell, index=adata.obs_names.copy(), name=name)
    if per == "label":
        return pd.Series(score.per_label, index=workspace.labels().names, name=name)
    return score.value
